"""A step log as a table, one step a row, however a spreadsheet saved it."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from fieldlift.readers.documents import MAX_RECORD
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.steps import cells
from fieldlift.readers.steps.names import Names, Place, is_step, plain, put

_TOP = 50  # the rows in which a header is looked for
_SEPARATORS = ",;\t|"
_TOTALS = ("total", "totals", "grand_total", "sum", "summe", "gesamt")


@dataclass(frozen=True)
class Layout:
    above: int  # the lines before the header
    separator: str


def layout(head: bytes, names: Names) -> Layout | None:
    """Where the header is: the first row whose titles are those of a step."""
    if head.lstrip().startswith((b"{", b"[")):
        return None
    for above, line in enumerate(head.splitlines()[:_TOP]):
        for separator in _SEPARATORS:
            titles = (title.strip('"') for title in _text(line[:10_000]).split(separator)[:200])
            columns = [names.places(title) if len(title) < 100 else [] for title in titles if title.strip()]
            found = {place[0] for column in columns for place in column}
            # Further down, a line of prose or code could hold a few of the names by chance.
            is_only_ours = above == 0 and len(columns) > 1 and all(columns)
            if is_step(found, has_others=not is_only_ours):
                return Layout(above, separator)
    return None


def refusal(log: Log) -> str | None:
    """What to do about a file that no reader knows by its head, if its name says that it is a table."""
    suffix = log.path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods"):
        return "a workbook; if it is a step log, save it as CSV"
    if suffix in (".csv", ".tsv") and not log.head().lstrip().startswith((b"{", b"[")):
        return (
            "a table whose columns are not a step log's, such as session_id and user_input; "
            "give their names under [steps] in fieldlift.toml"
        )
    return None


def records(log: Log, layout: Layout, names: Names) -> Iterator[dict[str, Any]]:
    rows = _Rows(log, layout)
    header = next(rows, [])
    columns = [names.places(title) for title in header]
    places = [place for column in columns for place in column]
    if twice := next((place for place in places if places.count(place) > 1), None):
        raise UnreadableError(f"two columns stand for '{'.'.join(twice)}'; rename or remove one")
    for row in rows:
        filled = [cell for cell in row if cell.strip()]
        if not filled or row == header:
            continue
        if plain(filled[0]) in _TOTALS and not any(map(str.isalpha, "".join(filled[1:]))):
            log.note("a row of totals was left out")
        elif any(map(str.strip, row[len(header) :])):
            log.skip(f"a row has too many cells; put quotes around those that hold a {layout.separator!r}")
        elif len(row) < len(header) and not rows.is_ended:
            log.skip("the last row is cut off")
        elif len(filled) == 1:
            log.skip("a row has only one cell, so it is no step")
        else:
            yield _record(zip(header, columns, row, strict=False), names, layout.separator)


class _Rows(Iterator[list[str]]):
    def __init__(self, log: Log, layout: Layout) -> None:
        self.is_ended = True  # the latest line has its line end
        self._log = log
        csv.field_size_limit(MAX_RECORD)
        lines = islice(self._lines(), layout.above, None)
        self._rows = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)

    def __next__(self) -> list[str]:
        start = self._log.line + 1
        try:
            return next(self._rows)
        except csv.Error:
            span = f"lines {start} to {self._log.line}" if self._log.line > start else "a row"
            self._log.skip(f"{span} cannot be read: a quote is not closed, or not doubled inside a cell")
            return []

    def _lines(self) -> Iterator[str]:
        for lines in self._log.lines():
            for line in lines.splitlines(keepends=True):  # old Macs end lines with a carriage return
                self.is_ended = line.endswith((b"\n", b"\r"))
                yield _text(line)


def _text(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", "replace")  # what Excel means by "CSV"


def _record(row: Iterator[tuple[str, list[Place], str]], names: Names, separator: str) -> dict[str, Any]:
    record: dict[str, Any] = {}
    values = []
    for title, places, cell in row:
        if cell.strip() and title.strip() and not places:
            record[title.strip()] = cell
        values += [(place, cells.value(place, cell, separator)) for place in places if cell.strip()]
    record = names.renamed(record)  # a mapped name may lead into a cell of JSON
    for place, value in sorted(values, key=lambda pair: len(pair[0])):
        if value is not None:
            put(record, place, value)
    return record
