"""A column of text as names, numbers or times. What could be read two ways is never guessed."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np
import polars as pl

from fieldlift.errors import InputError
from fieldlift.readers.base import parse_time
from fieldlift.stats.sample import Floats
from fieldlift.tables.files import Sheet

Decimal = Literal[".", ","]

_BLANK = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat"]
_NO_NUMBER = [*_BLANK, "none", "-", "–", "—", ".", "?", "inf", "-inf", "#div/0!", "#value!", "#nv"]
_WORDS = {
    **dict.fromkeys(["true", "yes", "y", "pass", "passed", "success", "wahr", "vrai", "verdadero"], "1"),
    **dict.fromkeys(["false", "no", "n", "fail", "failed", "failure", "falsch", "faux", "falso"], "0"),
}
_FORMS: dict[Decimal, str] = {
    ".": r"^[+-]?([1-9]\d{0,2}(,\d{2,3})*,\d{3}|\d*)(\.\d*)?(e[+-]?\d+)?$",
    ",": r"^[+-]?([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?(e[+-]?\d+)?$",
}
_DAYS = [
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d %B %Y",
    "%d-%b-%Y",
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S"]
_LARGEST = 1e100  # squares of larger numbers would overflow


class Cells:
    def __init__(self, sheet: Sheet, measured: Sequence[str], decimal: Decimal | None = None) -> None:
        """`measured` are the columns that may hold numbers. They tell each other's decimal mark."""
        self._sheet, self._given = sheet, decimal
        self._bare = {name: _bare(sheet.frame[name]) for name in measured}
        self._fits = {name: _marks(column) for name, column in self._bare.items()}

    def names(self, name: str) -> list[str | None]:
        column = self._sheet.frame[name]
        return column.set(column.str.to_lowercase().is_in(_BLANK).fill_null(False), None).to_list()

    def arms(self, *columns: str) -> list[list[str | None]]:
        """Names that differ only in case or in the form of their letters take the commonest spelling."""
        named = [self.names(name) for name in columns]
        counts = Counter(chain.from_iterable(named))
        usual: dict[str, str] = {}
        spelling = {
            name: usual.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            for name, _ in counts.most_common()
            if name
        }
        merged = [f"'{name}' was counted as '{to}'." for name, to in spelling.items() if name != to]
        self._sheet.warnings.extend(merged[:5])
        return [[name and spelling[name] for name in column] for column in named] if merged else named

    def is_numeric(self, name: str) -> bool:
        """A stray word among many different numbers is a fault, not a sign of categories."""
        distinct = self._bare[name].drop_nulls().unique()
        numbers = distinct.str.contains("|".join(_FORMS.values())).sum()
        return numbers == len(distinct) or numbers >= max(0.9 * len(distinct), 10)

    def numbers(self, name: str) -> Floats:
        column, bare, mark = self._sheet.frame[name], self._bare[name], self._mark(name)
        plain = bare.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".")
        values = plain.cast(pl.Float64, strict=False)
        is_bad = bare.is_not_null() & ~(
            bare.str.contains(_FORMS[mark]) & (values.abs() < _LARGEST)
        ).fill_null(False)
        self._refuse(name, is_bad, "a usable number")
        scale = np.where(column.str.ends_with("%").fill_null(False), 100, 1)
        return np.asarray(values.to_numpy() / scale, dtype=np.float64)

    def times(self, name: str) -> Floats:
        texts = self.names(name)
        distinct = sorted(set(filter(None, texts)))
        readings = _readings(distinct)
        whole = {tuple(reading) for reading in readings if None not in reading}
        if len(whole) > 1:
            raise InputError(
                f"In the column '{name}', dates such as '{distinct[-1]}' could have the day or the month "
                "first. Save them as 2026-03-01."
            )
        parsed = dict(zip(distinct, min(readings, key=lambda reading: reading.count(None)), strict=True))
        is_bad = pl.Series([text is not None and parsed[text] is None for text in texts])
        self._refuse(name, is_bad, "a time like 2026-03-01")
        return np.array([parsed.get(text or "") for text in texts], dtype=np.float64)

    def is_dated(self, name: str) -> bool:
        start = list(filter(None, self.names(name)))[:20]
        return any(None not in reading for reading in _readings(start))

    def _mark(self, name: str) -> Decimal:
        fits, separator = self._fits[name], self._sheet.separator
        if name in self._sheet.typed:
            return "."
        if self._given or len(fits) == 1:
            return self._given or fits[0]
        others = {
            marks[0]
            for other, marks in self._fits.items()
            if len(marks) == 1 and other not in self._sheet.typed
        }
        marked = self._bare[name].filter(self._bare[name].str.contains("[.,]"))
        if len(others) == 1:
            return others.pop()
        if not fits or marked.is_empty() or (separator != ";" and not marked.str.contains(",").any()):
            return "," if not fits and separator == ";" else "."
        raise InputError(
            f"In the column '{name}', '{marked[0]}' could hold a decimal mark or a thousands mark. "
            "Say which mark is the decimal one: --decimal . or --decimal ,"
        )

    def _refuse(self, name: str, is_bad: pl.Series, wanted: str) -> None:
        if is_bad.any():
            row = is_bad.arg_true()[0]
            raise InputError(
                f"Row {row + 1:,} of the column '{name}' holds '{self._sheet.frame[name][row][:40]}', "
                f"which is not {wanted} ({is_bad.sum():,} such in all). Correct it, or leave the cell empty."
            )


def _bare(column: pl.Series) -> pl.Series:
    """Without currency signs, spaces between thousands and the like; null where there is no value."""
    lower = column.str.normalize("NFKC").str.to_lowercase().replace(_WORDS)
    bare = lower.str.replace_all(r"[\s$€£¥%'’]", "").str.replace("[−–]", "-")
    bare = bare.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^(.+)-$", "-$1")
    return bare.set(lower.is_in(_NO_NUMBER).fill_null(False), None)


def _readings(texts: Sequence[str]) -> list[list[float | None]]:
    """The times as ISO 8601 or epoch time, and in each way that a spreadsheet writes them."""
    column = pl.Series(texts, dtype=pl.String)
    written = [column.str.to_datetime(day + clock, strict=False) for day in _DAYS for clock in _CLOCKS]
    seconds = [[time if time and time > 0 else None for time in each.dt.epoch("s")] for each in written]
    return [list(map(parse_time, texts)), *seconds]


def _marks(bare: pl.Series) -> list[Decimal]:
    """The decimal marks with which every number in the column reads."""
    numbers = bare.filter(bare.str.contains("|".join(_FORMS.values())))
    return [mark for mark, form in _FORMS.items() if numbers.str.contains(form).all()]
