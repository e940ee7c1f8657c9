"""A store's lessons, to be searched and grouped: by meaning where an encoder is at hand, and by words."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from fieldlift import store
from fieldlift.board import Filters
from fieldlift.board.cards import Cards
from fieldlift.board.cohort import select
from fieldlift.board.naming import ModelNames
from fieldlift.errors import InputError
from fieldlift.flywheel import encoders, passages, search, themes
from fieldlift.flywheel.collection import COLLECTED, Entry, collect, entries
from fieldlift.flywheel.encoders import EncoderError, Notice
from fieldlift.flywheel.index import NOT_READY, Index
from fieldlift.flywheel.lessons import Correction, Kind, Lesson
from fieldlift.flywheel.themes import Sessions
from fieldlift.ingest import Progress, Scorer, silent
from fieldlift.redact import redacted
from fieldlift.session.names import plain_key

_LONGEST_QUERY = 2000  # characters
_RETRY = 300  # seconds before a server tries again to load an encoder


@dataclass(frozen=True)
class Wanted:
    sessions: Filters = field(default_factory=Filters)
    kind: Kind | None = None
    model: str | None = None


@dataclass(frozen=True)
class Found:
    hits: list[search.Hit]
    lessons: int  # that passed the filters
    fallback: str | None  # why only keywords were used


@dataclass(frozen=True)
class Grouped:
    themes: list[themes.Theme]
    entries: list[Entry]  # that passed the filters
    fallback: str | None


class _Snapshot:
    """What the store held when its lessons were last collected."""

    def __init__(self, scorer: Scorer, version: tuple[str | None, str | None]) -> None:
        self._scorer, self.version = scorer, version
        self.era = version[1]
        self.entries = entries(scorer.store)
        logged = {entry.lesson.model for entry in self.entries if entry.lesson.model}
        self.model_name = ModelNames(logged, scorer.config.aliases.models)

    @cached_property
    def cards(self) -> Cards:
        return Cards.read(self._scorer)

    def model(self, entry: Entry) -> str:
        return self.model_name(entry.lesson.model) if entry.lesson.model else themes.UNKNOWN


class Library:
    """Call `collect` and then `index` to bring it up to date. Other threads may ask meanwhile."""

    def __init__(
        self, scorer: Scorer, notice: Notice, progress: Progress = silent, patience: float = -1
    ) -> None:
        """`patience` is the seconds to wait for an index that is being written; -1 sets no limit."""
        self._scorer, self._notice, self._progress, self._patience = scorer, notice, progress, patience
        self._last: _Snapshot | None = None
        self._encoder: encoders.Encoder | None = None
        self._index: Index | str = NOT_READY  # or why there is none
        self._indexed: _Snapshot | None = None
        self._retry_at = 0.0

    def collect(self) -> None:
        collect(self._scorer, self._progress)

    def index(self) -> None:
        snapshot = self._snapshot()
        if snapshot is self._indexed or not snapshot.entries or time.monotonic() < self._retry_at:
            return
        try:
            self._encoder = self._encoder or encoders.load(self._scorer.config.flywheel, self._notice)
            index = Index(self._scorer.store, self._encoder, self._notice, self._progress, self._patience)
            index.update(search.indexed(snapshot.entries), snapshot.era)
            self._index, self._indexed = index, snapshot
        except EncoderError as error:
            self._index = str(error)
            self._retry_at = 0 if self._encoder else time.monotonic() + _RETRY

    def models(self) -> list[str]:
        snapshot = self._snapshot()
        return sorted({snapshot.model(entry) for entry in snapshot.entries})

    def search(self, query: str, wanted: Wanted, most: int) -> Found:
        """An empty query gives the newest lessons."""
        # Redacted as the lessons were, to match their placeholders and be fit for an endpoint.
        query = redacted(query.encode(errors="replace").decode().strip())[:_LONGEST_QUERY]
        chosen, fallback = self._chosen(wanted), None
        if chosen and query:
            try:
                return Found(search.best(query, chosen, self._ready(), most), len(chosen), None)
            except EncoderError as error:
                fallback = self._failed(error)
        return Found(search.best(query, chosen, None, most), len(chosen), fallback)

    def themes(self, wanted: Wanted) -> Grouped:
        chosen, vectors, fallback = self._chosen(wanted), None, None
        corrections = [entry.lesson for entry in chosen if isinstance(entry.lesson, Correction)]
        if corrections:
            try:
                vectors = self._ready().vectors([passages.message(lesson) for lesson in corrections])
                if not np.any(vectors, axis=1).all():
                    vectors, fallback = None, NOT_READY
            except EncoderError as error:
                fallback = self._failed(error)
        lessons = [entry.lesson for entry in chosen]
        return Grouped(themes.find(lessons, vectors, self._sessions(wanted, lessons)), chosen, fallback)

    def _ready(self) -> Index:
        if isinstance(self._index, str):
            raise EncoderError(self._index)
        return self._index

    def _failed(self, error: EncoderError) -> str:
        self._indexed = None  # so that the next `index` looks for damage
        return str(error)

    def _snapshot(self) -> _Snapshot:
        home = self._scorer.store
        version = home.setting(COLLECTED), home.setting(store.lessons.ERA)
        if self._last is None or self._last.version != version:
            self._last = _Snapshot(self._scorer, version)
        return self._last

    def _chosen(self, wanted: Wanted) -> list[Entry]:
        """With each model under its proper name."""
        snapshot = self._snapshot()
        chosen = [entry for entry in snapshot.entries if wanted.kind in (None, entry.lesson.kind)]
        if wanted.sessions != Filters():
            ids = set(select(snapshot.cards, wanted.sessions, self._scorer.config).cards.ids())
            chosen = [entry for entry in chosen if entry.lesson.session_id in ids]
        if wanted.model and snapshot.entries:
            names = _fitting(snapshot.model_name(wanted.model), self.models())
            chosen = [entry for entry in chosen if snapshot.model(entry) in names]
        return [replace(entry, lesson=replace(entry.lesson, model=snapshot.model(entry))) for entry in chosen]

    def _sessions(self, wanted: Wanted, lessons: Sequence[Lesson]) -> Sessions:
        snapshot = self._snapshot()
        cards = select(snapshot.cards, wanted.sessions, self._scorer.config).cards
        used = {
            id: set(map(snapshot.model_name, each))
            for id, each in zip(cards.ids(), cards.models, strict=True)
        }
        for lesson in lessons:
            used.setdefault(lesson.session_id, set()).add(lesson.model or themes.UNKNOWN)
        if wanted.model:
            names = {lesson.model for lesson in lessons}
            used = {id: models for id, models in used.items() if not models.isdisjoint(names)}
        dated = cards[cards.dated & cards.among(used)]
        return Sessions(used, dict(zip(dated.ids(), dated.started.tolist(), strict=True)))


def _fitting(wanted: str, known: Sequence[str]) -> list[str]:
    found = [wanted] if wanted in known else [name for name in known if plain_key(name) == plain_key(wanted)]
    if not found:
        raise InputError(
            f"No lesson is about the model '{wanted}'. There are some about: {', '.join(known)}."
        )
    return found
