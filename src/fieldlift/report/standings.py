"""A board's tables: ranks, signals, raw rates and companions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fieldlift.board import SIGNALS, Board, Entry, Standing
from fieldlift.board.companions import COMPANIONS, Companion, rates
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Note, Section, Table

_SHORT_OF = re.compile(r"has (\d+) of (the .*)")
_ACROSS = 4  # models side by side in the companions' tables

_GRADES = {
    "randomised": "randomised, so a gap is the {}'s own doing",
    "concurrent": "concurrent (used side by side, but not at random)",
    "sequential": "sequential (before and after, or otherwise not like for like), which names no winner",
    "descriptive": "descriptive, which names no winner",
}


def title(board: Board, standing: Standing) -> str:
    group = standing.group
    if group.kind == "experiment":
        return f"Experiment {group.name}"
    if not group.pairs:
        return "Not compared" if board.lead and board.lead.ranked else "What happened (not a ranking)"
    alone = sum(bool(other.group.pairs) for other in board.standings) == 1
    return "Ranking" if alone else f"Ranking: {group.name}"


def ranking(board: Board, standing: Standing) -> list[Block]:
    group = standing.group
    rows = [
        [
            words.rank(entry.arm.rank),
            entry.label,
            words.points(entry.arm.net.estimate) if entry.arm.net else "base",
            words.interval(entry.arm.net),
            f"{entry.arm.sessions:,}",
            words.dollars(entry.cost),
            words.duration(entry.seconds),
        ]
        for entry in standing.ranked
    ]
    columns = ["Rank", board.by.capitalize(), "Net", "95% interval", "Sessions", "Cost", "Time"]
    everyone = len(group.baseline) == len(standing.ranked)
    baseline = f"the average {board.by}" if everyone else f"the average of {words.listed(group.baseline)}"
    baseline = group.baseline[0] if len(group.baseline) == 1 else baseline
    grades = [
        text.format(board.by) for grade, text in _GRADES.items() if any(p.grade == grade for p in group.pairs)
    ]
    headline = words.listed([words.SIGNAL_TITLES[name].lower() for name in group.headline])
    return [
        Table(columns, rows, words=(1,)),
        Note(
            f"Net is the improvement on {baseline}, in percentage points, over {headline}. "
            f"Evidence: {'; or '.join(grades)}."
        ),
    ]


def signal_effects(board: Board, standing: Standing) -> list[Block]:
    entries = standing.ranked
    shown = [name for name in SIGNALS if any(entry.arm.signals.get(name) for entry in entries)]
    rows = [
        [entry.name, *(words.with_margin(entry.arm.signals.get(name)) for name in shown)] for entry in entries
    ]
    return [Table([board.by.capitalize(), *(words.SIGNAL_TITLES[name] for name in shown)], rows)]


def usage(board: Board, entries: Sequence[Entry]) -> Table:
    rows = [
        [
            entry.label,
            *(
                f"{number:,}"
                for number in (entry.arm.sessions, entry.totals["replies"], entry.totals["shell_calls"])
            ),
            words.dollars(entry.cost),
            words.duration(entry.seconds),
        ]
        for entry in entries
    ]
    return Table([board.by.capitalize(), "Sessions", "Replies", "Commands", "Cost", "Time"], rows)


def raw_rates(board: Board, entries: Sequence[Entry]) -> list[Block]:
    shown = [name for name in SIGNALS if any(entry.arm.rates.get(name) is not None for entry in entries)]
    rows = [[entry.name, *(words.percent(entry.arm.rates.get(name)) for name in shown)] for entry in entries]
    return (
        [Table([board.by.capitalize(), *(words.SIGNAL_TITLES[name] for name in shown)], rows)]
        if shown
        else []
    )


def what_is_missing(entries: Sequence[Entry]) -> list[Block]:
    """Those that lack the same thing share a line, each with its own count."""
    lacking: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for entry in entries:
        if short := _SHORT_OF.fullmatch(entry.arm.missing or ""):
            lacking[short[2]].append((entry.name, short[1]))
        elif entry.arm.missing:
            lacking[entry.arm.missing].append((entry.name, ""))
    items = []
    for lack, having in lacking.items():
        names = words.listed([f"{name} ({count})" if count else name for name, count in having], most=20)
        items.append(
            f"Short of {lack}: {names}." if having[0][1] else f"{names}{' each' * (len(having) > 1)} {lack}."
        )
    return [Bullets(items)] if items else []


def sections(board: Board, standing: Standing) -> Iterator[Section]:
    unranked = [entry for entry in standing.entries if entry not in standing.ranked]
    if standing.ranked:
        own_warnings = [] if standing is board.lead else standing.group.warnings
        yield Section(title(board, standing), [*ranking(board, standing), *map(Note, own_warnings)])
        yield Section("Each signal's effect, in points ± 95%", signal_effects(board, standing))
        if unranked:
            yield Section("Not estimated", [usage(board, unranked), *what_is_missing(unranked)])
    else:
        yield Section(title(board, standing), [usage(board, unranked)])
    missing = [] if standing.ranked else what_is_missing(unranked)
    yield Section("Raw rates, not adjusted", raw_rates(board, standing.entries))
    yield Section("What a comparison still needs", missing if len(board.entries) > 1 else [])


def beside_the_rank(board: Board, standing: Standing) -> Section:
    """The few companions that every board shows."""
    titles = {
        "replies_per_session": "Mean replies",
        "no_reply": "No reply",
        "clean_start": "Clean start",
        "recovery": "Recovery",
        "made_up_tools": "Made-up tools",
        "switch_rate": "Switched",
    }
    items = {item.key: item for group in COMPANIONS.values() for item in group}
    rows = [
        [entry.name, *(formatted(items[key], rates(entry.totals)[key]) for key in titles)]
        for entry in standing.entries
    ]
    return Section(
        "Beside the rank" if standing.ranked else "Habits",
        [Table([board.by.capitalize(), *titles.values()], rows)],
    )


def companions(standing: Standing) -> Iterator[Section]:
    """Every companion, with the count that it is a share of."""
    for start in range(0, len(standing.entries), _ACROSS):
        entries = standing.entries[start : start + _ACROSS]
        for name, items in COMPANIONS.items():
            rows = [
                [item.title, *(_with_base(item, entry) for entry in entries)]
                for item in items
                if any(entry.totals[item.denominator] for entry in entries)
            ]
            if rows:
                yield Section("", [Table([name, *(entry.name for entry in entries)], rows)])


def _with_base(item: Companion, entry: Entry) -> str:
    base = entry.totals[item.denominator]
    return f"{formatted(item, entry.totals[item.numerator] / base)} ({base:,})" if base else words.NONE


def formatted(item: Companion, value: float | None) -> str:
    if item.form == "number":
        return words.NONE if value is None else f"{value:.{2 if 0 < value < 1 else 1}f}"
    return {"share": words.percent, "points": words.points, "seconds": words.duration}[item.form](value)
