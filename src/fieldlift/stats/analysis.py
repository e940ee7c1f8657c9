"""The entry point: sort the sessions into pools that may be compared, and estimate each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from fieldlift.config import Estimator
from fieldlift.errors import InputError
from fieldlift.stats.arrays import MISSING
from fieldlift.stats.boards import Options, boards
from fieldlift.stats.eligibility import MIN_SESSIONS
from fieldlift.stats.experiments import experiments, logged_propensities
from fieldlift.stats.observed import observed
from fieldlift.stats.paired import is_judged_by_people, on_shared_tasks, paired
from fieldlift.stats.plan import Pool
from fieldlift.stats.results import Analysis, Exclusion, Group
from fieldlift.stats.sample import Sample
from fieldlift.stats.table import DAY, Table, read

_HALF_LIVES = 10


def analyse(
    sample: Sample,
    estimator: Estimator = "auto",
    *,
    baseline: Sequence[str] | None = None,
    half_life: float | None = None,
    seed: int = 0,
) -> Analysis:
    """Estimate every arm's net improvement, and grade the evidence on every pair.

    Each experiment, the tasks that several arms ran, and the remaining sessions are analysed apart.
    `baseline` names the arms whose equal mean is zero; an arm that is the whole baseline has no `net`.
    `half_life` is the age in days at which a session counts half. `seed` draws the cross-fitting folds.

    Data that support no estimate give arms that say what they lack. Only malformed input, or an
    estimator that needs a column which is absent, raises `InputError`.
    """
    table = prepare(sample, half_life)
    return assemble(table, pools(table, estimator), Options(baseline, seed))


def prepare(sample: Sample, half_life: float | None = None) -> Table:
    table = read(sample)
    if table.clustered:
        table = table.drop(table.cluster == MISSING, "named no cluster")
    if half_life is None or not len(table):
        return table
    if not half_life > 0:
        raise InputError(f"The half-life is {half_life}. Give a number of days above 0.")
    if np.isnan(table.start).all():
        raise InputError("Time decay needs the sessions' times, and none has one. Leave the half-life out.")
    table = table.drop(np.isnan(table.start), "had no time, which time decay needs")
    age = (table.start.max() - table.start) / DAY / half_life
    table = replace(table, decay=0.5 ** np.minimum(age, _HALF_LIVES))
    return table.drop(age > _HALF_LIVES, f"were more than {_HALF_LIVES} half-lives old")


def pools(table: Table, estimator: Estimator, *, together: bool = False) -> Iterator[Pool]:
    if estimator not in get_args(Estimator):
        raise InputError(
            f"There is no estimator {estimator!r}. Choose from: {', '.join(get_args(Estimator))}."
        )
    table = replace(table, dropped=())
    if not len(table):
        return
    if estimator == "paired":
        if (table.task == MISSING).all():
            if not table.clustered:
                raise InputError(
                    "The paired estimator needs task ids, and no session has one. "
                    "Use auto, or for a table give the task as the cluster."
                )
            table = replace(table, task=table.cluster)
        yield paired(table.drop(table.task == MISSING, "named no task"), table, pool=table)
        return
    if table.logged:
        yield logged_propensities(table, estimator)
        return
    if (randomised := table.scheme != MISSING).any():
        yield from experiments(table.take(randomised), estimator, together=together)
        table = table.take(~randomised)
    if estimator == "auto" and (table.task != MISSING).any() and (shared := on_shared_tasks(table)).any():
        part = table.take(shared)
        if (pool := paired(part, table, pool=part)).plans:
            yield pool
            table = table.take(~shared)
        elif shared.all():
            yield _unpaired(table) or pool
            return
    if len(table):
        yield observed(table, estimator)


def _unpaired(table: Table) -> Pool | None:
    """Task ids too few to pair by are adjusted for, where they only label people's own work.

    Repeats of two checked tasks are not evidence on other tasks, however many there are.
    """
    if np.ptp(table.task) and not is_judged_by_people(table):
        return None
    pool = observed(replace(table, categorical={"task": table.task, **table.categorical}), "auto")
    return pool if pool.plans else None


def assemble(table: Table, found: Iterator[Pool], options: Options) -> Analysis:
    groups = sorted((group for pool in found for group in boards(pool, options)), key=_precedence)
    warnings = []
    for name, values in table.numeric.items():
        if 0 < (blank := int(np.isnan(values).sum())) < len(values):
            warnings.append(
                f"{name} is missing in {blank:,} sessions, which are kept as a category of their own."
            )
    if not len(table):
        warnings.append("There are no sessions to compare.")
    excluded = tuple(Exclusion(len(arms), reason) for arms, reason in table.dropped)
    return Analysis(tuple(groups), excluded, tuple(warnings))


def _precedence(group: Group) -> tuple[int, int]:
    """An experiment leads once every arm has enough sessions; until then the other boards do."""
    if not group.pairs:
        return (4 if group.kind == "descriptive" else 5), -len(group.rows)
    if group.kind == "experiment":
        return (0 if all(arm.informative >= MIN_SESSIONS for arm in group.arms) else 3), -len(group.rows)
    return (1 if group.kind == "paired" else 2), -len(group.rows)
