"""Linux namespaces over the host's own programs.

Bubblewrap builds them once, around the keeper, and each command joins them by `nsenter`. So a command costs a
few milliseconds, and its exit code comes from the kernel, through nothing that the model could tamper with.
"""

import json
import os
import random
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

from fieldlift.sandbox import process
from fieldlift.sandbox.backends import keeper
from fieldlift.sandbox.backends.base import SHARED_MEMORY_MB
from fieldlift.sandbox.backends.folder import Folder
from fieldlift.sandbox.backends.watchdog import Watchdog
from fieldlift.sandbox.records import Limit, SandboxUnavailable
from fieldlift.sandbox.settings import MB, WORK, Settings

_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
_NETWORK = ("/etc/resolv.conf", "/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted")
_PACKAGES = {"bwrap": "bubblewrap", "nsenter": "util-linux", "setpriv": "util-linux", "bash": "bash"}
_CAP_SYS_ADMIN = 1 << 21


class Bubblewrap(Folder):
    unenforced: tuple[str, ...] = (
        "Memory is capped per process. The total is only polled, and may overshoot.",
    )

    def __init__(self, settings: Settings) -> None:
        if sys.platform != "linux":
            raise SandboxUnavailable("It runs only on Linux.")
        if settings.image:
            raise SandboxUnavailable("It cannot run an image.")
        self._programs = {name: _find(name, os.environ.get("PATH")) for name in _PACKAGES}
        self._settings = settings
        # Root is exempt from the process limit and owns the host's files, so its commands run as a user
        # made up for this sandbox. Anyone else is user 0 of a user namespace, without root's powers.
        self._user = random.SystemRandom().randrange(1 << 30, (1 << 31) - (1 << 17)) if _is_root() else 0
        if not self._user and (os.getuid() == 0 or _kernel() < (5, 14)):
            self.unenforced += ("The number of processes is only polled, and may overshoot.",)
        if not self._user and os.getuid() == 0:
            self.unenforced += ("Commands keep root's user id, without its powers. Another user is safer.",)
        with ExitStack() as stack:
            try:
                self._keeper, self._pid = self._start(stack, sized=True)
            except SandboxUnavailable as error:
                if "Unknown option --size" not in str(error):
                    raise
                self._keeper, self._pid = self._start(stack, sized=False)
                self.unenforced += ("Disk is capped per file, not in total. Bubblewrap 0.7 would cap it.",)
            proc, work = (self._handle(stack, path) for path in ("/proc", WORK))
            super().__init__(work, self._user or None)
            self._give(work)
            self._watchdog = Watchdog(proc, settings, self._keeper.stop)
            stack.callback(self._watchdog.close)
            self._resources = stack.pop_all()

    def shell(self, exit_marker: str) -> process.Process:
        self._keeper.confirm()  # or its process id could be another's by now
        join = ["--target", str(self._pid), "--mount", "--pid", "--ipc", "--uts"]
        join += [] if self._settings.network else ["--net"]
        drop = ["--no-new-privs", "--bounding-set=-all", "--inh-caps=-all"]
        if self._user:
            drop += [f"--reuid={self._user}", f"--regid={self._user}", "--clear-groups"]
        else:
            join += ["--user", "--preserve-credentials"]
        env = {"PATH": _PATH, "USER": "agent", "TAR_OPTIONS": "--no-same-owner"}
        shell = process.start(
            [self._programs["nsenter"], *join, "setpriv", *drop, "bash", "--norc", "-s"], env
        )
        stdin, stdout, stderr = process.pipes(shell)
        for pipe in (stdout, stderr):
            self._give(pipe.fileno())  # or `echo > /dev/stderr` would be refused
        # Before Linux 5.14 this limit counts all of a user's processes, outside the sandbox too.
        if self._user or _kernel() >= (5, 14):
            with suppress(BrokenPipeError):
                stdin.write(b"ulimit -u %d 2>/dev/null; " % (self._settings.processes + 2))
        return shell

    def exceeded(self) -> Limit | None:
        self._keeper.confirm()
        limit, self._watchdog.exceeded = self._watchdog.exceeded, None
        return limit

    def stop(self) -> None:
        self._keeper.stop()
        deadline = time.monotonic() + 1
        while self._watchdog.processes() and time.monotonic() < deadline:
            time.sleep(0.001)

    def close(self) -> None:
        self._resources.close()

    def _start(self, stack: ExitStack, *, sized: bool) -> tuple[keeper.Keeper, int]:
        with ExitStack() as files:
            held = {
                path: files.enter_context(os.fdopen(os.memfd_create("text"), "w+b", buffering=0))
                for path in ("info", *_texts(self._user))
            }
            argv = [self._programs["bwrap"], "--info-fd", str(held["info"].fileno()), *self._layout(sized)]
            for path, text in _texts(self._user).items():
                os.pwrite(held[path].fileno(), text.encode(), 0)
                argv += ["--perms", "0644", "--file", str(held[path].fileno()), path]
            argv += ["--remount-ro", "/", "bash", "--norc", "-c", f"trap '' INT; echo; {keeper.SCRIPT}"]
            first = process.start(argv, {"PATH": _PATH}, [file.fileno() for file in held.values()])
            stack.callback(process.end, first)
            _, stdout, stderr = process.pipes(first)
            if not process.line_from(stdout, 60):
                raise SandboxUnavailable(_remedy(process.line_from(stderr, 1).decode(errors="replace")))
            return keeper.Keeper(first), json.loads(os.pread(held["info"].fileno(), 4096, 0))["child-pid"]

    def _layout(self, sized: bool) -> Iterator[str]:
        settings = self._settings
        yield from ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", "sandbox")
        yield from () if settings.network else ("--unshare-net",)
        yield from () if self._user else ("--unshare-user", "--uid", "0", "--gid", "0")
        # As process 1, with a power that commands lack, the keeper cannot be killed or traced by them.
        yield from ("--as-pid-1", "--cap-drop", "ALL", "--cap-add", "CAP_KILL")
        yield from _system(settings.network)
        for mount in settings.mounts:
            yield from _shown(mount.source, mount.target)
        yield from ("--proc", "/proc", "--dev", "/dev")
        if not self._user and os.getuid() == 0:  # whose id alone may change the kernel's settings
            yield from ("--ro-bind", "/proc/sys", "/proc/sys")
        yield from ("--dir", "/var", "--symlink", "/tmp", "/var/tmp")
        yield from ("--symlink", "/usr/lib/os-release", "/etc/os-release")
        for path, megabytes, mode in (
            (WORK, settings.disk_mb, "0755"),
            ("/tmp", settings.disk_mb, "1777"),
            ("/dev/shm", min(settings.disk_mb, SHARED_MEMORY_MB), "1777"),
        ):
            yield from ("--size", str(megabytes * MB)) if sized else ()
            yield from ("--perms", mode, "--tmpfs", path)
        yield from ("--remount-ro", "/dev")

    def _handle(self, stack: ExitStack, path: str) -> int:
        try:
            handle = os.open(f"/proc/{self._pid}/root{path}", os.O_RDONLY | os.O_DIRECTORY)
        except OSError as error:
            raise SandboxUnavailable(
                f"Its files cannot be reached through /proc: {error.strerror}."
            ) from None
        stack.callback(os.close, handle)
        return handle


