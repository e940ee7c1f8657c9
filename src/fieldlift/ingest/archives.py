"""Unpacks zip and tar files, also inside each other. Only plain files are written, in one folder."""

import errno
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from fieldlift.ingest.files import File
from fieldlift.ingest.finding import is_clutter
from fieldlift.readers import Log, Reader, UnreadableError, streams

MAX_DEPTH = 4
MAX_MEMBERS = 500_000
SUFFIX = re.compile(r"(?:\.(?:zip|tar|tgz|tzst|gz|zst))+$", re.I)

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# What cannot be read as a stream out of a compressed file: zip, SQLite, and gzip or zstd once more
_NEED_A_FILE = (*_ZIP, b"SQLite format 3\0", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")
_OTHER_ZIPS = (".jar", ".whl", ".docx", ".xlsx", ".pptx", ".odt", ".ods", ".npz", ".apk", ".epub", ".vsix")
_DAMAGE = (*streams.DAMAGE, tarfile.TarError, zipfile.BadZipFile, ValueError, NotImplementedError)


@dataclass(frozen=True)
class _Member:
    name: str  # empty for the content of a compressed file
    size: int
    open: Callable[[], Any] | None  # None for a link or a device


_Lister = Callable[[Path], Iterator[_Member]]


def unpacked(file: File, scratch: Path, readers: Sequence[Reader]) -> list[File]:
    """The files inside, or the file itself if it is no archive."""
    try:
        return list(_Unpacking(scratch, readers, file.size).files(file, 0))
    except UnreadableError as error:
        return [replace(file, refusal=str(error))]


@dataclass
class _Unpacking:
    """The limits count for everything inside one archive, however deep."""

    scratch: Path
    readers: Sequence[Reader]
    packed: int
    size: int = 0
    members: int = 0

    def files(self, file: File, depth: int) -> Iterator[File]:
        if not (lister := self._lister(file)):
            if depth and not file.refusal and streams.is_compressed(file.path):
                self._spend(streams.expanded_size(file.path))
            yield file
            return
        if depth == MAX_DEPTH:
            raise UnreadableError(f"it holds archives more than {MAX_DEPTH} deep; unpack it first")
        folder, members = Path(tempfile.mkdtemp(dir=self.scratch)), []
        try:
            for member in lister(file.path):
                self._spend(member.size)
                members += self._written(file, member, folder)
        except (OSError, *_DAMAGE):
            members.append(replace(file, refusal="the archive is damaged or cut off; the rest was not read"))
        for inner in members or [replace(file, refusal="the archive is empty")]:
            yield from self.files(inner, depth + 1)

    def _lister(self, file: File) -> _Lister | None:
        if file.refusal or file.write or file.name.suffix.lower() in _OTHER_ZIPS:
            return None
        with suppress(OSError, UnreadableError):  # reading it will say what is wrong
            head = Log(file.path).head()
            if head[257:262] == b"ustar" and b"\0" in head[:257]:
                return _tar
            if head.startswith(_NEED_A_FILE) and streams.is_compressed(file.path):
                return _compressed
            if head.startswith(_ZIP) and not any(reader.knows_head(head) for reader in self.readers):
                return _zip
        return None

    def _spend(self, size: int) -> None:
        self.size, self.members = self.size + size, self.members + 1
        streams.check_expansion(self.size, self.packed)
        if self.members > MAX_MEMBERS:
            raise UnreadableError(f"it holds more than {MAX_MEMBERS:,} files; unpack it first")

    def _written(self, archive: File, member: _Member, folder: Path) -> list[File]:
        parts = PurePosixPath(member.name.replace("\\", "/").lstrip("/")).parts
        # A file of clutter is written, though never read, since it may be a database's journal.
        if any(map(is_clutter, parts[:-1])):
            return []
        file = replace(archive, name=archive.name.joinpath(*parts), size=member.size)
        if ".." in parts or not folder.joinpath(*parts).is_relative_to(folder):
            return [replace(file, refusal="its name leads out of the archive")]
        if member.open is None:
            return [replace(file, refusal="a link or a device, which is not followed inside an archive")]
        # A name that comes again goes into another folder, so that neither file is lost.
        paths = (folder.joinpath(str(n), *parts or [archive.name.stem]) for n in count())
        try:
            again, path = next((n, path) for n, path in enumerate(paths) if not path.exists())
            path.parent.mkdir(parents=True, exist_ok=True)
            with member.open() as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        except RuntimeError:
            return [replace(file, refusal="it is encrypted, or packed in a rare way; unpack it first")]
        except OSError as error:
            if error.errno == errno.ENOSPC:
                reason = (
                    f"there is no room to unpack it in {self.scratch.parent}; set TMPDIR to another place"
                )
                raise UnreadableError(reason) from None
            return [replace(file, refusal=f"it cannot be unpacked: {error.strerror or error}")]
        except _DAMAGE:
            return [replace(file, refusal="it is damaged or cut off")]
        name = file.name.with_name(f"{file.name.name} ({again + 1})") if again else file.name
        place = archive.place and f"{archive.place}/{path.relative_to(folder)}"
        return [] if parts and is_clutter(parts[-1]) else [replace(file, name=name, path=path, place=place)]


def _zip(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        streams.check_expansion(sum(info.file_size for info in archive.infolist()), path.stat().st_size)
        for info in archive.infolist():
            if not info.filename.endswith(("/", "\\")):
                is_link = stat.S_ISLNK(info.external_attr >> 16)
                open = None if is_link else partial(_unzipped, archive, info)
                yield _Member(info.filename, info.file_size, open)


def _unzipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> IO[bytes]:
    # With any other method, zipfile expands a whole block in memory, however large it turns out.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError
    return archive.open(info)


def _tar(path: Path) -> Iterator[_Member]:
    size = streams.expanded_size(path) if streams.is_compressed(path) else path.stat().st_size
    # Zeros mark a tar file's end, and people join several with `cat`.
    with (
        streams.decompressed(path) as data,
        tarfile.open(fileobj=data, mode="r|", ignore_zeros=True) as archive,
    ):
        for info in archive:
            if not info.isdir():
                yield _Member(
                    info.name, info.size, partial(archive.extractfile, info) if info.isreg() else None
                )
    if size % tarfile.BLOCKSIZE:
        raise EOFError


def _compressed(path: Path) -> Iterator[_Member]:
    with streams.decompressed(path) as data:
        yield _Member("", streams.expanded_size(path), lambda: data)
