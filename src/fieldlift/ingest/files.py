"""A file to read, wherever it lies, and how to tell that it has changed."""

import glob
import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from fieldlift import store
from fieldlift.session import stable_key


@dataclass(frozen=True)
class File:
    name: Path  # in messages; a member's is its archive's, and then its own
    path: Path  # where its bytes are, beside its siblings
    place: str = ""  # what the store knows it by; empty for what cannot be read twice
    stamp: str = ""
    size: int = 0
    refusal: str | None = None  # why it cannot be read, if that is known already
    write: Callable[[IO[bytes]], None] | None = None  # gives its bytes, if they lie in no one file
    person: str | None = None
    home: str | None = None  # the owner of the folder that it was found in

    @classmethod
    def at(cls, path: Path) -> "File":
        place = os.path.realpath(path)
        try:
            status = path.stat()
        except OSError as error:
            return cls(path, path, place, refusal=cannot_open(error))
        if stat.S_ISDIR(status.st_mode):
            return cls(path, path, place, refusal="a folder that cannot be listed")
        if not stat.S_ISREG(status.st_mode):
            return cls(path, path, place, refusal="not a regular file")
        # A SQLite database changes through the journal beside it.
        stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {_state(f'{place}-wal')}"
        return cls(path, path, place, stamp, status.st_size)

    @cached_property
    def ref(self) -> int:
        return store.ref(os.fsencode(self.place).hex())

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if self.write is None:
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="fieldlift-") as folder:
            with (path := Path(folder, self.name.name)).open("wb") as copy:
                self.write(copy)
            yield path


def side_patterns(path: Path, patterns: Sequence[str]) -> list[str]:
    """A reader's patterns, for this log."""
    stem = glob.escape(path.name.partition(".")[0])
    return [pattern.replace("{stem}", stem) for pattern in patterns]


def side_stamp(path: Path, patterns: Sequence[str]) -> str:
    """What changes when a log's side files do."""
    names = (glob.glob(pattern, root_dir=path.parent) for pattern in side_patterns(path, patterns))  # noqa: PTH207
    states = sorted((name, _state(path.parent / name)) for group in names for name in group)
    return stable_key(states) if states else ""


def cannot_open(error: OSError) -> str:
    return f"it cannot be opened: {error.strerror or error}"


def _state(path: Path | str) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
