"""Lessons as they were extracted, and where their vector index lives. Both can be made again."""

import secrets
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import filelock
import sqlalchemy as sa

from fieldlift import locations
from fieldlift.errors import StoreError
from fieldlift.store import schema
from fieldlift.store.backends.base import PATIENCE
from fieldlift.store.database import Store, delete_in, select_in, upsert

ERA = "lessons_era"  # the setting that changes at each `forget`; an index of another era is thrown away
TABLES = "lessons_"  # how the names of the index's tables start

_lessons = sa.Table(
    "lessons",
    schema.metadata,
    sa.Column("session", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("stamp", sa.Text, nullable=False),  # of the session and the rules, as they were then
    sa.Column("data", sa.LargeBinary, nullable=False),  # a JSON array of the session's lessons
)


def stamps(db: sa.Connection) -> dict[int, str]:
    return {row.session: row.stamp for row in db.execute(sa.select(_lessons.c.session, _lessons.c.stamp))}


def last_chunks(db: sa.Connection) -> dict[int, int]:
    """For each transcript, a number that changes whenever it does."""
    chunks = schema.chunks.c
    query = sa.select(chunks.session, sa.func.max(chunks.number)).group_by(chunks.session)
    return {row[0]: row[1] for row in db.execute(query)}


def save(db: sa.Connection, extracted: Mapping[int, tuple[str, bytes]]) -> None:
    """Takes each session's stamp and data. One that was forgotten meanwhile is left out."""
    sessions = schema.sessions.c.ref
    alive = [session for (session,) in select_in(db, sa.select(sessions), sessions, extracted)]
    upsert(db, _lessons, [{"session": s, "stamp": extracted[s][0], "data": extracted[s][1]} for s in alive])


def read(db: sa.Connection) -> Sequence[bytes]:
    return db.scalars(sa.select(_lessons.c.data).order_by(_lessons.c.session)).all()


def remove(db: sa.Connection, sessions: Iterable[int]) -> None:
    delete_in(db, _lessons.c.session, sessions)


def forget(db: sa.Connection, sessions: Iterable[int]) -> None:
    remove(db, sessions)
    upsert(db, schema.settings, [{"name": ERA, "value": secrets.token_hex(8)}])


def index_folder(store: Store) -> Path:
    return locations.beside(store.name, "index")


def index_lock(store: Store, seconds: float) -> filelock.BaseFileLock:
    """Whoever reads, writes or removes the index holds this."""
    folder = index_folder(store)
    folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    return filelock.FileLock(f"{folder}.lock", timeout=seconds, mode=0o600)


def drop_index(store: Store) -> None:
    """The whole folder goes, since Lance keeps deleted rows in its files and its old versions."""
    folder = index_folder(store)
    if not (folder.exists() or Path(f"{folder}.lock").exists()):
        return
    try:
        with index_lock(store, PATIENCE):
            clear(folder)
    except OSError as error:
        raise StoreError(
            f"The sessions are forgotten, but the search index could not be removed: {error}. "
            f"Delete {folder} yourself."
        ) from None


def clear(folder: Path) -> None:
    """Where the folder is a link to another disk, whatever else lies there is left alone."""
    if not folder.is_dir():
        folder.unlink(missing_ok=True)
        return
    for each in list(folder.glob(f"{TABLES}*")) if folder.is_symlink() else [folder]:
        shutil.rmtree(each)
