"""Scorecards as columns, at a fraction of their size as objects."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fieldlift.board.columns import Amounts, Bytes, Coded, Rows, compact, least, numbered, numbering
from fieldlift.ingest import Scorer
from fieldlift.session import Population, Scorecard
from fieldlift.stats.sample import Floats, Mask
from fieldlift.store import ref, scorecards

Unit = Literal["session", "user"]

_WHOLE = 2000  # scorecards at a time
_PLAIN = (
    *("harness", "population", "person", "project", "folder", "task", "model"),
    *("opener", "opener_length", "category", "verified", "mixed", "switched"),
)
_SHARED = {  # JSON that many rows have in common, and so is read once
    "models": lambda text: tuple(msgspec.json.decode(text)),
    "components": lambda text: tuple(msgspec.json.decode(text).items()),
    "sampled": lambda text: tuple(map(tuple, msgspec.json.decode(text))),
}
_NUMBERS = ("started", "ended", "cost", "seconds")
_SIZES = ("tool_calls", "shell_calls")
_MARKS = ("reply_marks", "call_marks")
_FIELDS = ("id", "assignment", "counts", "covariates", *_PLAIN, *_SHARED, *_NUMBERS, *_SIZES, *_MARKS)


class Scheme(NamedTuple):
    """What an assignment has in common with the others of its experiment."""

    experiment: str
    unit: Unit
    probabilities: tuple[tuple[str, float], ...]


@dataclass(frozen=True, eq=False)
class Cards:
    """The columns are `Scorecard`'s fields, with NaN for a missing number. Index it to choose rows."""

    row: NDArray[Any]  # its place among those that were read
    id: Bytes
    harness: Coded[str]
    population: Coded[Population]
    person: Coded[str | None]
    project: Coded[str | None]
    folder: Coded[str | None]
    task: Coded[str | None]
    mixed: Coded[bool]
    started: Floats
    ended: Floats
    model: Coded[str | None]
    models: Coded[tuple[str, ...]]
    switched: Coded[bool]
    scheme: Coded[Scheme | None]
    draw: Coded[str | None]
    opener: Coded[str]
    opener_length: Coded[int]
    category: Coded[str]
    components: Coded[tuple[tuple[str, str], ...]]
    covariates: Amounts[tuple[str, str | None]]  # a name with its text, or with None and its number
    tool_calls: NDArray[Any]
    shell_calls: NDArray[Any]
    reply_marks: Bytes
    call_marks: Bytes
    verified: Coded[bool | None]
    sampled: Coded[tuple[tuple[int, int], ...]]
    counts: Amounts[str]
    cost: Floats
    seconds: Floats

    @staticmethod
    def read(scorer: Scorer, among: Iterable[int] | None = None) -> "Cards":
        """What `scorer.scorecards` gives, without making the objects."""
        with scorer.store.reading() as db:
            return _gathered(scorecards.columns(db, _FIELDS, among))

    @staticmethod
    def of(cards: Sequence[Scorecard]) -> "Cards":
        return _gathered([scorecards.as_columns(cards, _FIELDS)])

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, rows: Rows) -> "Cards":
        return Cards(**{name: column[rows] for name, column in vars(self).items()})

    @property
    def dated(self) -> Mask:
        return np.abs(self.started) > 0

    def ids(self) -> Iterator[str]:
        return map(bytes.decode, self.id)

    def among(self, ids: Container[str]) -> Mask:
        return np.fromiter((id in ids for id in self.ids()), bool, len(self))

    def latest(self, most: int) -> "Cards":
        """The latest first, then by id. Those with no time come last."""
        ages = -np.nan_to_num(self.started)
        rows = least(ages, most)
        keys = zip(ages[rows].tolist(), self[rows].ids(), rows.tolist(), strict=True)
        return self[np.array([row for *_, row in heapq.nsmallest(most, keys)], np.intp)]

    def component_names(self) -> list[str]:
        return sorted({name for each in self.components.distinct() for name, _ in each})

    def whole(self, scorer: Scorer) -> Iterator[Scorecard]:
        """From the store, in this order and under these names. One that was forgotten since is left out."""
        for first in range(0, len(self), _WHOLE):
            part = self[first : first + _WHOLE]
            with scorer.store.reading() as db:
                found = {card.id: card for card in scorecards.these(db, map(ref, part.ids()))}
            part = part[part.among(found)]
            yield from part.named(found[id] for id in part.ids())

    def named(self, cards: Iterable[Scorecard]) -> Iterator[Scorecard]:
        """A scorecard for each row, under the names that it has here."""
        for card, model, switched, person, project in zip(
            cards, self.model, self.switched, self.person, self.project, strict=True
        ):
            yield msgspec.structs.replace(
                card, model=model, switched=switched, person=person, project=project
            )


