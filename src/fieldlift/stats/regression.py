"""Weighted least squares of session rates on arms, absorbed cells and covariates, with CR2 errors.

The cells make the estimator: person × project for `within`, the task for `paired`, the period of constant
probabilities for a small experiment, and one cell for `naive`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from fieldlift.stats.arrays import blocks, combine, quadratic, row_sums, size, total
from fieldlift.stats.cr2 import Hat, arrange
from fieldlift.stats.fit import Fit, drift_scale, kish
from fieldlift.stats.outcome import Outcome
from fieldlift.stats.plan import Plan
from fieldlift.stats.sample import Floats, Ints, Mask

_SPARE = 3  # Sessions needed beyond the parameters, to say anything about the noise.


def regress(plan: Plan, outcomes: Sequence[Outcome], present: Mask, contrasts: Floats) -> Iterator[Fit]:
    """A fit for each of the outcomes, which share a denominator; none if the sessions are too few."""
    table, k = plan.table, len(present)
    rows = np.flatnonzero((outcomes[0].w > 0) & present[plan.arm])
    rows = rows[arrange(table.cluster[rows], table.cell[rows])]
    arm, cell, decay = plan.arm[rows], combine(table.cell[rows]), table.decay[rows]
    w = outcomes[0].w[rows] * decay
    root, scale = np.sqrt(w), np.sqrt(decay)
    share = w / total(cell, w)[cell]

    free = np.flatnonzero(present)[1:]  # The first arm is the reference.
    design = np.empty((len(rows), len(free) + len(plan.covariates.names)))
    for part in blocks(*design.shape):
        design[part] = np.hstack([arm[part, None] == free, plan.covariates.matrix[rows[part]]])
    sizes = np.einsum("i,ij,ij->j", w, design, design)
    centres = row_sums(cell, share, design)
    for part in blocks(*design.shape):
        design[part] = (design[part] - centres[cell[part]]) * root[part, None]
    del centres
    gram = design.T @ design
    kept = _independent(gram, sizes, range(len(gram)))
    if len(rows) - size(cell) - len(kept) < _SPARE or kept[: len(free)] != list(range(len(free))):
        return
    tangled: dict[str, Mask] = {}
    for column, shift in _tangles(gram, sizes, kept, len(free)):
        name = plan.covariates.names[column - len(free)]
        tangled[name] = tangled.get(name, False) | (np.abs(contrasts[:, free] @ shift) > 1e-6)

    # Orthonormal columns replace the design in place; the columns to spare become zero.
    whitener = np.zeros_like(gram)
    lower = np.linalg.cholesky(gram[np.ix_(kept, kept)])
    whitener[np.ix_(kept, kept)] = solve_triangular(lower, np.eye(len(kept)), lower=True).T
    for part in blocks(*design.shape):
        design[part] = design[part] @ whitener
    to_arms = np.zeros((len(gram), k))
    to_arms[:, free] = whitener[: len(free)].T
    weights = design @ to_arms  # Each arm's coefficient is these times the whitened rates.

    hat = Hat(design, np.sqrt(share), cell, table.cluster[rows])
    unit = quadratic(contrasts, _gram(weights, decay))
    doubts = [
        0 if o.doubt is None else quadratic(contrasts, _gram(weights, o.doubt[rows] * decay))
        for o in outcomes
    ]
    drift = np.zeros((len(plan.drift), len(contrasts)))
    for index, cells in enumerate(plan.drift):
        sums = row_sums(cells[rows], root, weights)
        drift[index] = np.sqrt(quadratic(contrasts, sums.T @ sums))
    effective = _effective(weights, root, arm, present)
    rough = hat.rough_df(weights, scale, contrasts)
    hat.adjust(weights)
    df = hat.df(rough, weights, scale, contrasts)

    for whole, doubt in zip(outcomes, doubts, strict=True):
        outcome = whole.take(rows)
        rate = outcome.y / outcome.w
        centred = (rate - total(cell, share * rate)[cell]) * root
        projected = design.T @ centred
        residual = centred - design @ projected
        effects = projected @ to_arms
        scores = np.zeros((size(table.cluster), k))
        scores[hat.cluster[hat.edges[:-1]]] = hat.sum(residual, weights)
        floor = outcome.floor
        if plan.kind == "paired" and floor:
            # Tasks explain most of the variance, so the floor is the disagreement within them.
            floor = min(floor, float((centred @ centred + 1) / (decay @ (1 - hat.level**2) + 2)))
        noise = max(floor, float(residual @ residual / (decay @ (1 - hat.leverage))))
        top_up = np.maximum(noise * unit - quadratic(contrasts, scores.T @ scores), 0) + doubt
        means = effects + np.average(rate - effects[arm], weights=w)
        yield Fit(means, scores, top_up, drift * drift_scale(outcome), df, effective, tangled)


def _gram(matrix: Floats, weights: Floats) -> Floats:
    result = np.zeros((matrix.shape[1],) * 2)
    for part in blocks(*matrix.shape):
        result += (matrix[part].T * weights[part]) @ matrix[part]
    return result


def _independent(gram: Floats, sizes: Floats, columns: range) -> list[int]:
    """The columns, in order, that the cells and the earlier ones do not already explain."""
    rest, kept = gram.copy(), []
    for column in columns:
        if rest[column, column] > 1e-9 * sizes[column]:
            kept.append(column)
            rest -= np.outer(rest[column], rest[column] / rest[column, column])
    return kept


def _tangles(gram: Floats, sizes: Floats, kept: list[int], arms: int) -> Iterator[tuple[int, Floats]]:
    """Covariates that repeat the arms, each with the shift in the arms' effects that would mimic it."""
    for column in sorted(set(_independent(gram, sizes, range(arms, len(gram)))) - set(kept)):
        yield column, np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, column])[:arms].astype(np.float64)


def _effective(weights: Floats, root: Floats, arm: Ints, present: Mask) -> Floats:
    """Kish's count for each arm's own sessions, in its contrast with the mean of the arms."""
    own = (weights[np.arange(len(arm)), arm] - weights @ (present / present.sum())) * root
    return kish(total(arm, own, len(present)), total(arm, own**2, len(present)))
