"""Adding events. The cost depends on what is added, never on what a session already holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, permutations, repeat
from operator import itemgetter

import sqlalchemy as sa

from fieldlift.session import Event, Header
from fieldlift.store import chunks, schema
from fieldlift.store.database import among, ref, select_in, upsert, upsert_numbers
from fieldlift.store.loading import Family, Member, Stored

_Offered = dict[int, dict[int, int]]  # by session, each event's version


@dataclass(frozen=True)
class Parcel:
    """Events of one session, ready to be stored. Packing needs no store, so any process can do it."""

    id: str
    ref: int
    parent: int | None
    person: str | None
    chunk: bytes
    versions: dict[int, int]

    @classmethod
    def of(cls, id: str, events: Sequence[Event], person: str | None = None) -> "Parcel":
        return cls.with_events(id, events, person)[0]

    @classmethod
    def with_events(
        cls, id: str, events: Sequence[Event], person: str | None
    ) -> tuple["Parcel", list[Event]]:
        """Also gives the events that the parcel holds, which saves unpacking it."""
        parents = [e.parent for e in events if type(e) is Header and e.parent and e.parent != id]
        kept = chunks.best(events)
        return cls(id, ref(id), ref(parents[-1]) if parents else None, person, *chunks.pack(kept)), kept

    def stub(self) -> Family:
        """What saving its scorecard takes, if `deliver` finds that the session stands alone."""
        return Stored([Member(self.id, chunks.Packed([]), {})], self.person, {self.ref: 1}).stub()


def append(db: sa.Connection, entries: Iterable[tuple[str, Event]], person: str | None = None) -> set[int]:
    """Stores the events that are new or better, and returns the sessions that changed."""
    sessions: dict[str, list[Event]] = defaultdict(list)
    for id, event in entries:
        sessions[id].append(event)
    return deliver(db, [Parcel.of(id, events, person) for id, events in sessions.items()])[0]


def deliver(db: sa.Connection, parcels: Sequence[Parcel]) -> tuple[set[int], set[int]]:
    """Stores parcels, at most one a session. Returns the sessions that changed, and those that stand alone.

    These are new, hold just their parcel, and have no fork, parent or subagent.
    """
    gone = _forgotten(db, parcels)
    parcels = [parcel for parcel in parcels if parcel.ref not in gone]
    fresh = {p.ref: p.versions.copy() for p in parcels}
    for versions in fresh.values() if gone else ():
        for event in gone & versions.keys():
            del versions[event]
    shared = _drop_known(db, fresh)

    whole = {p.ref for p in parcels if len(fresh[p.ref]) == len(p.versions)}
    added = {
        p.ref: p.chunk if p.ref in whole else chunks.only(p.chunk, fresh[p.ref])
        for p in parcels
        if fresh[p.ref]
    }
    chunks.add(db, added)
    keys = chain.from_iterable(zip(own, repeat(session), own.values()) for session, own in fresh.items())
    upsert_numbers(db, schema.event_keys, sorted(keys, key=itemgetter(0)))
    upsert_numbers(db, schema.kin, sorted({pair for group in shared for pair in permutations(group, 2)}))

    registered, known = _register(db, parcels)
    changed = set(added) | registered
    mark_stale(db, changed | relatives(db, changed))
    new = whole.difference(known, *shared, (p.ref for p in parcels if p.parent))
    column = schema.sessions.c.parent
    return changed, new - {parent for (parent,) in select_in(db, sa.select(column), column, new)}


def relatives(db: sa.Connection, sessions: Iterable[int]) -> set[int]:
    rows = select_in(db, sa.select(schema.kin.c.other), schema.kin.c.session, sessions)
    return {other for (other,) in rows}


def mark_stale(db: sa.Connection, sessions: Iterable[int] | None = None) -> None:
    """Has these sessions scored again, or all of them."""
    table = schema.sessions
    update = sa.update(table).values(stale=sa.func.abs(table.c.stale) + 1)
    if sessions is None:
        db.execute(update)
    for condition in among(db, table.c.ref, sessions or ()):
        db.execute(update.where(condition))


def _forgotten(db: sa.Connection, parcels: Sequence[Parcel]) -> set[int]:
    column = schema.forgotten.c.ref
    if db.scalar(sa.select(column).limit(1)) is None:
        return set()
    candidates = {part for p in parcels for part in (p.ref, p.parent, *p.versions) if part is not None}
    gone = {found for (found,) in select_in(db, sa.select(column), column, candidates)}
    while orphans := {parcel.ref for parcel in parcels if parcel.parent in gone} - gone:
        upsert(db, schema.forgotten, [{"ref": child} for child in orphans])
        gone |= orphans
    return gone


def _drop_known(db: sa.Connection, offered: _Offered) -> set[frozenset[int]]:
    """Removes what is stored already, and returns the groups of sessions that hold one event."""
    table = schema.event_keys
    first: dict[int, int] = {}  # a session that offers each event
    holders: defaultdict[int, set[int]] = defaultdict(set)
    for session, versions in offered.items():
        for event in first.keys() & versions.keys():
            holders[event] |= {first[event], session}
        first.update(dict.fromkeys(versions, session))
    for event, session, version in select_in(db, sa.select(table), table.c.event, first):
        holders[event] |= {first[event], session}
        if offered.get(session, {}).get(event, version + 1) <= version:
            del offered[session][event]
    return {frozenset(group) for group in holders.values() if len(group) > 1}


def _register(db: sa.Connection, parcels: Sequence[Parcel]) -> tuple[set[int], set[int]]:
    """Returns the sessions whose rows changed, and those that had one before."""
    table = schema.sessions
    found = select_in(db, sa.select(table), table.c.ref, [parcel.ref for parcel in parcels])
    known, rows = {row.ref: row._asdict() for row in found}, []
    for p in parcels:
        old = known.get(p.ref, {"ref": p.ref, "id": p.id, "parent": None, "person": None, "stale": 0})
        new = old | {"parent": p.parent or old["parent"], "person": p.person or old["person"]}
        if new != known.get(p.ref):
            rows.append(new)
    upsert(db, table, rows)
    return {row["ref"] for row in rows}, set(known)
