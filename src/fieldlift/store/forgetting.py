"""Removing sessions for good. Only hashes stay, so that a later ingest knows what to leave out."""

import secrets
from collections.abc import Iterable

import sqlalchemy as sa

from fieldlift.errors import StoreError
from fieldlift.store import chunks, lessons, schema, scorecards, search, votes
from fieldlift.store.appending import mark_stale, relatives
from fieldlift.store.database import Store, batches, delete_in, key_ref, ref, upsert
from fieldlift.store.loading import load, roots

_UNSCRUBBED = "unscrubbed"  # the setting that is there while removed rows may still be in the store's files


def forget(store: Store, ids: Iterable[str]) -> None:
    """Removes these sessions, their subagents and labels, and the copies of their history in forks."""
    ids = list(ids)
    with store.writing() as db:
        _unmention(db, set(ids))
        for batch in batches(map(ref, ids), 200):
            families = load(db, batch)
            members = {member for family in families for member in family.stale}
            events = {key_ref(event.key) for family in families for event in family.session.events}
            forks = relatives(db, members) - members

            lessons.forget(db, {*members, *roots(db, forks).values()})
            _unindex(db, members)
            search.drop(db, members | forks)
            survivors = chunks.read(db, forks)
            delete_in(db, schema.chunks.c.session, members | forks)
            chunks.write(
                db,
                {
                    fork: [event for key, event in transcript.items() if key_ref(key) not in events]
                    for fork, transcript in survivors.items()
                },
            )
            for column in (schema.event_keys.c.event, schema.opinions.c.event):
                delete_in(db, column, events)
            for column in (
                schema.sessions.c.ref,
                schema.scorecards.c.session,
                schema.routes.c.session,
                schema.kin.c.session,
                schema.kin.c.other,
            ):
                delete_in(db, column, members)
            votes.forget(db, members)
            upsert(db, schema.forgotten, [{"ref": gone} for gone in members | events])
            mark_stale(db, forks)
        scorecards.mark_changed(db)
        upsert(db, schema.settings, [{"name": _UNSCRUBBED, "value": secrets.token_hex(8)}])
    finish(store)


def finish(store: Store) -> bool:
    """Clears the files of what `forget` removed. Returns whether that was still to do."""
    if not (mark := store.setting(_UNSCRUBBED)):
        return False
    try:
        store.scrub()
    except StoreError as error:
        raise StoreError(f"The sessions are removed, but their bytes are still on disk. {error}") from None
    finally:
        lessons.drop_index(store)
    with store.writing() as db:
        # Another `forget` may have set a mark of its own since.
        db.execute(sa.delete(schema.settings).filter_by(name=_UNSCRUBBED, value=mark))
    return True


def is_forgotten(store: Store, id: str) -> bool:
    with store.reading() as db:
        return db.scalar(sa.select(schema.forgotten).filter_by(ref=ref(id))) is not None


def _unmention(db: sa.Connection, ids: set[str]) -> None:
    """A launch goes with its last session, and an alert stays without the ids."""
    for key, column in (
        (schema.launches.c.id, schema.launches.c.launch),
        (schema.alerts.c.key, schema.alerts.c.alert),
    ):
        for name, record in db.execute(sa.select(key, column)).all():
            listed = record.get("sessions", [])
            if (rest := [id for id in listed if id not in ids]) == listed:
                continue
            if rest or key is schema.alerts.c.key:
                kept = {field: value for field, value in record.items() if field != "session"}
                db.execute(
                    sa.update(key.table).where(key == name).values({column: kept | {"sessions": rest}})
                )
            else:
                db.execute(sa.delete(key.table).where(key == name))


def _unindex(db: sa.Connection, sessions: set[int]) -> None:
    table = schema.event_keys
    rows = [
        {"key": key_ref(key), "holder": session}
        for session, transcript in chunks.read(db, sessions).items()
        for key in transcript
    ]
    if rows:
        match = (table.c.event == sa.bindparam("key")) & (table.c.session == sa.bindparam("holder"))
        db.execute(sa.delete(table).where(match), rows)
