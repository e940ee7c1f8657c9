"""The launcher's way to the store. It reads SQLite directly, and writes files that wait to be taken in.

So it starts at once, and never waits for another writer.
"""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fieldlift import locations
from fieldlift.errors import StoreError
from fieldlift.experiments.definition import Experiment, unknown
from fieldlift.experiments.launches import Launch
from fieldlift.session import stable_key

T = TypeVar("T")

_PATIENCE = 2  # seconds for a database on another host
_USED = "used"  # an empty file that outlasts the notes


class Note(msgspec.Struct):
    launch: Launch
    tree: dict[str, Any] | None = None  # it names files, so it goes into the store only with a session


class Outbox:
    def __init__(self, store: str) -> None:
        self.store = store if locations.is_postgres(store) else str(locations.path(store).resolve())
        self.fault: str | None = None  # why the store could not be read
        self._folder = locations.beside(store, "launches")

    def experiment(self, name: str) -> Experiment:
        """From the store, else as it was when last seen. Raises InputError if there is no such one."""
        try:
            known = self._read("experiments", "definition", Experiment)
        except StoreError as error:
            self.fault = str(error)
            if not self._copy(name).exists():
                raise
            known = None
        if known is None and self._copy(name).exists():
            return msgspec.json.decode(self._copy(name).read_bytes(), type=Experiment)
        if not (experiment := next((each for each in known or () if each.name == name), None)):
            raise unknown(name, sorted(each.name for each in known or ()))
        self.keep(experiment)
        return experiment

    def keep(self, experiment: Experiment) -> None:
        """Leaves a copy, so that a store that is down changes no arm."""
        with suppress(OSError):
            self._write(self._copy(experiment.name), experiment)

    def earlier(self, experiment: str, session: str, *, is_prefix: bool) -> Launch | None:
        """The launch that drew an arm for that session."""
        launches = [note.launch for note in self.notes()]
        with suppress(StoreError):
            if not self.fault:
                launches += self._read("launches", "launch", Launch, session) or []
        for launch in launches:
            ids = [launch.session or "", *launch.sessions]
            is_it = any(id == session or (is_prefix and id.startswith(session)) for id in ids)
            if is_it and launch.assignment and launch.assignment.experiment == experiment:
                return launch
        return None

    def put(self, note: Note) -> None:
        self._write(self._folder / f"{note.launch.id}.json", note)

    def was_used(self) -> bool:
        """Whether anything was ever launched from this machine."""
        return (self._folder / _USED).exists() or bool(self.notes())

    def notes(self) -> list[Note]:
        found = []
        for file in self._folder.glob("*.json"):
            with suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(file.read_bytes(), type=Note))
        return found

    def remove(self, launch: Launch) -> None:
        (self._folder / _USED).touch()
        (self._folder / f"{launch.id}.json").unlink(missing_ok=True)

    def _copy(self, name: str) -> Path:
        return self._folder / f"{stable_key(name)}.experiment"

    def _read(self, table: str, column: str, shape: type[T], holding: str = "") -> list[T] | None:
        """A JSON column's records that may hold some text. None if there is no store."""
        # Up to the first letter that JSON or LIKE would escape.
        pattern = f"%{re.split(r'[^A-Za-z0-9_.:/-]', holding)[0]}%"
        query = f"SELECT {column} FROM {table} WHERE CAST({column} AS TEXT) LIKE :pattern"
        read = _from_postgres if locations.is_postgres(self.store) else _from_sqlite
        records = read(self.store, query, {"pattern": pattern})
        return None if records is None else [msgspec.convert(record, shape) for record in records]

    def _write(self, path: Path, record: msgspec.Struct) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.partial")
        partial.write_bytes(msgspec.json.encode(record))
        partial.replace(path)


def _from_sqlite(path: str, query: str, values: dict[str, str]) -> list[Any] | None:
    try:
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=0.2)) as db:
            return [msgspec.json.decode(text) for (text,) in db.execute(query, values)]
    except sqlite3.Error as error:
        if Path(path).exists() and "no such table" not in str(error):
            raise StoreError(f"The store {path} cannot be read: {error}.") from None
        return None


def _from_postgres(url: str, query: str, values: dict[str, str]) -> list[Any] | None:
    import sqlalchemy as sa

    from fieldlift.store import backends

    with backends.at(url, _PATIENCE) as backend:
        if not backend.exists():
            return None
        with backend.reading() as db:
            return list(db.scalars(sa.text(query), values))
