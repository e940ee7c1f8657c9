"""Plans for sessions that nobody randomised."""

from dataclasses import replace

import numpy as np

from fieldlift.config import Estimator
from fieldlift.stats import covariates
from fieldlift.stats.arrays import MISSING, combine
from fieldlift.stats.dates import calendar_runs
from fieldlift.stats.eligibility import MIN_CLUSTERS
from fieldlift.stats.fit import drift_cells
from fieldlift.stats.grades import UNDATED, weighted_grader, within_grader
from fieldlift.stats.overlap import NO_OVERLAP, clusters_lean, overlap, with_cluster_means
from fieldlift.stats.plan import Plan, Pool, always, split
from fieldlift.stats.propensity import matching_weights, standardised_means
from fieldlift.stats.table import Table

Planned = tuple[list[Plan], dict[int, str]]

_MIXED = 0.3  # The share of rows in clusters with several arms from which auto compares inside clusters.
_MANY_PEOPLE = 30
_LARGE = 1_000
_LOYAL = (
    "Too few people used two models on one project. The aipw estimator compares different people instead, "
    "which gives a number but no winner."
)
_NO_TIMES = "The sessions have no times, so each person counts as one person-day. Log when each one started."
_WHY = {
    "ipw": "Each session is weighted by the inverse of its fitted chance of getting its model (ipw).",
    "aipw": "Sessions are weighted by their fitted chance of each model, with an outcome model (aipw).",
    "matching": "Each session is matched with the nearest in propensity score from every other model.",
}


def observed(pool: Table, estimator: Estimator) -> Pool:
    undated = np.isnan(pool.start)
    if undated.mean() <= 0.5:
        table = pool.drop(undated, "had no time")
    else:
        table = replace(pool, start=np.full(len(pool), np.nan))
    anonymous = (table.person == MISSING) & (not table.dated)
    # Rows with neither a person nor a time have nothing in common, as in a plain table.
    table = table.clustered_by(table.person, np.where(anonymous, table.row, table.day))
    if anonymous.all() and (
        estimator == "within" or (estimator == "auto" and table.mixed_clusters >= _MIXED)
    ):
        plans, missing = _within_clusters(table)
    elif estimator == "within" or (estimator == "auto" and not _strangers(table)):
        plans, missing = _within(table)
    else:
        if np.count_nonzero(np.bincount(table.person + 1)) >= _MANY_PEOPLE:
            known = table.person != MISSING
            table = table.clustered_by(known.astype(np.intp), np.where(known, table.person, table.cluster))
        if estimator == "naive":
            plans, missing = _naive(table)
        else:
            plans, missing = _auto(table) if estimator == "auto" else _weighted(table, estimator)
    hints = () if plans else _hints(table, estimator)
    return Pool("observed", "not compared", pool, plans, missing, table.dropped, hints)


def _hints(table: Table, estimator: Estimator) -> tuple[str, ...]:
    """What would give an estimate, where there is none."""
    people = len(np.unique(table.person))
    if estimator == "auto" and people >= _MANY_PEOPLE and not _strangers(table):
        return (_LOYAL,)
    has_clusters = table.dated or table.clustered or (table.person == MISSING).any()
    return (_NO_TIMES,) if people < MIN_CLUSTERS and np.ptp(table.arm) and not has_clusters else ()


def _strangers(table: Table) -> bool:
    """Are most sessions their person's only one, so that few can be compared within a person?"""
    person = table.person
    alone = np.where(person == MISSING, not table.dated, np.bincount(person + 1)[person + 1] == 1)
    if alone.mean() > 0.5:
        return True
    # Many people who each keep to one model leave `within` as little to work with.
    first = np.zeros(person.max() + 2, np.intp)
    first[person + 1] = table.arm
    mixed = np.bincount(person + 1, table.arm != first[person + 1]) > 0
    people = np.count_nonzero(np.bincount(person + 1))
    return bool(people >= 10 * _MANY_PEOPLE and mixed[person + 1].mean() < 0.1)


def _within(table: Table) -> Planned:
    table = replace(table, cell=combine(table.person, table.project))
    groups, missing = split(table, "person's project", "person-days")
    why = "People chose their models, so each is compared only with themselves, on the same project."
    plans = []
    for group in groups:
        adjusted, drift = group, drift_cells(group)
        # A trend that reaches everyone outweighs the noise, and drift by day misses it.
        if (dates := calendar_runs(group)) is not None:
            adjusted = replace(group, categorical={**group.categorical, "calendar date": dates})
        elif group.dated and group.informative.sum() >= _LARGE:
            drift = (*drift, combine(group.fortnight))
        plans.append(
            Plan("observed", "within", why, group, covariates.curved(adjusted), within_grader(group), drift)
        )
    return plans, missing


