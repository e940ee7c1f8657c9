"""A board before it is estimated: its sessions, its method and how its pairs are graded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldlift.stats.arrays import MISSING, combine
from fieldlift.stats.covariates import Covariates
from fieldlift.stats.eligibility import MIN_CLUSTERS, MIN_SESSIONS, eligible
from fieldlift.stats.propensity import Chances
from fieldlift.stats.results import Grade, Kind
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table

Grader = Callable[[int, int, float], tuple[Grade, str]]
"""From two arms' codes and their degrees of freedom to the pair's grade and its reason."""

WEIGHTED = ("ipw", "aipw", "matching")


@dataclass(frozen=True)
class Plan:
    """`table` holds the sessions to use, with cells and clusters numbered from 0.

    A weighted estimator weights a session by 1 / `table.chance`. `drift` holds cells that drift together.
    `offered` has every arm's logged or fitted probability, by `table.scheme` and position in `arms`.
    """

    kind: Kind
    estimator: str
    why: str
    table: Table
    covariates: Covariates
    grade: Grader
    drift: tuple[Ints, ...] = ()
    warnings: tuple[str, ...] = ()
    sample_ratio_p: float | None = None
    offered: Floats | Chances | None = None

    @cached_property
    def arms(self) -> Ints:
        """The codes of the board's arms."""
        return np.flatnonzero(np.bincount(self.table.arm))

    @cached_property
    def informative(self) -> Ints:
        """The number of informative sessions of each of `arms`."""
        return np.bincount(self.arm[self.table.informative], minlength=len(self.arms))

    @cached_property
    def arm(self) -> Ints:
        """Each row's position in `arms`."""
        return combine(self.table.arm)


@dataclass(frozen=True)
class Pool:
    """Sessions that may be compared with each other, the boards made of them, and what other arms lack."""

    kind: Kind
    name: str
    table: Table
    plans: list[Plan]
    missing: Mapping[int, str]
    dropped: tuple[tuple[Ints, str], ...]
    warnings: tuple[str, ...] = ()


def always(grade: Grade, reason: str) -> Grader:
    return lambda _a, _b, _df: (grade, reason)


def split(
    table: Table, cell: str, clusters: str, least: int = MIN_SESSIONS
) -> tuple[list[Table], dict[int, str]]:
    """The connected groups of eligible arms, largest first, and what each other arm lacks.

    `cell` and `clusters` are the words for this table's cell and its clusters; an arm needs `least` sessions.
    """
    table = replace(_renumbered(table), calls_count=table.rests_on_calls())
    found = eligible(table.arm, table.cell, table.cluster, table.informative, len(table.arms), least)
    clusters = "clusters" if table.clustered else clusters
    missing = {}
    for arm in np.flatnonzero(found.group == MISSING):
        where = f" in a {cell} that it shares with another well-used model" if found.alone[arm] else ""
        if found.alone[arm] and (table.arm == arm).all():
            lacks = "has no other model to be compared with"
        elif found.alone[arm] and (found.alone | (found.group != MISSING)).sum() == 1:
            lacks = "has enough sessions, but no other model has"
        elif found.sessions[arm] < least:
            lacks = f"has {found.sessions[arm]} of the {least} informative sessions needed{where}"
        else:
            lacks = f"has {found.clusters[arm]} of the {MIN_CLUSTERS} {clusters} needed{where}"
        missing[int(arm)] = lacks
    groups = []
    for group in np.unique(found.group[found.group != MISSING]):
        part = table.take(found.group[table.arm] == group)
        # A silent session can lie in a cell that only another group's arms connect.
        own = np.zeros_like(found.cells)
        own[part.cell[part.informative]] = True
        part = part.drop(
            ~(found.cells & own)[part.cell], f"had no second model to compare with in their {cell}"
        )
        groups.append(_renumbered(part))
    return sorted(groups, key=len, reverse=True), missing


def _renumbered(table: Table) -> Table:
    return replace(table, cell=combine(table.cell), cluster=combine(table.cluster))
