"""The options that say where commands run, and what they may see and use."""

import sys
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

from typer import Option

from fieldlift.cli import options, output
from fieldlift.sandbox import Blocked, Mount, Sandbox, Settings, open_sandbox
from fieldlift.sandbox.settings import Policy

_DEFAULT = Settings()
_ASKING = Lock()  # so that an answer goes to the question just shown

Copy = Annotated[
    list[Path] | None,
    Option("--copy", metavar="PATH", readable=False, help="Copy in a file, or a folder's files."),
]


def _option(name: str, metavar: str | None, help: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel="Sandbox", **more)


@dataclass(frozen=True)
class Sandboxing:
    """A command that takes this group cannot have parameters of its own with these fields' names."""

    backend: Annotated[str, _option("--backend", "NAME", "bubblewrap, docker or podman.")] = _DEFAULT.backend
    image: Annotated[str | None, _option("--image", "NAME", "Run in this container image.")] = None
    network: Annotated[bool, _option("--network", None, "Allow the network.")] = False
    mount: Annotated[
        list[str] | None, _option("--mount", "PATH[:AT]", "Show a path read-only, at /mnt/NAME or AT.")
    ] = None
    secret: Annotated[
        list[str] | None, _option("--secret", "NAME", "Pass this environment variable in, and mask it.")
    ] = None
    policy: Annotated[
        Policy, _option("--policy", "RULE", "For a destructive command: block, ask or allow.")
    ] = _DEFAULT.policy
    timeout: Annotated[float, _option("--timeout", "SECONDS", "For each command.")] = _DEFAULT.timeout
    memory: Annotated[int, _option("--memory", "MB", "For all processes.")] = _DEFAULT.memory_mb
    processes: Annotated[int, _option("--processes", "N", "At once, with threads.")] = _DEFAULT.processes
    disk: Annotated[int, _option("--disk", "MB", "For each of /work and /tmp.")] = _DEFAULT.disk_mb
    max_output: Annotated[int, _option("--max-output", "KB", "Kept of each stream.")] = _DEFAULT.output_kb
    queue: Annotated[
        str | None,
        _option("--queue", "URL", "Run on workers, through this NATS server.", envvar="FIELDLIFT_QUEUE"),
    ] = None

    @property
    def settings(self) -> Settings:
        return Settings(
            backend=self.backend,
            image=self.image,
            network=self.network,
            mounts=tuple(map(_mount, self.mount or ())),
            secrets=options.listed(self.secret),
            policy=self.policy,
            timeout=self.timeout,
            memory_mb=self.memory,
            processes=self.processes,
            disk_mb=self.disk,
            output_kb=self.max_output,
        )

    @property
    def conditions(self) -> dict[str, object]:
        """By option, whatever can change a task's outcome. Reports show these, so none is a host's path."""
        settings = self.settings
        return {
            "--backend": self.backend,
            "--image": self.image,
            "--network": self.network,
            "--mount": " ".join(sorted(mount.target for mount in settings.mounts)) or None,
            "--secret": " ".join(sorted(settings.secrets)) or None,
            "--policy": self.policy,
            "--timeout": self.timeout,
            "--memory": self.memory,
            "--processes": self.processes,
            "--disk": self.disk,
            "--max-output": self.max_output,
        }

    def open(self) -> Sandbox:
        return open_sandbox(self.settings, self.queue, approve=_ask)


def _ask(command: str, why: Blocked) -> bool:
    """Asks the person whether a destructive command may run. Anything but a yes is a no."""
    with _ASKING:
        output.warning(f"{why.reason}\n  {command}\nRun it anyway? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")


def _mount(given: str) -> Mount:
    source, colon, target = given.rpartition(":")
    path = Path(source if colon else given).expanduser().resolve()
    return Mount(str(path), (target.rstrip("/") or "/") if colon else f"/mnt/{path.name}")
