"""Stores live events a few at a time, exactly as an ingest of the whole session would."""

from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa
from cachetools import LRUCache

from fieldlift import store
from fieldlift.ingest import Scorer, keeps_text
from fieldlift.ingest.cleaning import clean, without_text
from fieldlift.readers import Entry
from fieldlift.readers.steps import Progress
from fieldlift.session import Event, Header, Session

_SESSIONS = 10_000
_WITH_CONTEXT = 1000  # sessions whose latest events stay in memory
_CONTEXT = 40  # events of each


class Saver:
    """One thread at a time may use it."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        # A label depends on what came before, and a store that keeps no text cannot supply that.
        self._recent: LRUCache[str, list[Event]] = LRUCache(_WITH_CONTEXT)
        self.progress: LRUCache[str, Progress] = LRUCache(_SESSIONS)  # of sessions that are sent as steps
        self._changes: LRUCache[int, int] = LRUCache(_SESSIONS)  # the counts, if nobody else has written

    def save(self, entries: Iterable[Entry]) -> None:
        prepared = self.prepare(entries)
        with self.scorer.store.writing() as db:
            self.append(db, prepared)

    def append(self, db: sa.Connection, prepared: Iterable[Entry]) -> None:
        for session in store.append(db, prepared):
            if session in self._changes:
                self._changes[session] += 1

    def catch_up(self, ids: Iterable[str]) -> None:
        """Drops what it remembers of those sessions to which another server has added."""
        if not self.scorer.store.is_shared:
            return
        refs = {store.ref(id): id for id in ids}
        with self.scorer.store.reading() as db:
            counts = store.scorecards.changes(db, refs)
        for session, id in refs.items():
            if self._changes.get(session) != (count := abs(counts.get(session, 0))):
                self._changes[session] = count
                self.progress.pop(id, None)
                self._recent.pop(id, None)

    def prepare(self, entries: Iterable[Entry]) -> list[Entry]:
        """The entries as they are to be stored."""
        cleaned = [(id, clean(event)) for id, event in entries]
        if not cleaned or keeps_text(self.scorer.store):
            return cleaned
        sessions: dict[str, list[Event]] = defaultdict(list)
        for id, event in cleaned:
            sessions[id].append(event)
        self.catch_up(sessions)
        return [(id, event) for id, events in sessions.items() for event in self._counts_only(id, events)]

    def stored(self, ids: Iterable[str]) -> dict[str, Session]:
        """Those of these sessions that the store has."""
        if not (refs := list(map(store.ref, ids))):
            return {}
        with self.scorer.store.reading() as db:
            return {family.session.id: family.session for family in store.load(db, refs)}

    def _counts_only(self, id: str, events: list[Event]) -> list[Event]:
        if (before := self._recent.get(id)) is None:
            known = self.stored([id]).get(id)
            before = [known.header, *known.events[-_CONTEXT:]] if known else []
        session = Session.of(id, {event.key: event for event in [*events, *before]}.values())
        self._recent[id] = [session.header, *session.events[-_CONTEXT:]]
        new = {event.key for event in events}
        labelled = [event for event in without_text(session, self.scorer.labelling) if event.key in new]
        return [event for event in events if isinstance(event, Header)] + labelled
