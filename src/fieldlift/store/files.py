"""What reading each file gave, so that one that has not changed need not be read again."""

from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from fieldlift.store import schema
from fieldlift.store.database import select_in, upsert

Record = tuple[str, Any]  # a stamp of the file's state, and the outcome as JSON


def read(db: sa.Connection, refs: Iterable[int]) -> dict[int, Record]:
    rows = select_in(db, sa.select(schema.files), schema.files.c.ref, refs)
    return {row.ref: (row.stamp, row.outcome) for row in rows}


def save(db: sa.Connection, records: Mapping[int, Record]) -> None:
    rows = [{"ref": ref, "stamp": stamp, "outcome": outcome} for ref, (stamp, outcome) in records.items()]
    upsert(db, schema.files, rows)
