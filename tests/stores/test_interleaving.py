"""Customers, staff and syncs in any order on two replicas, with failures between any two statements."""

import json
import shutil
import sqlite3
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count

import sqlalchemy as sql
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from bot import SupportBot
from bot.desk import Desk
from ingest import ingest_folder
from knowledge.base.errors import StoreError
from tests.support import readable_in, write

USERS = ["ken", "Ken", "ann"]
# Who acts, on which replica, and how many statements go through before one fails.
anyhow = rule(user=st.sampled_from(USERS), replica=st.integers(0, 1), fuse=st.none() | st.integers(0, 25))
serial = count(10_000)


class Support(RuleBasedStateMachine):
    def __init__(self, home, docs, redis_url, folder):
        super().__init__()
        self.home, self.open, self.fuse = shutil.copytree(home, folder / str(next(serial))), ExitStack(), None
        self.docs = docs
        options = {"redis_url": redis_url, "tickets_per_hour": 0}
        self.bots = [self.open.enter_context(SupportBot(self.home, **options)) for _ in range(2)]
        self.turns, self.facts, self.marks = defaultdict(set), defaultdict(set), defaultdict(set)
        self.erased, self.price = set(), None
        sql.event.listen(sql.Engine, "before_cursor_execute", self.burn)

    def teardown(self):
        sql.event.remove(sql.Engine, "before_cursor_execute", self.burn)
        self.open.close()

    def burn(self, _connection, _cursor, statement, *_):
        if self.fuse is not None and threading.current_thread() is threading.main_thread():
            self.fuse = self.fuse - 1 if self.fuse else None
            if self.fuse is None:
                raise sql.exc.OperationalError(statement, None, sqlite3.OperationalError("disk I/O error"))

    def attempt(self, fuse, action, *arguments, **options):
        """Its result, if it was acknowledged."""
        self.fuse = fuse
        try:
            with suppress(StoreError):
                return action(*arguments, **options)
        finally:
            self.fuse = None

    def mark(self, user):
        self.marks[user].add(mark := f"ZQ{next(serial)}")
        return mark

    def say(self, user, replica, fuse, message):
        if answer := self.attempt(fuse, self.bots[replica].ask, message, user, "s"):
            self.turns[user].add(answer.id)
            assert not any(mark in answer.text for mark in self.foreign_to(user))
        return answer

    def foreign_to(self, user):
        return self.erased.union(*(marks for other, marks in self.marks.items() if other != user))

    @anyhow
    def ask(self, user, replica, fuse):
        answer = self.say(user, replica, fuse, "How much does a kayak cost?")
        assert not (answer and answer.text and self.price) or self.price in answer.text
        self.say(user, 1 - replica, None, "what do you know about me?")

    @anyhow
    def state_a_fact(self, user, replica, fuse):
        if self.say(user, replica, fuse, f"my order number is {(mark := self.mark(user))}"):
            self.facts[user].add(mark)

    @anyhow
    def hand_off(self, user, replica, fuse):
        if self.say(user, replica, fuse, "agent please"):
            assert [state.user for state in Desk(self.bots[0]).tickets()].count(user) == 1

    @anyhow
    def reply(self, user, replica, fuse):
        desk = Desk(self.bots[replica])
        for ticket in (state.ticket for state in desk.tickets() if state.user == user):
            if sent := self.attempt(fuse, desk.reply, ticket.id, f"Your code is {self.mark(user)}."):
                self.turns[user].add(sent.answer.id)
            desk.hand_back(ticket.id) if replica else None

    @anyhow
    def erase(self, user, replica, fuse):
        if not self.attempt(fuse, self.bots[replica].forget, user):
            if any(self.bots[0].export(user).values()):
                return  # then all of it must be there
            self.bots[replica].forget(user)
        self.erased |= self.marks.pop(user, set())
        self.turns[user], self.facts[user] = set(), set()
        assert not any(readable_in(self.home, mark) for mark in self.erased)

    @rule(fuse=st.none() | st.integers(0, 40))
    def sync(self, fuse):
        write(self.docs, {"kayaks.md": f"# Kayaks\n\nA kayak costs {(price := f'${next(serial)}')}."})
        self.price = self.attempt(fuse, ingest_folder, self.docs, self.home) and price

    @invariant()
    def the_store_is_as_promised(self):
        for user in USERS:
            held = self.bots[0].export(user)
            assert self.turns[user] <= {turn["id"] for turn in held["turns"]}
            assert self.facts[user] <= {fact["value"] for fact in held["facts"]}
            assert not any(mark in json.dumps(held) for mark in self.foreign_to(user))


def test_nothing_acknowledged_is_lost_nothing_crosses_and_nothing_erased_returns(home, docs, redis_server, tmp_path):
    machine = partial(Support, home, docs, redis_server.url, tmp_path)
    run_state_machine_as_test(machine, settings=settings(max_examples=6, stateful_step_count=30))
