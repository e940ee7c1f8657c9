"""Runs one command in a fresh shell of a sandbox."""

import os
import re
import shlex
import uuid
from collections.abc import Mapping

from fieldlift.sandbox import process
from fieldlift.sandbox.backends.base import Backend
from fieldlift.sandbox.records import SandboxError
from fieldlift.sandbox.settings import MB, WORK, Settings

_ENVIRONMENT = {
    "HOME": "/tmp",
    "LC_CTYPE": "C.UTF-8",  # all that LANG would give, and quicker for each program to load
    "TERM": "dumb",
    "PAGER": "cat",
    "PYTHONUNBUFFERED": "1",  # so that a timeout keeps what was printed
    "PYTHONDONTWRITEBYTECODE": "1",
    # Git refuses to commit without these. A name that a task configures wins over this one.
    "EMAIL": "agent@sandbox.invalid",
}
# A check's home must be empty. While /dev/shm is, it serves, which saves starting a program.
_SHM = "/dev/shm/* /dev/shm/.[!.]*"
_MAKE_HOME = (
    f'[ -d "$HOME" ] || {{ set -- {_SHM}; '
    f'[ -r /dev/shm ] && [ "$*" = "{_SHM}" ] && HOME=/dev/shm || mkdir "$HOME"; set --; }}'
)


def execute(
    backend: Backend,
    settings: Settings,
    command: str,
    *,
    folder: str,
    variables: Mapping[str, str],
    seconds: float,
    most: int,
    leaves_jobs: bool = False,
) -> tuple[process.Output, str]:
    """What the command gave, and the folder in which it ended."""
    token = uuid.uuid4().hex
    script = _script(settings, command, folder, variables, token)
    # A check gets none, or the code that it tests could print one and so choose the exit code.
    exit_marker = uuid.uuid4().hex if leaves_jobs else ""
    for _ in range(2):
        output = process.collect(
            backend.shell(exit_marker), script, seconds, most, backend.stop, exit_marker.encode()
        )
        _, started, output.stderr = (said := output.stderr).partition(f"{token}\n".encode())
        if started or output.stopped_by:
            break
        backend.stop()  # Nothing ran. Earlier jobs may have left no room for a shell.
    else:
        why = (said or output.stdout).decode(errors="replace").strip()[-500:] or f"exit {output.exit_code}"
        raise SandboxError(
            f"No shell starts in the sandbox: {why}. `fieldlift doctor` lists other back ends."
        )
    if ended := re.search(rb"%b(.*?)%b" % (token.encode(), token.encode()), output.stderr, re.S):
        folder = os.fsdecode(bytes(ended[1]))
        output.stderr = output.stderr[: ended.start()] + output.stderr[ended.end() :]
    return output, folder


def _script(settings: Settings, command: str, folder: str, variables: Mapping[str, str], token: str) -> bytes:
    """It goes to the shell's standard input, so neither command nor secret is on a command line.

    The token marks on standard error that the shell started, and later the folder in which it ended.
    """
    exported = " ".join(
        f"{name}={shlex.quote(value)}" for name, value in {**_ENVIRONMENT, **variables}.items()
    )
    steps = (
        f"{{ ulimit -c 0; ulimit -d {settings.memory_mb * 1024}",
        # Blocks are 512 or 1,024 bytes, by the shell. This only bounds sparse files.
        f"ulimit -f {settings.disk_mb * MB // 512}",
        "echo 1000 >/proc/self/oom_score_adj",  # when memory runs out, the kernel ends these first
        f"export {exported}",
        _MAKE_HOME,
        f"cd {shlex.quote(folder)} || cd {WORK} || {{ chmod u+rwx {WORK}; cd {WORK}; }}; }} 2>/dev/null",
        f"exec 9>&2; echo {token} >&9",
        f"eval {shlex.quote(' ' + command)} </dev/null 9>&-",
        f"""{{ set -- $?; set +ex; printf '{token}%s{token}' "$PWD" >&9; }} 2>/dev/null""",
        'exit "$1"\n',
    )
    return "; ".join(steps).encode(errors="surrogateescape")
