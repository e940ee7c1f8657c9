"""A store in one file."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import sqlalchemy as sa

from fieldlift import locations
from fieldlift.errors import StoreError
from fieldlift.store.backends.base import OLDER_READER, SCRUB_PATIENCE, Backend, WholeText, to_json, upserting

_CACHE = 32 * 1024  # KB; events' keys fall all over their index


class Sqlite(Backend):
    is_shared = False

    def __init__(self, location: str, patience: float) -> None:
        self._path, self._patience = locations.path(location), patience
        self.name = str(self._path)
        self._lock = filelock.FileLock(f"{self._path}.lock", timeout=patience, mode=0o600)
        self.engine = self._engine("mode=rw")

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self.errors(), self.engine.connect() as db:
            yield db

    @contextmanager
    def writing(self, *, in_turn: bool = True) -> Iterator[sa.Connection]:
        # Always in turn: older SQLite can corrupt a WAL file that two processes checkpoint at once.
        with self.errors(), self._lock, self.engine.begin() as db:
            yield db

    @contextmanager
    def peeking(self) -> Iterator[sa.Connection]:
        # Even a read-only connection would create the journal's files, and without them nobody is writing.
        mode = "mode=ro&readonly_shm=1" if Path(f"{self._path}-wal").exists() else "immutable=1"
        with self.errors(), self._engine(mode, sa.NullPool).connect() as db:
            yield db

    def exists(self) -> bool:
        return os.path.exists(self._path)  # noqa: PTH110 (that of Path raises in a closed folder)

    def size(self, db: sa.Connection) -> int:
        return self._path.stat().st_size

    @contextmanager
    def changing_tables(self) -> Iterator[sa.Connection]:
        with self.errors():
            if not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        with self._outside_transaction() as db:
            db.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.writing() as db:
            yield db

    @staticmethod
    def settle_tables(db: sa.Connection) -> None:
        """SQLite needs nothing: PostgreSQL is made to behave as it does."""

    def scrub(self, tables: Iterable[sa.Table]) -> None:
        with self._outside_transaction() as db:
            db.exec_driver_sql("VACUUM")
            db.exec_driver_sql(f"PRAGMA busy_timeout = {SCRUB_PATIENCE * 1000:.0f}")
            is_blocked = db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            db.invalidate()  # with its setting
        if is_blocked:
            raise StoreError(OLDER_READER)

    @staticmethod
    def among(column: sa.Column[Any], values: list[int]) -> sa.ColumnElement[bool]:
        listed = sa.func.json_each(to_json(values))
        return column.in_(sa.select(sa.column("value", sa.BigInteger)).select_from(listed))

    @staticmethod
    def upsert_numbers(db: sa.Connection, table: sa.Table, rows: Sequence[tuple[int, ...]]) -> None:
        db.exec_driver_sql(str(upserting(db, table, table.columns.keys()).compile(db)), list(rows))

    @staticmethod
    def resume_numbering(db: sa.Connection, table: sa.Table) -> None:
        """SQLite goes on from the greatest number by itself."""

    def explain(self, error: BaseException) -> tuple[str, str]:
        if isinstance(error, filelock.Timeout):
            return "another fieldlift is writing to it", "Try again when that ends."
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
            return str(error), "Free some disk space, then run the command again."
        if os.path.isdir(self._path):  # noqa: PTH112
            return "it is a folder", f"Name a file, such as {self._path / 'fieldlift.db'}."
        if self.exists() and not os.access(self._path.parent, os.W_OK):
            cause = "its folder is read-only, and SQLite keeps a journal there even to read"
            return cause, "Copy the file to a folder that you can write to."
        return str(error), "Check the path, its permissions and the free disk space, or name another store."

    @contextmanager
    def _outside_transaction(self) -> Iterator[sa.Connection]:
        with self.errors(), self._lock, self.engine.execution_options(begin=False).connect() as db:
            yield db

    def _engine(self, mode: str, pool: type[sa.Pool] = sa.QueuePool) -> sa.Engine:
        def connect() -> sqlite3.Connection:
            address = f"{self._path.as_uri()}?{mode}"
            # The driver's own transactions leave out schema changes, so they are begun by hand below.
            connection = sqlite3.connect(
                address, timeout=self._patience, isolation_level=None, check_same_thread=False, uri=True
            )
            connection.execute(f"PRAGMA cache_size = -{_CACHE}")
            return connection

        engine = sa.create_engine(
            "sqlite://",
            creator=connect,
            poolclass=pool,
            json_serializer=to_json,
            json_deserializer=msgspec.json.decode,
            hide_parameters=True,
        )
        engine.dialect.colspecs = {**engine.dialect.colspecs, sa.String: WholeText}

        @sa.event.listens_for(engine, "begin")
        def begin(db: sa.Connection) -> None:
            if db.get_execution_options().get("begin", True):
                db.exec_driver_sql("BEGIN")

        return engine
