"""A side's sandbox, and the files that the model made in it."""

from collections.abc import Mapping
from dataclasses import dataclass

from fieldlift.arena.blind import Blind
from fieldlift.errors import InputError
from fieldlift.sandbox import Settings, difference, open_sandbox

SETTINGS = Settings(disk_mb=128)
MOST_RESULTS, RESULTS_MB = 50, 20


@dataclass(frozen=True)
class OutputFile:
    name: str
    content: bytes


@dataclass(frozen=True)
class Results:
    """Copies, by number. So no request ever names a path, and a download outlives the sandbox."""

    exact: Mapping[int, OutputFile]
    blind: Mapping[int, OutputFile]
    left_out: int = 0


class Workspace:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.box = open_sandbox(SETTINGS)
        self._numbers: dict[str, int] = {}
        try:
            self.box.put(files)
            self._before = self.box.snapshot()
        except BaseException:
            self.box.close()
            raise

    def results(self, blind: Blind) -> Results:
        """The regular files that are new or changed, shallowest first. Background jobs are ended."""
        self.box.stop()
        changes = difference(self._before, after := self.box.snapshot())
        paths = [path for path in (*changes.added, *changes.modified) if after.files[path].kind != "folder"]
        exact, room = {}, RESULTS_MB << 20
        for path in sorted(paths, key=lambda path: (path.count("/"), path))[:MOST_RESULTS]:
            if (content := self._read(path)) is not None and len(content) <= room:
                exact[self._numbers.setdefault(path, len(self._numbers) + 1)] = OutputFile(path, content)
                room -= len(content)
        hidden = {
            n: OutputFile(blind.path(made.name), blind.content(made.content)) for n, made in exact.items()
        }
        return Results(exact, hidden, len(paths) - len(exact))

    def _read(self, path: str) -> bytes | None:
        try:
            return self.box.read(path)
        except InputError:  # a name that is no text
            return None
