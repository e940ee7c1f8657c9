"""Which arms have enough sessions to compare, and which can be compared with each other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from fieldlift.stats.arrays import MISSING, crosstab, size
from fieldlift.stats.sample import Ints, Mask

MIN_SESSIONS = 10
MIN_CLUSTERS = 3


@dataclass(frozen=True)
class Eligible:
    """By arm: its connected group (MISSING if left out), and its counts when that was decided.

    `alone` marks arms that had enough until the cells without a second arm were set aside.
    `cells` marks the cells that hold two eligible arms.
    """

    group: Ints
    sessions: Ints
    clusters: Ints
    alone: Mask
    cells: Mask

    @property
    def largest(self) -> Mask:
        kept: Mask = self.group != MISSING
        if not kept.any():
            return kept
        result: Mask = self.group == np.bincount(self.group[kept], self.sessions[kept]).argmax()
        return result


def eligible(
    arm: Ints, cell: Ints, cluster: Ints, counted: Mask, arms: int, least: int = MIN_SESSIONS
) -> Eligible:
    """Drop arms with too few counted rows and cells with one arm, until neither changes."""
    n_cells = size(cell)
    arm, cell, cluster = arm[counted], cell[counted], cluster[counted]
    alive, alone = np.ones(arms, np.bool_), np.zeros(arms, np.bool_)
    sessions, clusters = np.zeros((2, arms), np.intp)
    first = True
    while True:
        sessions[alive] = np.bincount(arm, minlength=arms)[alive]
        clusters[alive] = np.bincount(crosstab(cluster, arm).indices, minlength=arms)[alive]
        short = alive & ((sessions < least) | (clusters < MIN_CLUSTERS))
        alone |= short & (not first)
        alive &= ~short
        links = crosstab(cell[alive[arm]], arm[alive[arm]], width=arms)
        cells = np.zeros(n_cells, np.bool_)
        cells[: links.shape[0]] = np.diff(links.indptr) > 1
        keep = alive[arm] & cells[cell]
        if keep.all():
            break
        arm, cell, cluster, first = arm[keep], cell[keep], cluster[keep], False
    group = connected_components(links.T @ links, directed=False)[1]
    return Eligible(np.where(alive, group, MISSING).astype(np.intp), sessions, clusters, alone, cells)
