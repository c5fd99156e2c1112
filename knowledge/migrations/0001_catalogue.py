"""Create the catalogue."""

from alembic import op
from sqlalchemy import JSON, Column, DateTime, Integer, LargeBinary, String, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "generations",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("token", String, nullable=False),
        Column("time", DateTime, nullable=False),
        Column("folder", Text, nullable=False),
        Column("languages", JSON, nullable=False),
        Column("encoder", Text, nullable=False),
        Column("reranker", Text, nullable=False),
        Column("chunking", String, nullable=False),
        Column("last_passage", Integer, nullable=False),
        Column("collection", String, nullable=False),
    )
    op.create_table(
        "documents",
        Column("path", Text, primary_key=True),
        Column("digest", String, nullable=False),
        Column("language", String, nullable=False),
        Column("warnings", JSON, nullable=False),
    )
    op.create_table(
        "passages",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("born", Integer, nullable=False),
        Column("died", Integer),
        Column("path", Text, nullable=False, index=True),
        Column("title", Text, nullable=False),
        Column("section", Text, nullable=False),
        Column("page", Integer),
        Column("url", Text),
        Column("text", Text, nullable=False),
        Column("vector_key", String, nullable=False),
    )
    op.create_table("vectors", Column("key", String, primary_key=True), Column("vector", LargeBinary, nullable=False))
