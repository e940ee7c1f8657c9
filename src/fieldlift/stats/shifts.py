"""Evidence that a rate changed within a run of sessions. docs/monitoring.md describes the method.

Rows are sessions in order of time. A stretch is rows `start` to `stop`. Evidence is a log likelihood ratio.
"""

from dataclasses import dataclass

import numpy as np

from fieldlift.stats.arrays import combine
from fieldlift.stats.sample import Floats, Ints, Mask

_BLOCK = 100  # sessions over which a rate is taken as constant, while measuring noise
_BURST = 10  # the longest run of one person's sessions that is taken to fail together
_YOUTH = 200  # sessions, after which a new cell has a past of its own
_TINY = 1e-12


@dataclass(frozen=True)
class Comparison:
    evidence: Floats  # positive for a rise, negative for a fall
    variance: Floats

    def beyond(self, drift: float) -> Floats:
        """The evidence left when any stretch may differ from its past by a factor of 1 ± drift."""
        return self.evidence / (1 + drift**2 * self.variance)


def standardised(events: Floats, exposure: Floats, model: Ints, person: Ints, day: Ints) -> Floats:
    """Events and exposure, as two rows, scaled so that sums of events vary as Poisson counts do.

    Outliers are cut, a person who always fails more counts as more exposure, and clustering shrinks both.
    """
    if not events.any():
        return np.zeros((2, len(events)))
    middle, high = np.quantile(events[events > 0], [0.5, 0.95])
    events = np.minimum(events, max(4 * middle, high))
    block = np.arange(len(events)) // _BLOCK
    local = combine(block, model)
    exposure = exposure * _personal(events, _expected(events, exposure, local), person, block)

    leverage = exposure / (_totals(exposure, local) + _TINY)
    free = leverage < 0.99
    residual = free * (events - _expected(events, exposure, local)) / np.sqrt(np.maximum(1 - leverage, 0.01))
    # A few events' worth of the plain spread keeps a rare event from looking regular by chance.
    plain = (events**2).sum() / events.sum()
    pooled = ((residual**2).sum() + 5 * plain * middle) / ((free * events).sum() + 5 * middle)
    by_model = (_totals(residual**2, model) + 50 * middle * pooled) / (
        _totals(free * events, model) + 50 * middle
    )
    noise: Floats = by_model * _burstiness(residual, person, day, block)
    return np.stack([events, exposure]) / noise


def compare(
    events: Floats, exposure: Floats, past_events: Floats, past_exposure: Floats, sets: Mask
) -> Comparison:
    """Each set of cells against its past, every cell with its own (Mantel-Haenszel).

    The first four are cells × stretches, `sets` is sets × cells, and the result is sets × stretches.
    """
    events = events * (past_exposure > 0)
    total, share = events + past_events, exposure / (exposure + past_exposure + _TINY)
    seen, expected, variance = (sets @ x for x in (events, total * share, total * share * (1 - share)))
    # The binomial with this mean and variance: exact for one cell, and unlike a z-score true to the skew.
    trials = expected**2 / np.maximum(expected - variance, _TINY)
    evidence = _deviance(seen, expected) + _deviance(np.maximum(trials - seen, 0), trials - expected)
    return Comparison(np.sign(seen - expected) * np.maximum(evidence, 0), variance)


def against(stretch: Floats, past: Floats) -> Comparison:
    """One cell. Each argument is events and exposure × stretches."""
    return compare(stretch[:1], stretch[1:], past[:1], past[1:], np.ones((1, 1), bool))


class Ledger:
    """Running sums by cell, from which any stretch is compared with all the rows before it.

    A cell's sessions share a model and components. A new cell borrows its model's past, or everyone's.
    """

    def __init__(self, counts: Floats, cell: Ints, model_of_cell: Ints, born_from: int) -> None:
        cells, size = len(model_of_cell), len(cell)
        self._sums = np.zeros((3, cells, size + 1))
        self._sums[:, cell, np.arange(1, size + 1)] = [*counts, np.ones(size)]
        self._sums.cumsum(axis=2, out=self._sums)
        self._new = np.array([birth(cell == each) >= born_from for each in range(cells)])
        new_model = np.array([birth(model_of_cell[cell] == model) >= born_from for model in model_of_cell])
        self._lenders = (model_of_cell[:, None] == model_of_cell) | new_model[:, None]

    def compare(self, start: Ints, stop: Ints, sets: Mask) -> Comparison:
        past = self._sums[:, :, start]
        events, exposure = self._sums[:2, :, stop] - past[:2]
        if self._new.any():
            young = self._new[:, None] & (past[2] < _YOUTH)
            past = np.where(young, self._lenders @ past, past)
        return compare(events, exposure, past[0], past[1], sets)


def birth(present: Mask) -> int:
    """The first row of what came too late, and then too often, to have been there all along. Else -1."""
    rows = np.flatnonzero(present)[:20]
    if len(rows) < 2 or (1 - rows[0] / rows[-1]) ** (len(rows) - 1) > 1e-3:
        return -1
    return int(rows[0])


def pairs(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Every combination."""
    return np.repeat(first, len(second)), np.tile(second, len(first))


def running(counts: Floats) -> Floats:
    """Sums of the rows before each position."""
    return np.pad(counts.cumsum(axis=1), [(0, 0), (1, 0)])


def _deviance(seen: Floats, expected: Floats) -> Floats:
    return seen * np.log((seen + _TINY) / (np.maximum(expected, 0) + _TINY))


def _personal(events: Floats, expected: Floats, person: Ints, block: Ints) -> Floats:
    """Each person's rate against their contemporaries', shrunk, and from other blocks than the row's own."""
    visit = combine(person, block)
    noise = ((events - expected) ** 2).sum() / events.sum()
    excess, due = (_totals(x, person) - _totals(x, visit) for x in (events - expected, expected))
    spread = ((events - expected) * excess).sum() / ((expected * due).sum() + _TINY)
    if spread <= 0:
        return np.ones(len(events))
    factor: Floats = 1 + excess / (due + noise / spread + _TINY)
    return np.maximum(factor, 0.1)


def _burstiness(residual: Floats, person: Ints, day: Ints, block: Ints) -> float:
    """How much a person's neighbouring sessions add by failing together. A shift barely moves a median."""
    sitting = combine(person, day, block)
    order = np.argsort(sitting, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(sitting[order], sitting[order])
    together = np.bincount(block, residual * _totals(residual, combine(sitting, place // _BURST)))
    apart = np.bincount(block, residual**2)
    return max(1.0, float(np.median([1, *(together[apart > 0] / apart[apart > 0])])))


def _expected(events: Floats, exposure: Floats, group: Ints) -> Floats:
    return exposure * _totals(events, group) / (_totals(exposure, group) + _TINY)


def _totals(values: Floats, group: Ints) -> Floats:
    """For each row, the sum over its group."""
    return np.bincount(group, values)[group].astype(float)
