"""The sessions behind a number on a board, each with what it added to it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fieldlift import stats
from fieldlift.board import companions, failures, treatment, turns
from fieldlift.board.gaps import Gap, gaps
from fieldlift.board.questions import Kind, Question, Span, periods
from fieldlift.board.records import Board, Entry, Standing
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.session import Scorecard
from fieldlift.stats.proportion import proportion
from fieldlift.stats.sample import Floats, Ints, Mask
from fieldlift.stats.table import DAY
from fieldlift.store import ref

How = Literal["ratio", "sum", "median", "estimate"]

PAGE = 20  # sessions

_HOW: dict[Kind, How] = {"net": "estimate", "time": "median", "count": "sum"}


@dataclass(frozen=True)
class Share:
    """One session's part in a number."""

    card: Scorecard
    numerator: float
    denominator: float
    used: bool  # it entered the adjusted estimate
    turns: Sequence[turns.Turn]


@dataclass(frozen=True)
class Period:
    span: Span
    value: float
    numerator: float
    denominator: float
    interval: stats.Effect | None  # of a share, for chance alone


@dataclass(frozen=True, eq=False)
class Evidence:
    """`rows` are positions in the board's sample, the most telling first. The columns follow them."""

    board: Board
    question: Question
    standing: Standing | None
    entry: Entry | None
    pair: stats.Pair | None
    rows: Ints
    numerators: Floats
    denominators: Floats
    starts: Floats
    idle: int  # the sessions that add nothing, and are not listed

    @cached_property
    def numerator(self) -> float:
        return math.fsum(self.numerators)

    @cached_property
    def denominator(self) -> float:
        return math.fsum(self.denominators)

    @property
    def how(self) -> How:
        """What turns the two columns into the number. For an estimate they count the sessions used."""
        return _HOW.get(self.question.kind, "ratio")

    @property
    def value(self) -> float | None:
        if self.how == "estimate":
            return self.effect.estimate if self.effect else None
        return self._value(self.numerators, self.denominators)

    @property
    def effect(self) -> stats.Effect | None:
        """Against the baseline, or against the other model that was asked for."""
        source = self.pair or (self.entry.arm if self.entry else None)
        if source is None or self.question.period:
            return None
        return source.net if self.question.kind == "net" else source.signals.get(self.question.measure)

    @property
    def gaps(self) -> list[Gap]:
        if not (self.standing and self.entry and self.effect):
            return []
        return gaps(self.board, self.standing.group, self.entry.arm, self.pair, self.question.measure)

    @property
    def pages(self) -> int:
        return max(math.ceil(len(self.rows) / PAGE), 1)

    @cached_property
    def trend(self) -> list[Period]:
        return [] if self.how == "estimate" or self.question.period else list(self._periods())

    def page(self, scorer: Scorer, number: int) -> list[Share]:
        if not 1 <= number <= self.pages:
            raise InputError(f"There is no page {number}. Choose one from 1 to {self.pages}.")
        part = slice((number - 1) * PAGE, number * PAGE)
        rows = self.rows[part]
        shown = self.board.cohort.cards[rows]
        cards = {card.id: card for card in shown.whole(scorer)}
        loaded = scorer.labelled(ref(id) for id in cards if turns.has_turns(self.question))
        found = {item.session.id: turns.behind(self.question, item, scorer) for item in loaded}
        used = _is_used(self.standing, rows)
        columns = (column.tolist() for column in (self.numerators[part], self.denominators[part], used))
        return [
            Share(cards[id], numerator, denominator, is_used, found.get(id, ()))
            for id, numerator, denominator, is_used in zip(shown.ids(), *columns, strict=True)
            if id in cards
        ]

    def _value(self, numerators: Floats, denominators: Floats) -> float | None:
        if self.how == "sum":
            return math.fsum(numerators)
        if not denominators.any():
            return None
        is_median = self.how == "median"
        return float(np.median(numerators)) if is_median else math.fsum(numerators) / math.fsum(denominators)

    def _periods(self) -> Iterator[Period]:
        dated = self.starts[self.starts > 0]
        for span in periods(dated.min(), dated.max()) if len(dated) else ():
            inside = _inside(self.starts, span)
            columns = self.numerators[inside], self.denominators[inside]
            if (value := self._value(*columns)) is not None:
                top, bottom = map(math.fsum, columns)
                is_share = self.question.is_share and 0 <= top <= bottom
                yield Period(span, value, top, bottom, proportion(top, bottom) if is_share else None)


class Ledger:
    """Answers questions about one board's numbers. Keep it as long as the board."""

    def __init__(self, board: Board) -> None:
        self.board = board

    def evidence(self, question: Question) -> Evidence:
        standing, entry, pair = question.place(self.board)
        if standing is None or entry is None:
            rows = np.arange(len(self.board.cohort.cards))
        elif question.kind in ("net", "signal") or question.measure == "sessions":
            rows = self._pooled(standing, entry)
        else:
            rows = entry.rows
        if span := question.span:
            rows = rows[_inside(self._starts[rows], span)]
        top, bottom = self._columns(question, standing, rows)
        weight = bottom - top if question.counts_successes else np.abs(top)
        order = np.lexsort((rows, -self._starts[rows], -weight))
        order = order[(top != 0)[order] | (bottom != 0)[order]]
        columns = rows[order], top[order], bottom[order], self._starts[rows[order]]
        return Evidence(self.board, question, standing, entry, pair, *columns, len(rows) - len(order))

    def failures(self, scorer: Scorer, name: str, most: int, examples: int) -> list[failures.Failure]:
        """In the sessions that the model's companions count."""
        _, entry = self.board.entries[name]
        return failures.commonest(scorer, self.board.cohort.cards[entry.rows], most, examples)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """What this board could be filtered by, or compared by."""
        cards = self.board.cohort.cards
        return {
            "project": sorted(filter(None, cards.project.distinct())),
            "category": sorted(cards.category.distinct()),
            "by": treatment.components(cards),
        }

    @cached_property
    def _starts(self) -> Floats:
        starts: Floats = np.nan_to_num(self.board.cohort.cards.started)
        return starts

    def _pooled(self, standing: Standing, entry: Entry) -> Ints:
        """The sessions of an entry's raw rates."""
        rows, arms = standing.group.pool, treatment.levels(self.board.cohort.cards, self.board.by)
        return rows[arms[rows].where(lambda name: name == entry.name)]

    def _columns(self, question: Question, standing: Standing | None, rows: Ints) -> tuple[Floats, Floats]:
        if question.kind == "net":
            return _is_used(standing, rows).astype(float), np.ones(len(rows))
        if question.kind == "signal":
            top, bottom = turns.columns(self.board.sample.signals, question.measure)
            return top[rows], bottom[rows]
        cards = self.board.cohort.cards[rows]
        if question.kind in ("cost", "time"):
            known = cards.cost if question.kind == "cost" else cards.seconds
            return np.nan_to_num(known), np.isfinite(known).astype(float)
        top, bottom = (companions.column(cards, name) for name in question.counts)
        return top, bottom


def _is_used(standing: Standing | None, rows: Ints) -> Mask:
    return np.isin(rows, standing.group.rows if standing and standing.ranked else [])


def _inside(starts: Floats, span: Span) -> Mask:
    return (starts >= max(span.first, 1)) & (starts < span.last + DAY)