def _within_clusters(table: Table) -> Planned:
    """A plain table's clusters stand in for people.

    Regression alone would average an effect that varies over the rows where both arms are common. Weights
    make it an average over all rows, as with the other estimators.
    """
    found, missing = overlap(table)
    if found is None:
        return [], missing
    inside = table.mixed_clusters > 0
    cell = combine(found.table.project, found.table.cluster * inside)
    groups, unlinked = split(
        replace(found.table, cell=cell, decay=found.weight), "cluster" if inside else "project", "rows"
    )
    why = (
        "Arms are compared inside each cluster, by weighted regression on any covariates (within)."
        if inside
        else "No cluster holds two arms, so this is a weighted regression on any covariates (within)."
    )
    plans = [
        Plan("observed", "within", why, group, covariates.curved(group), UNDATED, (), found.warnings)
        for group in groups
    ]
    return plans, unlinked | missing


def _naive(table: Table) -> Planned:
    groups, missing = split(table, "sample", "person-days")
    why = "Plain averages (naive), with no allowance for who used which model, when, or for what."
    grade = always("descriptive", "Plain averages mix a model's effect with who used it and for what.")
    return [Plan("observed", "naive", why, g, covariates.no_covariates(g), grade) for g in groups], missing


def _auto(table: Table) -> Planned:
    if not table.dated and not (table.numeric or table.categorical) and np.ptp(table.project) == 0:
        plans, missing = _naive(table)
        why = "There is nothing to adjust for, so these are plain averages (naive)."
        return [replace(plan, why=why) for plan in plans], missing
    plans, missing = _weighted(table, "aipw")
    kept = sum(len(plan.table) for plan in plans) / len(table)
    if table.dated and (kept < 0.5 or NO_OVERLAP.format("date") in missing.values()):
        timeless = _weighted(table, "aipw", time=False)[0]
        if timeless and len(timeless[0].table) > kept * len(table):
            return _before_and_after(table)
    why = "Few people tried two models, so sessions are weighted by their fitted chance of each one (aipw)."
    return [replace(plan, why=why) if table.dated else plan for plan in plans], missing


def _before_and_after(table: Table) -> Planned:
    """One-session users and models that replaced each other: everyone is treated as one person."""
    groups, missing = split(replace(table, cell=table.fortnight), "fortnight", "people")
    if not groups:
        groups, missing = split(table, "sample", "people")
    why = "Few people tried two models and the models ran at different times, so nearby dates are compared."
    grade = always(
        "sequential", "The models ran at different times, so anything else that changed could explain it."
    )
    plans = []
    for group in groups:
        drift = combine(group.fortnight), combine(group.day)
        columns = covariates.curved(
            replace(group, categorical={"project": group.project, **group.categorical})
        )
        plans.append(Plan("observed", "within", why, group, columns, grade, drift))
    return plans, missing


def _weighted(table: Table, estimator: str, *, time: bool = True) -> Planned:
    found, missing = overlap(table, time=time)
    if found is None:
        return [], missing
    warnings: tuple[str, ...] = ()
    if table.mixed_clusters >= _MIXED and clusters_lean(found):
        wider, lacking = overlap(with_cluster_means(table), time=time)
        if wider and wider.share >= 0.5 and lacking.keys() == missing.keys():
            found = wider
        else:
            warnings = (f"Clusters favour some arms, which {estimator} cannot allow for here. Use within.",)
    kept, x, chances = found.table, found.covariates, found.chances
    weight = matching_weights(chances[:], combine(kept.arm)) if estimator == "matching" else found.weight
    kept = replace(kept, chance=1 / weight, scheme=np.arange(len(kept)))
    means, strangers = standardised_means(x.matrix, kept.arm, weight), _strangers(kept)
    grade = weighted_grader(kept, means, strangers=strangers, overlap=found.share)
    # A person's own drift is already inside their cluster, if people are the clusters.
    drift = drift_cells(kept)[1 if strangers else 0 :]
    warnings += found.warnings
    plan = Plan("observed", estimator, _WHY[estimator], kept, x, grade, drift, warnings, offered=chances)
    return [plan], missing
