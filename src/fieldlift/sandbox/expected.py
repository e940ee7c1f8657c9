"""Checks a difference against what a task expects, and what it must not touch."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct

from fieldlift.sandbox.records import SandboxError
from fieldlift.sandbox.settings import WORK
from fieldlift.sandbox.state import CHANGES, NO_PYTHON, Difference

Count = Annotated[int, Meta(ge=0)]


class Rows(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Exact numbers of rows. One that is left out may be anything."""

    added: Count | None = None
    modified: Count | None = None
    removed: Count | None = None


class Expected(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each pattern names files (`logs/*.gz`), a folder with all it holds, or tables (`shop.db:orders`)."""

    added: tuple[str, ...] = ()
    modified: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    rows: dict[str, Rows] = {}  # by table
    untouched: tuple[str, ...] = ()
    only: bool = False  # nothing may change but what is named here
    allowed: tuple[str, ...] = ()  # with `only`: what may change, but need not


def verify(found: Difference, expected: Expected) -> list[str]:
    """One sentence for each expectation that was not met. What could not be read never passes.

    If the sandbox is to blame for that, it raises a `SandboxError`.
    """
    changes = [(path, change) for change in CHANGES for path in getattr(found, change)]
    changes += [(table.name, table.change) for table in found.tables]
    wanted = [(pattern, change) for change in CHANGES for pattern in getattr(expected, change)]
    named = [*(pattern for pattern, _ in wanted), *expected.rows, *expected.allowed]
    problems = [
        f"{pattern} should have been {change}, and was not."
        for pattern, change in wanted
        if not any(did == change and _matches(name, [pattern]) for name, did in changes)
    ]
    problems += _wrong_rows(found, expected)
    # A database may change as a file where one of its tables is meant to.
    holders = {table.name.rpartition(":")[0] for table in found.tables if _matches(table.name, named)}
    for name, change in changes:
        if _matches(name, expected.untouched):
            problems.append(f"{name} must not be touched, and was {change}.")
        elif expected.only and name not in holders and not _matches(name, named):
            problems.append(f"{name} was {change}, which the task does not expect.")
    databases = [pattern.rpartition(":")[0] for pattern in (*named, *expected.untouched) if ":" in pattern]
    for path, why in found.unread.items():
        if path == "." or _matches(path, databases):
            if why == NO_PYTHON:
                raise SandboxError(f"{path} cannot be checked: {why}. Use an image or a host that has it.")
            problems.append(f"The state of {WORK if path == '.' else path} is unknown: {why}.")
    return problems


def _wrong_rows(found: Difference, expected: Expected) -> Iterator[str]:
    for pattern, rows in expected.rows.items():
        tables = [table for table in found.tables if _matches(table.name, [pattern])]
        for change in CHANGES:
            counts = [getattr(table, change) for table in tables]
            if (wanted := getattr(rows, change)) is None:
                continue
            if None in counts:
                yield f"{pattern} changed, and is too large for its {change} rows to be counted."
            elif sum(counts) != wanted:
                yield f"Rows {change} in {pattern}: {sum(counts)}, where {wanted} was expected."


def _matches(name: str, patterns: Iterable[str]) -> bool:
    for given in patterns:
        pattern = given.removeprefix(f"{WORK}/").removeprefix("./").rstrip("/")
        if pattern in (name, ".", WORK) or any(fnmatchcase(name, pattern + end) for end in ("", "[/:]*")):
            return True
    return False
