"""Sessions as a table."""

from collections.abc import Sequence

from fieldlift.report import words
from fieldlift.report.document import Block, Note, Section, Table
from fieldlift.session import Mark, Scorecard


def sessions(cards: Sequence[Scorecard], limit: int) -> Section:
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
        for card in cards[:limit]
    ]
    blocks: list[Block] = [
        Table(["Id", "Started", "Model", "Replies", "Pushback", "Cost"], rows, words=(0, 2))
    ]
    shown = f"The latest {limit:,} of {len(cards):,}; --limit shows more. " * (len(cards) > limit)
    return Section("", [*blocks, Note(f"{shown}`fieldlift show ID` prints one.")])
