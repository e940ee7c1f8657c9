"""Alerts. Each is kept in the store, raised once, and waits there until a webhook takes it."""

import time
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from fieldlift.errors import InputError
from fieldlift.session import stable_key
from fieldlift.store import Store, schema, scorecards

Kind = Literal["shift", "handover", "fallback", "decision"]


class Alert(msgspec.Struct, frozen=True):
    key: str  # the same for the same cause
    kind: Kind
    time: float
    text: str  # whole sentences, with nothing from a transcript in them
    sessions: list[str] = []
    details: dict[str, Any] = {}
    resolved: float | None = None  # when a person took over the session of a hand-over


def raise_alert(db: sa.Connection, alert: Alert) -> bool:
    """Stores an alert. False if it was raised before."""
    table = schema.alerts
    if db.scalar(sa.select(table.c.key).where(table.c.key == alert.key)):
        return False
    db.execute(sa.insert(table).values(key=alert.key, time=alert.time, alert=alert, attempts=0, due=0))
    return True


def is_of(*kinds: Kind) -> sa.ColumnElement[bool]:
    found: sa.ColumnElement[bool] = schema.alerts.c.alert["kind"].as_string().in_(kinds)
    return found


def recent(db: sa.Connection, most: int = 20, kind: Kind | None = None) -> list[Alert]:
    """The latest first, without those that are resolved."""
    row = schema.alerts.c
    query = sa.select(row.alert).where(row.alert["resolved"].as_string().is_(None))
    query = query.order_by(row.time.desc(), row.key).limit(most)
    return msgspec.convert(list(db.scalars(query.where(is_of(kind)) if kind else query)), list[Alert])


def resolve(store: Store, session: str) -> None:
    """Takes a session off the list of those that wait for a person."""
    table = schema.alerts
    with store.writing() as db:
        this = table.c.key == stable_key(scorecards.find(db, session), "handover")
        if (alert := db.scalar(sa.select(table.c.alert).where(this))) is None:
            raise InputError(
                f"The session '{session}' was not handed over. `fieldlift monitor` lists those that were."
            )
        db.execute(sa.update(table).where(this).values(alert=alert | {"resolved": time.time()}, due=None))
