"""The schema. A `data` or `record` column holds JSON; the columns beside it are copies to search by."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
Serial = BigInteger().with_variant(Integer, "sqlite")

jobs = Table(
    "jobs",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("repository", Text, nullable=False, server_default=""),
    Column("due_at", Double, nullable=False),
    Column("sent_at", Double),
    Column("asked_again", Boolean, nullable=False, server_default=text("false")),
    Column("epoch", Text),
    Column("holder", Text),
    Column("lease_until", Double),
    Column("crashes", Integer, nullable=False, server_default="0"),
    Column("failures", Integer, nullable=False, server_default="0"),
    # How long the wait and the lease were meant to last, which shows when the clock has stepped back.
    Column("wait_seconds", Double, nullable=False, server_default="0"),
    Column("lease_seconds", Double, nullable=False, server_default="0"),
    Index("jobs_by_due", "kind", "due_at"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, unique=True),
    Column("source", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("repository", Text),
    Column("data", Text),
    Column("state", Text, nullable=False),
    Column("reason", Text),
    Column("received_at", Double, nullable=False, index=True),
    Column("about", Text),
    Column("words", Text),
    Index("deliveries_by_repository", "repository", "received_at"),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("repository", Text, nullable=False),
    Column("repository_id", BigInteger, index=True),
    Column("subject", Text, nullable=False, index=True),
    Column("state", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("pull", Integer),
    Column("branch", Text),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False, index=True),
    Column("data", Text, nullable=False),
    Index("changes_by_pull", "repository", "pull"),
    Index("changes_by_branch", "repository", "branch"),
    Index(
        "one_open_change",
        "repository",
        "subject",
        unique=True,
        # The migration gives PostgreSQL the same condition. Naming it here would import its dialect.
        sqlite_where=text("state = 'open'"),
    ),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("change", Text, ForeignKey("changes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("trigger", Text, nullable=False, unique=True),
    Column("repository", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("verdict", Text),
    Column("head", Text, index=True),
    Column("cost_usd", Double),
    Column("tokens", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("spent_at", Double),
    Column("published_at", Double),
    Column("record", Text, nullable=False),
    Index("runs_by_repository", "repository", "created_at"),
    Index("runs_by_state", "state", "created_at"),
)

summaries = Table(
    "summaries",
    metadata,
    Column("created_at", Double, primary_key=True),
    Column("run", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("words", Text, nullable=False),
    Column("audience", Text, nullable=False),
    Column("repository", Text, nullable=False),
    Column("day", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("verdict", Text),
    Column("cause", Text),
    Column("model", Text, nullable=False),
    Column("concluded", Boolean, nullable=False),
    Column("wait_ms", BigInteger),
    Column("cost_usd", Double),
    Column("tokens", BigInteger, nullable=False),
    Column("priced_usd", Double, nullable=False, server_default="0"),
    Index("summaries_by_run", "run", unique=True),
    Index("summaries_by_state", "state", "created_at"),
    Index(
        "summaries_for_figures",
        *("audience", "day", "model"),
        *("concluded", "verdict", "state", "wait_ms", "cause", "cost_usd", "tokens", "priced_usd"),
    ),
    sqlite_with_rowid=False,  # the rows then lie in time order
)

attachments = Table(
    "attachments",
    metadata,
    Column("run", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

timeline = Table(
    "timeline",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("run", Text, ForeignKey("runs.id", ondelete="CASCADE"), nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("state", Text),
    Index("timeline_by_run", "run", "id"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Serial, primary_key=True, autoincrement=False),
    Column("at", Text, nullable=False),
    Column("action", Text, nullable=False),
    *(Column(name, Text) for name in ("actor", "via", "account", "repository", "change", "run", "state")),
    Column("text", Text, nullable=False),
    Column("hash", Text, nullable=False),
    Index("audit_by_run", "run"),
)

spending = Table(
    "spending",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("run", Text, primary_key=True),
    Column("repository", Text, nullable=False),
    Column("usd", Double, nullable=False),
    Column("unpriced_tokens", BigInteger, nullable=False),
)

facts = Table(
    "facts",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("data", Text, nullable=False),
)
