"""Feeds a process and collects its output, within limits on time and size."""

import os
import re
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Thread
from typing import IO

from fieldlift.sandbox.records import Limit, SandboxError

Process = subprocess.Popen[bytes]
_CHUNK = 1 << 20
_TICK = 0.05
_GRACE = 5  # seconds for a killed process to be gone


@dataclass
class Output:
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    exit_code: int = 0
    stopped_by: Limit | None = None


def start(argv: Sequence[str], env: Mapping[str, str] | None = None, fds: Sequence[int] = ()) -> Process:
    """In a session of its own, so that it cannot reach the terminal.

    It starts where nobody can write, since Podman's monitor leaves a file named `oom` in its folder.
    """
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            argv,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=env,
            cwd="/proc" if sys.platform == "linux" else None,
            pass_fds=fds,
            start_new_session=True,
        )
    except OSError as error:
        raise SandboxError(f"{argv[0]} cannot be started: {error.strerror}.") from None


def pipes(process: Process) -> tuple[IO[bytes], IO[bytes], IO[bytes]]:
    assert process.stdin and process.stdout and process.stderr
    return process.stdin, process.stdout, process.stderr


def collect(
    process: Process,
    feed: bytes,
    seconds: float,
    most: int,
    stop: Callable[[], None],
    exit_marker: bytes = b"",
) -> Output:
    """Waits for the process itself, not for jobs that it left. At a limit it calls `stop`, which ends it.

    A process that must stay for those jobs says that it is done by printing `exit_marker` on both streams.
    """
    streams, deadline = _Streams(process, feed, exit_marker), time.monotonic() + seconds
    output, marked = streams.output, False
    try:
        while process.poll() is None and not (marked := streams.marked()):
            if len(output.stdout) + len(output.stderr) > most or time.monotonic() > deadline:
                output.stopped_by = "time" if time.monotonic() > deadline else "output"
                process.send_signal(signal.SIGCONT)  # A paused one could not reap its child.
                stop()
                streams.finish(10 * _TICK)
                break
            streams.pump(_TICK)
        for _ in range(2):  # what is still in each pipe, then its end
            streams.pump(0)
    finally:
        if not marked:
            process.kill()
            code = process.wait()
            output.exit_code = code if code >= 0 else 128 - code
        streams.let_go()
    streams.take_exit_marker()
    return output


class _Streams:
    def __init__(self, process: Process, feed: bytes, exit_marker: bytes) -> None:
        self.output = Output()
        self._process, self._unsent = process, memoryview(feed)
        self._exit_marker = re.compile(re.escape(exit_marker) + rb" (\d+)\n") if exit_marker else None
        self._marked: set[IO[bytes]] = set()
        self._selector = selectors.PollSelector()
        self._stdin, stdout, stderr = pipes(process)
        for pipe, kept in ((self._stdin, None), (stdout, self.output.stdout), (stderr, self.output.stderr)):
            os.set_blocking(pipe.fileno(), False)
            event = selectors.EVENT_WRITE if kept is None else selectors.EVENT_READ
            self._selector.register(pipe, event, (pipe, kept))

    def pump(self, seconds: float) -> None:
        if not self._selector.get_map():
            _exited(self._process, seconds)
            return
        for key, _ in self._selector.select(seconds):
            pipe, kept = key.data
            if kept is None:
                self._send()
            elif data := pipe.read(_CHUNK):
                kept += data
                if self._exit_marker and self._exit_marker.search(kept, max(0, len(kept) - len(data) - 100)):
                    self._marked.add(pipe)
            elif data is not None:
                self._close(pipe)

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._process.poll() is None and time.monotonic() < deadline:
            self.pump(_TICK)

    def marked(self) -> bool:
        return len(self._marked) == 2

    def take_exit_marker(self) -> None:
        for kept in (self.output.stdout, self.output.stderr):
            if self._exit_marker and self._marked and (said := self._exit_marker.search(kept)):
                self.output.exit_code = int(said[1])
                del kept[said.start() : said.end()]

    def let_go(self) -> None:
        if not self._stdin.closed:
            self._close(self._stdin)
        held = [key.data[0] for key in self._selector.get_map().values()]
        if held or self._process.returncode is None:
            Thread(target=_discard, args=(held, self._process), daemon=True).start()

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[self._stdin.write(self._unsent[:_CHUNK]) or 0 :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._close(self._stdin)

    def _close(self, pipe: IO[bytes]) -> None:
        self._selector.unregister(pipe)
        pipe.close()


def end(process: Process, seconds: float = _GRACE) -> None:
    """For a process that exits when its input ends."""
    for pipe in pipes(process):
        pipe.close()
    if not _exited(process, seconds):
        process.kill()
        process.wait()


def line_from(pipe: IO[bytes], seconds: float) -> bytes:
    """The next line, or nothing if the pipe ends or stays silent."""
    return pipe.readline() if _readable(pipe, seconds) else b""


def _exited(process: Process, seconds: float) -> bool:
    """`Popen.wait` polls at growing intervals, which can double a short wait. Linux can wake us instead."""
    if sys.platform == "linux" and process.poll() is None:
        with suppress(AttributeError, OSError), os.fdopen(os.pidfd_open(process.pid), "rb", 0) as handle:
            _readable(handle, seconds)
            return process.poll() is not None
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
    return process.returncode is not None


def _readable(file: IO[bytes], seconds: float) -> bool:
    with selectors.PollSelector() as selector:
        selector.register(file, selectors.EVENT_READ)
        return bool(selector.select(seconds))


def _discard(held: list[IO[bytes]], process: Process) -> None:
    """A job in the background would die or stall if nobody read what it prints."""
    with selectors.PollSelector() as selector:
        for pipe in held:
            selector.register(pipe, selectors.EVENT_READ, pipe)
        while selector.get_map():
            for key, _ in selector.select():
                if key.data.read(_CHUNK) == b"":
                    selector.unregister(key.data)
                    key.data.close()
            time.sleep(_TICK / 5)  # so that an endless writer costs little
    process.wait()
