"""What goes wrong most often, with examples from the transcripts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fieldlift.board.cards import Cards
from fieldlift.board.companions import totals
from fieldlift.ingest import Labelled, Scorer
from fieldlift.session import Notice, ToolResult
from fieldlift.signals import shell
from fieldlift.store import ref

CAUSE = "cause:"  # then a kind of failure and any cause, as in "cause:command_error/path"


@dataclass(frozen=True)
class Example:
    session: str
    call: str  # the command, or the tool's name
    evidence: str


@dataclass(frozen=True)
class Failure:
    kind: str  # a shell verdict, "tool_fault" or "api_error"
    cause: str | None
    count: int
    sessions: int
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Record:
    model: str
    totals: Counter[str]
    failures: list[Failure]


def measure_of(kind: str, cause: str | None) -> str:
    """The name under which a kind of failure is counted."""
    return f"{CAUSE}{kind}/{cause}" if cause else f"{CAUSE}{kind}"


def kind_and_cause(measure: str) -> tuple[str, str | None]:
    kind, _, cause = measure.removeprefix(CAUSE).partition("/")
    return kind, cause or None


def by_model(scorer: Scorer, cards: Cards, most: int, examples: int) -> list[Record]:
    """The models with the most tool calls come first."""
    found = []
    for model, rows in cards.model.map(lambda name: name or "unknown").groups().items():
        own = cards[rows]
        found.append(Record(model, totals(own), commonest(scorer, own, most, examples)))
    return sorted(found, key=lambda record: (-record.totals["tool_calls"], record.model))


def commonest(scorer: Scorer, cards: Cards, most: int, examples: int) -> list[Failure]:
    counts = {name: int(count) for name, count in cards.counts.totals().items() if name.startswith(CAUSE)}
    names = sorted(counts, key=lambda name: (-counts[name], name))[:most]
    holders = {name: cards.counts.has(name.__eq__) for name in names}
    recent = {name: list(cards[holders[name]].latest(examples).ids()) for name in names}
    loaded = {item.session.id: item for item in scorer.labelled({ref(i) for n in names for i in recent[n]})}

    found = []
    for name in names:
        kind, cause = kind_and_cause(name)
        sources = [loaded[id] for id in recent[name] if id in loaded]
        shown = [example for item in sources if (example := next(_examples(item, kind, cause), None))]
        found.append(Failure(kind, cause, counts[name], int(holders[name].sum()), tuple(shown)))
    return found


def _examples(item: Labelled, kind: str, cause: str | None) -> Iterator[Example]:
    session, labels = item.session, item.labels
    for event in session.events:
        label = labels.get(event.key)
        if label and (label.tags, label.cause) == ((kind,), cause) and not event.label:
            if isinstance(event, Notice):
                yield Example(session.id, "", event.text)
            elif isinstance(event, ToolResult):
                call = session.calls[event.call]
                yield Example(session.id, call.command or call.name, shell.evidence(event.output))
