"""Adding events. The cost depends on what is added, never on what a session already holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import permutations

import sqlalchemy as sa

from fieldlift.session import Event, Header
from fieldlift.store import chunks, schema
from fieldlift.store.database import batches, key_ref, ref, select_in, upsert

_Offered = dict[tuple[int, int], tuple[int, Event]]  # (event, session): (version, the event)


def append(db: sa.Connection, entries: Iterable[tuple[str, Event]], person: str | None = None) -> set[int]:
    """Stores the events that are new or better, and returns the sessions that changed."""
    refs: dict[str, int] = {}
    parents: dict[int, int] = {}
    offered: _Offered = {}
    for id, event in entries:
        session = refs.get(id) or refs.setdefault(id, ref(id))
        slot, version = (key_ref(event.key), session), chunks.version(event)
        if slot not in offered or version > offered[slot][0]:
            offered[slot] = version, event
        if isinstance(event, Header) and event.parent and event.parent != id:
            parents[session] = ref(event.parent)

    gone = _forgotten(db, offered, parents)
    fresh = {slot: value for slot, value in offered.items() if gone.isdisjoint(slot)}
    holders = _drop_known(db, fresh)

    added: dict[int, list[Event]] = defaultdict(list)
    for (event_ref, session), (_, event) in fresh.items():
        added[session].append(event)
        holders[event_ref].add(session)
    chunks.write(db, dict[int, Sequence[Event]](added))
    keys = [{"event": slot[0], "session": slot[1], "version": fresh[slot][0]} for slot in sorted(fresh)]
    upsert(db, schema.event_keys, keys)
    shared = {frozenset(group) for group in holders.values() if len(group) > 1}
    upsert(
        db, schema.kin, [{"session": a, "other": b} for group in shared for a, b in permutations(group, 2)]
    )

    kept = {session: id for id, session in refs.items() if session not in gone}
    changed = set(added) | _register(db, kept, parents, person)
    mark_stale(db, changed | relatives(db, changed))
    return changed


def relatives(db: sa.Connection, sessions: Iterable[int]) -> set[int]:
    rows = select_in(db, sa.select(schema.kin.c.other), schema.kin.c.session, sessions)
    return {other for (other,) in rows}


def mark_stale(db: sa.Connection, sessions: Iterable[int] | None = None) -> None:
    """Has these sessions scored again, or all of them."""
    table = schema.sessions
    update = sa.update(table).values(stale=table.c.stale + 1)
    if sessions is None:
        db.execute(update)
    for batch in batches(sessions or ()):
        db.execute(update.where(table.c.ref.in_(batch)))


def _forgotten(db: sa.Connection, offered: _Offered, parents: dict[int, int]) -> set[int]:
    column = schema.forgotten.c.ref
    if db.scalar(sa.select(column).limit(1)) is None:
        return set()
    candidates = {part for slot in offered for part in slot} | set(parents.values())
    gone = {found for (found,) in select_in(db, sa.select(column), column, candidates)}
    while orphans := {child for child, parent in parents.items() if parent in gone} - gone:
        upsert(db, schema.forgotten, [{"ref": child} for child in orphans])
        gone |= orphans
    return gone


def _drop_known(db: sa.Connection, offered: _Offered) -> defaultdict[int, set[int]]:
    """Removes what is stored already, and returns the sessions that hold each event."""
    table = schema.event_keys
    holders: defaultdict[int, set[int]] = defaultdict(set)
    for event, session, version in select_in(db, sa.select(table), table.c.event, {e for e, _ in offered}):
        holders[event].add(session)
        if (event, session) in offered and offered[event, session][0] <= version:
            del offered[event, session]
    return holders


def _register(
    db: sa.Connection, ids: dict[int, str], parents: dict[int, int], person: str | None
) -> set[int]:
    table = schema.sessions
    known = {row.ref: row._asdict() for row in select_in(db, sa.select(table), table.c.ref, ids)}
    rows = []
    for session, id in ids.items():
        old = known.get(session, {"ref": session, "id": id, "parent": None, "person": None, "stale": 0})
        new = old | {"parent": parents.get(session, old["parent"]), "person": person or old["person"]}
        if new != known.get(session):
            rows.append(new)
    upsert(db, table, rows)
    return {row["ref"] for row in rows}
