"""Where an export goes. Names are relative, with `/` between their parts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from fieldlift.errors import InputError
from fieldlift.ingest import buckets


class Destination(Protocol):
    def names(self, folder: str) -> list[str]:
        """The names of the files below a folder, which need not exist."""

    def write(self, name: str, data: bytes) -> None: ...

    def move(self, name: str, to: str) -> None: ...

    def remove(self, name: str) -> None:
        """Removes the file, if it is there."""


def at(path: Path) -> Destination:
    if buckets.is_url(path):
        return _Prefix(buckets.Bucket(path))
    if path.parts and path.parts[0].endswith(":") and not path.drive:
        raise InputError(f"An export cannot go to {path.parts[0]}//. Give a folder, or s3://BUCKET/PREFIX.")
    return _Folder(path.expanduser())


class _Prefix:
    def __init__(self, bucket: buckets.Bucket) -> None:
        self._bucket, self._top = bucket, bucket.prefix and f"{bucket.prefix}/"

    def names(self, folder: str) -> list[str]:
        return [each.key.removeprefix(self._top) for each in self._bucket.objects(f"{self._top}{folder}/")]

    def write(self, name: str, data: bytes) -> None:
        self._bucket.upload(self._top + name, data)

    def move(self, name: str, to: str) -> None:
        self._bucket.move(self._top + name, self._top + to)

    def remove(self, name: str) -> None:
        self._bucket.remove(self._top + name)


class _Folder:
    """Only their owner can read the files, as with the store."""

    def __init__(self, top: Path) -> None:
        self._top = top

    def names(self, folder: str) -> list[str]:
        found = (self._top / folder).rglob("*")
        with self._explaining():
            return [path.relative_to(self._top).as_posix() for path in found if path.is_file()]

    def write(self, name: str, data: bytes) -> None:
        with self._explaining(), open(self._made(name), "wb", opener=_private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())

    def move(self, name: str, to: str) -> None:
        with self._explaining():
            (self._top / name).replace(self._made(to))
        self._prune(name)

    def remove(self, name: str) -> None:
        with self._explaining():
            (self._top / name).unlink(missing_ok=True)
        self._prune(name)

    def _made(self, name: str) -> Path:
        (path := self._top / name).parent.mkdir(parents=True, exist_ok=True)
        return path

    def _prune(self, name: str) -> None:
        """A folder goes with its last file."""
        if "/" in name:
            with suppress(OSError):
                (self._top / name).parent.rmdir()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{error.filename or self._top} cannot be written: {error.strerror}. "
                "Put that right and run the command again, or name another folder."
            ) from None


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
