"""The arena's matches, and the vote on each battle. No row holds a word of a transcript."""

from collections.abc import Collection
from typing import Literal

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from fieldlift.store import schema
from fieldlift.store.database import delete_in, upsert

Vote = Literal["a", "b", "tie", "both_bad"]
Ending = Literal["answered", "voted", "left", "idle", "shutdown"]

_TABLE = sa.Table(
    "matches",
    schema.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("ending", sa.Text),
    sa.Column("session_a", sa.BigInteger),
    sa.Column("session_b", sa.BigInteger),
    sa.Column("model_a", sa.Text),
    sa.Column("model_b", sa.Text),
    sa.Column("vote", sa.Text),
)


class Record(Struct, frozen=True):
    """A match. Until it is over, only its id and start are kept."""

    id: str
    started: float
    ending: Ending | None = None
    session_a: int | None = None  # refs
    session_b: int | None = None
    model_a: str | None = None
    model_b: str | None = None
    vote: Vote | None = None


def save(db: sa.Connection, record: Record) -> None:
    upsert(db, _TABLE, [msgspec.structs.asdict(record)])


def find(db: sa.Connection, id: str) -> Record | None:
    row = db.execute(sa.select(_TABLE).where(_TABLE.c.id == id)).first()
    return Record(*row) if row else None


def voted(db: sa.Connection) -> list[Record]:
    query = sa.select(_TABLE).where(_TABLE.c.vote.is_not(None)).order_by(_TABLE.c.started, _TABLE.c.id)
    return [Record(*row) for row in db.execute(query)]


def forget(db: sa.Connection, sessions: Collection[int]) -> None:
    """A vote is about both of its sessions, so it goes with either."""
    for column in (_TABLE.c.session_a, _TABLE.c.session_b):
        delete_in(db, column, sessions)
