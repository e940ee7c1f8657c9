"""Covariates as standardised numeric columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fieldlift.stats.arrays import blocks, combine
from fieldlift.stats.sample import Floats, Ints
from fieldlift.stats.table import Table

_BENDS_FROM = 100  # Sessions in the smallest arm before a number may act along a bent line.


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
    return _build(table, bends=0, time=False, context={})


def flexible(table: Table, context: Mapping[str, Ints], *, time: bool = True) -> Covariates:
    """The supplied covariates, the date and the commonest levels of `context`, for a prediction."""
    counts = np.bincount(table.arm)
    bends = 2 if counts[counts > 0].min() >= _BENDS_FROM else 0
    return _build(table, bends, time and table.dated, context)


def _build(table: Table, bends: int, time: bool, context: Mapping[str, Ints]) -> Covariates:
    columns = [(name, c) for name, values in table.numeric.items() for c in _numeric(values, bends)]
    if time:
        columns += [("date", column) for column in _numeric(table.start, 3 * bends)]
    warnings = []
    most = int(np.clip(2e7 // len(table), 20, 200))  # Bounds the matrix's memory.
    for name, codes in table.categorical.items():
        levels, merged = _levels(codes, least=2, most=most)
        columns += [(name, column) for column in levels]
        if merged > 0.05:
            warnings.append(
                f"{name} has too many rare values to adjust for: {merged:.0%} of sessions share one."
            )
    for name, codes in context.items():
        columns += [
            (name, column)
            for column in _levels(codes, least=max(20, len(table) // 200), most=min(most, 30))[0]
        ]
    columns = [(name, column) for name, column in columns if column.min() < column.max()]
    centre, spread = np.reshape([(column.mean(), column.std()) for _, column in columns], (-1, 2)).T
    matrix = np.empty((len(table), len(columns)))
    for part in blocks(*matrix.shape) if columns else ():
        matrix[part] = (np.transpose([column[part] for _, column in columns]) - centre) / spread
    return Covariates(tuple(name for name, _ in columns), matrix, tuple(warnings))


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
