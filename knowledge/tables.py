"""The catalogue's tables. A change here needs a migration in migrations/."""

from sqlalchemy import JSON, Boolean, Column, Float, Integer, LargeBinary, MetaData, String, Table, Text

from knowledge.base.database import Timestamp

metadata = MetaData()

generations = Table(
    "generations",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("token", String, nullable=False),
    Column("time", Timestamp, nullable=False),
    Column("languages", JSON, nullable=False),
    Column("encoder", Text, nullable=False),
    Column("reranker", Text, nullable=False),
    Column("chunking", String, nullable=False),
    Column("last_passage", Integer, nullable=False),
    Column("collection", String, nullable=False),
    Column("revision", Integer, nullable=False, server_default="0"),
)

sources = Table(
    "sources",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("location", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("synced", Timestamp, nullable=False),
    Column("state", JSON, nullable=False),  # what one sync leaves for the next, such as each page's ETag
    Column("problems", JSON, nullable=False),
    Column("attempted", Timestamp),
    Column("error", Text),
)

# Files that were given to the console. They are here, not in a folder, so that every replica and backup has them.
uploads = Table(
    "uploads",
    metadata,
    Column("name", String(255), primary_key=True),
    Column("digest", String(64), nullable=False),
    Column("data", LargeBinary(2**31 - 1), nullable=False),
)

documents = Table(
    "documents",
    metadata,
    Column("path", Text, primary_key=True),
    Column("digest", String, nullable=False),
    Column("language", String, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("source", String(64), nullable=False, server_default="folder"),
    Column("audiences", Text),  # Here and below, names between commas, or null for everyone.
    Column("internal_notice", Text),
    Column("compared", Integer, nullable=False, server_default="0"),
)

# Whom staff have opened a page to. It outlasts the page's edits.
chosen_audiences = Table(
    "chosen_audiences",
    metadata,
    Column("path", Text, primary_key=True),
    Column("audiences", Text),
    Column("marks", Text, nullable=False),  # what the page said of itself at the time
)

conflicts = Table(
    "conflicts",
    metadata,
    Column("id", String(16), primary_key=True),
    Column("sides", JSON, nullable=False),
    Column("score", Float, nullable=False),
    Column("confirmed", Boolean),
    Column("decision", String(16)),
)

# A passage is current from generation `born` up to, but not including, generation `died`.
passages = Table(
    "passages",
    metadata,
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
    Column("language", String(16), nullable=False, server_default=""),
    Column("date", String(10)),
    Column("audiences", Text),  # of the record that it is cut from
)

# Keyed by a hash of the encoder and what it read, so the same text is never embedded twice.
vectors = Table(
    "vectors", metadata, Column("key", String, primary_key=True), Column("vector", LargeBinary, nullable=False)
)