class _Drawn(msgspec.Struct):
    experiment: str
    probabilities: msgspec.Raw = msgspec.Raw(b"{}")  # long, and mostly the same
    unit: Unit = "session"
    draw: str | None = None


class _Growing:
    """An array in the narrowest type so far. It grows in place, as joining pieces would hold it twice."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._type: np.dtype[Any] = np.dtype(np.int8)

    def add(self, values: NDArray[Any]) -> None:
        if (wider := np.promote_types(self._type, values.dtype)) != self._type:
            self._data, self._type = bytearray(self.array().astype(wider).data), wider
        self._data += values.astype(wider, copy=False).data

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self._data, self._type)


class _Gathering:
    def __init__(self) -> None:
        self._arrays: dict[tuple[str, str], _Growing] = defaultdict(_Growing)
        self._numbers: dict[str, defaultdict[Any, int]] = defaultdict(numbering)

    def add(self, batch: Mapping[str, Sequence[Any]]) -> None:
        for name in (*_PLAIN, *_SHARED):
            self._code(name, batch[name])
        for name in _NUMBERS:
            self._arrays[name, "values"].add(np.array(batch[name], float))
        for name in _SIZES:
            self._arrays[name, "values"].add(compact(np.array(batch[name], int)))
        for name, rows in (("id", list(map(str.encode, batch["id"]))), *((n, batch[n]) for n in _MARKS)):
            self._measure(name, rows)
            self._arrays[name, "values"].add(np.frombuffer(b"".join(rows), np.int8))

        drawn = _decoded([text or "null" for text in batch["assignment"]], list[_Drawn | None])
        self._code("scheme", [d and (d.experiment, d.unit, bytes(d.probabilities)) for d in drawn])
        self._code("draw", [d and d.draw for d in drawn])

        counts = _decoded(batch["counts"], list[dict[str, int]])
        amounts = np.fromiter(chain.from_iterable(map(dict.values, counts)), np.int64)
        self._mappings("counts", counts, chain.from_iterable(counts), compact(amounts))

        covariates = _decoded(batch["covariates"], list[dict[str, str | float]])
        items = list(chain.from_iterable(map(dict.items, covariates)))
        names = ((name, value if isinstance(value, str) else None) for name, value in items)
        numbers = np.array([0 if isinstance(value, str) else value for _, value in items], float)
        self._mappings("covariates", covariates, names, numbers)

    def cards(self) -> Cards:
        columns: dict[str, Any] = {name: self._coded(name) for name in (*_PLAIN, "draw")}
        readers: dict[str, Callable[[Any], Any]] = {**_SHARED, "scheme": _scheme}
        columns |= {name: self._coded(name).map(read) for name, read in readers.items()}
        columns |= {name: self._array(name).astype(float, copy=False) for name in _NUMBERS}
        columns |= {name: self._array(name) for name in _SIZES}
        for name in ("id", *_MARKS):
            columns[name] = Bytes(self._array(name).view(np.uint8), *self._runs(name))
        for name in ("counts", "covariates"):
            keys, amounts = self._array(name), self._array(name, "amounts")
            columns[name] = Amounts(keys, *self._runs(name), amounts, list(self._numbers[name]))
        return Cards(row=compact(np.arange(len(columns["started"]))), **columns)

    def _code(self, name: str, values: Iterable[Any]) -> None:
        self._arrays[name, "values"].add(numbered(values, self._numbers[name]))

    def _measure(self, name: str, rows: Sequence[Any]) -> None:
        self._arrays[name, "lengths"].add(compact(np.fromiter(map(len, rows), int, len(rows))))

    def _mappings(self, name: str, rows: Sequence[Any], keys: Iterable[Any], amounts: NDArray[Any]) -> None:
        self._measure(name, rows)
        self._code(name, keys)
        self._arrays[name, "amounts"].add(amounts)

    def _array(self, name: str, part: str = "values") -> NDArray[Any]:
        return self._arrays[name, part].array()

    def _coded(self, name: str) -> Coded[Any]:
        return Coded(self._array(name), list(self._numbers[name]))

    def _runs(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        lengths = self._array(name, "lengths")
        return compact(np.cumsum(lengths) - lengths), lengths


def _gathered(parts: Iterable[Mapping[str, Sequence[Any]]]) -> Cards:
    gathering = _Gathering()
    for part in parts:
        gathering.add(part)
    return gathering.cards()


def _decoded(texts: Sequence[str], kind: Any) -> Any:
    return msgspec.json.decode(f"[{','.join(texts)}]", type=kind)


def _scheme(logged: tuple[str, Unit, bytes] | None) -> Scheme | None:
    if logged is None:
        return None
    experiment, unit, chances = logged
    return Scheme(experiment, unit, tuple(msgspec.json.decode(chances, type=dict[str, float]).items()))
