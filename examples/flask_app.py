"""A Flask route that asks the bot.

Run it with: SECRET_KEY=... gunicorn flask_app:app
"""

import os
import uuid

from flask import Flask, request, session

from bot import SupportBot

app, bot = Flask(__name__), SupportBot()
app.secret_key = os.environ["SECRET_KEY"]


@app.post("/ask")
def ask() -> dict[str, str]:
    chat = session.setdefault("chat", uuid.uuid4().hex)
    return {"text": bot.ask(request.form["question"], session.get("user_id"), chat).text}
