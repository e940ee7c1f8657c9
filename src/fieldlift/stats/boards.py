"""From a pool's plans to the records that a caller sees."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from fieldlift.stats.arrays import total
from fieldlift.stats.attrition import allow_for_attrition
from fieldlift.stats.diagnostics import diagnose
from fieldlift.stats.estimates import Estimate, Estimates, estimate
from fieldlift.stats.paired import pass_k
from fieldlift.stats.plan import Plan, Pool
from fieldlift.stats.results import Arm, Counts, Effect, Exclusion, Group, Pair
from fieldlift.stats.sample import Ints, Mask
from fieldlift.stats.table import Table

BASELINE_FROM = 30
_HIDDEN_IMBALANCE = 0.2  # A trait in 60% of one arm's sessions and 40% of the other's.


@dataclass(frozen=True)
class Options:
    """`families` is the number of analyses that share one 5% chance of a false winner."""

    baseline: Sequence[str] | None = None
    seed: int = 0
    families: int = 1


def boards(pool: Pool, options: Options) -> list[Group]:
    """A group for each plan. Other arms join the first, or where people chose, a group of their own."""
    raw = _raw(pool.table)
    missing = {
        arm: why for arm, why in pool.missing.items() if raw[arm].sessions or pool.kind == "experiment"
    }
    groups: list[Group] = []
    warnings = list(pool.warnings)
    for plan in pool.plans:
        baseline, notes = _baseline([raw[arm] for arm in plan.arms], options.baseline)
        found = estimate(plan, baseline, options.seed)
        if found.headline is None:
            missing |= dict.fromkeys(
                plan.arms.tolist(), "has no outcome that varies and that the others have enough of"
            )
            warnings += found.warnings
            continue
        group = _board(pool, plan, found, found.headline, raw, options)
        groups.append(
            replace(
                group,
                name=f"group {len(groups) + 1}" if pool.kind == "observed" else pool.name,
                baseline=tuple(raw[arm].name for arm in plan.arms[baseline]),
                warnings=(*pool.warnings, *notes, *group.warnings),
            )
        )
    if not missing:
        return groups
    rest = _unestimated(pool, raw, missing, warnings)
    if not groups or pool.kind == "observed":
        return [*groups, rest]
    first, count = groups[0], len(rest.rows)
    short = (Exclusion(count, "used a model with too few sessions to compare"),) if count else ()
    return [replace(first, arms=first.arms + rest.arms, excluded=first.excluded + short), *groups[1:]]


def _unestimated(pool: Pool, raw: Sequence[Arm], missing: Mapping[int, str], warnings: list[str]) -> Group:
    arms = [replace(raw[arm], missing=why) for arm, why in missing.items()]
    return Group(
        kind="descriptive" if pool.kind == "observed" else pool.kind,
        name=pool.name,
        estimator="descriptive",
        why="These sessions support no comparison, so only their raw rates are given.",
        rows=pool.table.row[np.isin(pool.table.arm, list(missing))],
        pool=pool.table.row,
        arms=tuple(sorted(arms, key=lambda arm: -arm.sessions)),
        excluded=_excluded(pool.dropped, np.array(list(missing))),
        warnings=tuple(warnings),
    )


def _raw(table: Table) -> list[Arm]:
    """Every arm with its sessions and raw rates, and no estimates."""
    k = len(table.arms)
    sessions = np.bincount(table.arm, minlength=k)
    sums = {o.name: (total(table.arm, o.y, k), total(table.arm, o.w, k)) for o in table.outcomes}
    return [
        Arm(
            name,
            int(sessions[arm]),
            {signal: float(y[arm] / w[arm]) if w[arm] else None for signal, (y, w) in sums.items()},
            dict.fromkeys(sums),
            dict.fromkeys(sums),
        )
        for arm, name in enumerate(table.arms)
    ]


def _baseline(arms: Sequence[Arm], chosen: Sequence[str] | None) -> tuple[Mask, list[str]]:
    named = np.array([arm.name in (chosen or ()) for arm in arms])
    absent = sorted(set(chosen or ()) - {arm.name for arm in arms})
    notes = (
        [f"The baseline leaves out {', '.join(absent)}, which this board does not estimate."]
        if absent
        else []
    )
    if named.any():
        return named, notes
    common = np.array([arm.sessions >= BASELINE_FROM for arm in arms])
    return common if common.sum() >= 2 else np.ones_like(common), notes


def _excluded(dropped: Sequence[tuple[Ints, str]], arms: Ints) -> tuple[Exclusion, ...]:
    counts: Counter[str] = Counter()
    for arm, reason in dropped:
        counts[reason] += int(np.isin(arm, arms).sum())
    return tuple(Exclusion(count, reason) for reason, count in counts.items() if count)


def _board(
    pool: Pool, plan: Plan, found: Estimates, headline: Estimate, raw: Sequence[Arm], options: Options
) -> Group:
    table, names = plan.table, [raw[arm].name for arm in plan.arms]
    signals = {outcome.name: found.signals.get(outcome.name) for outcome in table.outcomes}
    pairs = list(_pairs(plan, found, headline, options))
    findings: list[str] = []
    if pool.kind != "observed":
        pairs, findings = allow_for_attrition(pairs, pool.table, found.in_headline)
    used = np.any([found.outcomes[name].w > 0 for name, each in signals.items() if each], axis=0)
    counts = np.bincount(plan.arm[used], minlength=len(names))
    signed = {name for name, outcome in found.outcomes.items() if (outcome.events > outcome.y).any()}
    arms = []
    for index in np.argsort(-headline.means, kind="stable").tolist():
        name, code = names[index], int(plan.arms[index])
        better = sum(pair.winner is not None and pair.b == name for pair in pairs)
        worse = sum(pair.winner == name for pair in pairs)
        effects = found.effects(table.outcomes, index)
        net = headline.effect(index)
        arms.append(
            replace(
                raw[code],
                used=int(counts[index]),
                informative=int(plan.informative[index]),
                net=net,
                signals=effects,
                mean=float(headline.means[index]),
                means={
                    s: float(e.means[index]) if e and e.present[index] else None for s, e in signals.items()
                },
                rank=(1 + better, len(names) - worse),
                missing=None if net else "is the baseline",
                counts=_counts(found, effects, np.flatnonzero(plan.arm == index), signed),
                pass_k=pass_k(table, code) if plan.kind == "paired" else (),
            )
        )
    place = {arm.name: index for index, arm in enumerate(arms)}
    diagnostics, warnings = diagnose(plan, found, len(table) / sum(raw[arm].sessions for arm in plan.arms))
    warnings += findings[:3]
    for covariate, affected in found.tangled.items():
        if affected.any():
            warnings.append(f"{covariate} goes together with the model, so the estimates include its effect.")
    return Group(
        kind=plan.kind,
        name="",
        estimator=plan.estimator,
        why=plan.why,
        rows=table.row[used],
        pool=pool.table.row,
        arms=tuple(arms),
        pairs=tuple(sorted(pairs, key=lambda pair: (place[pair.a], place[pair.b]))),
        excluded=_excluded((*table.dropped, (table.arm[~used], "had no outcome to count")), plan.arms),
        headline=tuple(found.in_headline),
        smallest_gap=min((pair.smallest_gap for pair in pairs if pair.smallest_gap), default=None),
        warnings=(*plan.warnings, *plan.covariates.warnings, *found.warnings, *warnings),
        corrected=tuple(
            name for name, each in signals.items() if each and found.outcomes[name].doubt is not None
        ),
        diagnostics=diagnostics,
    )


def _pairs(plan: Plan, found: Estimates, headline: Estimate, options: Options) -> Iterator[Pair]:
    table, k = plan.table, len(plan.arms)
    alpha = 0.05 / (k * (k - 1) / 2) / options.families
    for index, (a, b) in enumerate(combinations(plan.arms.tolist(), 2), k):
        grade, reason = plan.grade(a, b, float(headline.df[index]))
        tangled = [name for name, affected in found.tangled.items() if affected[index]]
        if tangled and grade != "descriptive":
            grade = "sequential"
            reason = f"The choice between them cannot be told apart from {', '.join(tangled)}."
        pair = Pair(
            table.arms[a],
            table.arms[b],
            grade,
            reason,
            headline.effect(index),
            found.effects(table.outcomes, index),
            companions=found.effects(table.companions, index),
        )
        if headline.value[index] < 0:
            pair = pair.reversed()
        if pair.net:
            reach = headline.reach(index, alpha)
            margin = pair.net.estimate - reach
            pair = replace(
                pair,
                reach=reach,
                separated=margin > 0,
                winner=pair.a if margin > 0 and grade in ("randomised", "concurrent") else None,
                # An interval of 60% ends at the 80th percentile, which is the power.
                smallest_gap=reach + headline.reach(index, 0.4),
                p_value=headline.p_value(index),
                overturned_by=margin / _HIDDEN_IMBALANCE if margin > 0 and grade != "randomised" else None,
            )
        yield pair


def _counts(
    found: Estimates, effects: Mapping[str, Effect | None], rows: Ints, signed: set[str]
) -> dict[str, Counts]:
    result = {}
    for name, effect in effects.items():
        if effect:
            outcome = found.outcomes[name].take(rows)
            trials, observed = float(outcome.w.sum()), float(outcome.y.sum())
            expected = observed - trials * np.array([effect.estimate, effect.high, effect.low])
            if outcome.unit != "value":
                inside = np.clip(expected, -trials if name in signed else 0, trials)
                expected = inside if inside[1] < inside[2] else expected
            result[name] = Counts(trials, observed, Effect(*expected.tolist()))
    return result
