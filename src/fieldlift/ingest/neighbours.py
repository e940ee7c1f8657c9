"""The files that a reader opens beside a log, which must go along when the log is read in another place."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from fieldlift.ingest.files import side_patterns
from fieldlift.readers import Reader, benchmarks, recognised

# The files directly in a folder whose names match a pattern. They are on disk by the time that it returns.
Find = Callable[[Path, str], list[Path]]


def reader_of(log: Path, readers: Sequence[Reader]) -> Reader | None:
    """Also of a file that is read through another, since only that other's presence says so."""
    with suppress(Exception):  # reading it will say what is wrong
        return recognised(log, readers)
    return None


def matching(log: Path, patterns: Sequence[str], find: Find) -> list[Path]:
    return [path for pattern in side_patterns(log, patterns) for path in _glob(find, log.parent, pattern)]


def needed(log: Path, reader: Reader | None, find: Find) -> set[Path]:
    glob = partial(_glob, find)
    found = set(benchmarks.trial_files(log, glob))
    if reader:
        found.update(matching(log, reader.side_files, find), reader.linked_files(log, glob))
    return found


def _glob(find: Find, start: Path, pattern: str) -> list[Path]:
    folder, name = os.path.split(os.path.normpath(start / pattern))
    return find(Path(folder), name)
