"""Sessions as a table."""

from collections.abc import Iterable, Sequence

from fieldlift.board.finding import Row
from fieldlift.board.indexing import troubles
from fieldlift.redact import redacted_data
from fieldlift.report import data, spreadsheet, words
from fieldlift.report.document import Block, Note, Section, Table
from fieldlift.session import Mark, Scorecard

_COLUMNS = (
    *("id", "started", "model", "harness", "population", "person", "project", "category", "experiment"),
    *("first_prompt", "replies", "corrections", "complaints", "shell_calls", "failed_commands"),
    *("verified", "cost", "seconds"),
)


def row(found: Row) -> data.Json:
    counts = {f"{name}s": count for name, count in troubles(found.card).items()}
    return data.session(found.card) | counts | {"first_prompt": found.prompt or None}


def csv(rows: Iterable[Row]) -> bytes:
    """Redacted, since a file gets passed on."""
    cells = ([each[name] for name in _COLUMNS] for each in map(row, rows))
    return spreadsheet.csv(_COLUMNS, map(redacted_data, cells))


def sessions(cards: Sequence[Scorecard], total: int) -> Section:
    """`cards` are the latest of `total`."""
    if not cards:
        return Section("", [words.NO_SESSIONS])
    rows = [
        [
            words.short_id(card.id),
            words.day(card.started),
            card.model or words.NONE,
            f"{len(card.reply_marks):,}"
            if card.population not in ("headless", "benchmark")
            else card.population,
            f"{sum(bool(mark & Mark.PUSHBACK) for mark in card.reply_marks):,}",
            words.dollars(card.cost),
        ]
        for card in cards
    ]
    blocks: list[Block] = [
        Table(["Id", "Started", "Model", "Replies", "Pushback", "Cost"], rows, words=(0, 2))
    ]
    shown = f"The latest {len(cards):,} of {total:,}; --limit shows more. " * (total > len(cards))
    return Section("", [*blocks, Note(f"{shown}`fieldlift show ID` prints one.")])
