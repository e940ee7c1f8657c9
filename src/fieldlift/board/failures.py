"""What goes wrong most often, with examples from the transcripts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fieldlift.board.companions import totals
from fieldlift.ingest import Labelled, Scorer
from fieldlift.session import Notice, Scorecard, ToolResult
from fieldlift.signals import shell
from fieldlift.store import ref

_PREFIX = "cause:"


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


def by_model(scorer: Scorer, cards: Sequence[Scorecard], most: int, examples: int) -> list[Record]:
    """The models with the most tool calls come first."""
    own: dict[str, list[Scorecard]] = defaultdict(list)
    for card in cards:
        own[card.model or "unknown"].append(card)
    found = [
        Record(model, totals(part), commonest(scorer, part, most, examples)) for model, part in own.items()
    ]
    return sorted(found, key=lambda record: (-record.totals["tool_calls"], record.model))


def commonest(scorer: Scorer, cards: Sequence[Scorecard], most: int, examples: int) -> list[Failure]:
    counts: Counter[str] = Counter()
    holders: dict[str, list[Scorecard]] = defaultdict(list)
    for card in sorted(cards, key=lambda card: (-(card.started or 0), card.id)):
        for name, count in card.counts.items():
            if name.startswith(_PREFIX):
                counts[name] += count
                holders[name].append(card)
    names = sorted(counts, key=lambda name: (-counts[name], name))[:most]
    recent = {ref(card.id) for name in names for card in holders[name][:examples]}
    loaded = {item.session.id: item for item in scorer.labelled(recent)}

    found = []
    for name in names:
        kind, _, cause = name.removeprefix(_PREFIX).partition("/")
        sources = [loaded[card.id] for card in holders[name][:examples] if card.id in loaded]
        shown = [example for item in sources if (example := next(_examples(item, kind, cause or None), None))]
        found.append(Failure(kind, cause or None, counts[name], len(holders[name]), tuple(shown)))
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
