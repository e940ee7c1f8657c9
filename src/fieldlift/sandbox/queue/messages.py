"""What a caller asks of a sandbox's owner, and the answers."""

from typing import Any, Literal

from msgspec import Struct

from fieldlift.sandbox.records import Result, SandboxError, SandboxLost, SandboxUnavailable
from fieldlift.sandbox.state import State

Role = Literal["agent", "setup", "check"]  # whose command it is


class Run(Struct, frozen=True, tag=True):
    command: str
    seconds: float
    role: Role
    files: dict[str, bytes] = {}  # of a check


class Put(Struct, frozen=True, tag=True):
    files: dict[str, bytes]


class Read(Struct, frozen=True, tag=True):
    path: str


class Snapshot(Struct, frozen=True, tag=True):
    pass


class Stop(Struct, frozen=True, tag=True):
    pass


Request = Run | Put | Read | Snapshot | Stop


class Opened(Struct, frozen=True):
    backend: str
    unenforced: tuple[str, ...]


class Ran(Struct, frozen=True):
    result: Result
    folder: str  # in which the agent's next command will start


ANSWERS: dict[type, Any] = {Run: Ran, Put: None, Read: bytes | None, Snapshot: State, Stop: None}
ERRORS = {error.__name__: error for error in (SandboxError, SandboxLost, SandboxUnavailable)}


class Envelope(Struct, frozen=True):
    number: int
    request: Request | None  # None closes the sandbox


class Reply(Struct, frozen=True):
    number: int  # 0 for the opening
    value: Any  # the answer, or an error's message
    error: str | None = None
