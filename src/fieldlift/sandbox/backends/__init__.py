"""Chooses and starts a back end. None of them is the host itself."""

import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import cast

from msgspec import Struct

from fieldlift.sandbox import process
from fieldlift.sandbox.backends.base import Backend
from fieldlift.sandbox.records import SandboxError, SandboxUnavailable
from fieldlift.sandbox.settings import MB, Settings

_BUILT_IN = {
    "bubblewrap": "bubblewrap.Bubblewrap",
    "docker": "containers.Docker",
    "podman": "containers.Podman",
}
_GROUP = "fieldlift.sandboxes"


class Availability(Struct, frozen=True):
    backend: str
    problem: str | None  # why it does not work here, and what to do


def start(settings: Settings) -> tuple[str, Backend]:
    """`auto` takes the first built-in one that works. An outside one must be asked for by name."""
    for mount in settings.mounts:
        if not Path(mount.source).exists():
            raise SandboxUnavailable(f"Cannot mount {mount.source}: it does not exist. Check the path.")
    problems = []
    for name in _BUILT_IN if settings.backend == "auto" else [settings.backend]:
        backend = _load(name)
        try:
            return name, backend(settings)
        except SandboxUnavailable as error:
            problems.append(f"  {name}: {error}")
    raise SandboxUnavailable("\n".join(["No sandbox could start, so nothing was run.", *problems]))


def availability(image: str | None = None) -> list[Availability]:
    """Whether each back end works here, found by running a shell in it."""
    found = []
    for name in _names():
        try:
            settings = Settings(image=None if name == "bubblewrap" else image)
            with closing(_load(name)(settings)) as backend:
                tried = process.collect(backend.shell(""), b"exit 0\n", 60, MB, backend.stop)
                said = tried.stderr.decode(errors="replace").strip()
                problem = f"No shell starts in it: {said}" if tried.exit_code else None
                found.append(Availability(name, problem))
        except SandboxError as error:
            found.append(Availability(name, str(error)))
    return found


def _names() -> list[str]:
    from importlib.metadata import entry_points

    return [*_BUILT_IN, *sorted(entry_points(group=_GROUP).names - _BUILT_IN.keys())]


def _load(name: str) -> type[Backend]:
    if sys.platform == "win32":
        raise SandboxUnavailable("Sandboxes need Linux or macOS. On Windows, run fieldlift in WSL 2.")
    if name in _BUILT_IN:
        module, _, member = _BUILT_IN[name].partition(".")
        return cast(type[Backend], getattr(import_module(f"{__name__}.{module}"), member))
    from importlib.metadata import entry_points

    for entry in entry_points(group=_GROUP, name=name):
        try:
            return cast(type[Backend], entry.load())
        except Exception as error:
            raise SandboxUnavailable(f"The back end {name} cannot load: {error}. Reinstall it.") from None
    raise SandboxUnavailable(f"There is no back end {name!r}. Choose from: {', '.join(_names())}.")
