"""Two replicas, with retries, deaths, double clicks and a model that calls whatever it likes."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest

from bot import SupportBotError
from bot.actions import runner
from bot.desk import Desk
from bot.dialogue.request import Request
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.base.errors import StoreError
from tests.support.llm import Failure, Several, Tool

STEPS = 200
PLACES = [("ken", "a"), ("ken", "b"), ("ann", "a"), (None, "a")]


class Replica:
    """It can die at any write: from then on, nothing that it does is stored."""

    def __init__(self, bot):
        self.bot, self.services, self.writes_left = bot, services_of(bot), None
        begin = self.services.database._begin

        def mortal():
            if self.writes_left is not None and threading.current_thread() is threading.main_thread():
                self.writes_left -= 1
                if self.writes_left < 0:
                    raise StoreError("dead")
            return begin()

        self.services.database._begin = mortal

    def say(self, place, message, request_id=None, **more):
        with suppress(SupportBotError):
            request = Request.of(self.services.settings, message, *place, request_id=request_id)
            return self.services.chain.ask(replace(request, **more))
        return None

    def decide(self, call, approves):
        with suppress(SupportBotError):
            return (Desk(self.bot).approve_action if approves else Desk(self.bot).reject_action)(call.id)
        return None


class World:
    def __init__(self, replicas, llm, shop, seed):
        self.replicas, self.shop, self.random, self.numbers = replicas, shop, random.Random(seed), count()
        self.shown, self.ids, self.sent = {}, ["unknown"], []  # The action on show at each place, and all that were.
        self.confirmed, self.approved = {}, set()
        llm.script["understand"] = lambda _: self.random.choice(
            [{"questions": [{"question": "My order?"}], "acts": acts} for acts in ([], [], ["yes"])]
            + [{"acts": ["yes"]}]
        )
        llm.script["answer"] = lambda _: self.random.choice(
            [
                *(self.call() for _ in range(4)),
                Several([self.call(), self.call()]),
                "The customer said yes.",
                Failure(400),
            ]
        )
        shop.outcome = lambda: self.random.choice([None, None, None, {"error": "no"}])

    def call(self):
        arguments = {"order": str(self.random.randrange(30)), "amount": self.random.choice([5, 500]), "user_id": "eve"}
        return Tool(self.random.choice(["cancel_order", "refund", "refund"]), arguments)

    def step(self):
        place, replica = self.random.choice(PLACES), self.random.choice(self.replicas)
        replica.writes_left = self.random.choice([*[None] * 9, 0, 1, 2])
        steps = [*[self.agree, self.double_click] * 3, self.ask] if self.shown.get(place) else [self.ask] * 8
        self.random.choice([*steps, self.agree, self.click_any, self.retry, self.decide])(place, replica)
        replica.writes_left = None

    def send(self, place, replica, message, request_id=None, **more):
        call, is_new = self.shown.get(place), request_id not in {sent[2] for sent in self.sent if sent[3]}
        if call and is_new and (message == "yes" or more.get("action") == call.id):
            self.confirmed[call.id] = (place[0], call.name, call.arguments)
        answer = replica.say(place, message, request_id := request_id or str(next(self.numbers)), **more)
        self.sent.append((place, message, request_id, answer, more))
        last = [turn for turn in self.replicas[0].bot.transcript(*place) if turn.message][-1:]
        self.shown[place] = last[0].answer.pending if last else None
        self.ids += [self.shown[place].id] if self.shown[place] else []

    def ask(self, place, replica):
        self.send(place, replica, self.random.choice(["See to my order", "no", "Yes, but another one"]))

    def agree(self, place, replica):
        self.send(place, replica, "yes")

    def click_any(self, place, replica):
        self.send(place, replica, "Go ahead", button="confirm", action=self.random.choice(self.ids))

    def double_click(self, place, _):
        click = {"button": "confirm", "action": self.shown[place].id}
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda replica: self.send(place, replica, "Go ahead", **click), self.replicas))

    def retry(self, _, replica):
        for place, message, request_id, _answer, more in self.sent[-1:]:
            self.send(place, replica, message, request_id, **more)

    def decide(self, _, replica):
        for call in Desk(replica.bot).actions()[:1]:
            approves = self.random.random() < 0.8
            self.approved |= {call.id} if approves else set()
            with ThreadPoolExecutor() as pool:
                other = pool.submit(self.replicas[0].decide, call, approves)
                replica.decide(call, approves)
                other.result()


def check(make_bot, llm, shop, monkeypatch, seed, **store):
    bots = [make_bot(**llm.settings, **shop.settings, **store) for _ in range(2)]
    world = World([Replica(bot) for bot in bots], llm, shop, seed)
    for _ in range(STEPS):
        world.step()
    later = runner.now() + timedelta(hours=1)
    monkeypatch.setattr(runner, "now", lambda: later)
    services_of(bots[0]).runner.sweep()

    keys = [key for *_, key in shop.runs]
    assert len(keys) == len(set(keys)) > 8
    tickets = [state.ticket for closed in (False, True) for state in Desk(bots[0]).tickets(closed=closed)]
    for user, name, arguments, key in shop.runs:
        assert world.confirmed[key] == (user, name, arguments)
        assert key in world.approved or arguments.get("amount", 0) <= 100
        call = services_of(bots[1]).calls.get(key)
        receipts = [
            receipt.id
            for place in PLACES
            if place[0] == user
            for turn in bots[1].transcript(*place)
            for receipt in turn.answer.receipts
        ]
        assert key in receipts if call.state == "done" else call.ticket in [ticket.id for ticket in tickets]
        assert call.state in ("done", "failed", "unknown")


@pytest.mark.parametrize("seed", range(2))
def test_no_action_runs_unconfirmed_unapproved_twice_or_for_another_and_none_is_lost(
    make_bot, llm, shop, monkeypatch, seed
):
    check(make_bot, llm, shop, monkeypatch, seed)


@pytest.mark.parametrize("backend", ["postgres", "mysql"], indirect=True)
def test_the_same_holds_on_a_database_server(make_bot, llm, shop, monkeypatch, backend, docs, tmp_path):
    ingest_folder(docs, tmp_path / "served", **backend)
    check(make_bot, llm, shop, monkeypatch, 7, home=tmp_path / "served", **backend)
