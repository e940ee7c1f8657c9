"""A search for the bends, thresholds and products through which covariates act.

A term is taken if it predicts the arm or an outcome beyond the terms before it. Either is enough, since a
confounder that is weak on one side can be strong on the other.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr

from fieldlift.stats.arrays import combine, size, total
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table

_ROWS = 30_000  # A term too weak to show in this many rows moves no estimate by a standard error.
_ROWS_A_TERM, _MAX_TERMS = 50, 30
_FACTORS, _NEW_FACTORS, _ROUNDS = 16, 6, 3
_KNOTS = ndtr(np.linspace(-2.45, 2.45, 15))  # Quantiles that are evenly spaced on a normal scale.
_SIDE = 15  # Rows on each side of a threshold, and half of those on each side of a bend.
_LEVEL, _EASE = 0.0005, 3.0
_TAIL = 5  # Standard deviations at which a factor is cut, so that no outlier is squared.


class Term(NamedTuple):
    """A column made from the covariate matrix, and the covariates that it uses."""

    sources: tuple[str, ...]
    of: Callable[[Floats], Floats]
    smooth: bool = False


def find_terms(table: Table, matrix: Floats, factors: Sequence[tuple[int, str]]) -> list[Term]:
    """Terms to add to the standardised `matrix`, built from the columns that `factors` gives and names."""
    most = min(len(table) // _ROWS_A_TERM, _MAX_TERMS)
    if not factors or most < 2:
        return []
    rows = np.arange(len(table))
    if len(rows) > _ROWS:
        rows = np.sort(np.random.default_rng(0).choice(len(rows), _ROWS, replace=False))
    x = matrix[rows]
    search = _Search(table, rows, x)
    strength = ((x.T @ search.targets) ** 2).sum(axis=1)
    parts = [_factor(*each) for each in sorted(factors, key=lambda each: -strength[each[0]])[:_FACTORS]]
    chosen: list[Term] = []
    for _ in range(_ROUNDS):
        terms = list(_candidates(parts + chosen[:_NEW_FACTORS], x, search))
        # A rough curve leaves bias, so a covariate that is known to bend takes more bends on less evidence.
        bent = {term.sources for term in chosen if len(term.sources) == 1}
        ease = np.array([_EASE if term.smooth and term.sources in bent else 1 for term in terms])
        found = search.take(np.array([term.of(x) for term in terms]), ease, most - len(chosen))
        if not found:
            break
        chosen += [terms[index] for index in found]
    return chosen


class _Search:
    """Forward selection. `arms` and `outcomes` are what the `basis` leaves unexplained, at unit length."""

    def __init__(self, table: Table, rows: Ints, x: Floats) -> None:
        arm, self.cluster = combine(table.arm[rows]), combine(table.cluster[rows])
        outcomes = [each.take(rows) for each in table.outcomes if each.weight]
        scores = [o.y - o.w * o.y.sum() / o.w.sum() for o in outcomes if o.varies]
        self.arms = np.eye(size(arm))[arm, 1:]
        self.outcomes = _unit(np.reshape(scores, (-1, len(rows))).T)
        self.targets = np.hstack([_unit(self.arms), self.outcomes])
        self.basis = np.empty((len(rows), 0))
        self._hold(_orthonormal(np.column_stack([np.ones(len(rows)), x])))

    def _hold(self, columns: Floats) -> None:
        self.basis = np.hstack([self.basis, columns])
        self.arms = _orthonormal(_without(self.arms, columns))
        self.outcomes = _unit(_without(_without(self.outcomes, columns), self.arms))

    def take(self, candidates: Floats, ease: Floats, most: int) -> list[int]:
        """The best of the candidates (one a row), in turn, until none is significant."""
        n, found = len(self.basis), list[int]()
        sizes = np.einsum("ij,ij->i", candidates, candidates)
        spare = sizes - ((candidates @ self.basis) ** 2).sum(axis=1)
        ranked = True
        while len(found) < most and ranked:
            on_arms, on_outcomes = candidates @ self.arms, candidates @ self.outcomes
            gains = np.column_stack([(on_arms**2).sum(axis=1), on_outcomes**2])
            bars = chdtri(np.r_[max(on_arms.shape[1], 1), np.ones(on_outcomes.shape[1])], _LEVEL)
            merit = gains / bars * (n * ease / np.where(spare > 1e-7 * sizes, spare, np.inf))[:, None]
            ranked = False
            for index in np.argsort(-merit.max(axis=1), kind="stable")[:10].tolist():
                if merit[index, side := int(merit[index].argmax())] < 1:
                    break
                column = _unit(_without(candidates[index, :, None], self.basis))
                target = self.outcomes[:, side - 1] if side else self.arms @ on_arms[index]
                if self._robust(column[:, 0] * target) * ease[index] >= bars[side]:
                    self._hold(column)
                    spare -= (candidates @ column[:, 0]) ** 2
                    found.append(index)
                    ranked = True
                    break
        return found

    def _robust(self, scores: Floats) -> float:
        """The same test by cluster, made stricter where clusters are few."""
        sums = total(self.cluster, scores)
        return float(sums.sum() ** 2 / max(sums.var() * (len(sums) + 8), 1e-300))


def _candidates(parts: Sequence[Term], x: Floats, search: _Search) -> Iterator[Term]:
    yield from (_product(a, b) for a, b in combinations_with_replacement(parts, 2))
    for part in parts:
        values = part.of(x)
        order = np.argsort(values)
        values = values[order]
        below = np.flatnonzero(np.diff(values) > 1e-9) + 1
        if len(below) < 2:
            continue
        places = np.clip(_KNOTS * len(values), 2 * _SIDE, len(values) - 2 * _SIDE).astype(np.intp)
        knots = np.unique(values[np.r_[0, places]])
        yield from (_bend(part, knot) for knot in knots.tolist())
        below = below[(below >= _SIDE) & (below <= len(values) - _SIDE)]
        for residuals in (search.arms, search.outcomes) if len(below) else ():
            sums = residuals[order].cumsum(axis=0)[below - 1]
            best = below[np.argmax(np.einsum("ij,ij->i", sums, sums) / below / (len(values) - below))]
            yield _threshold(part, float(values[best - 1] + values[best]) / 2)


def _factor(column: int, name: str) -> Term:
    return Term((name,), lambda x: np.clip(x[:, column], -_TAIL, _TAIL), smooth=True)


def _product(a: Term, b: Term) -> Term:
    return Term(tuple(dict.fromkeys(a.sources + b.sources)), lambda x: a.of(x) * b.of(x))


def _bend(term: Term, knot: float) -> Term:
    return Term(term.sources, lambda x: np.maximum(term.of(x) - knot, 0), term.smooth)


def _threshold(term: Term, knot: float) -> Term:
    return Term(term.sources, lambda x: (term.of(x) > knot).astype(np.float64))


def _orthonormal(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix.T @ matrix)
    kept = values > 1e-9 * max(values.max(initial=0), 1)
    return np.asarray(matrix @ (vectors[:, kept] / np.sqrt(values[kept])))


def _without(matrix: Floats, basis: Floats) -> Floats:
    return matrix - basis @ (basis.T @ matrix)


def _unit(matrix: Floats) -> Floats:
    """Columns of length 1, or 0 where only rounding is left."""
    lengths = np.linalg.norm(matrix, axis=0)
    return np.asarray(matrix / np.where(lengths > 1e-9, lengths, np.inf))
