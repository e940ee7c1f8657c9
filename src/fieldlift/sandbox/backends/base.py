"""What a back end must offer."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass
from typing import IO, Protocol

from fieldlift.sandbox import process
from fieldlift.sandbox.records import Limit
from fieldlift.sandbox.settings import Settings
from fieldlift.sandbox.state import Kind

SHARED_MEMORY_MB = 64


@dataclass(frozen=True)
class Entry:
    """Something in the working folder. Its `content` can be read until the next entry is taken."""

    path: bytes
    kind: Kind
    mode: int
    size: int = 0
    content: IO[bytes] | None = None  # of a file, or a link's target
    same_as: bytes | None = None  # an earlier entry, to which this is a hard link


class Backend(Protocol):
    """One isolated place, with an empty and writable /work and /tmp. Paths are relative to /work.

    Register an outside one, as a class, in the entry-point group `fieldlift.sandboxes`.
    """

    unenforced: tuple[str, ...]  # a sentence for each limit that it cannot hold

    def __init__(self, settings: Settings) -> None:
        """Starts it, or raises `SandboxUnavailable` with the cause and the remedy."""

    def shell(self, exit_marker: str) -> process.Process:
        """Starts a shell inside, which reads its script from standard input.

        The process exits as the shell does. If it has to stay for background jobs, and `exit_marker` is not
        empty, it may instead print that word, a space and the exit code as a line on both streams.
        """

    def exceeded(self) -> Limit | None:
        """The limit for which it has ended processes since it was last asked, if any.

        This is asked before and after each command. It raises `SandboxLost` if the sandbox is gone.
        """

    def stop(self) -> None:
        """Ends every process inside. Raises `SandboxLost` if the sandbox itself is gone."""

    def write(self, files: Mapping[str, bytes]) -> None:
        """Replaces whatever is in the way, and follows no link."""

    def read(self, path: str, most: int) -> bytes | None:
        """The first bytes of a regular file that is reached by no link."""

    def walk(self) -> Generator[Entry]:
        """Everything in /work. Raises `OSError` if it cannot go on."""

    def close(self) -> None: ...


def mode_for(content: bytes) -> int:
    return 0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644
