"""How an endpoint stood up to load."""

from collections.abc import Callable, Sequence

from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Headline, Note, Section, Table
from fieldlift.stress import Level, Term

_ENOUGH = 20  # answers, below which the 95th percentile is the slowest one


def _time(seconds: float | None) -> str:
    return (
        words.NONE if seconds is None else f"{seconds:.{3 if seconds < 1 else 2 if seconds < 100 else 0}f}s"
    )


def _cost(dollars: float | None) -> str:
    return f"${dollars:.5f}" if dollars and dollars < 0.01 else words.dollars(dollars)


_TERMS: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "errors": ("errors", words.percent),
    "first_token": ("first token (p95)", _time),
    "latency": ("latency (p95)", _time),
    "cost": ("cost per task", _cost),
}


def sections(model: str, levels: Sequence[Level]) -> list[Section]:
    missed = [f"{_at(level)}: {_miss(term)}" for level in levels for term in level.sla if not term.met]
    limits = [f"{_TERMS[term.name][0]} {_TERMS[term.name][1](term.limit)}" for term in levels[0].sla]
    verdict: list[Block] = [
        Headline(f"{model} {'missed' if missed else 'met'} the SLA."),
        Bullets(missed),
        Note(f"The limits: {words.listed(limits)}."),
    ]
    totals = Table(
        ["At once", "Context", "Requests", "Errors", "Tokens out a second", "Cost per task"],
        [
            [
                *_load(level),
                f"{level.requests:,}",
                f"{level.errors:,}",
                f"{level.output_tokens_a_second:,.0f}" if level.output_tokens_a_second else words.NONE,
                _cost(level.cost_per_task),
            ]
            for level in levels
        ],
        words=(),
    )
    times = Table(
        ["At once", "Context", "First token p50", "p95", "p99", "Latency p50", "p95", "p99"],
        [
            [
                *_load(level),
                *(
                    _time(getattr(spread, name, None))
                    for spread in (level.first_token, level.latency)
                    for name in ("p50", "p95", "p99")
                ),
            ]
            for level in levels
        ],
        words=(),
    )
    notes = _cautions(levels)
    return [
        Section("", verdict),
        Section("Load", [totals]),
        Section("Times of the answered requests", [times]),
        Section("Notes", [Bullets(notes)] if notes else []),
    ]


def _cautions(levels: Sequence[Level]) -> list[str]:
    found = []
    for level in levels:
        if level.errors:
            kinds = ", ".join(f"{count:,} × {kind}" for kind, count in level.error_kinds.items())
            found.append(f"{_at(level)}: {kinds}. The first: {level.first_error}")
        if level.out_of_time:
            found.append(f"{_at(level)}: --max-time ran out after {words.count(level.tasks, 'task')}.")
    answered = [level for level in levels if level.latency]
    if any(level.requests - level.errors < _ENOUGH for level in answered):
        found.append(f"With fewer than {_ENOUGH} answers, p95 and p99 are the slowest one.")
    if any(level.output_tokens_a_second is None for level in answered):
        found.append("The endpoint did not count its tokens, so the cost is unknown.")
    elif any(level.tasks and level.cost_per_task is None for level in answered):
        found.append("For a cost, give the model's price in fieldlift.toml.")
    return found


def _load(level: Level) -> list[str]:
    return [f"{level.concurrency:,}", f"{level.context:,}"]


def _at(level: Level) -> str:
    return f"{level.concurrency:,} at once, {level.context:,} tokens"


def _miss(term: Term) -> str:
    title, shown = _TERMS[term.name]
    if term.measured is None:
        return f"{title} could not be measured."
    return f"{title} {shown(term.measured)}, over {shown(term.limit)}."
