"""From a plan to intervals, for each signal and for the headline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtr, stdtrit

from fieldlift.stats.arrays import quadratic
from fieldlift.stats.batches import Batch
from fieldlift.stats.eligibility import MIN_CLUSTERS, MIN_SESSIONS, eligible
from fieldlift.stats.fit import Fit, Fitting, contrasts
from fieldlift.stats.outcome import MIN_REVIEWS, Outcome, corrected
from fieldlift.stats.plan import WEIGHTED, Plan
from fieldlift.stats.regression import Regression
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
        variance = quadratic(matrix, fit.robust) + fit.top_up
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

    def effects(self, outcomes: Sequence[Outcome], index: int) -> dict[str, Effect | None]:
        """Each outcome's effect for one contrast."""
        found = {outcome.name: self.signals.get(outcome.name) for outcome in outcomes}
        return {name: each.effect(index) if each else None for name, each in found.items()}


def estimate(plan: Plan, baseline: Mask, seed: int) -> Estimates:
    result = Estimates()
    outcomes = _prepare(plan, result)
    method = Weighting(plan, seed) if plan.estimator in WEIGHTED else Regression(plan)
    jobs, headline = list(_jobs(plan, method, outcomes, baseline)), []
    together = _score(jobs, method.batches, len(baseline))
    fits = [
        (job, *each) for job in jobs for each in zip(job.outcomes, job.fitting.fits(job.robust), strict=True)
    ]
    for job, outcome, fit in fits:
        found = Estimate.of(fit, job.present, job.contrasts)
        if not found.error.any():
            if any(outcome.name == signal.name for signal in plan.table.outcomes):
                result.warnings.append(
                    f"{outcome.name} has no noise left after the fit, so it cannot be given an interval."
                )
            continue
        result.signals[outcome.name] = found
        if outcome.weight and job.everywhere:
            headline.append((outcome, fit))
            for name, mask in fit.tangled.items():
                result.tangled[name] = result.tangled.get(name, False) | mask
    result.in_headline = [each.name for each in outcomes if any(each is outcome for outcome, _ in headline)]
    for outcome in outcomes:
        if outcome.weight and outcome.name not in result.in_headline:
            result.warnings.append(
                f"{outcome.name} is left out of the headline: some models have too few sessions with it."
            )
        elif outcome.weight and not outcome.varies:
            result.warnings.append(f"{outcome.name} never varies here, so it cannot tell the models apart.")
    if headline:
        combined, everyone = _mean(headline, together), np.ones_like(baseline)
        result.headline = Estimate.of(combined, everyone, contrasts(everyone, baseline))
        result.effective = combined.effective
    return result


def _prepare(plan: Plan, result: Estimates) -> list[Outcome]:
    """The signals worth fitting, corrected by their reviews; whether each session had a reply; companions."""
    outcomes, unreviewed = [], []
    for outcome in plan.table.outcomes:
        if not outcome.w.any():
            continue
        if outcome.unit == "value" and not outcome.varies:
            result.warnings.append(f"{outcome.name} never varies, so no effect on it can be estimated.")
            continue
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
    if replies and not (replied := np.any(replies, axis=0).astype(np.int8)).all():
        outcomes.append(Outcome(REPLIED, "session", 0, replied, np.ones_like(replied), replied))
    outcomes += [outcome for outcome in plan.table.companions if outcome.varies]
    result.outcomes = {outcome.name: outcome for outcome in outcomes}
    return outcomes


@dataclass(frozen=True)
class _Job:
    """Signals with one denominator. They share a design, which is most of the work."""

    outcomes: list[Outcome]
    fitting: Fitting
    present: Mask
    contrasts: Floats
    everywhere: bool  # whether every arm has enough of them for the headline
    robust: list[Floats]


def _jobs(
    plan: Plan, method: Regression | Weighting, outcomes: Sequence[Outcome], baseline: Mask
) -> Iterator[_Job]:
    table, waiting, k = plan.table, list(outcomes), len(baseline)
    least = MIN_SESSIONS if plan.informative.min() >= MIN_SESSIONS else MIN_CLUSTERS
    while waiting:
        w = waiting[0].w
        alike = [outcome for outcome in waiting if np.array_equal(outcome.w, w)]
        waiting = [outcome for outcome in waiting if not any(outcome is each for each in alike)]
        layout = plan.arm, table.cell, table.cluster, w > 0, k
        present = eligible(*layout, least).largest
        if not (everywhere := bool(present.all())):
            present = eligible(*layout, min(least, MIN_SHOWN)).largest
        if present.any() and (
            fitting := method.start(alike, present, matrix := contrasts(present, baseline))
        ):
            yield _Job(alike, fitting, present, matrix, everywhere, [np.zeros((k, k)) for _ in alike])


def _score(jobs: Sequence[_Job], batches: Sequence[Batch], k: int) -> Floats:
    """Fills in each signal's robust covariance, and gives that of the weighted sum of the headline's."""
    together = np.zeros((k, k))
    for batch in batches:
        summed = np.zeros((batch.last - batch.first, k))
        for job in jobs:
            for outcome, robust, scores in zip(
                job.outcomes, job.robust, job.fitting.scores(batch), strict=True
            ):
                robust += scores.T @ scores
                if outcome.weight and job.everywhere:
                    summed += np.multiply(scores, outcome.weight, out=scores)
        together += summed.T @ summed
    return together


def _mean(fits: Sequence[tuple[Outcome, Fit]], together: Floats) -> Fit:
    """Replies set the degrees of freedom; shell calls do only where there is nothing else."""
    weights = np.array([outcome.weight for outcome, _ in fits])
    shares = weights / weights.sum()
    setting = [fit for outcome, fit in fits if outcome.unit != "call"] or [fit for _, fit in fits]
    return Fit(
        shares @ [fit.means for _, fit in fits],
        together / weights.sum() ** 2,
        shares**2 @ [fit.top_up for _, fit in fits],
        np.tensordot(shares, [fit.drift for _, fit in fits], 1),
        np.min([fit.df for fit in setting], axis=0),
        np.min([fit.effective for fit in setting], axis=0),
    )
