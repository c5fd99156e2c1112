"""The conversation's tables. A change here needs a migration in migrations/."""

from pathlib import Path

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    false,
)

from knowledge.base.database import Timestamp

MIGRATIONS = Path(__file__).with_name("migrations")

metadata = MetaData()

# A subject is whom a row is about (subjects.py). Erasure, export and retention cover every table
# that has one.
turns = Table(
    "turns",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    Column("subject", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("message", Text, nullable=False),
    Column("reply", Text, nullable=False),
    Column("status", String, nullable=False),
    Column("locale", String, nullable=False),
    Column("query", Text),
    Column("generation", Integer),
    Column("milliseconds", Integer, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("fallback", Text),
    Column("rating", Integer),
    Column("comment", Text),
    Column("record", JSON, nullable=False),
    Column("author", Text),  # of a staff member's reply, which has no message
    Column("input_tokens", Integer, nullable=False, server_default="0"),
    Column("cached_tokens", Integer, nullable=False, server_default="0"),
    Column("output_tokens", Integer, nullable=False, server_default="0"),
    Column("cost", Double),
    Index("ix_turns_session", "subject", "session", "number"),
    sqlite_autoincrement=True,
)

summaries = Table(
    "summaries",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Column("time", Timestamp, nullable=False),
    Column("through", Integer, nullable=False),
    Column("text", Text, nullable=False),
)

facts = Table(
    "facts",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("scope", Text, nullable=False),
    Column("concept", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("quote", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("by_host", Boolean, nullable=False),
    Column("ended", Timestamp),
    Column("is_signed", Boolean, nullable=False, server_default=false()),
)

members = Table(
    "members", metadata, Column("subject", Text, primary_key=True), Column("organisation", Text, primary_key=True)
)

tickets = Table(
    "tickets",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("session", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("contact", Text),
    Column("transcript", JSON, nullable=False),
    Column("facts", JSON, nullable=False),
    Column("closed", Timestamp),
    Column("problem", Text),
    Column("holder", Text),
    Column("waiting", Timestamp),
    Column("seen", Integer),
    Column("assignee", Text),
    Column("stamps", JSON),
    Column("version", Integer, nullable=False, server_default="0"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False),
    Column("ticket", String, nullable=False, index=True),
    Column("event", String, nullable=False),
    Column("receiver", String, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Timestamp, index=True),  # empty once it is delivered
    Column("error", Text),
    Column("is_refused", Boolean, nullable=False, server_default=false()),  # for good, by the mail server
)

# Each action that the model has proposed, and what became of it. actions/calls.py has its states.
action_calls = Table(
    "action_calls",
    metadata,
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

# Those that staff have written. Others come from files.
procedures = Table(
    "procedures",
    metadata,
    Column("id", String(12), primary_key=True),
    Column("time", Timestamp, nullable=False),
    Column("title", Text, nullable=False),
    Column("steps", Text, nullable=False),
)

cached_answers = Table(
    "cached_answers",
    metadata,
    Column("key", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),  # who asked first
    Column("time", Timestamp, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("sources", JSON, nullable=False),
)

# The catalogues that an LLM has translated, for languages that have no shipped one.
translations = Table(
    "translations",
    metadata,
    Column("locale", String(16), primary_key=True),
    Column("original", String(64), nullable=False),  # a hash of the catalogue that was translated
    Column("tables", JSON, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("key", String, primary_key=True),
    Column("ends", BigInteger, primary_key=True, autoincrement=False),  # Unix time
    Column("count", BigInteger, nullable=False),
)

# The anonymous sessions that the server gave out, by the hash of their tokens.
visits = Table(
    "visits",
    metadata,
    Column("digest", String, primary_key=True),
    Column("time", Timestamp, nullable=False, index=True),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", String, primary_key=True),
    Column("subject", Text, index=True),  # whose turn it was drafted from; empty once it is approved
    Column("turn", String, unique=True),
    Column("time", Timestamp, nullable=False),
    Column("status", String, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("question", Text, nullable=False),
    Column("went_wrong", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("path", Text),
    Column("rests_on", JSON, nullable=False),
    Column("uses", Integer, nullable=False),
    Column("excluded", Text),
    Column("author", Text),
)

# Each sentence or row that an answer has rested on, once, and the turns that did.
grounds = Table(
    "grounds",
    metadata,
    Column("digest", String, primary_key=True),
    Column("path", Text, nullable=False),
    Column("section", Text, nullable=False),
    Column("text", Text, nullable=False),
)

citations = Table(
    "citations",
    metadata,
    Column("ground", String, primary_key=True),
    Column("turn", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("done", Timestamp),  # when staff dealt with its being outdated
)

# The questions that were declined or rated down. desk/gaps.py fills in the columns that may be empty.
misses = Table(
    "misses",
    metadata,
    Column("turn", String, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("question", Text, nullable=False, index=True),
    Column("rejected", Text, nullable=False),  # the text that was found not to answer it
    Column("nearest", Text),  # a page's path
    Column("checked", String, nullable=False),  # the documents and lessons that `covered` is true of
    Column("covered", Boolean, nullable=False),
    Column("gap", String, index=True),
    Column("vector", LargeBinary),  # of the question that stands for its gap
)

# What Chatwoot has told of: customers' messages to answer, and the moments at which a person took over.
chatwoot_events = Table(
    "chatwoot_events",
    metadata,
    Column("id", String(200), primary_key=True),
    Column("subject", String(300), nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("conversation", String(100), nullable=False, index=True),
    Column("number", BigInteger, nullable=False),  # Chatwoot's id of the message
    Column("kind", String(16), nullable=False),
    Column("details", JSON, nullable=False),  # emptied once it is dealt with
    Column("sent", Integer, nullable=False),  # the parts of the reply that have gone out
    Column("attempts", Integer, nullable=False),
    Column("due", Timestamp, index=True),  # empty once it is dealt with
)

staff = Table(
    "staff",
    metadata,
    Column("id", String(200), primary_key=True),  # the name, folded
    Column("name", Text, nullable=False),
    Column("role", String(16), nullable=False),
    Column("password", Text, nullable=False),  # its hash
    Column("time", Timestamp, nullable=False),
    Column("is_locked", Boolean, nullable=False, server_default=false()),  # by a restore, until an admin unlocks it
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", String(64), primary_key=True),  # of the cookie and the credential that it was given for
    Column("member", String(200)),  # empty for the admin token
    Column("time", Timestamp, nullable=False),
)

# What staff write or do on a ticket, which its customer never sees.
notes = Table(
    "notes",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("subject", String(300), nullable=False, index=True),
    Column("ticket", String(32), nullable=False, index=True),
    Column("time", Timestamp, nullable=False),
    Column("author", Text, nullable=False),
    Column("kind", String(16), nullable=False),
    Column("text", Text, nullable=False),
)

# Who has had a ticket open and when, with the reply that they have not sent yet.
viewers = Table(
    "viewers",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("subject", String(300), nullable=False, index=True),
    Column("ticket", String(32), nullable=False, index=True),
    Column("name", Text, nullable=False),
    Column("time", Timestamp, nullable=False, index=True),
    Column("typed", Timestamp),
    Column("draft", Text),
    Column("grounds", JSON),
)

# Customers' pictures and PDFs. One with no turn has not been sent yet.
attachments = Table(
    "attachments",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("subject", String(300), nullable=False, index=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("turn", String(32), index=True),
    Column("name", Text, nullable=False),
    Column("media_type", String(32), nullable=False),
    Column("text", Text, nullable=False),
    Column("data", LargeBinary(2**31 - 1), nullable=False),
)

# What an admin has set in the console.
saved_settings = Table(
    "saved_settings",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("time", Timestamp, nullable=False),
    Column("value", JSON, nullable=False),
)

# The LLM's key, if it was set there. No backup holds this table.
saved_keys = Table(
    "saved_keys", metadata, Column("vendor", String(300), primary_key=True), Column("value", Text, nullable=False)
)

# The syncs that were started in the console.
sync_jobs = Table(
    "sync_jobs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("time", Timestamp, nullable=False),
    Column("task", JSON, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("stage", JSON),
    Column("results", JSON),
    Column("ended", Timestamp),
)

# Who did what. It names no customer, so it outlives their erasure.
actions = Table(
    "actions",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("author", Text, nullable=False),
    Column("action", Text, nullable=False),
)

# Each erasure, under the hash of its subject. Redis and a restored backup are cleaned from it.
erasure_log = Table(
    "erasure_log",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("time", Timestamp, nullable=False, index=True),
    Column("key", String(32), nullable=False),
    Column("what", Text, nullable=False),
)
