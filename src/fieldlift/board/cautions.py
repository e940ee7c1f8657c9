"""Warnings that need more than the estimators see: harnesses, switches, labellers and companions."""

from collections.abc import Iterator, Mapping, Sequence

from fieldlift import stats
from fieldlift.board.cards import Cards
from fieldlift.board.harnesses import Links
from fieldlift.board.records import Board, Entry
from fieldlift.stats.arrays import small_ints

_SWITCHES = 0.1
_JUDGED_GAP = 0.2
_UNLINKED = {
    "model": "Each model ran mostly in one harness, so a gap may be the harness's and not the model's.",
    "harness": "Each harness ran mostly one model, so a gap may be the model's and not the harness's.",
}


def companion_signals(cards: Cards, reply_cap: int) -> list[stats.Signal]:
    """A model sets its own rates' denominator: one that needs many empty "continue"s looks on course."""
    if not cards.reply_marks.lengths.any():
        return []
    return [
        stats.Signal("clean", small_ints(cards.counts.sum("clean_start".__eq__)), unit="session"),
        stats.Signal("replies", cards.reply_marks.first(2 * reply_cap).lengths),
    ]


def cautions(board: Board, links: Links | None) -> Iterator[str]:
    ranked = board.lead.ranked if board.lead else []
    if links and links.are_unlinked(entry.name for entry in ranked):
        yield _UNLINKED[board.by]
    yield from _uneven_sessions(ranked)
    if mixed := board.cohort.cards.mixed.sizes()[True]:
        yield f"{mixed:,} of the ids each seem to stand for several sessions, which were merged."
    if pair := board.top_pair:
        yield from _trade_offs(board.leading_pairs, board.weights)
        yield from _disagreements(pair)


def _uneven_sessions(ranked: Sequence[Entry]) -> Iterator[str]:
    for entry in ranked:
        if (share := entry.totals["switched"] / max(entry.totals["sessions"], 1)) > _SWITCHES:
            yield f"{share:.0%} of {entry.name}'s sessions switched model midway; they count for it."
    judged = [entry.totals["judged"] / entry.totals["replies"] for entry in ranked if entry.totals["replies"]]
    if judged and min(max(judged), 1) - min(judged) > _JUDGED_GAP:
        yield "The judge labelled some models more than others. Run `fieldlift relabel --judge` again."


def _trade_offs(pairs: Sequence[stats.Pair], weights: Mapping[str, float]) -> Iterator[str]:
    """A mean of signals can hide a real loss on one, above all on one that the headline leaves out."""
    for pair in pairs:
        for name, gap in pair.signals.items():
            if pair.winner and gap and weights[name] and gap.high < gap.estimate / 4 < 0:
                yield f"{pair.a} leads, yet is {-100 * gap.estimate:.1f} points behind {pair.b} on {name}."


def _disagreements(pair: stats.Pair) -> Iterator[str]:
    if (clean := pair.companions.get("clean")) and clean.high < 0:
        yield f"{pair.a} leads, yet fewer of its sessions start cleanly than those of {pair.b}."
    if (replies := pair.companions.get("replies")) and replies.low > 0:
        yield (
            f"{pair.a} leads, yet takes {replies.estimate:.1f} more replies a session than {pair.b}. "
            'Empty replies such as "continue" raise its rates.'
        )
