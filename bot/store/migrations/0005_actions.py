"""Keep the calls of actions, and the procedures that staff write."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, String, Text

from knowledge.base.database import Timestamp

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "action_calls",
        Column("id", String(32), primary_key=True),
        Column("subject", String(300), nullable=False, index=True),
        Column("session", Text, nullable=False),
        Column("has_session", Boolean, nullable=False),
        Column("time", Timestamp, nullable=False, index=True),
        Column("locale", String(16), nullable=False),
        Column("name", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("arguments", JSON, nullable=False),
        Column("has_more", Boolean, nullable=False),
        Column("state", String(16), nullable=False, index=True),
        Column("result", JSON),
        Column("approver", Text),
        Column("ticket", String(32)),
        Column("delivery", String(16), index=True),
        Column("due", Timestamp, index=True),
    )
    op.create_table(
        "procedures",
        Column("id", String(12), primary_key=True),
        Column("time", Timestamp, nullable=False),
        Column("title", Text, nullable=False),
        Column("steps", Text, nullable=False),
    )
