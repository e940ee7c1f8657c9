"""Keeps the store's scorecards up to date with its transcripts, its labels and today's labellers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fieldlift import signals, store
from fieldlift.config import Config
from fieldlift.ingest.progress import Progress, silent
from fieldlift.session import PERSON, Label, Scorecard, Session, stable_key
from fieldlift.session.names import plain_key
from fieldlift.signals import Labelling, Labels
from fieldlift.store import Family, Store

JUDGE = "judge"  # the store's setting that names the judge whose answers are in use

_BATCH = 100


@dataclass(frozen=True)
class Labelled:
    family: Family
    machine: Labels
    people: dict[str, Label]

    @property
    def session(self) -> Session:
        return self.family.session

    @property
    def labels(self) -> Labels:
        return signals.overruled(self.machine, self.people)


class Scorer:
    def __init__(self, home: Store, config: Config) -> None:
        self.store = home
        self.config = config
        self.labelling = Labelling(categories=config.categories)
        self._prices = {plain_key(name): facts.price for name, facts in config.models.items() if facts.price}

    def refresh(self, progress: Progress = silent, *, everything: bool = False) -> int:
        """Scores what changed, and returns how many transcripts that was.

        A new labeller means everything: sessions labelled in two ways would bias the models of each era.
        """
        version = stable_key(
            signals.VERSION, self.labelling.version, self._prices, self.store.setting(JUDGE) or ""
        )
        if everything or self.store.setting("scored_by") != version:
            with self.store.writing() as db:
                store.mark_stale(db)
            self.store.remember("scored_by", version)
        with self.store.reading() as db:
            stale = sorted(set(store.roots(db, store.scorecards.stale(db)).values()))
        for start in range(0, len(stale), _BATCH):
            progress("Labelling sessions", start, len(stale))
            batch = list(self.labelled(stale[start : start + _BATCH]))
            cards = [self.score(item) for item in batch if item.session.events or item.session.header.model]
            with self.store.writing() as db:
                store.scorecards.save(db, [item.family for item in batch], cards)
        return len(stale)

    def score(self, item: Labelled) -> Scorecard:
        return signals.score(item.session, item.machine, item.people, self._prices)

    def labelled(self, refs: Iterable[int], *, judged: bool = True) -> Iterator[Labelled]:
        """These sessions with their labels, a few in memory at a time."""
        judge, wanted = (self.store.setting(JUDGE) or None) if judged else None, list(refs)
        for start in range(0, len(wanted), _BATCH):
            with self.store.reading() as db:
                families = store.load(db, wanted[start : start + _BATCH])
                keys = [event.key for family in families for event in family.session.events]
                answers, people = (store.opinions.read(db, keys, labeller) for labeller in (judge, PERSON))
            for family in families:
                own = [event.key for event in family.session.events]
                machine = self.labelling.label(family.session)
                machine = signals.overruled(machine, {key: answers[key] for key in own if key in answers})
                yield Labelled(family, machine, {key: people[key] for key in own if key in people})

    def one(self, prefix: str) -> Labelled:
        """The session with this id, or the only one whose id starts so."""
        with self.store.reading() as db:
            id = store.scorecards.find(db, prefix)
        return next(self.labelled([store.ref(id)]))

    def scorecards(self, among: Iterable[int] | None = None) -> Iterator[Scorecard]:
        with self.store.reading() as db:
            yield from store.scorecards.read(db, among)
