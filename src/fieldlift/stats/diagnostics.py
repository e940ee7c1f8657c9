"""The checks on a board, as figures and as warnings in plain words."""

import numpy as np

from fieldlift.stats import covariates
from fieldlift.stats.arrays import total
from fieldlift.stats.eligibility import MIN_SESSIONS
from fieldlift.stats.estimates import REPLIED, Estimates
from fieldlift.stats.grades import MAX_IMBALANCE
from fieldlift.stats.plan import WEIGHTED, Plan
from fieldlift.stats.propensity import standardised_means
from fieldlift.stats.results import Balance, Diagnostics


def diagnose(plan: Plan, found: Estimates, overlap: float) -> tuple[Diagnostics, list[str]]:
    names = [plan.table.arms[arm] for arm in plan.arms]
    k, warnings = len(names), []
    effective = {} if found.effective is None else dict(zip(names, found.effective.tolist(), strict=True))
    sessions = plan.informative
    if young := [f"{name} has {n}" for name, n in zip(names, sessions, strict=True) if n < MIN_SESSIONS]:
        warnings.append(
            f"It is early: each model should have {MIN_SESSIONS} informative sessions, "
            f"and {', '.join(young)}."
        )
    thin = [name for name, n in zip(names, sessions, strict=True) if effective.get(name, n) < n / 5]
    if thin and plan.estimator in WEIGHTED:
        warnings.append(f"A few heavily weighted sessions carry the estimate for {', '.join(thin)}.")

    balance = _balance(plan)
    uneven = [each.covariate for each in balance if (each.after or 0) > MAX_IMBALANCE]
    if uneven and plan.kind == "observed":
        warnings.append(f"After weighting, the models' sessions still differ in {', '.join(uneven)}.")

    rates, response_p = {}, None
    if replied := found.signals.get(REPLIED):
        shares = total(plan.arm, found.outcomes[REPLIED].y) / np.bincount(plan.arm)
        rates = dict(zip(names, shares.tolist(), strict=True))
        p_values = [replied.p_value(index) for index in range(k, len(replied.value))]
        response_p = min(1.0, min(p_values) * len(p_values))
        if response_p < 0.01:
            a, b = (side[np.argmin(p_values)] for side in np.triu_indices(k, 1))
            warnings.append(
                f"People replied in {shares[a]:.0%} of sessions with {names[a]} and {shares[b]:.0%} with "
                f"{names[b]}. Silent sessions do not count in the reply signals, which may tilt those."
            )
    return Diagnostics(overlap, effective, balance, plan.sample_ratio_p, rates, response_p), warnings


def _balance(plan: Plan) -> tuple[Balance, ...]:
    table = plan.table
    x = plan.covariates if plan.covariates.names else covariates.linear(table)
    before = np.ptp(standardised_means(x.matrix, plan.arm, np.ones(len(table))), axis=0)
    after = None
    if plan.estimator in WEIGHTED:
        after = np.ptp(standardised_means(x.matrix, plan.arm, 1 / table.chance), axis=0)
    result = []
    for name in dict.fromkeys(x.names):
        columns = [index for index, source in enumerate(x.names) if source == name]
        result.append(
            Balance(
                name, float(before[columns].max()), None if after is None else float(after[columns].max())
            )
        )
    return tuple(result)
