"""The names that sessions were logged under, on which one session's proper name can depend."""

import sqlalchemy as sa

from fieldlift.store import schema

_ROW = schema.scorecards.c


def models(db: sa.Connection) -> list[str | None]:
    return list(db.scalars(sa.select(_ROW.model).distinct().order_by(_ROW.model)))


def projects(db: sa.Connection, folder: str) -> list[str | None]:
    """Those that the sessions in a folder logged."""
    query = sa.select(_ROW.project).where(_ROW.folder == folder)
    return list(db.scalars(query.distinct().order_by(_ROW.project)))
