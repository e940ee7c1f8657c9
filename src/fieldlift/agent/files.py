"""Copies a person's files into a sandbox, and the changed ones back out. No link is followed either way."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fieldlift.errors import InputError
from fieldlift.sandbox import Sandbox, State, work_path


def gather(paths: Sequence[Path], most_mb: int) -> dict[str, bytes]:
    """A file goes in under its name. A folder's files go in under their paths within it."""
    found: dict[str, bytes] = {}
    room = most_mb << 20
    for path in paths:
        try:
            for name, file in _files(path):
                if name in found:
                    raise InputError(f"Two files would be {name} in the sandbox. Give --copy for only one.")
                if (room := room - file.stat().st_size) < 0:
                    raise InputError(f"The files need more than {most_mb} MB. Raise --disk, or use --mount.")
                found[name] = file.read_bytes()
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check --copy.") from None
    return found


def _files(path: Path) -> Iterator[tuple[str, Path]]:
    def refuse(error: OSError) -> None:
        raise error

    if path.is_file():
        yield path.name, path
        return
    for folder, _, names in os.walk(path, onerror=refuse):
        for file in (Path(folder, name) for name in names):
            if file.is_file() and not file.is_symlink():
                yield file.relative_to(path).as_posix(), file


def require_room(folder: Path) -> None:
    """Says before the work is done, and not after, that it cannot be kept there."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)):
        raise InputError(f"{nearest.absolute()} is no folder that can be written to. Give another --out.")
    if nearest == folder and any(folder.iterdir()):
        raise InputError(f"{folder} is in use, and nothing is ever overwritten. Give --out a new folder.")


def hand_back(sandbox: Sandbox, state: State, paths: Sequence[str], folder: Path) -> list[str]:
    """Writes the regular files among these to the folder, and returns their paths.

    A SQLite database brings its log, which holds the latest rows if its writer never closed it.
    """
    logs = [path + ending for path in paths if path in state.databases for ending in ("-wal", "-journal")]
    written = []
    for path in [*paths, *(log for log in logs if log in state.files)]:
        if state.files[path].kind == "file" and (content := sandbox.read(path)) is not None:
            target = folder / work_path(path)
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.touch(0o777 if state.files[path].mode & 0o100 else 0o666, exist_ok=False)
                target.write_bytes(content)
            except OSError as error:
                raise InputError(
                    f"{target} cannot be written: {error.strerror}. Give another --out."
                ) from None
            written.append(path)
    return written
