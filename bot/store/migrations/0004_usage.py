"""Count each turn's tokens and cost, and keep translated catalogues. A turn's acts replace `awaiting`."""

from alembic import op
from sqlalchemy import JSON, Column, Double, Integer, String, inspect

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("input_tokens", "cached_tokens", "output_tokens"):
        op.add_column("turns", Column(name, Integer, nullable=False, server_default="0"))
    op.add_column("turns", Column("cost", Double))
    # MySQL can't roll a migration back, so the column may be gone after an attempt that was cut short.
    if any(column["name"] == "awaiting" for column in inspect(op.get_bind()).get_columns("turns")):
        op.drop_column("turns", "awaiting")
    op.create_table(
        "translations",
        Column("locale", String(16), primary_key=True),
        Column("original", String(64), nullable=False),
        Column("tables", JSON, nullable=False),
    )
