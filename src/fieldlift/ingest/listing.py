"""From the paths that a person names to files: in folders, on a git branch, in archives or in a pipe."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from fieldlift.errors import InputError
from fieldlift.ingest import archives, buckets, checkpoints, finding
from fieldlift.ingest.files import File
from fieldlift.ingest.mirror import Mirror

_PIPE = re.compile(r"/dev/stdin|/dev/fd/\d+|/proc/self/fd/\d+")  # as `<(command)` gives


def is_pipe(path: Path) -> bool:
    return path == finding.STDIN or bool(_PIPE.fullmatch(str(path)))


def listed(paths: Sequence[Path], scratch: Path | None = None, mirror: Mirror | None = None) -> list[File]:
    """Every file under the paths, once. With no paths, the logs in each agent's usual folders.

    What comes through a pipe is kept in `scratch`. A bucket's objects wait for `mirror` to fetch them.
    """
    if paths:
        local = finding.named([path for path in paths if not buckets.is_url(path)])
        found = [file for path in local for file in _under(path, scratch)]
        found += (file for path in paths if buckets.is_url(path) for file in _in_bucket(path, mirror))
    else:
        found = [File.at(path) for path in finding.usual_logs()]
    own = tuple(os.path.join(os.path.realpath(folder), "") for folder in finding.usual_folders())  # noqa: PTH118
    unique, home = {file.place or file.name: file for file in found}.values(), Path.home().name
    return [
        replace(file, home=home) if (file.place + os.sep).startswith(own) else file
        for file in checkpoints.checked_out(list(unique))
    ]


def with_people(files: Sequence[File], team: Path) -> list[File]:
    """Each file with the name of the team's subfolder or archive that it is in, if any."""
    inside = [_parts(file, team) for file in files]
    # People pack a team's folder itself as often as its content.
    tops = {parts[0] for parts in inside if parts}
    seconds = {parts[1] for parts in inside if len(parts) > 2 and not parts[1].startswith(".")}
    is_packed = archives.SUFFIX.search(team.name) if buckets.is_url(team) else not team.is_dir()
    if is_packed and len(tops) == 1 and (len(seconds) > 1 or tops == {_stem(team.name)}):
        inside = [parts[1:] for parts in inside]
    return [
        replace(file, person=_stem(parts[0])) if len(parts) > 1 else file
        for file, parts in zip(files, inside, strict=True)
    ]


def _parts(file: File, team: Path) -> tuple[str, ...]:
    name, top = (Path(os.path.abspath(path)) for path in (file.name, team))  # noqa: PTH100
    return name.relative_to(top).parts if name.is_relative_to(top) else ()


def _stem(name: str) -> str:
    return archives.SUFFIX.sub("", name)


def _under(path: Path, scratch: Path | None) -> Iterator[File]:
    if is_pipe(path):
        yield _spooled(path, scratch)
        return
    yield from checkpoints.on_branch(path)
    if not checkpoints.is_bare_repository(path):
        yield from map(File.at, finding.walk(path))


def _in_bucket(url: Path, mirror: Mirror | None) -> list[File]:
    if mirror is None:
        raise InputError(f"{buckets.restored(url)} cannot be watched. Ingest it on a schedule instead.")
    return mirror.listed(url)


def _spooled(pipe: Path, scratch: Path | None) -> File:
    if scratch is None:
        raise InputError("A pipe can be read only once. Save the log to a file, and name that.")
    is_stdin = pipe == finding.STDIN
    if is_stdin and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped in for `-` to read. Try `cat LOG | fieldlift ingest -`.")
    name, path = Path("standard input") if is_stdin else pipe, Path(tempfile.mkdtemp(dir=scratch), "log")
    try:
        with path.open("wb") as copy, nullcontext(sys.stdin.buffer) if is_stdin else pipe.open("rb") as given:
            shutil.copyfileobj(given, copy)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Name a file instead.") from None
    return File(name, path, size=path.stat().st_size)
