"""Record who may read each page, which pages disagree, and how each source's last sync went."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, DateTime, Float, Integer, String, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("generations", Column("revision", Integer, nullable=False, server_default="0"))
    op.add_column("sources", Column("attempted", DateTime))
    op.add_column("sources", Column("error", Text))
    op.add_column("documents", Column("audiences", Text))
    op.add_column("documents", Column("internal_notice", Text))
    op.add_column("documents", Column("compared", Integer, nullable=False, server_default="0"))
    op.add_column("passages", Column("audiences", Text))
    op.create_table(
        "chosen_audiences",
        Column("path", Text, primary_key=True),
        Column("audiences", Text),
        Column("marks", Text, nullable=False),
    )
    op.create_table(
        "conflicts",
        Column("id", String(16), primary_key=True),
        Column("sides", JSON, nullable=False),
        Column("score", Float, nullable=False),
        Column("confirmed", Boolean),
        Column("decision", String(16)),
    )
