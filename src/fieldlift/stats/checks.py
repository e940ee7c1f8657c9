"""Two checks that relabel the user's own sessions: a permutation test and a placebo run."""

from dataclasses import dataclass, replace

import numpy as np

from fieldlift.errors import InputError
from fieldlift.stats.analysis import analyse, assemble, pools, prepare
from fieldlift.stats.arrays import MISSING, blocks, combine, row_sums, size, total
from fieldlift.stats.boards import Options
from fieldlift.stats.experiments import has_constant_chances
from fieldlift.stats.plan import Plan
from fieldlift.stats.results import Group
from fieldlift.stats.sample import Assignment, Floats, Ints, Mask, Sample
from fieldlift.stats.table import Table

_BLOCK = 20  # Units in a stratum, where nearly every unit has a probability of its own.
_FAKE = ("placebo 1", "placebo 2")


@dataclass(frozen=True)
class Permutation:
    """The two-sided p-value of "these two arms are the same", and how labels were shuffled.

    Where no shuffle resembles how the arms were chosen, `draws` is 0 and the p-value is 1.
    """

    p_value: float
    draws: int
    how: str


@dataclass(frozen=True)
class Placebo:
    """Of `runs` comparisons with no true difference, `alarms` separated a pair; 5% may by chance."""

    runs: int
    alarms: int
    how: str


def permutation_test(sample: Sample, a: str, b: str, *, draws: int = 1999, seed: int = 0) -> Permutation:
    """Shuffle two arms' labels as they were assigned, on the first board that compares them."""
    if draws < 1:
        raise InputError(f"A permutation test of {draws} draws shows nothing. Ask for 1,000 or more.")
    analysis = analyse(sample, seed=seed)
    if (pair := analysis.pair(a, b)).net is None:
        raise InputError(f"{a} and {b} cannot be compared yet. {pair.reason}")
    group = next(g for g in analysis.groups if any({p.a, p.b} == {a, b} for p in g.pairs))
    if group.kind == "observed" and pair.grade == "sequential":
        return Permutation(1.0, 0, f"{a} and {b} were not used side by side, so no shuffle can test them.")
    plan = _plan_of(sample, group)
    first, second = plan.table.arms.index(a), plan.table.arms.index(b)
    rows = np.isin(plan.table.arm, (first, second))
    table = plan.table.take(rows)
    if plan.kind != "experiment":
        table = _adjusted(table, plan.covariates.matrix[rows])
    unit, stratum, how = _scheme(plan, table, first, second)
    label = total(unit, (table.arm == first).astype(np.float64)) > 0
    residual = _residuals(table, group, unit, stratum, label)
    order = np.argsort(stratum, kind="stable")
    stratum, label, residual = stratum[order], label[order], residual[order]
    rng, seen = np.random.default_rng(seed), abs(residual @ label)
    extreme = 0
    for part in blocks(draws, len(label)):
        shuffled = np.argsort(stratum + rng.random((len(range(draws)[part]), len(label))), axis=1)
        extreme += int((np.abs(label[shuffled] @ residual) >= seen - 1e-9 * np.abs(residual).max()).sum())
    return Permutation((extreme + 1) / (draws + 1), draws, how)


def _plan_of(sample: Sample, group: Group) -> Plan:
    plans = (plan for pool in pools(prepare(sample), "auto") for plan in pool.plans)
    return next(plan for plan in plans if group.rows[0] in plan.table.row)


def _adjusted(table: Table, x: Floats) -> Table:
    """Outcomes less what the covariates explain inside cells, which a shuffle would credit to the arm."""
    outcomes = []
    for outcome in table.outcomes:
        share = outcome.w / np.maximum(total(table.cell, outcome.w), 1e-300)[table.cell]
        centred = x - row_sums(table.cell, share, x)[table.cell]
        slopes = np.linalg.lstsq((centred.T * outcome.w) @ centred, centred.T @ outcome.y)[0]
        outcomes.append(outcome.with_numerator(outcome.y - outcome.w * (centred @ slopes)))
    return replace(table, outcomes=outcomes)


