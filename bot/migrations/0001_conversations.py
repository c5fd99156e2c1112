"""Create the conversation's tables."""

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "facts",
        sql.Column("id", sql.String(), nullable=False),
        sql.Column("subject", sql.Text(), nullable=False),
        sql.Column("scope", sql.Text(), nullable=False),
        sql.Column("concept", sql.Text(), nullable=False),
        sql.Column("value", sql.Text(), nullable=False),
        sql.Column("quote", sql.Text(), nullable=False),
        sql.Column("time", sql.DateTime(), nullable=False),
        sql.Column("by_host", sql.Boolean(), nullable=False),
        sql.Column("ended", sql.DateTime(), nullable=True),
        sql.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_facts_subject", "facts", ["subject"], unique=False)
    op.create_index("ix_facts_time", "facts", ["time"], unique=False)
    op.create_table(
        "members",
        sql.Column("subject", sql.Text(), nullable=False),
        sql.Column("organisation", sql.Text(), nullable=False),
        sql.PrimaryKeyConstraint("subject", "organisation"),
    )
    op.create_table(
        "summaries",
        sql.Column("subject", sql.Text(), nullable=False),
        sql.Column("session", sql.Text(), nullable=False),
        sql.Column("time", sql.DateTime(), nullable=False),
        sql.Column("through", sql.Integer(), nullable=False),
        sql.Column("text", sql.Text(), nullable=False),
        sql.PrimaryKeyConstraint("subject", "session"),
    )
    op.create_table(
        "turns",
        sql.Column("number", sql.Integer(), nullable=False),
        sql.Column("id", sql.String(), nullable=False),
        sql.Column("subject", sql.Text(), nullable=False),
        sql.Column("session", sql.Text(), nullable=False),
        sql.Column("time", sql.DateTime(), nullable=False),
        sql.Column("message", sql.Text(), nullable=False),
        sql.Column("reply", sql.Text(), nullable=False),
        sql.Column("status", sql.String(), nullable=False),
        sql.Column("locale", sql.String(), nullable=False),
        sql.Column("query", sql.Text(), nullable=True),
        sql.Column("awaiting", sql.String(), nullable=True),
        sql.Column("generation", sql.Integer(), nullable=True),
        sql.Column("milliseconds", sql.Integer(), nullable=False),
        sql.Column("tokens", sql.Integer(), nullable=False),
        sql.Column("fallback", sql.Text(), nullable=True),
        sql.Column("record", sql.JSON(), nullable=False),
        sql.PrimaryKeyConstraint("number"),
        sql.UniqueConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_turns_session", "turns", ["subject", "session", "number"], unique=False)
    op.create_index("ix_turns_time", "turns", ["time"], unique=False)
