"""Actions over the HTTP API, the OpenAI route and Chatwoot, and the example shop in a browser."""

import subprocess
import sys

import openai
from playwright.sync_api import expect

from bot.desk import Desk
from tests.support import ROOT, eventually, free_port, is_listening, variables
from tests.support.browser import click, faults_of, go, say
from tests.support.chatwoot import SECRET, TOKEN, Chatwoot
from tests.support.llm import Tool, asking
from tests.support.web import API_KEY, bearer, serving, signed


def test_a_button_counts_only_for_the_action_that_it_names(serve, llm, shop, propose):
    client = serve(**llm.settings, **shop.settings)

    def send(message, user="ken", **more):
        return client.post(
            "/v1/chat", json={"message": message, "session": "s"} | more, headers=bearer(signed(user))
        ).json()

    first, second = (send(propose(order=order))["pending"] for order in ("1", "2"))
    assert "no longer open" in send("Go", "ann", button="confirm", action=second["id"])["text"]
    assert send("Go", button="confirm", action=first["id"])["pending"] == second
    assert send("yes", action="")["pending"] == second
    assert shop.runs == []
    assert send("Go", button="confirm", action=second["id"])["receipts"] == [second | {"result": "Cancellation C-2."}]


def test_a_whole_record_is_not_sent_to_the_browser(serve, llm, shop, propose):
    client, shop.outcome = serve(**llm.settings, **shop.settings), lambda: {"order": {"note": "a difficult customer"}}
    replies = [
        client.post("/v1/chat", json={"message": text, "user": "ken", "session": "s"}) for text in (propose(), "yes")
    ]
    assert replies[1].json()["receipts"] and "difficult" not in replies[1].text


def test_the_openai_route_confirms_and_tells_of_an_approval(serve, llm, shop, propose):
    server, messages = serve(**llm.settings, **shop.settings), []
    client = openai.OpenAI(base_url=f"{server.base_url}/v1", api_key=API_KEY)

    def send(text):
        messages.append({"role": "user", "content": text})
        reply = client.chat.completions.create(model="supportbot", messages=messages, user="ken").choices[0].message
        messages.append({"role": "assistant", "content": reply.content})
        return reply.content

    send(propose("refund", amount=140))
    assert "approval" in send("yes")
    Desk(server.bot).approve_action(Desk(server.bot).actions()[0].id)
    assert ("R-77" in send("Any news?"), len(shop.runs)) == (True, 1)


def test_chatwoot_gets_the_receipt_of_an_approval(serve, llm, shop, propose):
    chatwoot = Chatwoot()
    with serving(chatwoot.app) as api:
        keys = {"chatwoot_url": str(api.base_url), "chatwoot_token": TOKEN, "chatwoot_secret": SECRET}
        chatwoot.bot = server = serve(**llm.settings, **shop.settings, **keys)
        for text, words in [(propose("refund", amount=140), "Please confirm"), ("yes", "Approve or reject")]:
            chatwoot.deliver(chatwoot.message(1, text))
            eventually(lambda words=words: words in str(chatwoot.messages[1]))
        Desk(server.bot).approve_action(Desk(server.bot).actions()[0].id)
        eventually(lambda: "R-77" in chatwoot.messages[1][-1]["content"])
        assert (chatwoot.messages[1][-1]["private"], len(shop.runs)) == (False, 1)


def test_the_example_shop(llm, new_page, propose):
    line = [sys.executable, ROOT / "examples/shop/app.py", str(port := free_port())]
    with subprocess.Popen(line, env=variables(**llm.settings), stdout=subprocess.PIPE, text=True) as process:
        try:
            _, token = (process.stdout.readline().split()[-1] for _ in range(2))
            eventually(lambda: is_listening(port))
            _shop_in(
                new_page(f"http://127.0.0.1:{port}"),
                new_page(f"http://127.0.0.1:{port}/support/admin"),
                token,
                llm,
                propose,
            )
        finally:
            process.kill()


def _shop_in(page, staff, token, llm, propose):
    click(page, "Open support chat")
    expect(say(page, propose(order=1002))).to_contain_text("sign in")
    page.get_by_label("Name").fill("ken")
    page.get_by_label("Password").fill("tea")
    click(page, "Sign in")
    expect(page.get_by_role("row", name="Glass kettle")).to_contain_text("placed")
    expect(say(page, propose(order=1002))).to_contain_text("Order: 1002")
    assert faults_of(page) == []
    page.get_by_role("button", name="Yes, go ahead").dblclick()
    expect(page.locator(".bot").last).to_contain_text("Your order for the Glass kettle is cancelled.")

    llm.script["understand"] = asking("My tea set arrived smashed") | {"procedure": 2}
    llm.script["answer"] = [Tool("list_orders", {}), Tool("refund", {"order": 1003, "amount": 140}), "NO_ANSWER"]
    say(page, "My tea set arrived smashed, and I want my money back")
    assert "refund the order's full price" in llm.prompt() and "Bamboo" not in llm.prompt()
    expect(say(page, "yes")).to_contain_text("needs our team's approval")

    staff.get_by_label("Admin token").fill(token)
    staff.keyboard.press("Enter")
    go(staff, "Inbox")
    expect(staff.get_by_role("button", name="Approve")).to_be_visible()
    assert faults_of(staff) == []
    click(staff, "Approve")
    expect(staff.locator("section", has_text="Actions").first).to_contain_text("Glass kettle is cancelled")
    expect(page.locator(".bot").last).to_contain_text("$140.00 will be back on your card")
    page.reload()
    expect(page.get_by_role("row", name="tea set")).to_contain_text("$140.00 refunded")

    go(staff, "Procedures")
    staff.get_by_role("link", name="Write a procedure").click()
    staff.get_by_label("When it applies").fill("A threat of legal action")
    assert faults_of(staff) == []
    click(staff, "Save")
    expect(staff.get_by_role("row", name="legal action")).to_contain_text("Always goes to a person")
