"""Plans for tasks that several arms ran, and pass^k over repeated trials."""

from dataclasses import replace

import numpy as np

from fieldlift.stats.arrays import MISSING, combine, crosstab, total
from fieldlift.stats.covariates import curved, no_covariates
from fieldlift.stats.plan import Grader, Plan, Pool, split
from fieldlift.stats.proportion import proportion
from fieldlift.stats.results import Effect, Grade
from fieldlift.stats.sample import Ints, Mask
from fieldlift.stats.table import Table

_SAME = 0.8  # The share of each arm's tasks that the other must have run too.
_MAX_K = 10


def on_shared_tasks(table: Table) -> Mask:
    """The rows for a paired board: all with a task if most tasks are shared, else those that are."""
    named, occasion = table.task != MISSING, _occasions(table)
    shared = named & (np.diff(crosstab(occasion, table.arm).indptr) > 1)[occasion]
    share = shared.sum() / max(named.sum(), 1)
    # A few pairs among people's sessions would lead, and take those sessions from a sharper comparison.
    if is_judged_by_people(table) and share < _SAME:
        return np.zeros(len(table), np.bool_)
    result: Mask = named if share >= 0.5 else shared
    return result


def is_judged_by_people(table: Table) -> bool:
    return any(o.unit == "reply" and o.weight and o.w[table.task != MISSING].any() for o in table.outcomes)


def _occasions(table: Table) -> Ints:
    """What two sessions share if they are a pair. Replies also depend on who gave them, and when."""
    more = (table.person, table.fortnight) if is_judged_by_people(table) else ()
    return combine(table.task, *more)


def paired(table: Table, everything: Table, pool: Table) -> Pool:
    groups, missing = split(replace(table, cell=_occasions(table)).clustered_by(table.task), "task", "tasks")
    why = "The models ran the same tasks, so they are compared task by task (paired)."
    grade = _grader(everything)
    # In logs the covariates describe the task, which is already held fixed. In a table they need not.
    adjust = no_covariates if table.dated else curved
    plans = [Plan("paired", "paired", why, group, adjust(group), grade) for group in groups]
    return Pool("paired", "same tasks", pool, plans, missing, table.dropped)


def _grader(table: Table) -> Grader:
    """A model that only retried another's failures would look better by chance, so both need the same set."""
    named = table.task != MISSING
    ran = crosstab(_occasions(table)[named], table.arm[named])
    ran.data[:] = 1
    common = (ran.T @ ran).toarray()

    def grade(a: int, b: int, _df: float) -> tuple[Grade, str]:
        both, most = int(common[a, b]), int(max(common[a, a], common[b, b]))
        if both >= _SAME * most:
            return "randomised", "Both models ran the same tasks."
        return (
            "sequential",
            f"They share only {both} of {most} tasks, and the choice of those could explain the gap.",
        )

    return grade


def pass_k(table: Table, arm: int) -> tuple[Effect, ...]:
    """The mean over tasks of C(passes, k) / C(trials, k), for each k that nine tasks in ten allow."""
    checked = next((o for o in table.outcomes if o.unit == "session" and o.weight), None)
    if checked is None or not (rows := (table.arm == arm) & (checked.w > 0)).any():
        return ()
    task = combine(table.task[rows])
    passes, trials = total(task, checked.y[rows]), total(task, checked.w[rows])
    chance, result = np.ones(len(trials)), []
    for k in range(1, _MAX_K + 1):
        if (enough := trials >= k).mean() < 0.9:
            break
        chance *= np.maximum(passes - k + 1, 0) / np.maximum(trials - k + 1, 1)
        # No values between 0 and 1 vary more than a yes or no does, so this errs on the wide side.
        result.append(proportion(float(chance[enough].sum()), int(enough.sum())))
    return tuple(result)
