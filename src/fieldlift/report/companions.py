"""The figures beside the rank, as tables."""

from collections.abc import Iterator, Sequence

from fieldlift.board import Board, Entry, Standing
from fieldlift.board.companions import BY_KEY, COMPANIONS, Companion, rates
from fieldlift.report import links, words
from fieldlift.report.document import Note, Section, Table

_ACROSS = 4  # models side by side
_MEANINGS = Note(
    "No reply, clean start (no pushback in the first three exchanges) and switched (to another model) are "
    "shares of sessions. Recovery is the share of broken commands that were mended within three calls."
)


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
    rows = []
    for entry, cells in links.each(board, standing, standing.entries):
        own = rates(entry.totals)
        rows.append([cells.name(), *(cells.number(formatted(BY_KEY[key], own[key]), key) for key in titles)])
    return Section(
        "Beside the rank" if standing.ranked else "Habits",
        [Table([board.by.capitalize(), *titles.values()], rows), _MEANINGS],
    )


def in_detail(board: Board, standing: Standing, chosen: Sequence[Entry]) -> Iterator[Section]:
    """Every companion, with the count that it is a share of."""
    for start in range(0, len(chosen), _ACROSS):
        entries = chosen[start : start + _ACROSS]
        placed = links.each(board, standing, entries)
        for name, items in COMPANIONS.items():
            rows = [
                [item.title, *(cells.number(_with_base(item, entry), item.key) for entry, cells in placed)]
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
