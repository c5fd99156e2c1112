"""Create the conversation's tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, DateTime, Integer, LargeBinary, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "turns",
        Column("number", Integer, primary_key=True),
        Column("id", String, nullable=False, unique=True),
        Column("subject", Text, nullable=False),
        Column("session", Text, nullable=False),
        Column("time", DateTime, nullable=False, index=True),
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
        sqlite_autoincrement=True,
    )
    op.create_index("ix_turns_session", "turns", ["subject", "session", "number"])
    op.create_table(
        "summaries",
        Column("subject", Text, primary_key=True),
        Column("session", Text, primary_key=True),
        Column("time", DateTime, nullable=False),
        Column("through", Integer, nullable=False),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "facts",
        Column("id", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("scope", Text, nullable=False),
        Column("concept", Text, nullable=False),
        Column("value", Text, nullable=False),
        Column("quote", Text, nullable=False),
        Column("time", DateTime, nullable=False, index=True),
        Column("by_host", Boolean, nullable=False),
        Column("ended", DateTime),
    )
    op.create_table(
        "members", Column("subject", Text, primary_key=True), Column("organisation", Text, primary_key=True)
    )
    op.create_table(
        "tickets",
        Column("id", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("session", Text, nullable=False),
        Column("time", DateTime, nullable=False, index=True),
        Column("contact", Text),
        Column("transcript", JSON, nullable=False),
        Column("facts", JSON, nullable=False),
        Column("closed", DateTime),
    )
    op.create_table(
        "deliveries",
        Column("id", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("time", DateTime, nullable=False),
        Column("ticket", String, nullable=False, index=True),
        Column("event", String, nullable=False),
        Column("receiver", String, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", DateTime, index=True),
        Column("error", Text),
    )
    op.create_table(
        "cached_answers",
        Column("key", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("text", Text, nullable=False),
        Column("sources", JSON, nullable=False),
    )
    op.create_table(
        "counters",
        Column("key", String, primary_key=True),
        Column("ends", BigInteger, primary_key=True, autoincrement=False),
        Column("count", BigInteger, nullable=False),
    )
    op.create_table(
        "visits", Column("digest", String, primary_key=True), Column("time", DateTime, nullable=False, index=True)
    )
    op.create_table(
        "lessons",
        Column("id", String, primary_key=True),
        Column("subject", Text, index=True),
        Column("turn", String, unique=True),
        Column("time", DateTime, nullable=False),
        Column("status", String, nullable=False, index=True),
        Column("kind", String, nullable=False),
        Column("question", Text, nullable=False),
        Column("went_wrong", Text, nullable=False),
        Column("text", Text, nullable=False),
        Column("path", Text),
        Column("rests_on", JSON, nullable=False),
        Column("uses", Integer, nullable=False),
    )
    op.create_table(
        "grounds",
        Column("digest", String, primary_key=True),
        Column("path", Text, nullable=False),
        Column("section", Text, nullable=False),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "citations",
        Column("ground", String, primary_key=True),
        Column("turn", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("time", DateTime, nullable=False, index=True),
    )
    op.create_table(
        "misses",
        Column("turn", String, primary_key=True),
        Column("subject", Text, nullable=False, index=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("question", Text, nullable=False, index=True),
        Column("rejected", Text, nullable=False),
        Column("nearest", Text),
        Column("checked", String, nullable=False),
        Column("covered", Boolean, nullable=False),
        Column("gap", String, index=True),
        Column("vector", LargeBinary),
    )
