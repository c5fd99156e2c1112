"""Keep what a restore must not undo: a log of erasures, and a lock on staff accounts."""

from alembic import op
from sqlalchemy import Boolean, Column, String, Text, false

from knowledge.base.database import Timestamp

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("staff", Column("is_locked", Boolean, nullable=False, server_default=false()))
    op.create_table(
        "erasure_log",
        Column("id", String(32), primary_key=True),
        Column("time", Timestamp, nullable=False, index=True),
        Column("key", String(32), nullable=False),
        Column("what", Text, nullable=False),
    )
    op.drop_table("erasures", if_exists=True)
