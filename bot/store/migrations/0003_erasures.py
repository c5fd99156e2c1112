"""Let an erasure reach a Redis that was down at the time."""

from alembic import op
from sqlalchemy import Column, DateTime, String

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("erasures", Column("key", String(32), primary_key=True), Column("time", DateTime, nullable=False))
