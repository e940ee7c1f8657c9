"""The files and SQLite tables of the working folder, and the difference between two such states."""

from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

Kind = Literal["file", "folder", "link", "special"]
Change = Literal["added", "modified", "removed"]
CHANGES: tuple[Change, ...] = get_args(Change)
SIDE_FILES = ("-wal", "-shm", "-journal")
NO_PYTHON = "the sandbox has no python3 to read its tables"
_EXAMPLES = 5


class File(Struct, frozen=True):
    kind: Kind
    mode: int
    digest: str = ""  # of a file's bytes or a link's target


class Table(Struct, frozen=True):
    definition: str  # its SQL, with that of its indexes and triggers
    digest: str
    size: int
    rows: dict[str, str] | None  # each row's key and its text, unless there are too many


class State(Struct, frozen=True):
    files: dict[str, File] = {}
    databases: dict[str, dict[str, Table]] = {}
    unread: dict[str, str] = {}  # a path, or "." for the whole folder, and why its state is unknown


class TableChange(Struct, frozen=True, kw_only=True):
    name: str  # as in `shop.db:orders`
    change: Change
    redefined: bool
    # Numbers of rows, or None in a table too large to compare row by row.
    added: int | None = None
    modified: int | None = None
    removed: int | None = None
    examples: tuple[str, ...] = ()


class Difference(Struct, frozen=True, kw_only=True):
    """Paths are relative to the working folder. A folder is listed if it is empty or its mode changed."""

    added: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    tables: tuple[TableChange, ...] = ()
    unread: dict[str, str] = {}

    @property
    def changed_files(self) -> list[str]:
        return sorted((*self.added, *self.modified, *self.removed))


def difference(before: State, after: State) -> Difference:
    old, new = _contents(before), _contents(after)
    old_tables, new_tables = _tables(before), _tables(after)
    unread = before.unread | after.unread
    return Difference(
        added=_only_in(new, old) if "." not in before.unread else (),
        removed=_only_in(old, new) if "." not in after.unread else (),
        modified=tuple(sorted(path for path in old.keys() & new.keys() if _differs(path, before, after))),
        tables=tuple(
            _table_change(":".join(key), old_tables.get(key), new_tables.get(key))
            for key in sorted(old_tables.keys() | new_tables.keys())
            if key[0] not in unread and not _same(old_tables.get(key), new_tables.get(key))
        ),
        unread=unread,
    )


def _contents(state: State) -> dict[str, File]:
    """Without SQLite's side files, which even a query can leave."""
    beside = {path + ending for path in state.databases for ending in SIDE_FILES}
    return {path: file for path, file in state.files.items() if path not in beside}


def _only_in(these: Mapping[str, File], those: Mapping[str, File]) -> tuple[str, ...]:
    parents = {path.rpartition("/")[0] for path in these}
    return tuple(sorted(these.keys() - those.keys() - parents))


def _differs(path: str, before: State, after: State) -> bool:
    old, new = before.files[path], after.files[path]
    if path in before.databases and path in after.databases:  # whose bytes say little about their rows
        was, now = before.databases[path], after.databases[path]
        return old.mode != new.mode or not all(_same(was.get(name), now.get(name)) for name in was | now)
    return old != new


def _same(old: Table | None, new: Table | None) -> bool:
    return (
        old is not None and new is not None and (old.definition, old.digest) == (new.definition, new.digest)
    )


def _tables(state: State) -> dict[tuple[str, str], Table]:
    return {(path, name): table for path, held in state.databases.items() for name, table in held.items()}


def _table_change(name: str, before: Table | None, after: Table | None) -> TableChange:
    change: Change = "added" if before is None else "removed" if after is None else "modified"
    redefined = before is not None and after is not None and before.definition != after.definition
    old, new = before.rows if before else {}, after.rows if after else {}
    if old is None or new is None:
        return TableChange(name=name, change=change, redefined=redefined)
    added = [f"+ {row}" for key, row in new.items() if key not in old]
    modified = [f"~ {old[key]} -> {row}" for key, row in new.items() if old.get(key, row) != row]
    removed = [f"- {row}" for key, row in old.items() if key not in new]
    return TableChange(
        name=name,
        change=change,
        redefined=redefined,
        added=len(added),
        modified=len(modified),
        removed=len(removed),
        examples=(*added[:_EXAMPLES], *modified[:_EXAMPLES], *removed[:_EXAMPLES]),
    )
