"""Runs the agent in the person's terminal. A fault of ours is mentioned, and stops nothing."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldlift.config import Config, load_config, store_in_use
from fieldlift.errors import InputError
from fieldlift.experiments.launches import HEARTBEAT, Launch
from fieldlift.launcher import tree, variables
from fieldlift.launcher.outbox import Note, Outbox
from fieldlift.launcher.planning import Plan, plan, unfilled

# The terminal sends the first kind to the agent as well. The second kind reaches only us.
_SHARED = ("SIGINT", "SIGQUIT")
_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def launch(
    name: str,
    command: Sequence[str],
    store: str | None = None,
    session: str | None = None,
    user: str | None = None,
) -> tuple[int, Launch | None]:
    """The agent's exit code, negative for a signal, and the record. Only bad usage raises."""
    if not command:
        raise InputError(f"Name the agent to start, as in `fieldlift launch {name} -- claude`.")
    if not ("{" in command[0] or shutil.which(command[0])):
        _say(f"There is no program '{command[0]}' that can be run. Check its name and your PATH.")
        return 127, None
    config = None
    with _excused("The settings were not read"):
        config = load_config()
    outbox = None
    try:
        outbox = Outbox(store_in_use(store, config or Config()))
        chosen = plan(outbox, name, command, session, user)
        if outbox.fault:
            _say(f"{outbox.fault} The experiment is taken as it was last seen.")
    except Exception as error:
        # Without the settings we may be looking in the wrong store, so the name is not the person's mistake.
        if isinstance(error, InputError) and config:
            raise
        remark = f"No arm was drawn, so the agent starts as it is. {error}"
        chosen = Plan(unfilled(command, ["model", "effort", "prompt", "session"]), remark=remark)
    if chosen.remark:
        _say(chosen.remark)
    with _recorded(outbox, chosen):
        return _run(chosen), chosen.launch


def exit_like(code: int) -> int:
    """Ends this process as the agent ended, since a shell treats death by a signal in its own way."""
    if code < 0:
        with suppress(OSError, ValueError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code if code >= 0 else 128 - code


def _run(chosen: Plan) -> int:
    child: subprocess.Popen[bytes] | None = None

    def handle(number: int, _: object) -> None:
        if child and (signal.Signals(number).name in _PASSED_ON or not _has_terminal()):
            child.send_signal(number)

    numbers = [getattr(signal, name) for name in _SHARED + _PASSED_ON if hasattr(signal, name)]
    # One that is ignored, as under nohup, must stay so for the agent.
    before = {n: signal.signal(n, handle) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        program = shutil.which(chosen.command[0]) if os.name == "nt" else None
        child = subprocess.Popen(
            chosen.command, executable=program, env=variables.inherited() | chosen.variables, close_fds=False
        )
        return child.wait()
    except OSError as error:
        _say(f"'{chosen.command[0]}' cannot be started: {error.strerror}.")
        return 127 if isinstance(error, FileNotFoundError) else 126
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _recorded(outbox: Outbox | None, chosen: Plan) -> Iterator[None]:
    if (launch := chosen.launch) is None or outbox is None:
        yield
        return
    note, before, ended = Note(launch), None, threading.Event()
    with _excused("This launch was not recorded"):
        outbox.put(note)
        before = tree.snapshot(chosen.folder) if launch.assignment else None

    def beat() -> None:
        # If we are killed, the last beat says roughly until when logs could be this launch's.
        while not ended.wait(HEARTBEAT):
            launch.alive = time.time()
            with suppress(OSError):
                outbox.put(note)

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        ended.set()
        heart.join()
        launch.alive, launch.has_ended = time.time(), True
        with suppress(Exception, KeyboardInterrupt):
            note.tree = tree.changes(before) if before else None
        with suppress(OSError):
            outbox.put(note)


@contextmanager
def _excused(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _say(f"{what}: {error}")


def _has_terminal() -> bool:
    """Whether keys such as Ctrl-C reach us, and so the agent."""
    if sys.platform != "win32":
        with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return sys.platform == "win32"


def _say(text: str) -> None:
    with suppress(OSError):
        print(f"fieldlift: {text}", file=sys.stderr)
