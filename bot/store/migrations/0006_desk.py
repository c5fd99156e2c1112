"""Keep what a team shares in the console, the settings that it saves there, and customers' files."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Integer, LargeBinary, String, Text, false

from knowledge.base.database import Timestamp

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tickets", Column("assignee", Text))
    op.add_column("tickets", Column("stamps", JSON))
    op.add_column("deliveries", Column("is_refused", Boolean, nullable=False, server_default=false()))
    op.add_column("facts", Column("is_signed", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "notes",
        Column("id", String(32), primary_key=True),
        Column("subject", String(300), nullable=False, index=True),
        Column("ticket", String(32), nullable=False, index=True),
        Column("time", Timestamp, nullable=False),
        Column("author", Text, nullable=False),
        Column("kind", String(16), nullable=False),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "viewers",
        Column("id", String(64), primary_key=True),
        Column("subject", String(300), nullable=False, index=True),
        Column("ticket", String(32), nullable=False, index=True),
        Column("name", Text, nullable=False),
        Column("time", Timestamp, nullable=False, index=True),
        Column("typed", Timestamp),
        Column("draft", Text),
        Column("grounds", JSON),
    )
    op.create_table(
        "attachments",
        Column("id", String(32), primary_key=True),
        Column("subject", String(300), nullable=False, index=True),
        Column("time", Timestamp, nullable=False, index=True),
        Column("turn", String(32), index=True),
        Column("name", Text, nullable=False),
        Column("media_type", String(32), nullable=False),
        Column("text", Text, nullable=False),
        Column("data", LargeBinary(2**31 - 1), nullable=False),
    )
    op.create_table(
        "saved_settings",
        Column("name", String(64), primary_key=True),
        Column("time", Timestamp, nullable=False),
        Column("value", JSON, nullable=False),
    )
    op.create_table(
        "saved_keys", Column("vendor", String(300), primary_key=True), Column("value", Text, nullable=False)
    )
    op.create_table(
        "sync_jobs",
        Column("id", String(32), primary_key=True),
        Column("time", Timestamp, nullable=False),
        Column("task", JSON, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("stage", JSON),
        Column("results", JSON),
        Column("ended", Timestamp),
    )
