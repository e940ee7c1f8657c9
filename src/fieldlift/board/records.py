"""A finished board: everything that the terminal, the JSON and the HTML page show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fieldlift import stats
from fieldlift.board.cohort import Cohort
from fieldlift.board.failures import Failure
from fieldlift.board.pace import Need
from fieldlift.board.request import Request
from fieldlift.config import ModelFacts
from fieldlift.session import Scorecard
from fieldlift.stats.proportion import proportion


@dataclass(frozen=True)
class Entry:
    """One model (or level of another component) on one board."""

    arm: stats.Arm
    label: str  # with its harness, where the two cannot be separated
    cost: float | None  # the mean of the sessions that have one
    seconds: float | None  # the median
    totals: Counter[str]
    facts: ModelFacts
    on_frontier: bool = False  # no other is both cheaper and estimated better

    @property
    def name(self) -> str:
        return self.arm.name


@dataclass(frozen=True)
class Standing:
    """Models that can be compared with each other, best first."""

    group: stats.Group
    entries: tuple[Entry, ...]

    @property
    def ranked(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.arm.rank] if self.group.pairs else []


@dataclass(frozen=True)
class Board:
    request: Request
    by: str
    cohort: Cohort
    sample: stats.Sample
    analysis: stats.Analysis
    standings: tuple[Standing, ...]
    weights: dict[str, float]
    caps: tuple[int, int]  # replies and shell calls
    warnings: tuple[str, ...]
    # What to do next
    pace: float | None  # sessions a day
    needs: tuple[Need, ...]
    smallest_gap: float | None
    failures: tuple[Failure, ...]
    most_corrected: tuple[Scorecard, ...]
    # The slow checks
    placebo: stats.Placebo | None = None
    permutation: stats.Permutation | None = None

    @property
    def lead(self) -> Standing | None:
        return self.standings[0] if self.standings else None

    @property
    def entries(self) -> dict[str, tuple[Standing, Entry]]:
        """Each model once, from the first board that has it."""
        found: dict[str, tuple[Standing, Entry]] = {}
        for standing in self.standings:
            for entry in standing.entries:
                found.setdefault(entry.name, (standing, entry))
        return found

    @property
    def winner(self) -> str | None:
        """The one model that beats every other on the leading board."""
        if not (self.lead and self.lead.ranked):
            return None
        best = self.lead.ranked[0].name
        return (
            best
            if all(pair.winner == best for pair in self.lead.group.pairs if best in (pair.a, pair.b))
            else None
        )

    @property
    def top_pair(self) -> stats.Pair | None:
        """The leader against the runner-up."""
        ranked = self.lead.ranked if self.lead else []
        return self.analysis.pair(ranked[0].name, ranked[1].name) if len(ranked) > 1 else None

    def raw_intervals(self, signal: str) -> dict[str, stats.Effect]:
        """Each model's raw rate, with an interval that allows for chance and for nothing else."""
        column = next(each for each in self.sample.signals if each.name == signal)
        sums = {name: [0, 0] for name in self.entries}
        for name, good, size in zip(
            self.sample.arm, column.numerator, np.asarray(column.denominator), strict=True
        ):
            sums[str(name)][0] += int(good or 0)
            sums[str(name)][1] += int(size)
        return {name: proportion(good, size) for name, (good, size) in sums.items() if size}

    @property
    def window(self) -> tuple[float, float] | None:
        times = [time for card in self.cohort.cards for time in (card.started, card.ended) if time]
        return (min(times), max(times)) if times else None
