"""The first format."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def upgrade() -> None:
    op.create_table(
        "sessions",
        _key("ref"),
        *_required(sa.Text, "id"),
        *_optional(sa.BigInteger, "parent"),
        *_optional(sa.Text, "person"),
        *_required(sa.Integer, "stale"),
    )
    op.create_table(
        "chunks",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *_required(sa.BigInteger, "session"),
        *_required(sa.LargeBinary, "data"),
    )
    op.create_table(
        "event_keys",
        _key("event"),
        _key("session"),
        *_required(sa.BigInteger, "version"),
        sqlite_with_rowid=False,
    )
    op.create_table("kin", _key("session"), _key("other"))
    op.create_table(
        "opinions",
        _key("event"),
        _key("labeller", sa.Text),
        *_required(sa.JSON, "tags"),
        *_optional(sa.Text, "cause"),
        *_required(sa.Boolean, "sampled"),
    )
    op.create_table(
        "scorecards",
        _key("session"),
        *_required(sa.Text, "id harness population opener category"),
        *_optional(sa.Text, "person project folder task forked_from model"),
        *_required(sa.Boolean, "mixed switched"),
        *_optional(sa.Boolean, "verified"),
        *_optional(sa.Double, "started ended cost seconds"),
        *_required(sa.Integer, "opener_length human_turns tool_calls shell_calls"),
        *_required(sa.BigInteger, "input_tokens output_tokens cache_read_tokens cache_write_tokens"),
        *_required(sa.LargeBinary, "reply_marks call_marks"),
        *_required(sa.JSON, "models components covariates sampled counts"),
        *_optional(sa.JSON, "assignment"),
    )
    op.create_table("files", _key("ref"), *_required(sa.Text, "stamp"), *_required(sa.JSON, "outcome"))
    op.create_table("forgotten", _key("ref"))
    op.create_table("settings", _key("name", sa.Text), *_required(sa.Text, "value"))
    for table, column in [
        ("sessions", "parent"),
        ("sessions", "stale"),
        ("chunks", "session"),
        ("scorecards", "started"),
    ]:
        op.create_index(f"ix_{table}_{column}", table, [column])
