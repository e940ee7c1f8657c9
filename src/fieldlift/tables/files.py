"""Reads the wanted columns of a table as text, however a spreadsheet saved it."""

import codecs
import csv
import gzip
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from operator import and_
from os import PathLike
from pathlib import Path
from typing import Any

import charset_normalizer
import fastexcel
import msgspec
import polars as pl

from fieldlift.errors import InputError
from fieldlift.readers import Log, UnreadableError

Source = str | PathLike[str] | Mapping[str, Any] | pl.DataFrame | Any
"""A file's path, columns by name, or a data frame."""

_TOP = 50  # the rows in which a header is looked for
_TOTALS = ("total", "totals", "grand_total", "sum", "summe", "gesamt", "average")
_SEPARATORS = ",;\t|"
_DAMAGE = (pl.exceptions.PolarsError, fastexcel.FastExcelError, UnreadableError, EOFError, gzip.BadGzipFile)


@dataclass(frozen=True)
class Sheet:
    """`frame` has those of the wanted columns that are there, under the names that they were asked by."""

    frame: pl.DataFrame
    header: Sequence[str]
    separator: str = ""
    typed: frozenset[str] = frozenset()  # columns that held numbers, not text
    warnings: list[str] = field(default_factory=list)

    def require(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.frame.columns:
                known = ", ".join(each[:40] for each in self.header[:30] if each)
                raise InputError(f"The table has no column '{name}'. Its columns: {known or 'none'}.")
        if not len(self.frame):
            raise InputError("The table has a header and no rows. Check that it was saved whole.")


def read(source: Source, wanted: Sequence[str]) -> Sheet:
    if not isinstance(source, str | PathLike):
        return _sheet(_in_memory(source), wanted)
    path = Path(source)
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            return _sheet(pl.read_parquet(data), wanted)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(data, wanted)
        text = _decoded(data)
        return _json(path, text, wanted) if text.lstrip().startswith(("{", "[")) else _delimited(text, wanted)
    except (OSError, *_DAMAGE) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(
            f"{path} cannot be read: {reason}. Give a CSV, TSV, JSON Lines, Parquet or xlsx table."
        ) from None


def _in_memory(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    try:
        return pl.DataFrame({str(name): _listed(column) for name, column in source.items()}, strict=False)
    except (pl.exceptions.PolarsError, TypeError, AttributeError):
        raise InputError(
            "That is no table. Give a path, a data frame, or columns of one length by name."
        ) from None


def _listed(column: Any) -> list[Any]:
    return list(column.tolist() if hasattr(column, "tolist") else column)


def _decoded(data: bytes) -> str:
    try:
        text = data.decode(
            "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError:
        text = str(
            charset_normalizer.from_bytes(data, cp_isolation=["cp1252", "gb18030", "cp932"]).best() or "\0"
        )
    if "\0" in text:
        raise UnreadableError("it is not text in a known encoding")
    if not text.strip():
        raise UnreadableError("the file is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json(path: Path, text: str, wanted: Sequence[str]) -> Sheet:
    log = Log(path)
    try:
        rows: Iterable[dict[str, Any]] = msgspec.json.decode(text, type=list[dict[str, Any]])
    except ValueError:
        rows = log.records(dict[str, Any])
    plain, keys, kept = set(map(_plain, wanted)), dict[str, bool](), []
    for row in rows:
        keys.update({key: _plain(key) in plain for key in row if key not in keys})
        kept.append({key: str(value) for key, value in row.items() if keys[key] and value is not None})
    sheet = _sheet(pl.DataFrame(kept, schema=dict.fromkeys(keys, pl.String)), wanted)
    if not keys:
        raise UnreadableError("no line holds a whole JSON object")
    sheet.warnings.extend(
        f"{problem.count:,} of the lines were skipped, from line {problem.lines[0]}: {problem.reason}."
        for problem in log.problems.values()
        if problem.skipped
    )
    return sheet


def _delimited(text: str, wanted: Sequence[str]) -> Sheet:
    """The header is the row, and the separator the one, that gives most of the wanted names."""
    lines = [line[:100_000] for line in islice(io.StringIO(text), _TOP)]
    readings = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    number, separator, header = max(readings, key=lambda reading: _fit(reading[2], wanted))
    frame = pl.read_csv(
        text.split("\n", number)[-1].encode(),
        has_header=False,
        separator=separator,
        schema={str(index): pl.String for index in range(len(header) + 1)},
        missing_columns="insert",
        truncate_ragged_lines=True,
    )[1:]
    if (long := frame[str(len(header))].str.strip_chars().str.len_bytes() > 0).any():
        raise InputError(
            f"Row {long.arg_true()[0] + 1:,} has more cells than the header's {len(header)}. "
            f"Put quotes around cells that hold a {separator!r}."
        )
    return _sheet(frame, wanted, header, separator)


def _workbook(data: bytes, wanted: Sequence[str]) -> Sheet:
    book = fastexcel.read_excel(data)
    candidates = [
        (name, number, [cell or "" for cell in row])
        for name in book.sheet_names
        for number, row in enumerate(
            book.load_sheet(name, header_row=None, skip_rows=0, n_rows=_TOP, dtypes="string")
            .to_polars()
            .rows()
        )
    ]
    if not candidates:
        raise UnreadableError("the workbook is empty")
    name, number, header = max(candidates, key=lambda candidate: _fit(candidate[2], wanted))
    sheet = book.load_sheet(name, header_row=None, skip_rows=number + 1, schema_sample_rows=None)
    frame = sheet.to_polars()
    return _sheet(
        frame if frame.width else pl.DataFrame(schema=list(map(str, range(len(header))))), wanted, header
    )


def _fit(cells: Sequence[str], wanted: Sequence[str]) -> tuple[int, int]:
    return len({*map(_plain, cells)} & {*map(_plain, wanted)}), sum(bool(cell.strip()) for cell in cells)


def _plain(name: object) -> str:
    return "_".join(str(name).replace("-", " ").replace("_", " ").split()).casefold()


def _sheet(
    frame: pl.DataFrame, wanted: Sequence[str], header: Sequence[str] = (), separator: str = ""
) -> Sheet:
    header, columns = header or frame.columns, {}
    for name in wanted:
        places = [place for place, title in enumerate(header) if title == name]
        places = places or [place for place, title in enumerate(header) if _plain(title) == _plain(name)]
        if len(places) > 1:
            raise InputError(f"The table has {len(places)} columns called '{name}'. Rename all but one.")
        if places:
            columns[name] = frame.to_series(places[0])
    text = pl.DataFrame({name: _text(name, column) for name, column in columns.items()})
    typed = frozenset(name for name, column in columns.items() if column.dtype.is_numeric())
    if not columns:
        return Sheet(text, header)
    is_spaces = pl.col(pl.String).str.strip_chars().fill_null("") == ""
    is_blank = frame.select(pl.all_horizontal(pl.exclude(pl.String).is_null(), is_spaces)).to_series()
    repeats_header = reduce(
        and_, (text[name].str.to_lowercase().eq_missing(name.lower()) for name in columns)
    )
    text, warnings = text.filter(~is_blank & ~repeats_header), []
    first = frame.to_series().filter(~is_blank)
    if (
        first.dtype == pl.String
        and len(text) > 1
        and _plain(first[-1]) in _TOTALS
        and (first == first[-1]).sum() == 1
    ):
        text, warnings = text[:-1], ["The last row is a total, and was left out."]
    return Sheet(text, header, separator, typed, warnings)


def _text(name: str, column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise InputError(f"The column '{name}' holds lists or records. Give one with a number or text a row.")
    text = column.cast(pl.String).str.strip_chars()
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text
