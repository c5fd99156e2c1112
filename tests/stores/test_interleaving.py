"""Customers, staff, syncs, retention and restores in any order on two replicas, with failures at any statement."""

import json
import shutil
import sqlite3
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from itertools import count

import sqlalchemy as sql
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from bot import SupportBot
from bot.desk import Desk
from bot.settings import Settings
from bot.store import erasure_log
from bot.store.backup import back_up, restore
from bot.support_bot import services_of
from ingest import ingest_folder
from knowledge.base.errors import StoreError
from tests.support import readable_in, values, write
from tests.support.files import scan

USERS = ["ken", "Ken", "ann"]
# Who acts, on which replica, and how many statements go through before one fails.
anyhow = rule(user=st.sampled_from(USERS), replica=st.integers(0, 1), fuse=st.none() | st.integers(0, 25))
VIP_CODE = "TULIP"
serial = count(10_000)


class Support(RuleBasedStateMachine):
    def __init__(self, home, docs, redis_url, folder):
        super().__init__()
        self.home, self.open, self.fuse = shutil.copytree(home, folder / str(next(serial))), ExitStack(), None
        self.docs, self.options = docs, {"redis_url": redis_url, "tickets_per_hour": 0}
        self.files, self.vips, self.saved = defaultdict(set), set(), None
        self.start()
        self.turns, self.facts, self.marks = defaultdict(set), defaultdict(set), defaultdict(set)
        self.erased, self.price = set(), None
        sql.event.listen(sql.Engine, "before_cursor_execute", self.burn)

    def start(self):
        self.bots = [self.open.enter_context(SupportBot(self.home, **self.options)) for _ in range(2)]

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

    def say(self, user, replica, fuse, message, **options):
        if answer := self.attempt(fuse, self.bots[replica].ask, message, user, "s", **options):
            assert user in self.vips or VIP_CODE not in answer.text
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
        self.vips.discard(user)
        for kept in (self.turns, self.facts, self.files, *(self.saved[1] if self.saved else ())):
            kept.pop(user, None)
        assert not any(readable_in(self.home, mark) for mark in self.erased)

    @anyhow
    def attach(self, user, replica, fuse):
        if self.say(user, replica, fuse, "Here it is", attachments=[scan(mark := self.mark(user))]):
            self.files[user].add(mark)

    @anyhow
    def change_audience(self, user, replica, fuse):
        is_vip = user not in self.vips
        self.bots[replica].remember(user, "audience", "vip" if is_vip else "none")
        self.vips ^= {user}
        answer = self.say(user, 1 - replica, fuse, "What is the door code of the lounge?")
        assert not (is_vip and answer and answer.text) or VIP_CODE in answer.text

    @rule(closes=st.booleans())
    def expire(self, closes):
        """All that is stored is past its time. Only open tickets stay, with what staff have written in them."""
        desk = Desk(self.bots[0])
        for state in desk.tickets()[:closes]:
            desk.close_ticket(state.ticket.id)

        def replies():
            return {state.user: [own for own in state.ticket.transcript if "author" in own] for state in desk.tickets()}

        before = replies()
        SupportBot(self.home, retention_days=1e-9).close()
        assert (replies(), desk.tickets(closed=True)) == (before, [])
        assert not any(
            self.bots[1].export(user)["attachments"] + self.bots[1].transcript(user, "s")
            for user in USERS
            if user not in before
        )
        for kept in (self.turns, self.facts, self.files):
            kept.clear()

    @rule()
    def back_up_or_restore(self):
        if not self.saved:
            back_up(Settings.load(home=self.home), file := self.home.with_name(f"{next(serial)}.backup"))
            self.saved = file, deepcopy((self.turns, self.facts, self.files)), self.price
            return
        erasures = erasure_log.recorded(services_of(self.bots[0]).database)
        self.open.close()
        file, (self.turns, self.facts, self.files), self.price = self.saved
        self.home, self.saved = file.with_suffix(""), None
        restore(Settings.load(home=self.home), file)
        self.start()
        services_of(self.bots[0]).customers.erase_again(erasures)
        self.vips = {user for user in USERS if "vip" in values(self.bots[0], user)}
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
            assert self.files[user] <= {file["text"] for file in held["attachments"]}
            assert not any(mark in json.dumps(held) for mark in self.foreign_to(user))


def test_nothing_acknowledged_is_lost_nothing_crosses_and_nothing_erased_returns(home, docs, redis_server, tmp_path):
    lounge = f"---\naudience: vip\n---\n# The lounge\n\nThe door code of the lounge is {VIP_CODE}."
    ingest_folder(write(docs, {"lounge.md": lounge}), home)
    machine = partial(Support, home, docs, redis_server.url, tmp_path)
    run_state_machine_as_test(machine, settings=settings(max_examples=8, stateful_step_count=30))
