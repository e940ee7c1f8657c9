"""Tests of whether the arms got the shares that their logged probabilities promise. Each gives a p-value."""

import numpy as np
from scipy.special import chdtrc

from fieldlift.stats.arrays import combine, crosstab, size
from fieldlift.stats.draws import first_rows
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table


def of_units(table: Table, unit: Ints, offered: Floats) -> float:
    """The chi-squared test of the arms that units first got, against their probabilities at the time."""
    first = first_rows(table, unit)
    drawn = np.bincount(table.scheme[first], minlength=len(offered))
    expected = drawn @ offered
    gap = np.bincount(table.arm[first], minlength=len(expected)) - expected
    values, vectors = np.linalg.eigh(np.diag(expected) - (offered.T * drawn) @ offered)
    free = values > 1e-6
    if not free.any():
        return 1.0
    return float(chdtrc(free.sum(), ((gap @ vectors[:, free]) ** 2 / values[free]).sum()))


def of_two_arms(table: Table) -> float:
    """The same check for two arms, which also asks that the likelier rows get the arm more often."""
    rows = np.arange(len(table))
    if np.diff(crosstab(table.cluster, table.arm).indptr).max() == 1:  # Whole clusters were assigned.
        rows = np.unique(table.cluster, return_index=True)[1]
    first = table.arm[rows] == table.arm.min()
    chance = np.where(first, table.chance[rows], 1 - table.chance[rows])
    x = np.column_stack([np.ones(len(rows)), chance - chance.mean()])
    values, vectors = np.linalg.eigh((x.T * chance * (1 - chance)) @ x)
    free = values > 1e-9 * values.max()
    return float(chdtrc(free.sum(), (((first - chance) @ x @ vectors[:, free]) ** 2 / values[free]).sum()))


def of_own_chances(table: Table) -> float:
    """The same check from own probabilities alone: each arm's Σ 1/p should equal the number of rows."""
    cluster, arm = combine(table.cluster), combine(table.arm)
    rows, sums = np.bincount(cluster).astype(np.float64), crosstab(cluster, arm, 1 / table.chance)
    gap = sums.sum(axis=0) - rows.sum()
    squares = (sums * sums).sum(axis=0) - 2 * (sums.T @ rows) + rows @ rows
    statistic = (gap**2 / np.maximum(squares, 1e-12)).max()
    return min(1.0, float(chdtrc(1, statistic)) * size(arm))
