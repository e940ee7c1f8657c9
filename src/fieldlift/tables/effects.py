"""Any estimator on a table."""

from collections.abc import Sequence

import numpy as np

from fieldlift import stats
from fieldlift.errors import InputError
from fieldlift.tables import files
from fieldlift.tables.cells import Cells, Decimal
from fieldlift.tables.results import Arm, Estimate, LeftOut, Pair

_MOST_ARMS = 200


def estimate(
    table: files.Source,
    *,
    treatment: str,
    outcome: str,
    covariates: Sequence[str] = (),
    cluster: str | None = None,
    propensity: str | None = None,
    estimator: stats.Estimator = "auto",
    denominator: str | None = None,
    person: str | None = None,
    time: str | None = None,
    task: str | None = None,
    baseline: Sequence[str] = (),
    half_life: float | None = None,
    decimal: Decimal | None = None,
) -> Estimate:
    """Each arm's effect on an outcome, from a file, a data frame or columns by name.

    The arguments name columns; docs/tables.md explains each. Raises `InputError` for a table that
    cannot be used, and counts in `left_out` every row that was not.
    """
    covariates, baseline = ([given] if isinstance(given, str) else given for given in (covariates, baseline))
    if len({treatment, outcome} - {*covariates}) < 2:
        raise InputError("The treatment and the outcome must be two columns, and neither can be a covariate.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is '{decimal}'. Give . or ,")
    measured = [name for name in (outcome, denominator, propensity, *covariates) if name]
    wanted = list(dict.fromkeys(name for name in (treatment, *measured, cluster, person, time, task) if name))
    sheet = files.read(table, wanted)
    sheet.require([treatment, outcome, *wanted])
    cells = Cells(sheet, measured, decimal)

    (arms,) = cells.arms(treatment)
    _check_arms(treatment, sorted(set(filter(None, arms))), baseline)
    values = cells.numbers(outcome)
    if np.isnan(values).all():
        raise InputError(
            f"The column '{outcome}' has no value in any row. Name the one that holds the outcome."
        )
    numeric = {name: cells.numbers(name) for name in covariates if cells.is_numeric(name)}
    numeric |= {
        name: cells.times(name) for name in covariates if name not in numeric and cells.is_dated(name)
    }
    sample = stats.Sample(
        arms,
        [stats.Signal(outcome, values, cells.numbers(denominator) if denominator else None)],
        numeric=numeric,
        categorical={name: cells.names(name) for name in covariates if name not in numeric},
        propensity=cells.numbers(propensity) if propensity else None,
        start=cells.times(time) if time else None,
        cluster=cells.names(cluster) if cluster else None,
        person=cells.names(person) if person else None,
        task=cells.names(task) if task else None,
    )
    analysis = stats.analyse(sample, estimator, baseline=baseline or None, half_life=half_life)
    return _estimate(analysis, outcome, len(arms), sheet.warnings)


def _check_arms(treatment: str, arms: Sequence[str], baseline: Sequence[str]) -> None:
    if len(arms) < 2:
        held = f"only '{arms[0]}'" if arms else "nothing"
        raise InputError(
            f"The column '{treatment}' holds {held}, so there is nothing to compare. Add another arm."
        )
    if len(arms) > _MOST_ARMS:
        raise InputError(
            f"The column '{treatment}' has {len(arms):,} values. Name the one that holds the arms."
        )
    if unknown := [name for name in baseline if name not in arms]:
        raise InputError(f"No row has the baseline '{unknown[0]}'. Choose from: {', '.join(arms)}.")


def _estimate(analysis: stats.Analysis, outcome: str, rows: int, warnings: Sequence[str]) -> Estimate:
    groups, arms = analysis.groups, dict[str, Arm]()
    for group in groups:
        for arm in group.arms:
            means = arm.rates[outcome], arm.mean
            found = Arm(
                arm.name, arm.sessions, group.name, *means, arm.net, arm.rank, arm.missing, arm.pass_k
            )
            arms.setdefault(arm.name, found)
    said = [*warnings, *analysis.warnings, *(warning for group in groups for warning in group.warnings)]
    return Estimate(
        estimator=groups[0].estimator if groups else "descriptive",
        why=groups[0].why if groups else "No row can be used.",
        rows=rows,
        arms=tuple(arms.values()),
        pairs=tuple(
            Pair(p.a, p.b, p.net, p.p_value, p.grade, p.winner, p.reason) for p in analysis.every_pair()
        ),
        left_out=tuple(LeftOut(each.sessions, each.reason) for each in analysis.left_out),
        warnings=tuple(dict.fromkeys(said)),
    )
