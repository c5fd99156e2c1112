"""A small shop with a support bot that can act. Run it as `python app.py [PORT]`."""

import os
import secrets
import sys
import time
from pathlib import Path
from typing import Annotated

import jwt
import orders
import uvicorn
from fastapi import Cookie, FastAPI, Form, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Template

from bot import Action, SupportBot
from bot.web import create_app
from ingest import ingest_folder

HERE = Path(__file__).parent
PASSWORDS = {"ken": "tea", "ann": "tea"}
JWT_SECRET, ADMIN_TOKEN = secrets.token_hex(32), secrets.token_urlsafe(12)

PAGE = Template(
    """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Leaf & Kettle</title>
<style>
  body { max-width: 36rem; margin: 3rem; font: 17px/1.6 system-ui }
  td, th { padding-right: 2rem; text-align: left }
</style>
<h1>Leaf & Kettle</h1>
{% if user %}
  <form method="post" action="/sign-out"><p>Signed in as {{ user }}. <button>Sign out</button></form>
  <table><tr><th>Order<th>Item<th>Price<th>State
  {% for order in orders %}
    <tr><td>{{ order.number }}<td>{{ order.item }}<td>${{ order.price }}
      <td>{{ order.state }}{% if order.refunded %}, ${{ "%.2f"|format(order.refunded) }} refunded{% endif %}
  {% endfor %}
  </table>
{% else %}
  <form method="post" action="/sign-in">
    <p><label>Name <input name="name" required></label>
    <p><label>Password <input name="password" type="password" required></label>
    <p><button>Sign in</button> {{ "That name or password is wrong." if failed else "" }}
  </form>
{% endif %}
<script src="/support/widget.js" data-token="{{ token }}" data-color="#0a7d55" defer></script>""",
    autoescape=True,
)

app = FastAPI()
sessions: dict[str, str] = {}  # The user of each cookie.


@app.get("/")
def front_page(session: Annotated[str, Cookie()] = "", failed: bool = False) -> HTMLResponse:
    if not (user := sessions.get(session)):
        return HTMLResponse(PAGE.render(failed=failed))
    # The token is how the bot knows who is chatting, and so whose orders its tools may touch.
    token = jwt.encode({"sub": user, "aud": "supportbot", "exp": int(time.time()) + 3600}, JWT_SECRET)
    return HTMLResponse(PAGE.render(user=user, orders=orders.orders_of(user), token=token))


@app.post("/sign-in")
def sign_in(name: Annotated[str, Form()], password: Annotated[str, Form()]) -> Response:
    if PASSWORDS.get(name) != password:
        return RedirectResponse("/?failed=true", 303)
    sessions[session := secrets.token_urlsafe()] = name
    response = RedirectResponse("/", 303)
    response.set_cookie("session", session, httponly=True, samesite="strict")
    return response


@app.post("/sign-out")
def sign_out(session: Annotated[str, Cookie()] = "") -> Response:
    sessions.pop(session, None)
    return RedirectResponse("/", 303)


def support_bot() -> SupportBot:
    home, has_llm = orders.DATA / "bot", bool(os.environ.get("SUPPORTBOT_LLM"))
    ingest_folder(HERE / "help", home, search_quality="quick")
    actions = [
        Action(orders.cancel_order),
        Action(orders.refund, approve_if=lambda arguments: arguments["amount"] > 100),
    ]
    return SupportBot(
        home,
        tools=[orders.list_orders] if has_llm else [],
        actions=actions if has_llm else [],
        procedures=HERE / "procedures",
        always_person=["A chargeback"],
        jwt_secret=JWT_SECRET,
        admin_token=ADMIN_TOKEN,
    )


if __name__ == "__main__":
    port = int(sys.argv[1]) if sys.argv[1:] else 8000
    orders.create()
    with support_bot() as bot:
        bot.check()
        app.mount("/support", create_app(bot))
        print(f"The shop is at http://127.0.0.1:{port}")
        print(f"The console is at http://127.0.0.1:{port}/support/admin, and its token is {ADMIN_TOKEN}", flush=True)
        uvicorn.run(app, port=port, log_level="warning")
