"""People's and judges' labels. They attach to event keys, so they outlive every recomputation."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from fieldlift.session import PERSON, Label
from fieldlift.store import schema
from fieldlift.store.appending import mark_stale
from fieldlift.store.database import key_ref, select_in, upsert


def save(db: sa.Connection, labels: Mapping[str, Label]) -> None:
    table, keys = schema.opinions, schema.event_keys
    refs = {key_ref(key): label for key, label in labels.items()}
    holders = list(select_in(db, sa.select(keys.c.event, keys.c.session), keys.c.event, refs))
    # Fixing a label afterwards does not take it out of the random sample.
    query = sa.select(table.c.event).where(table.c.sampled)
    sampled = {event for (event,) in select_in(db, query, table.c.event, refs)}
    rows = [
        {
            "event": event,
            "labeller": (label := refs[event]).labeller,
            "tags": label.tags,
            "cause": label.cause,
            "sampled": label.sampled or (label.labeller == PERSON and event in sampled),
        }
        for event in {event for event, _ in holders}
    ]
    upsert(db, table, rows)
    mark_stale(db, {session for _, session in holders})


def read(db: sa.Connection, keys: Iterable[str], labeller: str | None) -> dict[str, Label]:
    """One labeller's labels for these events, by key."""
    table = schema.opinions
    query = sa.select(table).where(table.c.labeller == labeller)
    if labeller is None or db.execute(query.limit(1)).first() is None:
        return {}
    by_ref = {key_ref(key): key for key in keys}
    return {
        by_ref[row.event]: Label(labeller, tuple(row.tags), row.cause, sampled=row.sampled)
        for row in select_in(db, query, table.c.event, by_ref)
    }
