"""A bucket's objects as files. They are on disk a few at a time, in folders as their keys say."""

import errno
import fnmatch
import glob
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from fieldlift.errors import InputError
from fieldlift.ingest import neighbours, packing
from fieldlift.ingest.buckets import TRANSFERS, Bucket, Object, ObjectError, Url
from fieldlift.ingest.files import File
from fieldlift.ingest.finding import is_clutter
from fieldlift.readers import Reader
from fieldlift.session import stable_key

ROUND_SIZE, _ROUND_FILES = 256 * 2**20, 5000  # what is downloaded before it is read

_ODD = {"": "%2F", ".": "%2E", "..": "%2E%2E"}  # what a key may have between slashes, and a path may not
_LONGEST_NAME = 200  # bytes


class Mirror:
    def __init__(self, scratch: Path) -> None:
        self._root = scratch / "buckets"
        self._folders = defaultdict[Path, dict[str, tuple[Bucket, Object]]](dict)
        self._matches: dict[tuple[Path, str], list[Path]] = {}
        self._present: set[Path] = set()

    def listed(self, url: Path) -> list[File]:
        bucket, files = Bucket(url), []
        found = _named(bucket)
        folders = {each.key[: slash.start()] for each in found for slash in re.finditer("/", each.key)}
        for each in found:
            path = self._root.joinpath(bucket.name, *map(_safe, parts := _parts(each.key)))
            name = Url(*url.parts[:2], *parts)
            is_taken = self._folders[path.parent].get(path.name, (bucket, each))[1] != each
            if is_taken or each.key in folders:  # unlike a disk, a bucket can hold both `a` and `a/b`
                path = path.with_name(f"{stable_key(each.key)}-{path.name}")
                name = name.with_name(f"{name.name} (2)") if is_taken else name
            self._folders[path.parent][path.name] = bucket, each
            if not any(map(is_clutter, each.key[len(bucket.prefix) :].split("/"))):
                place = f"{bucket.endpoint}/{bucket.name}/{each.key}"
                files.append(File(name, path, place, f"{each.size} {each.etag}", each.size))
        return files

    def side_stamp(self, log: File, patterns: Sequence[str]) -> list[Object]:
        """What changes when a log's side files do. It takes no download."""
        paths = neighbours.matching(log.path, patterns, self._matching)
        return [self._folders[path.parent][path.name][1] for path in paths]

    def rounds(self, files: Sequence[File], readers: Sequence[Reader]) -> Iterator[list[File]]:
        """The files with their bytes on disk, where they stay until the next round is asked for."""
        for wanted in _grouped(files):
            try:
                with ThreadPoolExecutor(TRANSFERS) as threads:
                    try:
                        fetched = list(threads.map(self._fetched, wanted))
                    finally:
                        threads.shutdown(cancel_futures=True)
                yield [self._with_side_files(file, readers) for file in fetched]
            finally:
                shutil.rmtree(self._root, ignore_errors=True)
                self._present.clear()

    def _matching(self, folder: Path, pattern: str) -> list[Path]:
        names = self._folders.get(folder, {})
        if not glob.has_magic(pattern):
            return [folder / pattern] * (pattern in names)
        if (folder, pattern) not in self._matches:
            self._matches[folder, pattern] = [folder / name for name in fnmatch.filter(names, pattern)]
        return self._matches[folder, pattern]

    def _fetched(self, file: File) -> File:
        try:
            self._download(file.path)
            if file.write:  # it is joined from its parts
                self._find(file.path.parent, f"{file.path.name}.*")
        except ObjectError as error:
            return replace(file, refusal=str(error).removeprefix(f"{file.name} "))
        return file

    def _with_side_files(self, file: File, readers: Sequence[Reader]) -> File:
        try:
            if not file.refusal:
                neighbours.needed(file.path, neighbours.reader_of(file.path, readers), self._find)
        except ObjectError as error:
            return replace(file, refusal=str(error))
        return file

    def _find(self, folder: Path, pattern: str) -> list[Path]:
        for path in (paths := self._matching(folder, pattern)):
            self._download(path)
        return paths

    def _download(self, path: Path) -> None:
        if path in self._present:
            return
        bucket, wanted = self._folders[path.parent][path.name]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # Never over another: on some disks, two names that differ in case are one file.
            with path.open("xb") as copy:
                try:
                    copy.writelines(bucket.download(wanted.key))
                except ObjectError:
                    copy.close()
                    path.unlink()
                    raise
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(
                    f"There is no room for s3://{bucket.name}/{wanted.key} in {tempfile.gettempdir()}. "
                    "Set TMPDIR to another place, and run the command again."
                ) from None
            raise ObjectError(f"s3://{bucket.name}/{wanted.key} cannot be saved ({error.strerror})") from None
        self._present.add(path)


def _named(bucket: Bucket) -> list[Object]:
    """The objects in the prefix's folder, else the one with that key, else those whose keys start so."""
    found = list(bucket.objects(bucket.prefix and f"{bucket.prefix}/"))
    if not found and bucket.prefix:
        found = list(bucket.objects(bucket.prefix))
        found = [each for each in found if each.key == bucket.prefix] or found
    # In the order of a folder, where a log's subagents come just before it.
    return sorted(found, key=lambda each: _parts(each.key))


def _grouped(files: Sequence[File]) -> Iterator[list[File]]:
    held, size = list[File](), 0
    for job in packing.jobs(files):
        held, size = held + job, size + sum(file.size for file in job)
        if size >= ROUND_SIZE or len(held) >= _ROUND_FILES:
            yield held
            held, size = [], 0
    if held:
        yield held


def _safe(name: str) -> str:
    """A name that is one file's on every system."""
    plain = "".join(quote(c, safe="") if c in '\\:*?"<>|' or c < " " else c for c in name)
    return plain if len(plain.encode()) <= _LONGEST_NAME else f"{stable_key(name)}-{plain[-40:]}"


def _parts(key: str) -> list[str]:
    return [_ODD.get(part, part) for part in key.split("/")]
