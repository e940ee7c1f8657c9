"""Keeps the store's scorecards up to date with its transcripts, its labels and today's labellers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from fieldlift import signals, store
from fieldlift.config import Config, Price
from fieldlift.ingest.progress import Progress, silent
from fieldlift.ingest.workers import Workers
from fieldlift.session import PERSON, Label, Scorecard, Session, stable_key
from fieldlift.session.names import plain_key
from fieldlift.signals import Labelling, Labels
from fieldlift.store import Family, Store
from fieldlift.store.loading import Stored, fetch

JUDGE = "judge"  # the store's setting that names the judge whose answers are in use

_BATCH = 100
_HERE = Workers()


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


@dataclass(frozen=True)
class Loaded:
    """Sessions, with a judge's and people's labels for their events."""

    families: list[Stored]
    answers: Labels
    people: Labels


@dataclass(frozen=True)
class Rules:
    """All that scoring needs besides the session, so that another process can do it."""

    labelling: Labelling
    prices: Mapping[str, Price]

    def labelled(self, loaded: Loaded, *, lean: bool = False) -> Iterator[Labelled]:
        """Lets go of each session as it hands it on."""
        while loaded.families:
            family = loaded.families.pop(0).unpack(lean=lean)
            own = [event.key for event in family.session.events] if loaded.answers or loaded.people else []
            answers, people = ({k: of[k] for k in own if k in of} for of in (loaded.answers, loaded.people))
            yield Labelled(family, signals.overruled(self.labelling.label(family.session), answers), people)

    def score(self, item: Labelled) -> Scorecard:
        return signals.score(item.session, item.machine, item.people, self.prices)

    def scored(self, loaded: Loaded) -> Iterator[tuple[list[Family], list[Scorecard]]]:
        """What `store.scorecards.save` takes."""
        stubs = [family.stub() for family in loaded.families]
        items = self.labelled(loaded, lean=True)
        yield stubs, [self.score(item) for item in items if _tells_anything(item.session)]

    def cards(self, sessions: Iterable[Session]) -> list[Scorecard]:
        """Of sessions that nobody has reviewed."""
        telling = list(filter(_tells_anything, sessions))
        labelled = zip(telling, self.labelling.label_all(telling), strict=True)
        return [signals.score(session, labels, {}, self.prices) for session, labels in labelled]


class Scorer:
    def __init__(self, store: Store, config: Config) -> None:
        self.store = store
        self.config = config
        self.labelling = Labelling(categories=config.categories)
        self._prices = {plain_key(name): facts.price for name, facts in config.models.items() if facts.price}

    @property
    def rules(self) -> Rules:
        return Rules(self.labelling, self._prices)

    def adopt_rules(self, *, everything: bool = False) -> None:
        """Makes every session stale if the store was scored by other rules.

        Sessions labelled in two ways would bias the models of each era.
        """
        version = stable_key(
            signals.VERSION, self.labelling.version, self._prices, self.store.setting(JUDGE) or ""
        )
        if everything or self.store.setting("scored_by") != version:
            with self.store.writing() as db:
                store.mark_stale(db)
            self.store.remember("scored_by", version)

    def refresh(
        self, progress: Progress = silent, *, everything: bool = False, workers: Workers = _HERE
    ) -> int:
        """Scores what changed, and returns how many transcripts that was."""
        self.adopt_rules(everything=everything)
        with self.store.reading() as db:
            stale = sorted(set(store.roots(db, store.scorecards.stale(db)).values()))
        done = 0
        if stale:
            progress("Labelling sessions", done, len(stale))
        size = _BATCH // 10 if workers.executor and len(stale) < 10 * _BATCH else _BATCH
        for families, cards in workers.each(self.rules.scored, self._loaded(stale, size, judged=True)):
            with self.store.writing() as db:
                store.scorecards.save(db, families, cards)
            progress("Labelling sessions", done := done + len(families), len(stale))
        return len(stale)

    def score(self, item: Labelled) -> Scorecard:
        return self.rules.score(item)

    def labelled(self, refs: Iterable[int], *, judged: bool = True) -> Iterator[Labelled]:
        """These sessions with their labels, a few in memory at a time."""
        for loaded in self._loaded(list(refs), _BATCH, judged=judged):
            yield from self.rules.labelled(loaded)

    def one(self, prefix: str) -> Labelled:
        """The session with this id, or the only one whose id starts so."""
        with self.store.reading() as db:
            id = store.scorecards.find(db, prefix)
        return next(self.labelled([store.ref(id)]))

    def scorecards(self, among: Iterable[int] | None = None) -> Iterator[Scorecard]:
        with self.store.reading() as db:
            yield from store.scorecards.read(db, among)

    def _loaded(self, refs: Sequence[int], size: int, *, judged: bool) -> Iterator[Loaded]:
        judge = (self.store.setting(JUDGE) or None) if judged else None
        for start in range(0, len(refs), size):
            with self.store.reading() as db:
                families = fetch(db, refs[start : start + size])
                # Sessions are unpacked for their keys only if the labeller has given any label.
                answers, people = (
                    store.opinions.read(db, _keys(families), labeller) for labeller in (judge, PERSON)
                )
            yield Loaded(families, answers, people)


def _tells_anything(session: Session) -> bool:
    return bool(session.events or session.header.model)


def _keys(families: Sequence[Stored]) -> Iterator[str]:
    return (key for family in families for member in family.members for key in member.own.lean)
