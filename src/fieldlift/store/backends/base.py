"""What the store needs of a database."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any, ClassVar, Self

import msgspec
import sqlalchemy as sa

from fieldlift.errors import StoreError

PATIENCE = 120  # seconds to wait for another writer
SCRUB_PATIENCE = 20  # seconds for which a scrub waits for readers, while others wait behind it
OLDER_READER = "An older transaction is still reading them. Run the command again when it has ended."

Rows = Sequence[Mapping[str, Any]]


class Backend(ABC):
    """One kind of database. Use it in a `with` block."""

    is_shared: ClassVar[bool]  # several servers may be using it
    name: str  # with no password in it
    engine: sa.Engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @abstractmethod
    def reading(self) -> AbstractContextManager[sa.Connection]:
        """One snapshot, which holds up no writer."""

    @abstractmethod
    def writing(self, *, in_turn: bool = True) -> AbstractContextManager[sa.Connection]:
        """One transaction, with no other writer in between."""

    def peeking(self) -> AbstractContextManager[sa.Connection]:
        """As `reading`, for a look that must leave no trace."""
        return self.reading()

    @abstractmethod
    def exists(self) -> bool:
        """Whether there is anything where the store would be."""

    @abstractmethod
    def size(self, db: sa.Connection) -> int:
        """The size of the store, in bytes."""

    @abstractmethod
    def changing_tables(self) -> AbstractContextManager[sa.Connection]:
        """As `writing`, for making or migrating the store."""

    @staticmethod
    @abstractmethod
    def settle_tables(db: sa.Connection) -> None:
        """Adjusts the tables after they were made or migrated."""

    @abstractmethod
    def scrub(self, tables: Iterable[sa.Table]) -> None:
        """Leaves no deleted row in the tables' files, or raises StoreError."""

    @staticmethod
    @abstractmethod
    def among(column: sa.Column[Any], values: list[int]) -> sa.ColumnElement[bool]:
        """An IN condition with one parameter, since binding thousands takes longer than the lookup."""

    @staticmethod
    def json_texts(stored: Sequence[str | None]) -> Sequence[str | None]:
        """The values of a JSON column that was read as text, as `to_json` would give them."""
        return stored

    @staticmethod
    def insert(db: sa.Connection, table: sa.Table, rows: Rows) -> None:
        db.execute(sa.insert(table), rows)

    @staticmethod
    @abstractmethod
    def upsert_numbers(db: sa.Connection, table: sa.Table, rows: Sequence[tuple[int, ...]]) -> None: ...

    @staticmethod
    @abstractmethod
    def resume_numbering(db: sa.Connection, table: sa.Table) -> None:
        """Moves the table's counter past rows that were inserted with numbers of their own."""

    @abstractmethod
    def explain(self, error: BaseException) -> tuple[str, str]:
        """The cause, and the next step."""

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error, OSError) as error:
            cause, remedy = self.explain(getattr(error, "orig", None) or error)
            raise StoreError(f"The store {self.name} cannot be used: {cause}. {remedy}") from error


class WholeText(sa.String):
    """No database takes half a surrogate pair, which a file name or an argument may hold."""

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], Any]:
        return whole


def whole(text: Any) -> Any:
    """Mended as `stable_key` does it, so that an id still has its ref."""
    return text.encode(errors="replace").decode() if isinstance(text, str) and not text.isascii() else text


def to_json(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeEncodeError:
        return str(whole(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)))


def upserting(db: sa.Connection, table: sa.Table, columns: Iterable[str]) -> sa.Insert:
    """A row that is there already takes these columns."""
    insert: Any = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)
    keys = table.primary_key.columns.keys()
    changes = {name: insert.excluded[name] for name in columns if name not in keys}
    statement: sa.Insert = (
        insert.on_conflict_do_update(index_elements=keys, set_=changes)
        if changes
        else insert.on_conflict_do_nothing()
    )
    return statement
