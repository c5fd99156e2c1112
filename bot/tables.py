"""The conversation's tables. A change here needs a migration in migrations/."""

from pathlib import Path

from sqlalchemy import JSON, Boolean, Column, Index, Integer, MetaData, String, Table, Text

from knowledge.base.database import Timestamp

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = MetaData()

# A subject is whom a row is about: see memory/subjects.py.
turns = Table(
    "turns",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("subject", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("message", Text, nullable=False),
    Column("reply", Text, nullable=False),
    Column("status", String, nullable=False),
    Column("locale", String, nullable=False),
    Column("query", Text),
    Column("awaiting", String),
    Column("generation", Integer),
    Column("milliseconds", Integer, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("fallback", Text),
    Column("record", JSON, nullable=False),
    Index("ix_turns_session", "subject", "session", "number"),
    sqlite_autoincrement=True,
)

summaries = Table(
    "summaries",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Column("time", Timestamp, nullable=False),
    Column("through", Integer, nullable=False),
    Column("text", Text, nullable=False),
)

facts = Table(
    "facts",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("scope", Text, nullable=False),
    Column("concept", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("quote", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("by_host", Boolean, nullable=False),
    Column("ended", Timestamp),
)

members = Table(
    "members",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("organisation", Text, primary_key=True),
)
