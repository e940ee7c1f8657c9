"""Copies a whole store into an empty one, of either kind. It is also the backup."""

import errno
import os
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa

from fieldlift import locations
from fieldlift.errors import InputError, StoreError
from fieldlift.store import backends, migrating, schema
from fieldlift.store.backends.base import Rows
from fieldlift.store.database import Store, insert

_ROWS, _LARGE_ROWS = 5000, 100  # in memory at a time


def copy(source: Store, location: str, progress: Callable[[str, int, int], None]) -> dict[str, int]:
    """As the source stood at one moment, whoever writes to it. Returns each table's number of rows."""
    counts: dict[str, int] = {}
    with _emptied(location, source.name) as new, closing(_snapshot(source, counts)) as batches:
        done = 0
        for table, rows in batches:
            insert(new, table, rows)
            progress("Copying", done := done + len(rows), sum(counts.values()))
        for table in schema.metadata.sorted_tables:
            backends.of(new).resume_numbering(new, table)
        if wrong := [name for name, count in _counts(new).items() if count != counts[name]]:
            raise StoreError(f"The copy's {wrong[0]} do not add up, so none was kept. Run the command again.")
    return counts


def _snapshot(source: Store, counts: dict[str, int]) -> Generator[tuple[sa.Table, Rows]]:
    """Fills in the counts first. As a generator it sees no error of the target's, so each names its store."""
    with source.reading() as db:
        counts.update(_counts(db))
        for table in schema.metadata.sorted_tables:
            is_large = any(isinstance(column.type, sa.LargeBinary) for column in table.columns)
            query = sa.select(table).execution_options(yield_per=_LARGE_ROWS if is_large else _ROWS)
            with db.execute(query) as result:
                names = table.columns.keys()
                for rows in result.partitions():
                    yield table, [dict(zip(names, row, strict=True)) for row in rows]


@contextmanager
def _emptied(location: str, source: str) -> Iterator[sa.Connection]:
    """One transaction, which also makes the tables. Settings alone are no data, and give way."""
    with backends.at(location) as target:
        if target.name == source:
            raise InputError(f"{source} is the store itself. Name another place for the copy.")
        if location.endswith(("/", os.sep)) and not locations.is_postgres(location):
            raise InputError(f"{location} names a folder. Name a file, such as {location}backup.db.")
        migrating.saved_revision(target)  # refuses what is not ours to change
        is_new_file = not (locations.is_postgres(location) or target.exists())
    with (
        _named_when_whole(Path(target.name).resolve()) if is_new_file else nullcontext(location) as place,
        backends.at(place) as writer,
    ):
        writer.name = target.name
        with migrating.migrated(writer) as db:
            db.execute(sa.delete(schema.settings))
            if any(
                db.scalar(sa.select(sa.exists(table.select()))) for table in schema.metadata.sorted_tables
            ):
                raise InputError(f"{target.name} holds data already. Name a new file or an empty database.")
            yield db


@contextmanager
def _named_when_whole(path: Path) -> Iterator[str]:
    """So that not even a crash leaves something that looks like a backup."""
    # SQLite would take it for the new file's, and mix the two stores without a word.
    if os.path.lexists(journal := f"{path}-wal"):
        raise InputError(
            f"{journal} is the journal of a store that was there before. Stop whatever uses that store, then "
            "move the journal along with it or delete it, and run the command again."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with tempfile.TemporaryDirectory(".partial", f"{path.name}.", path.parent) as folder:
            partial = Path(folder, "store.db")
            yield str(partial)
            # Closing moves the journal into the file, and says nothing if there was no room.
            if Path(f"{partial}-wal").exists():
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if os.path.lexists(path):
                raise InputError(f"{path} was made by something else meanwhile. Name a new file.")
            partial.rename(path)
    except OSError as error:
        raise StoreError(
            f"{path} cannot be written: {error.strerror}. Free some disk space, or name another place."
        ) from None


def _counts(db: sa.Connection) -> dict[str, int]:
    count = sa.select(sa.func.count())
    return {table.name: db.scalar(count.select_from(table)) or 0 for table in schema.metadata.sorted_tables}
