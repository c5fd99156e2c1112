import time

import pytest

from bot.desk import Desk
from tests.support import values
from tests.support.web import API_KEY, bearer, signed, visitor


def say(client, who, message, **more):
    return client.post("/v1/chat", json={"message": message} | more, headers=who)


def test_with_no_key_set_the_backend_routes_are_closed(serve):
    client = serve(api_key=None, jwt_secret=None)
    for token in (API_KEY, "None", signed()):
        assert say(client, bearer(token), "hi").status_code == 401
    assert client.get("/v1/models", headers=visitor(client)).status_code == 403


@pytest.mark.filterwarnings("ignore:The HMAC key")
def test_a_token_that_is_forged_stale_or_incomplete_is_refused(serve):
    client = serve()
    tokens = [
        signed(secret="x" * 32),
        signed(algorithm="HS512"),
        signed(secret=None, algorithm="none"),
        signed(exp=time.time() - 60),
        signed(exp=None),
        signed(aud=None),
        signed(aud="another"),
        signed(user=None),
        "visit_chosen-by-the-browser",
    ]
    assert [say(client, bearer(token), "hi").status_code for token in tokens] == [401] * len(tokens)


def test_a_browser_names_no_user_and_sends_no_history(serve):
    client = serve()
    for who in (visitor(client), bearer(signed("ann"))):
        refused = [
            say(client, who, "hi", user="ken"),
            say(client, who, "hi", history=[]),
            client.get("/v1/transcript?user=ken&session=s1", headers=who),
            client.get("/v1/facts?user=ken", headers=who),
            client.delete("/v1/facts?user=ken", headers=who),
            client.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": "hi"}]}, headers=who),
        ]
        assert [response.status_code for response in refused] == [403] * 6


def test_nobody_reads_continues_rates_or_erases_anothers_session(serve):
    client = serve()
    owner, ken = visitor(client), bearer(signed("ken"))
    answers = [say(client, owner, "I'm Odile").json(), say(client, ken, "I'm Odile", session="s1").json()]
    session = Desk(client.bot).conversation(answers[0]["id"]).session
    assert say(client, visitor(client), "what's my name?", session=session).status_code == 403
    for thief in (signed("ann"), signed(session), signed(f"visitor:{session}")):
        for name in (session, "s1"):
            assert client.get(f"/v1/transcript?session={name}", headers=bearer(thief)).json() == []
        for answer in answers:
            assert (
                client.post(
                    "/v1/feedback", json={"answer_id": answer["id"], "helpful": False}, headers=bearer(thief)
                ).status_code
                == 404
            )
            assert client.delete(f"/v1/facts/{answer['facts'][0]['id']}", headers=bearer(thief)).status_code == 404
        assert client.delete("/v1/facts", headers=bearer(thief)).json()["facts"] == 0
    assert all("Odile" in say(client, who, "what's my name?").json()["text"] for who in (owner, ken))


def test_a_tokens_fact_may_look_like_a_key(serve):
    client, account = serve(), "9f86d081884c7d659a2feaa0c55ad015"
    assert say(client, bearer(signed(facts={"account": account})), "hi").status_code == 200
    assert values(client.bot) == [account]


def test_a_tokens_facts_are_the_hosts_and_an_older_token_does_not_undo_them(serve):
    client, token = serve(), bearer(signed(facts={"plan": "Plus"}))
    answer = say(client, token, "How many free repairs do I get?").json()
    assert answer["sources"][0]["path"] == "leasing/plus.md"
    assert client.delete(f"/v1/facts/{answer['facts'][0]['id']}", headers=token).status_code == 403
    say(client, bearer(signed(facts={"plan": "Basic"}, iat=int(time.time()) - 100)), "hi")
    assert values(client.bot) == ["Plus"]


def test_only_listed_origins_are_served(serve):
    client = serve(allowed_origins="https://Shop.example/")
    allowed, other, own = (
        client.post("/v1/sessions", headers={"Origin": origin})
        for origin in ("https://shop.example", "https://shop.example.evil.test", str(client.base_url).rstrip("/"))
    )
    assert (allowed.status_code, other.status_code, own.status_code) == (201, 403, 201)
    assert allowed.headers["Access-Control-Allow-Origin"] == "https://shop.example"
