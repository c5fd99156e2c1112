"""Give each passage its page's language and date. The folder is recorded as a source, and no longer here too."""

from alembic import op
from sqlalchemy import Column, String

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("passages", Column("language", String(16), nullable=False, server_default=""))
    op.add_column("passages", Column("date", String(10)))
    language = "SELECT language FROM documents WHERE documents.path = passages.path"
    op.execute(f"UPDATE passages SET language = COALESCE(({language}), '')")
    op.drop_column("generations", "folder")
