"""How strong the evidence on a pair is, where people chose the model themselves."""

import numpy as np

from fieldlift.stats.arrays import MISSING, combine, size
from fieldlift.stats.dates import sharpest_change
from fieldlift.stats.plan import Grader, always
from fieldlift.stats.results import Grade
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table

SWITCH_BACKS = 5
SIDE_BY_SIDE = 10
MIN_DF = 5
MAX_IMBALANCE = 0.25

UNDATED = always(
    "descriptive", "The sessions were not randomised and have no times, so nothing shows what came first."
)
_UNKNOWN = "Too many of the sessions name no person, so different people could explain the gap."
_APART = "They were mostly used in different fortnights, so anything else that changed could explain the gap."
_EACH_APART = "Each person mostly used them in different fortnights, so other changes could explain the gap."
_REPLACED = "One mostly replaced the other at one date, so anything else that changed then could explain it."
_FEW_DAYS = f"The comparison rests on too few independent days (under {MIN_DF} degrees of freedom)."
_CHOSEN = "Both were used in the same weeks, but not at random, so the choice of task could explain the gap."


class _Timeline:
    """The informative sessions in order of cell and time, to look at two arms at once."""

    def __init__(self, table: Table) -> None:
        rows = np.flatnonzero(table.informative)
        rows = rows[np.lexsort((table.start[rows], table.cell[rows]))]
        self.arm, self.cell = table.arm[rows], table.cell[rows]
        self.start = table.start[rows]
        self.known = table.person[rows] != MISSING
        self.fortnight = combine(self.cell, table.fortnight[rows])
        self.rows = [np.flatnonzero(self.arm == arm) for arm in range(size(table.arm))]

    def both(self, a: int, b: int) -> Ints:
        return np.sort(np.concatenate([self.rows[a], self.rows[b]]), kind="stable")

    def side_by_side(self, rows: Ints, cells: Ints, a: int) -> float:
        """Σ n₁n₂ / (n₁ + n₂) over the cells."""
        if not len(rows):
            return 0.0
        runs = np.cumsum(np.r_[False, np.diff(cells[rows]) != 0])
        first, together = np.bincount(runs, self.arm[rows] == a), np.bincount(runs)
        return float((first * (together - first) / together).sum())

    def switch_backs(self, rows: Ints) -> int:
        cell = self.cell[rows]
        switched = cell[1:][(np.diff(self.arm[rows]) != 0) & (np.diff(cell) == 0)]
        return int((np.diff(switched) == 0).sum())


def within_grader(table: Table) -> Grader:
    if not table.dated:
        return UNDATED
    line = _Timeline(table)

    def grade(a: int, b: int, df: float) -> tuple[Grade, str]:
        rows = line.both(a, b)
        known = rows[line.known[rows]]
        direct, backs = line.side_by_side(rows, line.cell, a), line.switch_backs(known)
        if not direct:
            return (
                "sequential",
                "Nobody used both on one project, so they are compared only through other models.",
            )
        if line.side_by_side(known, line.cell, a) < direct / 2:
            return "sequential", _UNKNOWN
        if backs < SWITCH_BACKS:
            return "sequential", (
                f"It is mostly before against after, with {backs} of the {SWITCH_BACKS} switch-backs needed."
            )
        if direct < SIDE_BY_SIDE:
            return "sequential", (
                f"Too few sessions are side by side: they are worth {int(2 * direct)} of the "
                f"{2 * SIDE_BY_SIDE} needed with each model on the same projects."
            )
        if line.side_by_side(known, line.fortnight, a) < direct / 2:
            return "sequential", _EACH_APART
        if sharpest_change(line.start[rows], line.arm[rows] == a)[1] > 0.5:
            return "sequential", _REPLACED
        return ("sequential", _FEW_DAYS) if df < MIN_DF else ("concurrent", _CHOSEN)

    return grade


def weighted_grader(table: Table, means: Floats, *, strangers: bool, overlap: float) -> Grader:
    """`means` holds each arm's weighted, standardised covariates, a row for each arm's code."""
    if not table.dated:
        return UNDATED
    if (table.person == MISSING).mean() > 0.5:
        return always("sequential", _UNKNOWN)
    if not strangers:
        return always(
            "sequential", "The same people recur, and this estimator does not allow for how they differ."
        )
    if overlap < 0.8:
        return always("sequential", f"Only {overlap:.0%} of the sessions could have gone to every model.")
    line = _Timeline(table)

    def grade(a: int, b: int, df: float) -> tuple[Grade, str]:
        rows = line.both(a, b)
        if line.side_by_side(rows, line.fortnight, a) < line.side_by_side(rows, line.cell, a) / 2:
            return "sequential", _APART
        if np.abs(means[a] - means[b]).max(initial=0) > MAX_IMBALANCE:
            return "sequential", "Their sessions still differ after weighting, which could explain the gap."
        return ("sequential", _FEW_DAYS) if df < MIN_DF else ("concurrent", _CHOSEN)

    return grade
