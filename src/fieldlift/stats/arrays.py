"""Columns as arrays, and sums over integer codes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from fieldlift.errors import InputError
from fieldlift.stats.sample import Floats, Ints, Labels, Numbers

MISSING = -1
_BLOCK = 1 << 18  # Numbers in a working block: small enough to stay in the processor's cache.


def encode(column: Labels, *, ordered: bool = False) -> tuple[Ints, list[str]]:
    """Codes from 0 (MISSING for a blank) and the name of each, alphabetical if `ordered`."""
    values: list[Any] = column.tolist() if isinstance(column, np.ndarray) else list(column)
    index = dict.fromkeys(values, MISSING)
    present = [value for value in index if value is not None and value == value and value != ""]
    if ordered:
        present.sort(key=str)
    index.update(zip(present, range(len(present)), strict=True))
    codes: Any = np.fromiter(map(index.__getitem__, values), np.int32, len(values))
    return codes, [str(value) for value in present]


def numbers(column: Numbers, what: str) -> Floats:
    """The column as floats, with NaN for anything missing or infinite."""
    try:
        values = np.array(column, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers ({error}). Correct or blank that value.") from error
    values[~np.isfinite(values)] = np.nan
    return values


def combine(*columns: Ints) -> Ints:
    """One code from 0 for each combination that occurs, in the order of the columns' values."""
    codes = np.zeros(len(columns[0]), np.intp)
    if not len(codes):
        return codes
    for column in columns:
        shifted = column - column.min()
        key = codes * (shifted.max() + 1) + shifted
        if key.max() < 8 * len(key):  # Counting beats sorting while the keys are dense.
            codes = np.cumsum(np.bincount(key) > 0)[key] - 1
        else:
            codes = np.unique(key, return_inverse=True)[1]
    return codes


def small_ints(values: Floats) -> NDArray[Any]:
    """Small whole numbers in a quarter of the memory, and any others as they are."""
    small = np.clip(values, -(2**15), 2**15 - 1).astype(np.int16)
    return small if np.array_equal(small, values) else values


def size(codes: Ints) -> int:
    return int(codes.max(initial=MISSING)) + 1


def stable_order(*columns: Ints) -> Ints:
    """The order that sorts rows by the first column, then the second, and so on."""
    return np.argsort(combine(*columns) * len(columns[0]) + np.arange(len(columns[0])))


def total(codes: Ints, values: Floats, length: int = 0) -> Floats:
    return np.bincount(codes, values, length).astype(np.float64, copy=False)


def crosstab(
    rows: Ints, columns: Ints, values: Floats | None = None, width: int = 0
) -> "csr_array[np.float64]":
    """The sparse table of counts, or of summed values."""
    data = np.ones(len(rows)) if values is None else values
    return csr_array((data, (rows, columns)), shape=(size(rows), max(width, size(columns))))


def row_sums(codes: Ints, weights: Floats, matrix: Floats, length: int = 0) -> Floats:
    """The weighted sum of the matrix's rows for each code."""
    n = len(codes)
    spread = csc_array((weights, codes, np.arange(n + 1)), shape=(max(size(codes), length), n))
    return np.asarray(spread @ matrix)


def gram(matrix: Floats, weights: Floats | None = None) -> Floats:
    """The matrix's weighted cross-product with itself, in double precision."""
    result = np.zeros((matrix.shape[1],) * 2)
    for part in blocks(*matrix.shape):
        x = matrix[part].astype(np.float64, copy=False)
        result += (x.T if weights is None else x.T * weights[part]) @ x
    return result


def blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, _BLOCK // max(1, width))
    return (slice(first, first + step) for first in range(0, rows, step))


def quadratic(contrasts: Floats, matrix: Floats) -> Floats:
    """c' M c for each row c, which rounding must not push below zero."""
    result: Floats = np.maximum(((contrasts @ matrix) * contrasts).sum(axis=1), 0)
    return result