def _scheme(plan: Plan, table: Table, a: int, b: int) -> tuple[Ints, Ints, str]:
    """Each row's unit, which keeps one label, and each unit's stratum, inside which labels move."""
    if plan.kind != "experiment" and plan.offered is None:
        cells = table.cell if plan.kind == "paired" else combine(table.cell, table.fortnight)
        unit = combine(cells, table.cluster, table.arm)
        how = (
            "within each task"
            if plan.kind == "paired"
            else "a day at a time, among like sessions of a fortnight"
        )
        return unit, combine(cells[np.unique(unit, return_index=True)[1]]), f"Labels were shuffled {how}."
    unit = combine(table.cluster, table.arm)
    by_time = np.argsort(table.start, kind="stable")
    scheme = table.scheme[by_time[np.unique(unit[by_time], return_index=True)[1]]]
    how = "Labels were shuffled among units that had the same chance of each model."
    if plan.offered is None:
        if not has_constant_chances(table):
            raise InputError(
                "Permuting three or more arms needs every arm's probability. Test two arms at a time."
            )
        return unit, np.zeros(size(unit), np.intp), how
    both = plan.offered[scheme][:, np.searchsorted(plan.arms, (a, b))]
    chance = (both[:, 0] / both.sum(axis=1)).round(9)
    stratum = np.unique(chance, return_inverse=True)[1]
    if size(stratum) > len(stratum) / 4:
        stratum = np.argsort(np.argsort(chance, kind="stable")) // _BLOCK
    return unit, stratum, how.replace("the same", "about the same") if plan.kind == "observed" else how


def _residuals(table: Table, group: Group, unit: Ints, stratum: Ints, label: Mask) -> Floats:
    """Each unit's part in the stratified headline difference, if it has the first label."""
    share = total(stratum, label.astype(np.float64)) / np.bincount(stratum)
    result = np.zeros(len(stratum))
    for outcome in table.outcomes:
        y, w = total(unit, outcome.y), total(unit, outcome.w)
        mass = total(stratum, w)
        if outcome.name in group.headline and (information := mass @ (share * (1 - share))):
            rate = total(stratum, y) / np.where(mass > 0, mass, 1)
            result += outcome.weight * (y - w * rate[stratum]) / information
    return result


def placebo(sample: Sample, *, runs: int = 20, seed: int = 0) -> Placebo | None:
    """Give the leading board's sessions fake labels and estimate again; None if they are too few."""
    groups = analyse(sample, seed=seed).groups
    if not groups:
        return None
    table = replace(prepare(sample), dropped=())
    table = table.take(np.isin(table.row, groups[0].rows))
    if groups[0].pairs:
        table = _plan_of(sample, groups[0]).table
    if not len(table):
        return None
    rng, alarms, how = np.random.default_rng(seed), [], ""
    for _ in range(runs):
        fake, how = _relabel(table, groups[0], rng)
        found = assemble(fake, pools(fake, "auto"), Options(seed=seed))
        if pairs := [pair for group in found.groups for pair in group.pairs]:
            alarms.append(any(pair.separated for pair in pairs))
    return Placebo(len(alarms), sum(alarms), how) if alarms else None


def _relabel(table: Table, group: Group, rng: np.random.Generator) -> tuple[Table, str]:
    n = len(table)
    table = replace(
        table, scheme=np.full(n, MISSING), cell=np.zeros(n, np.intp), decay=np.ones(n), logged=False
    )
    if group.kind == "paired":
        arm = np.empty_like(table.arm)
        arm[np.argsort(table.task, kind="stable")] = table.arm[
            np.argsort(table.task + rng.random(len(table)))
        ]
        return replace(table, arm=arm), "The models' labels were shuffled within each task."
    common = int(np.bincount(table.arm).argmax())
    how = f"The sessions of {table.arms[common]} were split into two fake models"
    table = replace(table.take(table.arm == common), arms=_FAKE)
    table = replace(table, task=np.full(len(table), MISSING))
    if group.kind != "experiment" and group.estimator != "aipw" and table.dated:
        person = combine(table.person)
        counts, times = np.bincount(person), table.start[np.lexsort((table.start, person))]
        date = times[
            np.cumsum(counts) - counts + (counts * rng.uniform(0.2, 0.8, len(counts))).astype(np.intp)
        ]
        arm = (table.start >= date[person]).astype(np.intp)
        return replace(table, arm=arm), f"{how} at a date for each person."
    unit = combine(table.cluster if group.pairs or table.clustered else table.row)
    table = replace(table, arm=rng.integers(2, size=size(unit))[unit], cluster=unit, clustered=True)
    if group.kind == "experiment":
        coin = Assignment(
            group.name, dict.fromkeys(_FAKE, 0.5), "user" if size(unit) < len(unit) else "session"
        )
        table = replace(table, schemes=[coin], scheme=np.zeros(len(table), np.intp))
    return table, f"{how} by a coin."
