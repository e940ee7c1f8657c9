"""The git working tree before and after a launch, as evidence of what the agent changed."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_PATIENCE = 1  # seconds; in a larger repository the agent starts without this evidence
_MOST_FILES = 200


@dataclass(frozen=True)
class Tree:
    top: Path
    commit: str | None
    dirty: dict[str, tuple[int, int] | None]  # each uncommitted file's size and time


def snapshot(folder: Path) -> Tree | None:
    top = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    listing = ("status", "--porcelain=v2", "--branch", "--no-renames", "-uall", "-z")
    if top is None or (status := _git(top, *listing)) is None:
        return None
    commit, dirty = None, {}
    for line in status:
        if line.startswith("# branch.oid ") and "(" not in line:
            commit = line.split()[-1]
        elif fields := {"1": 8, "u": 10, "?": 1}.get(line[0]):
            name = line.split(" ", fields)[-1]
            dirty[name] = _stamp(top / name)
    return Tree(top, commit, dirty)


def changes(before: Tree) -> dict[str, Any] | None:
    if not (after := snapshot(before.top)):
        return None
    names = before.dirty.keys() | after.dirty.keys()
    if after.commit and after.commit != before.commit:
        listing = ("diff", before.commit) if before.commit else ("ls-tree", "-r")
        names |= set(_git(before.top, *listing, "--name-only", "-z", after.commit) or ())
    # A file that was uncommitted before and is the same on disk was not the agent's work.
    changed = sorted(n for n in names if n not in before.dirty or before.dirty[n] != _stamp(before.top / n))
    return {
        "before": {"commit": before.commit, "uncommitted": len(before.dirty)},
        "after": {"commit": after.commit, "uncommitted": len(after.dirty)},
        "changed": len(changed),
        "files": [os.fsencode(name).decode(errors="replace") for name in changed[:_MOST_FILES]],
    }


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None


def _git(top: Path, *arguments: str) -> list[str] | None:
    # Neither take the index's lock from the agent, nor run a program that the repository names.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            command, cwd=top, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, check=True
        )
        return list(filter(None, os.fsdecode(done.stdout).split("\0")))
    return None
