"""Files to batches that are ready for the store. This is the work that is spread over the cores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

from fieldlift import readers
from fieldlift.ingest import reading
from fieldlift.ingest.files import File, cannot_open
from fieldlift.ingest.reading import Outcome
from fieldlift.ingest.scorer import Rules
from fieldlift.readers import Entry, Reader, UnreadableError
from fieldlift.session import Event, Scorecard, Session
from fieldlift.store import ref
from fieldlift.store.appending import Parcel

JOB_SIZE = 8 * 2**20  # bytes of logs
_JOB_FILES = 500
_EVENTS = 10_000  # the most that are held before they are packed


@dataclass(frozen=True)
class Batch:
    parcels: list[Parcel]
    cards: dict[int, Scorecard]  # right for a parcel that turns out to be all of its session
    outcomes: list[tuple[File, Outcome]]  # of the files that end here

    @property
    def refs(self) -> set[int]:
        return {parcel.ref for parcel in self.parcels}

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(self.parcels + other.parcels, self.cards | other.cards, self.outcomes + other.outcomes)


@dataclass
class _Held:
    sessions: dict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))
    people: dict[str, str] = field(default_factory=dict)
    outcomes: list[tuple[File, Outcome]] = field(default_factory=list)
    count: int = 0

    def add(self, id: str, events: list[Event], person: str | None) -> None:
        self.sessions[id] += events
        self.count += len(events)
        if person:
            self.people[id] = person


def jobs(files: Sequence[File]) -> list[list[File]]:
    """Runs of files. A log stays with those in the folder of its name, which are its subagents'."""
    found: list[list[File]] = []
    size, left = 0, sum(file.size for file in files)
    for file in files:
        # The last jobs are short, so that the workers end together.
        enough = min(max(left // 4, JOB_SIZE // 8), JOB_SIZE)
        is_full = not found or size >= enough or len(found[-1]) >= _JOB_FILES
        if is_full and not (found and size < 4 * JOB_SIZE and _are_kin(found[-1][-1], file)):
            found.append([])
            size = 0
        found[-1].append(file)
        size, left = size + file.size, left - file.size
    return found


def _are_kin(earlier: File, later: File) -> bool:
    return earlier.name.parent.name == "subagents" and (
        later.name.parent == earlier.name.parent or later.name.stem == earlier.name.parent.parent.name
    )


@dataclass(frozen=True)
class Packer:
    rules: Rules
    step_fields: Mapping[str, str]
    keep_text: bool
    model: tuple[str, int] | None  # for sessions that name none, and which naming in this store that is

    def batches(self, files: Sequence[File]) -> Iterator[Batch]:
        known = readers.configured(self.step_fields)
        held = _Held()
        for file in files:
            outcome, is_whole = Outcome(), True
            for id, entries in groupby(self._entries(file, outcome, known), itemgetter(0)):
                while events := list(map(itemgetter(1), islice(entries, _EVENTS - held.count))):
                    held.add(id, events, file.person)
                    if held.count == _EVENTS:
                        yield self._packed(held, scored=False)
                        held, is_whole = _Held(), False
            held.outcomes.append((file, outcome))
            if not is_whole or held.count > _EVENTS // 2 or file is files[-1]:
                yield self._packed(held, scored=is_whole)
                held = _Held()

    def _entries(self, file: File, outcome: Outcome, known: Sequence[Reader]) -> Iterator[Entry]:
        try:
            with file.on_disk() as path:
                entries = reading.read(path, outcome, file.home, known, file.name)
                if self.model:
                    entries = reading.with_model(entries, *self.model)
                yield from entries if self.keep_text else reading.counts_only(entries, self.rules.labelling)
        except (UnreadableError, OSError) as error:
            outcome.refusal = cannot_open(error) if isinstance(error, OSError) else str(error)
            outcome.try_again = True

    def _packed(self, held: _Held, *, scored: bool) -> Batch:
        packed = [Parcel.with_events(id, events, held.people.get(id)) for id, events in held.sessions.items()]
        whole = [Session.of(p.id, events, p.person) for p, events in packed if scored and not p.parent]
        cards = {ref(card.id): card for card in self.rules.cards(whole)}
        return Batch([parcel for parcel, _ in packed], cards, held.outcomes)
