"""The caller's side of a sandbox."""

from collections.abc import Callable, Mapping
from typing import Protocol, Self

from fieldlift.sandbox.policy import review
from fieldlift.sandbox.queue import Queue
from fieldlift.sandbox.queue.local import LocalQueue
from fieldlift.sandbox.queue.messages import Put, Ran, Read, Role, Run, Snapshot, Stop
from fieldlift.sandbox.records import Blocked, Result, SandboxError
from fieldlift.sandbox.settings import WORK, Settings, check_timeout, work_path
from fieldlift.sandbox.state import State

Files = Mapping[str, str | bytes]
Approve = Callable[[str, Blocked], bool]


class Sandbox(Protocol):
    """One isolated place for a session. Paths are relative to /work, where the first command starts."""

    backend: str
    unenforced: tuple[str, ...]  # a sentence for each limit that this back end cannot hold

    def run(self, command: str, *, timeout: float | None = None) -> Result:
        """Runs the agent's command, if the policy lets it.

        Files, the current folder and background jobs persist; shell variables do not. When a limit stops a
        command, every process in the sandbox is ended.
        """

    def setup(self, command: str) -> Result:
        """Runs the task author's command in /work, past the policy. Its background jobs stay."""

    def check(self, command: str, *, files: Files | None = None) -> Result:
        """Runs a command out of the agent's reach.

        Every process is ended first, and only then are `files` put in place. It starts in /work, past the
        policy, with a home folder that the agent never saw.
        """

    def put(self, files: Files) -> None:
        """Writes files, replacing whatever is in the way. One that starts with `#!` is executable."""

    def read(self, path: str) -> bytes | None:
        """A regular file's bytes. None if it is missing, is something else, or lies behind a link."""

    def snapshot(self) -> State:
        """The files and SQLite tables in /work. Call `stop` first if the agent's jobs may be running."""

    def stop(self) -> None:
        """Ends every process in the sandbox. Its files stay."""

    def interrupt(self) -> None:
        """From another thread, ends the command under way. Its files stay."""

    def close(self) -> None:
        """Ends every process and discards the files."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *error: object) -> None: ...


def open_sandbox(
    settings: Settings | None = None, queue: str | None = None, *, approve: Approve | None = None
) -> Sandbox:
    """Opens a sandbox in this process or, given a `nats://` URL, on a worker.

    Under the policy `ask`, `approve(command, why)` says whether a destructive command may run.
    """
    settings = settings or Settings()
    if not queue:
        return _Client(LocalQueue(settings), settings, approve)
    from fieldlift.sandbox.queue.remote import RemoteQueue

    return _Client(RemoteQueue(settings, queue), settings, approve)


class _Client:
    def __init__(self, queue: Queue, settings: Settings, approve: Approve | None) -> None:
        self._queue: Queue | None = queue
        self._settings, self._approve, self._folder = settings, approve, WORK
        self.backend, self.unenforced = queue.opened.backend, queue.opened.unenforced

    def run(self, command: str, *, timeout: float | None = None) -> Result:
        seconds = self._settings.timeout if timeout is None else check_timeout(timeout)
        return self._run(command, seconds, "agent", {})

    def setup(self, command: str) -> Result:
        return self._run(command, self._settings.timeout, "setup", {})

    def check(self, command: str, *, files: Files | None = None) -> Result:
        return self._run(command, self._settings.timeout, "check", files or {})

    def put(self, files: Files) -> None:
        if files:
            self._open.ask(Put(_encoded(files)))

    def read(self, path: str) -> bytes | None:
        content: bytes | None = self._open.ask(Read(work_path(path)))
        return content

    def snapshot(self) -> State:
        state: State = self._open.ask(Snapshot())
        return state

    def stop(self) -> None:
        self._open.ask(Stop())

    def interrupt(self) -> None:
        if queue := self._queue:
            queue.interrupt()

    def close(self) -> None:
        queue, self._queue = self._queue, None
        if queue:
            queue.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @property
    def _open(self) -> Queue:
        if self._queue is None:
            raise SandboxError("The sandbox is closed. Open another.")
        return self._queue

    def _run(self, command: str, seconds: float, role: Role, files: Files) -> Result:
        if "\0" in command:
            return Result(exit_code=2, stderr="fieldlift: a command cannot hold a NUL character.\n")
        command = command.encode(errors="replace").decode()
        if role == "agent" and (blocked := self._objection(command)):
            said = f"fieldlift: blocked by the sandbox's policy ({blocked.rule}). {blocked.reason}\n"
            return Result(exit_code=126, stderr=said, blocked=blocked)
        ran: Ran = self._open.ask(Run(command, seconds, role, _encoded(files)))
        self._folder = ran.folder
        return ran.result

    def _objection(self, command: str) -> Blocked | None:
        policy = self._settings.policy
        blocked = None if policy == "allow" else review(command, self._folder)
        approved = blocked and policy == "ask" and self._approve and self._approve(command, blocked)
        return None if approved else blocked


def _encoded(files: Files) -> dict[str, bytes]:
    return {
        work_path(path): content.encode(errors="replace") if isinstance(content, str) else content
        for path, content in files.items()
    }