@cache
def _system(network: bool) -> tuple[str, ...]:
    words: list[str] = []
    for path in map(Path, (*_SYSTEM, *(_NETWORK if network else ()))):
        if path.is_symlink() and path.parent == Path("/"):
            words += ("--symlink", str(path.resolve()), str(path))
        elif path.exists():
            words += _shown(str(path), str(path))
    return tuple(words)


def _shown(source: str, target: str) -> Iterator[str]:
    for parent in reversed(Path(target).parents[:-1]):  # which would else be closed to others
        yield from ("--dir", str(parent))
    yield from ("--ro-bind", source, target)


def _texts(user: int) -> dict[str, str]:
    return {
        "/etc/passwd": f"agent:x:{user}:{user}:agent:/tmp:/bin/bash\n",
        "/etc/group": f"agent:x:{user}:\n",
        "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }


@cache
def _find(program: str, host_path: str | None) -> str:
    # All but the first two run inside, where only the system's folders are seen.
    if found := shutil.which(program, path=host_path if program in ("bwrap", "nsenter") else _PATH):
        return found
    raise SandboxUnavailable(f"{program} is not installed. Run: sudo apt-get install {_PACKAGES[program]}")


@cache
def _is_root() -> bool:
    """Root in full, unlike that of most containers."""
    powers = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    every_user = Path("/proc/self/uid_map")
    mapped = not every_user.exists() or every_user.read_text().split()[2] == "4294967295"
    return os.geteuid() == 0 and bool(int(powers, 16) & _CAP_SYS_ADMIN) and mapped


def _kernel() -> tuple[int, ...]:
    return tuple(int(part) for part in os.uname().release.partition("-")[0].split(".")[:2])


def _remedy(said: str) -> str:
    said = said.strip().rstrip(".") or "bwrap did not start"
    if "Unknown option" in said:
        return f"{said}. Install bubblewrap 0.5 or later."
    if any(word in said for word in ("namespace", "uid map", "RTM_NEWADDR", "not permitted")):
        return f'{said}. This machine forbids user namespaces: see "Getting a sandbox" in docs/sandbox.md.'
    return f"{said}."
