"""Covariates as standardised numeric columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fieldlift.stats.arrays import blocks, combine, gram
from fieldlift.stats.curves import find_terms
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table

_BENDS, _BENDS_FROM = 6, 100  # The date's bends, from this many sessions in the smallest arm.
_SINGLE_FROM = 200_000  # Rows from which the matrix is held in single precision. Sums of it never are.


@dataclass(frozen=True)
class Covariates:
    """`names` holds each column's source; one covariate can have several columns."""

    names: tuple[str, ...]
    matrix: Floats
    warnings: tuple[str, ...] = ()


def no_covariates(table: Table) -> Covariates:
    return Covariates((), np.empty((len(table), 0)))


def linear(table: Table) -> Covariates:
    """The supplied covariates, for a regression."""
    return _build(table, bends=0, time=False, context={}, search=False)


def curved(table: Table) -> Covariates:
    """The supplied covariates, with the bends and products that the data show."""
    return _build(table, bends=0, time=False, context={})


def flexible(table: Table, context: Mapping[str, Ints], *, time: bool = True) -> Covariates:
    """The supplied covariates, the date and the commonest levels of `context`, for a prediction."""
    counts = np.bincount(table.arm)
    bends = _BENDS if counts[counts > 0].min() >= _BENDS_FROM else 0
    return _build(table, bends, time and table.dated, context)


def _build(
    table: Table, bends: int, time: bool, context: Mapping[str, Ints], search: bool = True
) -> Covariates:
    columns, factors, warnings = _columns(table, bends, time, context)
    centre, spread = np.reshape([(column.mean(), column.std()) for _, column in columns], (-1, 2)).T

    def standardised(rows: Ints | slice) -> Floats:
        return np.asarray((np.transpose([column[rows] for _, column in columns]) - centre) / spread)

    terms = find_terms(table, standardised, factors) if search else []
    width = len(columns)
    matrix = np.empty(
        (len(table), width + len(terms)), np.float64 if len(table) < _SINGLE_FROM else np.float32
    )
    for part in blocks(*matrix.shape) if columns else ():
        x = standardised(part)
        matrix[part] = np.column_stack([x, *(term.of(x) for term in terms)]) if terms else x
    if terms:
        # Each term keeps only what is new in it: a ridge would flatten a curve made of near-equal columns.
        matrix[:, width:] -= matrix[:, width:].mean(axis=0, dtype=np.float64)
        products = gram(matrix) / len(table)
        lower = np.linalg.cholesky(products + 1e-9 * np.diag(np.diag(products)))
        turn = np.linalg.inv(lower).T[:, width:]
        for part in blocks(*matrix.shape):
            matrix[part, width:] = matrix[part] @ turn
    names = (*(name for name, _ in columns), *(" × ".join(term.sources) for term in terms))
    return Covariates(names, matrix, tuple(warnings))


def _columns(
    table: Table, bends: int, time: bool, context: Mapping[str, Ints]
) -> tuple[list[tuple[str, Floats]], list[tuple[int, str]], list[str]]:
    """Named columns, the position and name of those from which further terms may be made, and warnings."""
    numeric = [(name, list(_numeric(values, bends=0))) for name, values in table.numeric.items()]
    if time:
        numeric.append(("date", list(_numeric(table.start, bends))))
    columns = [(name, each[0]) for name, each in numeric if each]
    warnings = []
    most = int(np.clip(2e7 // len(table), 20, 200))  # Bounds the matrix's memory.
    for name, codes in table.categorical.items():
        levels, merged = _levels(codes, least=2, most=most)
        columns += [(name, column) for column in levels]
        if merged > 0.05:
            warnings.append(
                f"{name} has too many rare values to adjust for: {merged:.0%} of sessions have one."
            )
    columns = _varying(columns)
    factors = [(index, name) for index, (name, _) in enumerate(columns)]
    columns += [(name, column) for name, each in numeric for column in each[1:]]
    for name, codes in context.items():
        columns += [
            (name, column)
            for column in _levels(codes, least=max(20, len(table) // 200), most=min(most, 30))[0]
        ]
    return _varying(columns), factors, warnings


def _varying(columns: list[tuple[str, Floats]]) -> list[tuple[str, Floats]]:
    """A column that was constant before its blanks were filled differs from itself only by rounding."""
    return [(name, c) for name, c in columns if np.ptp(c) > 1e-12 * max(abs(c.max()), abs(c.min()))]


def _numeric(values: Floats, bends: int) -> Iterator[Floats]:
    missing = np.isnan(values)
    if missing.all():
        return
    yield (filled := np.where(missing, values[~missing].mean(), values))
    if missing.any():
        yield missing.astype(np.float64)
    for knot in np.unique(np.quantile(filled, np.linspace(0, 1, bends + 2)[1:-1])) if bends else ():
        if filled.min() < knot < filled.max():
            yield np.maximum(filled - knot, 0)


def _levels(codes: Ints, least: int, most: int) -> tuple[list[Floats], float]:
    """An indicator for each level but the commonest, and the share of rows merged into one as too rare."""
    codes = combine(codes)
    counts = np.bincount(codes)
    kept = np.argsort(-counts, kind="stable")[:most]
    kept = kept[counts[kept] >= least]
    rest = ~np.isin(codes, kept)
    columns = [(codes == level).view(np.uint8) for level in kept[1:]] + [rest.view(np.uint8)]
    return columns, float(rest.mean())
