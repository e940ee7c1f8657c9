"""Plans for sessions with logged probabilities."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fieldlift.config import Estimator
from fieldlift.errors import InputError
from fieldlift.stats import covariates, sample_ratio
from fieldlift.stats.arrays import MISSING, combine, crosstab, size, total
from fieldlift.stats.draws import offers, units
from fieldlift.stats.eligibility import MIN_CLUSTERS
from fieldlift.stats.fit import kish
from fieldlift.stats.plan import WEIGHTED, Grader, Plan, Pool, always, split
from fieldlift.stats.propensity import fit_propensities, matching_weights
from fieldlift.stats.results import MISMATCH
from fieldlift.stats.sample import Floats
from fieldlift.stats.table import Table

MODEL_FROM = 100  # Units in every arm before an outcome model is fitted.
_STICKY = (
    "The log says that each session was drawn, but people kept their model, so each person counts as one "
    'draw. Log `"unit": "user"`.'
)
_RANDOMISED = "Models were assigned at random, and their shares match the logged probabilities."
_SHARES_OFF = "The models' shares do not match the logged probabilities, so some sessions may be lost"
_VARIED = "The probabilities varied, and this estimator does not allow for that."
_PERIOD = "period of constant probabilities"
_WHY = {
    "periods": "Models were assigned at random, so rates are compared directly in each period of equal odds.",
    "aipw": "Models were assigned at random, so logged probabilities and an outcome model are used (aipw).",
    "ipw": "Models were assigned at random, so sessions are weighted by their logged probabilities (ipw).",
    "matching": "Each session is matched with the nearest in logged probability from every other model.",
    "within": "Each person is compared only with themselves, on the same project and at the same odds.",
    "weighted": "A regression inside any clusters, weighted by the logged probabilities (within).",
    "naive": "Plain averages (naive), which ignore the logged probabilities.",
}


def experiments(table: Table, estimator: Estimator, *, together: bool = False) -> Iterator[Pool]:
    """A pool for each named experiment. `together` adjusts for the covariates by regression at any size."""
    names = sorted({scheme.experiment for scheme in table.schemes})
    experiment = np.array([names.index(scheme.experiment) for scheme in table.schemes], np.intp)[table.scheme]
    offered, sound = offers(table)
    for index, name in enumerate(names):
        pool = table.take(experiment == index)
        if not len(pool):
            continue
        part = replace(pool, chance=offered[pool.scheme, pool.arm], cell=pool.scheme)
        part = part.drop(~sound[part.scheme], "had probabilities that are negative or do not sum to 1")
        part = _possible(part)
        part, unit, sticky = units(part, offered)
        part = part.clustered_by(unit)
        ratio = sample_ratio.of_units(part, unit, offered)
        found = _pool(name, pool, part, estimator, offered, ratio, together)
        yield replace(found, warnings=(_STICKY, *found.warnings)) if sticky else found


def logged_propensities(pool: Table, estimator: Estimator) -> Pool:
    """A table with one column of probabilities."""
    if not ((pool.chance > 0) & (pool.chance < 1)).any():
        raise InputError(
            "No propensity lies between 0 and 1. Give each row's probability of the arm that it got."
        )
    part = _possible(pool.drop(np.isnan(pool.chance), "had no propensity"))
    part = part.clustered_by(np.where(part.person == MISSING, size(part.person) + part.row, part.person))
    readings = [(part, "")]
    if len(arms := np.unique(part.arm)) == 2:
        for arm in arms[::-1]:
            chance = np.where(part.arm == arm, part.chance, 1 - part.chance)
            readings.append(
                (replace(part, chance=chance), f"The propensity was read as the chance of {part.arms[arm]}.")
            )
    check = sample_ratio.of_two_arms if len(arms) == 2 else sample_ratio.of_own_chances
    checks = [check(reading) for reading, _ in readings]
    # The column is the chance of the own arm unless another reading fits far better.
    best = int(np.argmax(checks)) if max(checks) > 100 * checks[0] else 0
    part, note = readings[best]
    offered = None
    if len(arms) == 2:
        first = np.where(part.arm == arms[0], part.chance, 1 - part.chance).round(9)
        levels, scheme = np.unique(first, return_inverse=True)
        offered = np.zeros((len(levels), len(part.arms)))
        offered[:, arms] = np.column_stack([levels, 1 - levels])
        part = replace(part, scheme=scheme, cell=scheme)
    result = _pool("logged probabilities", pool, part, estimator, offered, checks[best], together=False)
    return replace(result, warnings=(note, *result.warnings) if note else result.warnings)


def _possible(table: Table) -> Table:
    table = table.drop(table.chance <= 0, "had a probability of 0 or less for the model that they got")
    return table.drop(table.chance >= 1, "had a probability of 1 or more, so no other model was possible")


def _pool(
    name: str,
    pool: Table,
    table: Table,
    estimator: Estimator,
    offered: Floats | None,
    ratio: float,
    together: bool,
) -> Pool:
    method = _choose(table, offered, together) if estimator == "auto" else estimator
    table = _with_cells(table, method)
    words = {"periods": _PERIOD, "within": "cluster" if table.clustered else "person's project"}
    groups, missing = _split(table, words.get(method, "sample"))
    if method in WEIGHTED and groups and offered is not None:
        groups, missing = _common_periods(groups[0], offered, missing)

    grade, warnings = _grade(table, method, offered, ratio)
    label = "within" if method == "periods" else method
    why = _WHY["weighted" if method == "within" and table.logged else method]
    plans = []
    for group in groups:
        x = _covariates(group, method, together)
        if method == "matching":
            group = _matched(group, x.matrix, offered)
        own = None if offered is None else offered[:, np.unique(group.arm)]
        plans.append(Plan("experiment", label, why, group, x, grade, sample_ratio_p=ratio, offered=own))
    # Arms that were offered are listed even if nobody got them.
    listed = np.bincount(pool.arm, minlength=len(pool.arms)) > 0
    if offered is not None:
        listed |= offered[np.unique(table.scheme)].any(axis=0)
    missing = {arm: lack for arm, lack in missing.items() if listed[arm]}
    return Pool("experiment", name, pool, plans, missing, table.dropped, warnings)


def _with_cells(table: Table, method: str) -> Table:
    """The table comes with its periods as its cells."""
    if method == "periods":
        return table
    if method != "within":
        return replace(table, cell=np.zeros_like(table.cell))
    if not table.logged:
        return replace(table, cell=combine(table.cell, table.person, table.project))
    # Every row may have a probability of its own, so weights take the place of periods.
    cell = combine(table.person, table.project, table.cluster * (table.mixed_clusters > 0))
    return replace(table, cell=cell, decay=table.decay / table.chance)


def _covariates(table: Table, method: str, together: bool) -> covariates.Covariates:
    if method == "within":
        return covariates.curved(table)
    if method in WEIGHTED:
        context = {"period": table.scheme, "person": table.person, "project": table.project}
        return covariates.flexible(table, context)
    return covariates.linear(table) if together and method == "periods" else covariates.no_covariates(table)


def _grade(table: Table, method: str, offered: Floats | None, ratio: float) -> tuple[Grader, tuple[str, ...]]:
    """The grade of every pair, and any warning."""
    if ratio < MISMATCH:
        warning = f"{_SHARES_OFF} (sample-ratio mismatch, p < {MISMATCH})."
        return always("sequential", f"{_SHARES_OFF}."), (warning,)
    if method == "naive" and not _has_one_period(table, offered):
        return always("sequential", _VARIED), ()
    return always("randomised", _RANDOMISED), ()


def _split(table: Table, cell: str) -> tuple[list[Table], dict[int, str]]:
    """Randomisation makes even a few sessions unbiased, so a young experiment already has intervals."""
    return split(table, cell, "randomised units", least=MIN_CLUSTERS)


def has_constant_chances(table: Table) -> bool:
    """Did each arm have one probability throughout?"""
    some = np.zeros(len(table.arms))
    some[table.arm] = table.chance
    return bool(np.allclose(table.chance, some[table.arm]))


def _has_one_period(table: Table, offered: Floats | None) -> bool:
    if offered is None:
        return has_constant_chances(table)
    return len(np.unique(offered[np.unique(table.scheme)], axis=0)) <= 1


def _choose(table: Table, offered: Floats | None, together: bool) -> str:
    if not len(table):
        return "periods"
    mixed = np.diff(crosstab(table.cell, table.arm).indptr) > 1
    # A table's probabilities follow its rows, not time, and strata would not weigh all rows equally.
    by_period = has_constant_chances(table) if table.logged else mixed[table.cell].mean() >= 0.8
    arms = np.unique(table.arm)
    arm = combine(table.arm)
    everywhere = offered is None or (offered[np.ix_(np.unique(table.scheme), arms)] > 0).all()
    clusters = np.bincount(crosstab(combine(table.cluster), arm).indices)
    # After a steep ramp a few sessions would carry most of the weight, and periods are far sharper.
    even = (kish(total(arm, 1 / table.chance), total(arm, table.chance**-2)) >= np.bincount(arm) / 4).all()
    if clusters.min() >= MODEL_FROM and (not by_period or (everywhere and even and not together)):
        return "aipw"
    return "periods" if by_period or not everywhere else "ipw"


def _common_periods(
    table: Table, offered: Floats, missing: dict[int, str]
) -> tuple[list[Table], dict[int, str]]:
    """Keep the periods that offered every arm, with probabilities given that one of these arms was drawn."""
    arms = np.unique(table.arm)
    table = replace(table, chance=table.chance / offered[:, arms].sum(axis=1)[table.scheme])
    partial = (offered[:, arms] == 0).any(axis=1)[table.scheme]
    if not partial.any():
        return [table], missing
    groups, short = _split(table.drop(partial, "ran while some model had a probability of 0"), "sample")
    missing |= {int(arm): f"{short[arm]} while every model was on offer" for arm in arms if arm in short}
    return _common_periods(groups[0], offered, missing) if groups else ([], missing)


def _matched(table: Table, x: Floats, offered: Floats | None) -> Table:
    """A column of own probabilities lacks the other arms', so those are fitted if the fit reproduces it."""
    arm = combine(table.arm)
    if offered is not None:
        chances = offered[np.ix_(table.scheme, np.unique(table.arm))]
    else:
        chances = fit_propensities(x, arm)[:]
        misfit = np.log(chances[np.arange(len(arm)), arm] / table.chance)
        if np.sqrt(np.mean(misfit**2)) > 0.1 + 2 * np.sqrt((x.shape[1] + 1) * size(arm) / len(arm)):
            raise InputError(
                "Matching three or more arms needs every arm's probability, and the covariates do not "
                "reproduce the logged ones. Use ipw or aipw instead."
            )
    return replace(table, chance=1 / matching_weights(chances, arm))
