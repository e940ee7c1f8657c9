"""Making a store, and bringing one to today's format. Either happens whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from fieldlift.errors import StoreError
from fieldlift.store import schema
from fieldlift.store.backends import Backend


class NewerStoreError(StoreError):
    """A later release wrote it."""


def revision(db: sa.Connection, name: str) -> str | None:
    """None for an empty database. Raises StoreError for one that is not ours to change."""
    tables = sa.inspect(db).get_table_names()
    if not tables:
        return None
    query = sa.text(f"SELECT version_num FROM {schema.VERSION_TABLE}")
    if not (found := schema.VERSION_TABLE in tables and db.scalar(query)):
        raise StoreError(f"{name} is some other program's database. Name a new file or an empty database.")
    if str(found) > schema.REVISION:
        raise NewerStoreError(f"{name} was written by a newer fieldlift. Upgrade fieldlift to open it.")
    return str(found)


def saved_revision(backend: Backend) -> str | None:
    if not backend.exists():
        return None
    with backend.reading() as db:
        return revision(db, backend.name)


@contextmanager
def migrated(backend: Backend) -> Iterator[sa.Connection]:
    """A transaction in which the store has today's format."""
    with backend.changing_tables() as db:
        # Asked in turn, since another process may have just done the work.
        if (found := revision(db, backend.name)) != schema.REVISION:
            (upgrade if found else _create)(db)
            backend.settle_tables(db)
        yield db


def upgrade(db: sa.Connection, to: str = "head") -> None:
    """Runs the migrations that a database has not had yet."""
    from alembic import command, config

    settings = config.Config(attributes={"connection": db})
    settings.set_main_option("script_location", str(schema.MIGRATIONS).replace("%", "%%"))
    command.upgrade(settings, to)


def _create(db: sa.Connection) -> None:
    """What `upgrade` makes of an empty database, without the wait for Alembic to load."""
    schema.metadata.create_all(db, checkfirst=False)
    number = sa.Column("version_num", sa.String(32), primary_key=True)
    versions = sa.Table(schema.VERSION_TABLE, sa.MetaData(), number)
    versions.create(db)
    db.execute(sa.insert(versions).values(version_num=schema.REVISION))
