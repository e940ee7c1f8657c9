"""A store in a PostgreSQL database, which any number of servers and commands may share."""

import logging
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import sqlalchemy as sa

from fieldlift import locations
from fieldlift.errors import StoreError
from fieldlift.store.backends import escaping
from fieldlift.store.backends.base import OLDER_READER, SCRUB_PATIENCE, Backend, Rows, to_json, upserting

SCHEMA = "fieldlift"  # other programs have tables named `sessions` and `settings` too

_TURN = int.from_bytes(b"fieldlft")  # the advisory lock that writers take
_CONNECTING = 5  # seconds
# So that a host which went silent is noticed within half a minute.
_DEFAULTS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
# A table that is growing fast has old statistics, and the planner would read all of it for each batch.
_SETTINGS = f"SET LOCAL search_path = {SCHEMA}; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"

_UNSETTLED_COLUMNS = sa.text("""
    SELECT attrelid::regclass::text, quote_ident(attname), format_type(atttypid, atttypmod), attcollation <> 0
    FROM pg_attribute JOIN pg_class ON attrelid = pg_class.oid
    WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND attstattarget IS DISTINCT FROM 0
    AND atttypid IN ('text'::regtype, 'varchar'::regtype, 'bytea'::regtype)
""")
_OLDER_READERS = sa.text("""
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND usename IS NOT NULL AND greatest(age(backend_xmin), age(backend_xid)) > age(CAST(:moment AS xid))
""")

_SPACE = "Free some disk space on the database's host, then run the command again."
_LOST = "Check that PostgreSQL is running, then run the command again."
_OWNER = "Connect as the user that owns the store."
# By a pattern in the message, since a failure to connect has no code. The first that fits is taken.
_REMEDIES = {
    "pg_hba.conf": "Check the URL's user and sslmode, or allow this machine in the server's pg_hba.conf.",
    "too many (clients|connections)|connection slots": "Raise the limit on connections, or close some.",
    "password": "Check the user, and give the password in PGPASSWORD, ~/.pgpass or the URL.",
    'database "': "Check the database's name and rights, or make it with `createdb`.",
    'role "': "Check the user's name.",
    "permission denied for database": f"Give the user a database of its own, or a schema {SCHEMA} to own.",
    "permission denied|must be owner|no schema has been selected": _OWNER,
    "No space left|could not (extend|write)": _SPACE,
    "lock timeout": "Another program is holding it. Try again when that ends.",
    "statement timeout": "Raise statement_timeout for this user, then run the command again.",
    "read-only": "Name the primary server, not a replica.",
    "terminating connection|closed the connection|connection is lost|EOF detected": _LOST,
    "support SSL|certificate": "Check the URL's sslmode and sslrootcert against the server's TLS settings.",
}
# Without a handler, the driver would print its own account of a lost connection above ours.
_QUIET = logging.NullHandler()


