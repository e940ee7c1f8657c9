"""Sends logs to workers that cannot see this machine's files."""

import fnmatch
import glob
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import zstandard

from fieldlift.errors import InputError
from fieldlift.ingest import neighbours
from fieldlift.ingest.files import File
from fieldlift.ingest.packing import Batch
from fieldlift.ingest.workers import Here
from fieldlift.readers import Log, Reader, UnreadableError

LARGEST = 64 * 2**20  # bytes of a log with its side files. A larger one would not be read as a stream.

Content = tuple[bytes, int]  # compressed, and when it was changed


@dataclass(frozen=True)
class Shipment:
    files: list[File]  # with absolute paths
    contents: dict[Path, Content]  # of those files and their side files


def shipments(jobs: Iterable[Sequence[File]], readers: Sequence[Reader]) -> Iterator[Shipment | Here]:
    """The same files in the same order. Those that cannot travel are read by this process."""
    for job in jobs:
        load, find = Shipment([], {}), _finder()
        for file in job:
            if (contents := _contents(file, readers, find, load)) is not None:
                load.files.append(replace(file, path=_absolute(file.path)))
                load.contents.update(contents)
            if contents is None or sum(len(data) for data, _ in load.contents.values()) > LARGEST:
                yield from [load] if load.files else []
                yield from [Here([file])] if contents is None else []
                load = Shipment([], {})
        if load.files:
            yield load


def unloaded(
    read: Callable[[Sequence[File]], Iterator[Batch]], job: Shipment | list[File]
) -> Iterator[Batch]:
    """Reads a job's files. A shipment's are laid out as they were, since readers go by folders' names."""
    if not isinstance(job, Shipment):
        yield from read(job)
        return
    with tempfile.TemporaryDirectory(prefix="fieldlift-") as folder:

        def landed(path: Path) -> Path:
            return Path(folder, *path.parts[1:])

        for path, content in job.contents.items():
            _write(landed(path), content)
        yield from read([replace(file, path=landed(file.path)) for file in job.files])


def _write(path: Path, content: Content) -> None:
    data, changed = content
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(zstandard.decompress(data))
        os.utime(path, ns=(changed, changed))  # it is part of a side file's stamp
    except OSError as error:
        raise InputError(
            f"{path.name} cannot be saved in {tempfile.gettempdir()}: {error.strerror}. "
            "Make room there, or start the worker with another TMPDIR, and run the command again."
        ) from None


def _contents(
    file: File, readers: Sequence[Reader], find: neighbours.Find, load: Shipment
) -> dict[Path, Content] | None:
    """What the shipment lacks for this file, or None if it cannot travel."""
    if file.write or file.size > LARGEST:
        return None
    reader = neighbours.reader_of(log := _absolute(file.path), readers)
    with suppress(OSError, UnreadableError):  # reading it here will say what is wrong
        # A database may be in use, and only SQLite can take a sound copy of it.
        if reader and (reader.is_in_project or Log(log).head().startswith(b"SQLite format 3\0")):
            return None
        lacking = {log, *neighbours.needed(log, reader, find)} - load.contents.keys()
        states = {path: path.stat() for path in lacking}
        if sum(state.st_size for state in states.values()) <= LARGEST:
            return {
                path: (zstandard.compress(path.read_bytes(), 1), state.st_mtime_ns)
                for path, state in states.items()
            }
    return None


def _finder() -> neighbours.Find:
    @cache
    def find(folder: Path, pattern: str) -> list[Path]:
        with suppress(OSError, ValueError):
            names = fnmatch.filter(os.listdir(folder), pattern) if glob.has_magic(pattern) else [pattern]  # noqa: PTH208
            return [folder / name for name in names if (folder / name).is_file()]
        return []

    return find


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100
