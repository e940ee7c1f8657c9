"""A git repository that the user named. A log chooses only among its commits."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from fieldlift.errors import InputError
from fieldlift.session import Header, names

_COMMIT = re.compile(r"[\da-f]{7,64}")
_BRANCH = re.compile(r"\w[\w./+-]{0,200}")


@dataclass(frozen=True)
class Snapshot:
    repository: "Repository"
    commit: str
    time: float  # changes made after this are not in it
    folder: str  # the one within the repository that the session worked in

    def write(self, file: IO[bytes]) -> None:
        tree = f"{self.commit}:{self.folder}" if self.folder else self.commit
        command = ["git", "-C", self.repository.path, "archive", "--format=tar.gz", tree]
        if (ran := subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=False)).returncode:
            why = ran.stderr.decode(errors="replace").strip()
            raise InputError(f"git cannot pack {self.commit[:12]}: {why}. Check --repo.")


class Repository:
    def __init__(self, path: Path) -> None:
        if not shutil.which("git"):
            raise InputError("--repo needs git, which is not on the PATH. Install it.")
        self.path = str(path)
        if not (top := self._git("rev-parse", "--show-toplevel")):
            raise InputError(f"{path} is no git repository that you can use. Give --repo a clone's folder.")
        self.path, self._remote = top, names.project_remote(self._git("remote", "get-url", "origin"))

    def snapshot(self, header: Header, time: float | None, *, has_moved: bool) -> Snapshot | None:
        """The logged commit. Failing that, or if the session has committed since, the last one by then."""
        folder = names.project_folder(header.folder) if header.folder else ""
        logged = _COMMIT.fullmatch(header.commit or "") and self._resolved(header.commit or "")
        is_within = f"{folder}/".startswith(f"{self.path}/")
        if not (logged or is_within or self._has_name_of(header, folder)):
            return None
        within = folder[len(self.path) + 1 :] if is_within else ""
        if time and (has_moved or not logged) and (last := self._last_commit(header.branch or "", time)):
            return self._of(*last, within)
        return self._of(logged, 0, within) if logged else None

    def _last_commit(self, branch: str, time: float) -> tuple[str, float] | None:
        """The branch's last commit by this time, and its own time. HEAD stands in for an unknown branch."""
        refs = [branch, f"origin/{branch}"] if _BRANCH.fullmatch(branch) else []
        tip = next(filter(None, map(self._resolved, refs)), "HEAD")
        before = f"--before={datetime.fromtimestamp(int(time), UTC).isoformat()}"
        found = self._git("rev-list", "-1", "--first-parent", "--timestamp", before, tip, "--").split()
        return (found[1], float(found[0])) if found else None

    def _of(self, commit: str, time: float, folder: str) -> Snapshot | None:
        has_folder = "\0" not in folder and self._git("cat-file", "-t", f"{commit}:{folder}") == "tree"
        return Snapshot(self, commit, time, folder) if has_folder else None

    def _has_name_of(self, header: Header, folder: str) -> bool:
        if header.remote and self._remote:
            return names.project_remote(header.remote) == self._remote
        return Path(self.path).name in {(name or "").rpartition("/")[2] for name in (header.project, folder)}

    def _resolved(self, name: str) -> str:
        return self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    def _git(self, *words: str) -> str:
        """What git prints, or an empty string if it fails."""
        ran = subprocess.run(["git", "-C", self.path, *words], capture_output=True, check=False)
        return "" if ran.returncode else ran.stdout.decode(errors="surrogateescape").strip()