class Postgres(Backend):
    is_shared = True

    def __init__(self, location: str, patience: float) -> None:
        self.name, self._secrets = locations.split_secrets(location)
        self._patience = patience
        try:
            self.engine = sa.create_engine(
                "postgresql+psycopg://",
                pool_pre_ping=True,  # so that a restart of the database fails no later transaction
                json_serializer=escaping.to_json,
                json_deserializer=escaping.from_json,
                hide_parameters=True,
                use_native_hstore=False,
            )
        except ImportError:
            raise StoreError(
                'PostgreSQL needs an extra. In the clone, run: pip install ".[cluster]"'
            ) from None
        logging.getLogger("psycopg").addHandler(_QUIET)
        self.engine.dialect.colspecs = {**self.engine.dialect.colspecs, sa.String: escaping.EscapedText}
        sa.event.listen(self.engine, "do_connect", self._connect)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        return self._transaction("REPEATABLE READ READ ONLY")

    def writing(self, *, in_turn: bool = True) -> AbstractContextManager[sa.Connection]:
        """Forks, subagents and labels tie any row to any other, so writers take turns as on SQLite."""
        # One that hangs is dropped before the others give up on it.
        hanging = f"SET LOCAL idle_in_transaction_session_timeout = '{self._patience * 0.9}s'"
        turn = [f"SELECT pg_advisory_xact_lock({_TURN})"] if in_turn else []
        return self._transaction("READ COMMITTED", hanging, *turn)

    def exists(self) -> bool:
        with self.reading() as db:
            return bool(sa.inspect(db).get_table_names(SCHEMA))

    def size(self, db: sa.Connection) -> int:
        query = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'"""
        return int(db.scalar(sa.text(query)) or 0)

    @contextmanager
    def changing_tables(self) -> Iterator[sa.Connection]:
        with self.writing() as db:
            # A copy may wait long for its source.
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            if not sa.inspect(db).has_schema(SCHEMA):  # IF NOT EXISTS would need the right to make one
                db.execute(sa.schema.CreateSchema(SCHEMA))
            yield db

    @staticmethod
    def settle_tables(db: sa.Connection) -> None:
        """Text sorts as on SQLite, and the planner keeps no samples of it, which `forget` could not reach."""
        for table, column, kind, is_text in db.execute(_UNSETTLED_COLUMNS).all():
            order = f'ALTER {column} TYPE {kind} COLLATE "C", ' if is_text else ""
            db.exec_driver_sql(f"ALTER TABLE {table} {order}ALTER {column} SET STATISTICS 0")

    def scrub(self, tables: Iterable[sa.Table]) -> None:
        names = [f"{SCHEMA}.{table.name}" for table in tables]
        files = sa.select(*map(sa.func.pg_relation_filenode, map(sa.literal_column, map(repr, names))))
        with self.errors(), self.engine.connect() as db:
            if not _outlast_readers(db):
                raise StoreError(OLDER_READER)
            try:
                before = db.execute(files).one()
                db.exec_driver_sql(f"SET lock_timeout = '{SCRUB_PATIENCE}s'")
                db.exec_driver_sql(f"VACUUM FULL {', '.join(names)}")
                after = db.execute(files).one()
            finally:
                db.invalidate()  # with its setting
        # VACUUM only warns of a table that is not the user's.
        if not set(before).isdisjoint(after):
            raise StoreError("Only the tables' owner can rewrite them. Run the command again as that user.")

    @staticmethod
    def among(column: sa.Column[Any], values: list[int]) -> sa.ColumnElement[bool]:
        return column == sa.any_(_array(values))

    @staticmethod
    def json_texts(stored: Sequence[str | None]) -> Sequence[str | None]:
        return [to_json(escaping.from_json(t.encode())) if t and r"\u0001" in t else t for t in stored]

    @staticmethod
    def insert(db: sa.Connection, table: sa.Table, rows: Rows) -> None:
        columns, quoting = [table.c[name] for name in rows[0]], db.dialect.identifier_preparer
        binders = [(c.key, c.type.dialect_impl(db.dialect).bind_processor(db.dialect)) for c in columns]
        names = ", ".join(map(quoting.format_column, columns))
        driver: Any = db.connection.driver_connection
        with driver.cursor().copy(f"COPY {quoting.format_table(table)} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row([bind(row[name]) if bind else row[name] for name, bind in binders])

    @staticmethod
    def upsert_numbers(db: sa.Connection, table: sa.Table, rows: Sequence[tuple[int, ...]]) -> None:
        names = table.columns.keys()
        given = sa.select(*(sa.func.unnest(_array(values)) for values in zip(*rows, strict=True)))
        db.execute(upserting(db, table, names).from_select(names, given))

    @staticmethod
    def resume_numbering(db: sa.Connection, table: sa.Table) -> None:
        if (column := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
            db.execute(sa.select(sa.func.setval(sa.cast(sequence, sa.Text), sa.func.max(column))))

    def explain(self, error: BaseException) -> tuple[str, str]:
        # Later lines can quote a row, and so somebody's text.
        first = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
        remedy = next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, first)), None)
        return first, remedy or "Check the URL, and that PostgreSQL is running and can be reached."

    @contextmanager
    def _transaction(self, isolation: str, *more: str) -> Iterator[sa.Connection]:
        """It begins in one round trip, and leaves nothing set on the connection."""
        waiting = f"SET LOCAL lock_timeout = '{self._patience}s'"
        with self.errors(), self.engine.begin() as db:
            db.exec_driver_sql("; ".join([f"BEGIN ISOLATION LEVEL {isolation}", _SETTINGS, waiting, *more]))
            yield db

    def _connect(self, _dialect: object, _record: object, _given: object, adapters: dict[str, Any]) -> Any:
        import psycopg

        waiting = os.environ.get("PGCONNECT_TIMEOUT") or int(min(self._patience, _CONNECTING))
        options: dict[str, Any] = {"connect_timeout": waiting, "fallback_application_name": "fieldlift"}
        options |= _DEFAULTS | psycopg.conninfo.conninfo_to_dict(self.name) | self._secrets
        # A prepared plan would outlive the size of the table that it was made for.
        options |= {"client_encoding": "UTF8", "autocommit": True, "prepare_threshold": None}
        connection = psycopg.connect(context=adapters["context"], **options)
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise StoreError(
                f"The database {self.name} holds {encoding}, which lacks most letters. "
                "Make one with `createdb --encoding UTF8 --template template0`."
            )
        return connection


def _array(values: Sequence[int]) -> sa.ColumnElement[Any]:
    """Written out here, since the driver takes many times as long over a list."""
    return sa.cast(sa.literal(f"{{{to_json(values)[1:-1]}}}", sa.types.NullType()), sa.ARRAY(sa.BigInteger))


def _outlast_readers(db: sa.Connection) -> bool:
    """A deleted row is kept for as long as some transaction could see it."""
    moment = db.scalar(sa.text("SELECT CAST(CAST(pg_current_xact_id() AS xid) AS text)"))
    deadline = time.monotonic() + SCRUB_PATIENCE
    while db.scalar(_OLDER_READERS, {"moment": moment}):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
