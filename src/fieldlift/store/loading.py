"""Reading sessions back, with subagents joined and shared history given to its one owner."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from fieldlift.session import Event, Header, Session
from fieldlift.store import chunks, schema
from fieldlift.store.chunks import Transcript
from fieldlift.store.database import select_in


@dataclass(frozen=True)
class Family:
    """A session, and the stored transcripts that make it up: its own and its subagents'."""

    session: Session
    stale: dict[int, int]  # each transcript's ref, and its count of changes as it was read


def load(db: sa.Connection, refs: Iterable[int]) -> list[Family]:
    """The sessions that these transcripts belong to."""
    families = _families(db, set(roots(db, refs).values()))
    members = [row for family in families for row in family]
    kin: dict[int, list[Any]] = defaultdict(list)
    query = sa.select(schema.kin.c.session, schema.sessions.c.ref, schema.sessions.c.id).join(
        schema.sessions, schema.sessions.c.ref == schema.kin.c.other
    )
    for row in select_in(db, query, schema.kin.c.session, [member.ref for member in members]):
        kin[row.session].append(row)
    transcripts = chunks.read(db, {row.ref for rows in (members, *kin.values()) for row in rows})

    loaded = []
    for family in families:
        root, events = family[0], []
        for member in family:
            rivals = {row.id: transcripts[row.ref] for row in kin[member.ref]}
            events += _owned(member.id, transcripts[member.ref], rivals)
        session = Session.of(root.id, events, person=root.person)
        loaded.append(Family(session, {member.ref: member.stale for member in family}))
    return loaded


def roots(db: sa.Connection, refs: Iterable[int]) -> dict[int, int]:
    """Each stored transcript's furthest ancestor in the store, which is itself unless it is a subagent's."""
    table, wanted = schema.sessions, set(refs)
    parents: dict[int, int | None] = {}
    missing = wanted
    while missing:
        found = dict(select_in(db, sa.select(table.c.ref, table.c.parent), table.c.ref, missing))
        parents |= found
        missing = {parent for parent in found.values() if parent is not None} - parents.keys()

    def root(session: int) -> int:
        path = [session]
        while (parent := parents[path[-1]]) is not None and parent in parents:
            if parent in path:  # broken logs that name each other
                return min(path[path.index(parent) :])
            path.append(parent)
        return path[-1]

    return {session: root(session) for session in wanted if session in parents}


def _families(db: sa.Connection, heads: set[int]) -> list[list[Any]]:
    table = schema.sessions
    family_of = {row.ref: [row] for row in select_in(db, sa.select(table), table.c.ref, sorted(heads))}
    families, generation = list(family_of.values()), list(family_of)
    while generation:
        children = select_in(db, sa.select(table), table.c.parent, generation)
        generation = []
        for child in children:
            if child.ref not in family_of:
                family_of[child.ref] = family_of[child.parent]
                family_of[child.ref].append(child)
                generation.append(child.ref)
    return families


def _owned(id: str, own: Transcript, rivals: dict[str, Transcript]) -> list[Event]:
    """A shared event is the original's: the one that does not call it a copy, else the earliest."""
    lost: dict[str, set[str]] = {}
    mine = _seniority(id, own) if rivals else None
    for rival_id, rival in sorted(rivals.items()):
        theirs = _seniority(rival_id, rival)
        if keys := {
            k for k in own.keys() & rival.keys() if (rival[k].copied, theirs) < (own[k].copied, mine)
        }:
            lost[rival_id] = keys
    gone = set().union(*lost.values())
    events = [event for key, event in own.items() if key not in gone]
    if lost:
        origin = max(lost, key=lambda rival_id: len(lost[rival_id]))
        events.append(Header(key="", turn=2**62, forked_from=origin))
    return events


def _seniority(id: str, transcript: Transcript) -> tuple[list[float], str]:
    """Copies keep their times, so the earlier session is the one that went on first, or not at all."""
    return sorted(event.time or 0 for event in transcript.values() if not isinstance(event, Header)), id
