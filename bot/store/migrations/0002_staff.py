"""Let staff sign in and take part in conversations, here or in Chatwoot."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, DateTime, Integer, String, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("turns", Column("author", Text))
    op.add_column("tickets", Column("problem", Text))
    op.add_column("tickets", Column("holder", Text))
    op.add_column("tickets", Column("waiting", DateTime))
    op.add_column("tickets", Column("seen", Integer))
    op.add_column("tickets", Column("version", Integer, nullable=False, server_default="0"))
    op.execute("UPDATE tickets SET waiting = time WHERE closed IS NULL")
    op.add_column("lessons", Column("excluded", Text))
    op.add_column("lessons", Column("author", Text))
    op.add_column("citations", Column("done", DateTime))
    op.create_table(
        "chatwoot_events",
        Column("id", String(200), primary_key=True),
        Column("subject", String(300), nullable=False, index=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("conversation", String(100), nullable=False, index=True),
        Column("number", BigInteger, nullable=False),
        Column("kind", String(16), nullable=False),
        Column("details", JSON, nullable=False),
        Column("sent", Integer, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due", DateTime, index=True),
    )
    op.create_table(
        "staff",
        Column("id", String(200), primary_key=True),
        Column("name", Text, nullable=False),
        Column("role", String(16), nullable=False),
        Column("password", Text, nullable=False),
        Column("time", DateTime, nullable=False),
    )
    op.create_table(
        "sign_ins",
        Column("digest", String(64), primary_key=True),
        Column("member", String(200)),
        Column("time", DateTime, nullable=False),
    )
    op.create_table(
        "actions",
        Column("id", String(32), primary_key=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("author", Text, nullable=False),
        Column("action", Text, nullable=False),
    )
