"""Chatwoot as an agent bot meets it, after its agent_bot_listener.rb, message.rb and conversations_controller.rb."""

import hmac
import json
import time
from collections import defaultdict
from itertools import count

from fastapi import FastAPI, Header, HTTPException, Response

from tests.support.files import photo

TOKEN, SECRET = "token-of-the-bot", "secret-of-the-bot"
CONVERSATION = "/api/v1/accounts/1/conversations/{number}"


class Chatwoot:
    def __init__(self):
        self.statuses, self.messages, self.ids = defaultdict(lambda: "pending"), defaultdict(list), count(1)
        self.outages, self.bot, self.app = 0, None, FastAPI()

        def admit(token):
            if token != TOKEN:
                raise HTTPException(401)
            if self.outages:
                self.outages -= 1
                raise HTTPException(502)

        @self.app.post(f"{CONVERSATION}/messages")
        def create(number: int, body: dict, api_access_token: str = Header("")):
            admit(api_access_token)
            self.messages[number].append(body)
            echo = self.message(number, body["content"], "outgoing", private=body["private"], sender="agent_bot")
            self.deliver(echo)
            return {"id": echo["id"]}

        @self.app.post(f"{CONVERSATION}/toggle_status")
        def toggle(number: int, body: dict, api_access_token: str = Header("")):
            admit(api_access_token)
            self.statuses[number] = body.get("status", "resolved")
            return {}

        @self.app.get("/rails/active_storage/blobs/{name}")
        def blob(name: str):
            return Response(photo() if name.endswith(".jpg") else b"OggS")

        @self.app.get(CONVERSATION)
        def show():
            raise HTTPException(401)  # as before June 2026

    def message(self, number, text, kind="incoming", *, contact=7, private=False, sender="contact", **conversation):
        conversation = {
            "id": number,
            "status": self.statuses[number],
            "channel": "Channel::Line",
            "contact_inbox": {"id": number},
            "meta": {"sender": {"id": contact, "type": "contact"}, "hmac_verified": False},
            "messages": [],
        } | conversation
        return {
            "event": "message_created",
            "id": next(self.ids),
            "content": text,
            "message_type": kind,
            "private": private,
            "sender": {"id": contact, "type": sender},
            "account": {"id": 1, "name": "Shop"},
            "conversation": conversation,
        }

    def deliver(self, event, secret=SECRET, age=0):
        body, stamp = json.dumps(event).encode(), str(int(time.time()) - age)
        signature = hmac.new(secret.encode(), f"{stamp}.".encode() + body, "sha256").hexdigest()
        headers = {"X-Chatwoot-Timestamp": stamp, "X-Chatwoot-Signature": f"sha256={signature}"}
        return self.bot.post("/v1/chatwoot", content=body, headers=headers).status_code
