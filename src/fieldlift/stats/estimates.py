"""From a plan to intervals, for each signal and for the headline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtr, stdtrit

from fieldlift.stats.arrays import quadratic
from fieldlift.stats.eligibility import MIN_CLUSTERS, MIN_SESSIONS, eligible
from fieldlift.stats.fit import Fit, contrasts
from fieldlift.stats.outcome import MIN_REVIEWS, Outcome, corrected
from fieldlift.stats.plan import WEIGHTED, Plan
from fieldlift.stats.regression import regress
from fieldlift.stats.results import Effect
from fieldlift.stats.sample import Floats, Mask
from fieldlift.stats.weighting import Weighting

MIN_SHOWN = 5  # Sessions with a signal before an arm's effect on it is shown.
REPLIED = "\0replied"  # The board's own check on response rates; no signal can have this name.


@dataclass(frozen=True)
class Estimate:
    """Adjusted means by arm, and by contrast the value, its error (0 if there is none) and its df."""

    present: Mask
    means: Floats
    value: Floats
    error: Floats
    df: Floats

    @classmethod
    def of(cls, fit: Fit, present: Mask, matrix: Floats) -> "Estimate":
        variance = quadratic(matrix, fit.scores.T @ fit.scores) + fit.top_up
        # An outcome that the fit passes through exactly leaves only rounding, which is no error estimate.
        variance[variance < (1e-10 * np.abs(fit.means[present]).max()) ** 2] = 0
        error = np.sqrt(variance + (fit.drift**2).sum(axis=0)) * (variance > 0)
        return cls(present, fit.means, matrix @ fit.means, error, fit.df)

    def reach(self, index: int, alpha: float = 0.05) -> float:
        return float(stdtrit(self.df[index], 1 - alpha / 2) * self.error[index])

    def effect(self, index: int) -> Effect | None:
        if not self.error[index]:
            return None
        value, reach = float(self.value[index]), self.reach(index)
        return Effect(value, value - reach, value + reach)

    def p_value(self, index: int) -> float:
        if not self.error[index]:
            return 1.0
        return float(2 * stdtr(self.df[index], -abs(self.value[index]) / self.error[index]))


@dataclass
class Estimates:
    """`outcomes` are as estimated, after any correction. `effective` and `tangled` are the headline's."""

    signals: dict[str, Estimate] = field(default_factory=dict)
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    headline: Estimate | None = None
    in_headline: list[str] = field(default_factory=list)
    effective: Floats | None = None
    tangled: dict[str, Mask] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def estimate(plan: Plan, baseline: Mask, seed: int) -> Estimates:
    result = Estimates()
    outcomes = _prepare(plan, result)
    headline = _Headline()
    for outcome, fit, present, matrix, everywhere in _fits(plan, outcomes, baseline, seed):
        found = Estimate.of(fit, present, matrix)
        if not found.error.any():
            result.warnings.append(
                f"{outcome.name} has no noise left after the fit, so it cannot be given an interval."
            )
            continue
        result.signals[outcome.name] = found
        if outcome.weight and everywhere:
            headline.add(outcome, fit)
            for name, mask in fit.tangled.items():
                result.tangled[name] = result.tangled.get(name, False) | mask
    result.in_headline = [outcome.name for outcome in outcomes if outcome.name in headline.names]
    for outcome in outcomes:
        if outcome.weight and outcome.name not in headline.names:
            result.warnings.append(
                f"{outcome.name} is left out of the headline: some models have too few sessions with it."
            )
    if combined := headline.fit():
        everyone = np.ones_like(baseline)
        result.headline = Estimate.of(combined, everyone, contrasts(everyone, baseline))
        result.effective = combined.effective
    return result


def _prepare(plan: Plan, result: Estimates) -> list[Outcome]:
    """The outcomes worth fitting, corrected by their reviews, and whether each session had a reply."""
    outcomes, unreviewed = [], []
    for outcome in plan.table.outcomes:
        if not outcome.w.any():
            continue
        if outcome.unit == "value" and not outcome.varies:
            result.warnings.append(f"{outcome.name} never varies, so no effect on it can be estimated.")
            continue
        if outcome.weight and not outcome.varies:
            result.warnings.append(f"{outcome.name} never varies here, so it cannot tell the models apart.")
        fixed = corrected(outcome, plan.arm)
        if outcome.review is not None and fixed is None:
            unreviewed.append(outcome.name)
        outcomes.append(fixed or outcome)
    if unreviewed:
        result.warnings.append(
            f"Labeller errors in {', '.join(unreviewed)} are not corrected: "
            f"every model needs {MIN_REVIEWS} reviewed replies."
        )
    replies = [outcome.w > 0 for outcome in outcomes if outcome.unit == "reply" and outcome.weight]
    if replies and not (replied := np.any(replies, axis=0).astype(np.float64)).all():
        outcomes.append(Outcome(REPLIED, "session", 0, replied, np.ones_like(replied), replied))
    result.outcomes = {outcome.name: outcome for outcome in outcomes}
    return outcomes


def _fits(
    plan: Plan, outcomes: Sequence[Outcome], baseline: Mask, seed: int
) -> Iterator[tuple[Outcome, Fit, Mask, Floats, bool]]:
    """Each fit with its arms, its contrasts, and whether every arm has enough of it for the headline."""
    weighting = Weighting(plan, seed) if plan.estimator in WEIGHTED else None
    table, waiting = plan.table, list(outcomes)
    least = MIN_SESSIONS if plan.informative.min() >= MIN_SESSIONS else MIN_CLUSTERS
    while waiting:
        # Signals with one denominator share a design, which is most of the work.
        w = waiting[0].w
        batch = [outcome for outcome in waiting if np.array_equal(outcome.w, w)]
        waiting = [outcome for outcome in waiting if not any(outcome is each for each in batch)]
        layout = plan.arm, table.cell, table.cluster, w > 0, len(baseline)
        present = eligible(*layout, least).largest
        if not (everywhere := bool(present.all())):
            present = eligible(*layout, min(least, MIN_SHOWN)).largest
        if present.any():
            matrix = contrasts(present, baseline)
            fits = (
                weighting.fit(batch, present, matrix) if weighting else regress(plan, batch, present, matrix)
            )
            for outcome, fit in zip(batch, fits, strict=False):
                yield outcome, fit, present, matrix, everywhere


class _Headline:
    """The weighted mean of fits, summed as they come so that only one set of scores is kept."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._weight = 0.0
        self._sums: list[Floats] = []
        self._limits: dict[bool, tuple[Floats, Floats]] = {}

    def add(self, outcome: Outcome, fit: Fit) -> None:
        weight = outcome.weight
        self.names.append(outcome.name)
        self._weight += weight
        scores = np.multiply(fit.scores, weight, out=fit.scores)  # Large, and not needed again.
        parts = [weight * fit.means, scores, weight**2 * fit.top_up, weight * fit.drift]
        for earlier, part in zip(self._sums, parts, strict=False):
            part += earlier
        self._sums = parts
        df, effective = self._limits.get(outcome.unit == "call", (fit.df, fit.effective))
        self._limits[outcome.unit == "call"] = np.minimum(df, fit.df), np.minimum(effective, fit.effective)

    def fit(self) -> Fit | None:
        """Replies set the degrees of freedom; shell calls do only where there is nothing else."""
        if not self.names:
            return None
        means, scores, top_up, drift = (np.divide(part, self._weight, out=part) for part in self._sums)
        return Fit(means, scores, top_up / self._weight, drift, *self._limits[min(self._limits)])
