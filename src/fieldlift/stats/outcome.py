"""A signal as checked arrays, with the variances that depend on nothing else."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldlift.errors import InputError
from fieldlift.stats.arrays import numbers, small_ints, total
from fieldlift.stats.sample import Floats, Ints, Mask, Review, Signal, Unit


@dataclass(frozen=True)
class Outcome:
    """`y` / `w` is a session's rate. `events` counts the replies or calls that moved `y` either way.

    `review` has three columns: reviewed replies, their differences / π, and their (1 − π) / π².
    `doubt` is a variance to add to each of a session's replies, for errors that a review may have missed.
    """

    name: str
    unit: Unit
    weight: float
    _y: NDArray[Any]  # Counts are held in a small type, since a large board has several copies of each.
    _w: NDArray[Any]
    _events: NDArray[Any]
    review: Floats | None = None
    doubt: Floats | None = None

    @property
    def y(self) -> Floats:
        return self._y.astype(np.float64, copy=False)

    @property
    def w(self) -> Floats:
        return self._w.astype(np.float64, copy=False)

    @property
    def events(self) -> Floats:
        return self._events.astype(np.float64, copy=False)

    def with_numerator(self, y: Floats) -> "Outcome":
        return replace(self, _y=y)

    def take(self, rows: Ints | Mask) -> "Outcome":
        review, doubt = (None if column is None else column[rows] for column in (self.review, self.doubt))
        return replace(
            self, _y=self._y[rows], _w=self._w[rows], _events=self._events[rows], review=review, doubt=doubt
        )

    @property
    def varies(self) -> bool:
        rates = self.y[self.w > 0] / self.w[self.w > 0]
        return len(rates) > 1 and bool(np.ptp(rates) > 1e-12 * np.abs(rates).max())

    @property
    def variance(self) -> float:
        """Of one reply, call or value, from the pooled rate."""
        rate, seen = self.y.sum() / self.w.sum(), self.w > 0
        if self.unit == "value":
            return float(np.mean((self.y[seen] - rate * self.w[seen]) ** 2 / self.w[seen]))
        return max(0.0, float(self.events.sum() / self.w.sum() - rate**2))

    @property
    def floor(self) -> float:
        """The least variance that one reply or call is allowed, so that no events never reads 0 ± 0."""
        if self.unit == "value":
            return 0.0
        return float(rare_variance(self.events.sum(keepdims=True), self.w.sum(keepdims=True))[0])


def rarer(events: Floats, trials: Floats) -> Floats:
    return np.maximum(np.minimum(events, trials - events), 0)


def rare_variance(events: Floats, trials: Floats) -> Floats:
    q = (rarer(events, trials) + 2) / (trials + 4)
    return q * (1 - q)


def read_signal(signal: Signal) -> Outcome:
    what = f"The outcome {signal.name!r}"
    if not 0 <= signal.weight < np.inf:
        raise InputError(f"{what} has the weight {signal.weight}. Give a weight of 0 or more.")
    up = numbers(signal.numerator, what)
    w = np.ones_like(up) if signal.denominator is None else numbers(signal.denominator, what)
    down = np.zeros_like(up) if signal.against is None else numbers(signal.against, what)
    if (w < 0).any():
        raise InputError(f"{what} has a negative denominator. Give counts of 0 or more.")
    silent = np.isnan(up + down + w) | (w == 0)
    up[silent] = down[silent] = w[silent] = 0
    unit = signal.unit
    if unit == "value" and np.isin(w, (0, 1)).all() and np.isin(up, (0, 1)).all() and not down.any():
        unit = "session" if 0 < up.sum() < w.sum() else unit
    if unit != "value" and ((np.minimum(up, down) < 0) | (np.maximum(up, down) > w)).any():
        raise InputError(
            f'{what} has a count below 0 or above its denominator. Use the unit "value" for that.'
        )
    review = _read_review(signal.review, w, f"The review of {signal.name!r}") if signal.review else None
    return Outcome(
        signal.name, unit, signal.weight, small_ints(up - down), small_ints(w), small_ints(up + down), review
    )


def _read_review(review: Review, w: Floats, what: str) -> Floats:
    rows = np.asarray(review.rows, np.intp)
    difference, chance = numbers(review.difference, what), numbers(review.probability, what)
    if not len(rows) == len(difference) == len(chance) or np.isnan(difference).any():
        raise InputError(f"{what} needs a row, a difference and a probability for every reviewed reply.")
    if not ((chance > 0) & (chance <= 1)).all():
        raise InputError(f"{what} has a probability outside (0, 1]. Give each reply's chance of being drawn.")
    if ((rows < 0) | (rows >= len(w))).any() or (np.bincount(rows, minlength=len(w)) > w).any():
        raise InputError(f"{what} names replies that the signal does not count. Leave those out.")
    columns = np.ones(len(rows)), difference / chance, (1 - chance) / chance**2
    return np.column_stack([total(rows, column, len(w)) for column in columns])


MIN_REVIEWS = 10


def corrected(outcome: Outcome, arm: Ints) -> Outcome | None:
    """The outcome as a person would have labelled it, if every arm has enough reviewed replies.

    Adding each difference / π makes the numerator unbiased, and the residuals then carry the review's
    noise. An arm whose review met no error would still look certain, so each is given one unseen error.
    """
    if outcome.review is None:
        return None
    reviews, difference, spread = outcome.review.T
    count, replies = total(arm, reviews), total(arm, outcome.w)
    if (count[replies > 0] < MIN_REVIEWS).any():
        return None
    doubt = total(arm, spread) / np.maximum(count * replies, 1)
    return replace(outcome.with_numerator(outcome.y + difference), doubt=doubt[arm])
