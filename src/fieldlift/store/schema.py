"""The tables. A change here needs a migration, and a test holds the two together."""

from pathlib import Path

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
    text,
)

MIGRATIONS = Path(__file__).with_name("migrations")
REVISION = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
VERSION_TABLE = "fieldlift_version"

metadata = MetaData()

# A `ref` is a hash of a name, so that no row depends on the order in which logs arrived.
sessions = Table(
    "sessions",
    metadata,
    Column("ref", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("parent", BigInteger, index=True),  # of a subagent that has a log of its own
    Column("person", Text),  # given at ingest; it overrides the log
    # Its changes so far, negated once they are scored. No count comes twice, so a slow scorer can tell.
    Column("stale", Integer, nullable=False, index=True),
)
_by_id = Index("ix_sessions_id", sessions.c.id)

# A transcript: zstd-compressed JSON arrays of events. Only `forget` ever rewrites one.
chunks = Table(
    "chunks",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("session", BigInteger, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
)

# Which version of which event each transcript holds, so that appending never reads a chunk.
event_keys = Table(
    "event_keys",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("session", BigInteger, primary_key=True),
    Column("version", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Sessions that hold some of the same events, in both directions.
kin = Table(
    "kin",
    metadata,
    Column("session", BigInteger, primary_key=True),
    Column("other", BigInteger, primary_key=True),
)

# Labels that cannot be recomputed: people's, and a judge's.
opinions = Table(
    "opinions",
    metadata,
    Column("event", BigInteger, primary_key=True),
    Column("labeller", Text, primary_key=True),
    Column("tags", JSON, nullable=False),
    Column("cause", Text),
    Column("sampled", Boolean, nullable=False),  # drawn at random for review, not picked
)

scorecards = Table(
    "scorecards",
    metadata,
    Column("session", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    Column("harness", Text, nullable=False),
    Column("population", Text, nullable=False),
    Column("person", Text),
    Column("project", Text),
    Column("folder", Text),
    Column("task", Text),
    Column("forked_from", Text),
    Column("mixed", Boolean, nullable=False),
    Column("started", Double, index=True),
    Column("ended", Double),
    Column("model", Text),
    Column("models", JSON, nullable=False),
    Column("switched", Boolean, nullable=False),
    Column("assignment", JSON(none_as_null=True)),
    Column("opener", Text, nullable=False),
    Column("opener_length", Integer, nullable=False),
    Column("category", Text, nullable=False),
    Column("components", JSON, nullable=False),
    Column("covariates", JSON, nullable=False),
    Column("human_turns", Integer, nullable=False),
    Column("tool_calls", Integer, nullable=False),
    Column("shell_calls", Integer, nullable=False),
    Column("reply_marks", LargeBinary, nullable=False),
    Column("call_marks", LargeBinary, nullable=False),
    Column("verified", Boolean),
    Column("sampled", JSON, nullable=False),
    Column("counts", JSON, nullable=False),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("cache_read_tokens", BigInteger, nullable=False),
    Column("cache_write_tokens", BigInteger, nullable=False),
    Column("cost", Double),
    Column("seconds", Double),
    Column("listed", Boolean),  # null until the search index has this row; scoring writes a new one
)
_unlisted = Index("ix_scorecards_unlisted", scorecards.c.started, sqlite_where=text("listed IS NULL"))

# Files already read. A path can name a person or a project, so only its hash is kept.
files = Table(
    "files",
    metadata,
    Column("ref", BigInteger, primary_key=True, autoincrement=False),
    Column("stamp", Text, nullable=False),
    Column("outcome", JSON, nullable=False),
)

# The refs of forgotten sessions and events.
forgotten = Table("forgotten", metadata, Column("ref", BigInteger, primary_key=True, autoincrement=False))

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The launcher reads this table without SQLAlchemy, so a whole experiment is one row.
experiments = Table(
    "experiments",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", JSON, nullable=False),
)

launches = Table(
    "launches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("started", Double, nullable=False, index=True),
    Column("launch", JSON, nullable=False),
)

# How the server treats each live session, so that a restart changes no arm.
routes = Table(
    "routes",
    metadata,
    Column("ref", BigInteger, primary_key=True, autoincrement=False),
    Column("session", BigInteger, nullable=False, index=True),
    Column("time", Double, nullable=False, index=True),
    Column("route", JSON, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),  # the same for the same cause, so that it is raised once
    Column("time", Double, nullable=False, index=True),
    Column("alert", JSON, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Double),  # when to try the webhook next; null once it has taken the alert
)


@event.listens_for(metadata, "before_create")
def _set_postgres_options(_metadata: MetaData, db: Connection, **_: object) -> None:
    """Given to `Index` itself, they would make every command wait for that dialect to load."""
    if db.dialect.name == "postgresql":
        _by_id.dialect_options["postgresql"]["using"] = "spgist"  # the usual kind refuses a long id
        _unlisted.dialect_options["postgresql"]["where"] = text("listed IS NULL")
