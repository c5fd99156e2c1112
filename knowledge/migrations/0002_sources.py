"""Let sites, help desks and uploads stand beside the folder."""

from alembic import op
from sqlalchemy import JSON, Column, DateTime, LargeBinary, String, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sources",
        Column("id", String(64), primary_key=True),
        Column("kind", String(16), nullable=False),
        Column("location", Text, nullable=False),
        Column("options", JSON, nullable=False),
        Column("synced", DateTime, nullable=False),
        Column("state", JSON, nullable=False),
        Column("problems", JSON, nullable=False),
    )
    op.create_table(
        "uploads",
        Column("name", String(255), primary_key=True),
        Column("digest", String(64), nullable=False),
        Column("data", LargeBinary(2**31 - 1), nullable=False),
    )
    op.add_column("documents", Column("source", String(64), nullable=False, server_default="folder"))
    newest = "FROM generations ORDER BY id DESC LIMIT 1"
    op.execute(f"INSERT INTO sources SELECT 'folder', 'folder', folder, '{{}}', time, '{{}}', '{{}}' {newest}")
