"""The conversation's tables. A change here needs a migration in migrations/."""

from pathlib import Path

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, LargeBinary, MetaData, String, Table, Text

from knowledge.base.database import Timestamp

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = MetaData()

# A subject is whom a row is about (subjects.py). Erasure, export and retention cover every table
# that has one.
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
    Column("rating", Integer),
    Column("comment", Text),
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
    "members", metadata, Column("subject", Text, primary_key=True), Column("organisation", Text, primary_key=True)
)

tickets = Table(
    "tickets",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("session", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("contact", Text),
    Column("transcript", JSON, nullable=False),
    Column("facts", JSON, nullable=False),
    Column("closed", Timestamp),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False),
    Column("ticket", String, nullable=False, index=True),
    Column("event", String, nullable=False),
    Column("receiver", String, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Timestamp, index=True),  # empty once it is delivered
    Column("error", Text),
)

cached_answers = Table(
    "cached_answers",
    metadata,
    Column("key", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),  # who asked first
    Column("time", Timestamp, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("sources", JSON, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("key", String, primary_key=True),
    Column("ends", BigInteger, primary_key=True, autoincrement=False),  # Unix time
    Column("count", BigInteger, nullable=False),
)

# The anonymous sessions that the server gave out, by the hash of their tokens.
visits = Table(
    "visits",
    metadata,
    Column("digest", String, primary_key=True),
    Column("time", Timestamp, nullable=False, index=True),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, index=True),  # whose turn it was drafted from; empty once it is approved
    Column("turn", String, unique=True),
    Column("time", Timestamp, nullable=False),
    Column("status", String, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("question", Text, nullable=False),
    Column("went_wrong", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("path", Text),
    Column("rests_on", JSON, nullable=False),
    Column("uses", Integer, nullable=False),
)

# Each sentence or row that an answer has rested on, once, and the turns that did.
grounds = Table(
    "grounds",
    metadata,
    Column("digest", String, primary_key=True),
    Column("path", Text, nullable=False),
    Column("section", Text, nullable=False),
    Column("text", Text, nullable=False),
)

citations = Table(
    "citations",
    metadata,
    Column("ground", String, primary_key=True),
    Column("turn", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
)

# The questions that were declined or rated down. desk/gaps.py fills in the columns that may be empty.
misses = Table(
    "misses",
    metadata,
    Column("turn", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("question", Text, nullable=False, index=True),
    Column("rejected", Text, nullable=False),  # the text that was found not to answer it
    Column("nearest", Text),  # a page's path
    Column("checked", String, nullable=False),  # the documents and lessons that `covered` is true of
    Column("covered", Boolean, nullable=False),
    Column("gap", String, index=True),
    Column("vector", LargeBinary),  # of the question that stands for its gap
)
