"""When a visitor signs in, what they have said so far becomes the user's."""

from dataclasses import replace

import sqlalchemy as sql

from bot.memory.erasure import personal_tables
from bot.memory.facts import Profiles
from bot.store import tables
from knowledge.base.database import Database


def adopt(database: Database, profiles: Profiles, visitor: str, user: str, session: str) -> None:
    """What is known of the user already stands, since anyone may have been at the keyboard before."""
    with database.write(about=visitor), database.write(about=user) as connection:
        connection.execute(tables.summaries.delete().filter_by(subject=visitor))
        for table in personal_tables():
            moved: dict[str, object] = {"subject": user} | ({"session": session} if "session" in table.c else {})
            moved |= {"version": table.c.version + 1} if table is tables.tickets else {}
            connection.execute(sql.update(table).filter_by(subject=visitor).values(moved))
        known = profiles.current(user)
        facts, settled = profiles.store.load(visitor), {fact.concept for fact in known}
        new = [replace(fact, subject=user) for fact in facts if fact.concept not in settled]
        profiles.store.delete([fact.id for fact in facts])
        if new:
            profiles.store.save(new)
