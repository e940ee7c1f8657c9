"""Writes the tables a month at a time, with one file's rows of each in memory."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from fieldlift import store
from fieldlift.board.cards import Cards
from fieldlift.ingest import Progress, Scorer, silent
from fieldlift.warehouse import tables
from fieldlift.warehouse.destinations import Destination
from fieldlift.warehouse.replacing import Draft
from fieldlift.warehouse.tables import SCHEMAS, Row
from fieldlift.warehouse.veil import Veil

FORMAT = 1
FILE_SIZE = 64 * 2**20  # bytes of rows that are held before they become a file

_NO_MONTH = "unknown"
_LAST = 2**37  # seconds; a later time is a fault of the log
_SESSIONS = 2000  # scorecards at a time
_ROW_SIZE = 700  # bytes in memory, besides the text


@dataclass(frozen=True)
class Manifest:
    format: int
    rows: dict[str, int]
    files: list[str]


def export(
    scorer: Scorer, cards: Cards, to: Destination, veil: Veil, progress: Progress = silent
) -> Manifest:
    """`cards` choose the sessions, and give the names that the board has for models, people and projects."""
    counts = Counter(dict.fromkeys(SCHEMAS, 0))
    with Draft(to, list(SCHEMAS)) as draft:
        for month, chosen in _months(cards):
            for table, held in _files(_rows(scorer, chosen, veil)):
                draft.add(table, month, _parquet(table, held))
                counts[table] += len(held)
                progress("Exporting sessions", counts["sessions"], len(cards))
        # A query fails where its pattern matches no file.
        for table in (table for table in SCHEMAS if not counts[table]):
            draft.add(table, _NO_MONTH, _parquet(table, []))
        manifest = Manifest(FORMAT, dict(counts), sorted(draft.files))
        draft.publish(msgspec.json.encode(manifest))
    return manifest


def _months(cards: Cards) -> Iterator[tuple[str, Cards]]:
    seconds = np.where((cards.started > 0) & (cards.started < _LAST), cards.started, 0)
    months = seconds.astype("datetime64[s]").astype("datetime64[M]")
    for month in np.unique(months):
        yield str(month) if month.astype(int) else _NO_MONTH, cards[months == month]


def _rows(scorer: Scorer, cards: Cards, veil: Veil) -> Iterator[tuple[str, Row]]:
    for first in range(0, len(cards), _SESSIONS):
        part = cards[first : first + _SESSIONS]
        chosen = {card.id: card for card in part.whole(scorer)}
        for item in scorer.labelled(map(store.ref, chosen)):
            if named := chosen.get(item.session.id):
                # Scored again, so that the three tables agree on a session that is still growing.
                names = {name: getattr(named, name) for name in ("model", "switched", "person", "project")}
                yield from tables.rows(item, replace(scorer.score(item), **names), veil)


def _files(rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[str, list[Row]]]:
    held, sizes = defaultdict[str, list[Row]](list), Counter[str]()
    for table, row in rows:
        held[table].append(row)
        sizes[table] += _ROW_SIZE + sum(len(value) for value in row.values() if type(value) is str)
        if sizes[table] >= FILE_SIZE:
            del sizes[table]
            yield table, held.pop(table)
    yield from held.items()


def _parquet(table: str, held: list[Row]) -> bytes:
    tables.frame(table, held).write_parquet(data := io.BytesIO())
    return data.getvalue()
