"""Docker and Podman, through their command lines. An image needs `sh`, `tar`, `head`, `rm` and `chown`.

Files travel as archives that are never unpacked on the host, so the daemon may be on another machine.
"""

import io
import os
import shutil
import tarfile
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from itertools import accumulate
from threading import Timer

from fieldlift.sandbox import process
from fieldlift.sandbox.backends import keeper
from fieldlift.sandbox.backends.base import SHARED_MEMORY_MB, Entry, mode_for
from fieldlift.sandbox.records import Limit, SandboxError, SandboxUnavailable
from fieldlift.sandbox.settings import WORK, Settings

DEFAULT_IMAGE = "docker.io/library/python:3.12-slim"
_NOBODY = 65534
_SECONDS = 300  # for moving files
_BATCH = 200  # files, whose names must fit on one command line
_NO_FILE = 3

# Reports the shell and the limits that the kernel really set. Then process 1 waits, and so reaps orphans.
_START = f"""
chown "$1:$1" {WORK} && command -v tar >/dev/null || {{ echo "the image needs chown and tar" >&2; exit 1; }}
cd /sys/fs/cgroup
for file in memory.max memory/memory.limit_in_bytes; do read -r memory <$file && break; done 2>/dev/null
for file in pids.max pids/pids.max; do read -r pids <$file && break; done 2>/dev/null
echo "$(command -v bash || echo sh) ${{memory:-max}} ${{pids:-max}}"
exec 3<&0; ({keeper.SCRIPT}) <&3 & wait
"""
# Docker closes a command's output soon after it exits, which would kill a server that it left running.
_STAY = """
held() {
    for file in /proc/[0-9]*/fd/[12]; do
        case $file in /proc/$$/*) continue; esac
        if [ "$file" -ef /proc/$$/fd/1 ] || [ "$file" -ef /proc/$$/fd/2 ]; then return; fi
    done
    false
}
"$@"; code=$?
if held; then echo "$0 $code"; echo "$0 $code" >&2; while held && sleep 5; do :; done; fi
exit $code
"""
# A name that ends in a slash is to be a folder, and any other a file.
_WRITE = """
for path; do case $path in
    */) if [ -L "${path%/}" ] || [ ! -d "$path" ]; then rm -f "${path%/}"; fi ;;
    *) if [ -L "$path" ] || [ -e "$path" ]; then rm -rf "$path"; fi ;;
esac; done
exec tar -xf -
"""
_READ = f"""
most=$1; shift
for path; do [ -L "$path" ] && exit {_NO_FILE}; done
[ -f "$path" ] || exit {_NO_FILE}
exec head -c "$most" "$path"
"""


class Docker:
    program = "docker"
    own_options: tuple[str, ...] = ()

    def __init__(self, settings: Settings) -> None:
        if not (found := shutil.which(self.program)):
            raise SandboxUnavailable(f"It is not installed. Install {self.program.title()}.")
        self._program, self._name = found, f"fieldlift-{uuid.uuid4().hex[:16]}"
        # As the host's own user, commands can read that user's mounts.
        self._user = (settings.mounts and self.program == "docker" and os.getuid()) or _NOBODY
        image = settings.image or DEFAULT_IMAGE
        run = [found, "run", *self._options(settings), *self.own_options]
        self._container = process.start([*run, image, "-c", _START, "keeper", str(self._user)])
        try:
            ready = process.line_from(process.pipes(self._container)[1], 120).decode().split()
            if len(ready) != 3:
                said = process.collect(self._container, b"", 1, 1 << 20, self._container.kill).stderr
                raise SandboxUnavailable(self._remedy(said.decode(errors="replace"), image))
        except BaseException:
            self.close()
            raise
        self._keeper = keeper.Keeper(self._container)
        self._shell, memory, processes = ready
        self.unenforced: tuple[str, ...] = ()
        if not memory.isdigit() or int(memory) > 1 << 60:
            self.unenforced += ("Memory is capped for each process, but their sum is not.",)
        if not processes.isdigit():
            self.unenforced += ("The number of processes is not capped.",)

    def shell(self, exit_marker: str) -> process.Process:
        return self._exec(
            self._user, *(("sh", "-c", _STAY, exit_marker) if exit_marker else ()), self._shell, "-s"
        )

    def exceeded(self) -> Limit | None:
        self._keeper.confirm()
        return None  # The kernel ends the largest process, and the shell reports that.

    def stop(self) -> None:
        self._keeper.stop()

    def write(self, files: Mapping[str, bytes]) -> None:
        paths = list(files)
        for batch in (paths[first : first + _BATCH] for first in range(0, len(paths), _BATCH)):
            folders = sorted({f"{folder}/" for path in batch for folder in _way_to(path)[:-1]})
            members = dict.fromkeys(folders, b"") | {f"./{path}": files[path] for path in batch}
            done = self._script(_WRITE, *members, feed=self._archive(members))
            if done.exit_code:
                raise OSError(done.stderr.decode(errors="replace").strip()[-200:])

    def read(self, path: str, most: int) -> bytes | None:
        done = self._script(_READ, str(most), *_way_to(path), most=most)
        if done.exit_code not in (0, _NO_FILE):
            raise OSError(done.stderr.decode(errors="replace").strip()[-200:])
        return None if done.exit_code else bytes(done.stdout)

    def walk(self) -> Generator[Entry]:
        tar = self._ready("exec tar -cf - . 2>/dev/null")
        deadline = Timer(_SECONDS, tar.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with tarfile.open(fileobj=process.pipes(tar)[1], mode="r|") as archive:
                yield from (_entry(archive, member) for member in archive if member.name != ".")
            if process.collect(tar, b"", _SECONDS, 1 << 20, tar.kill).exit_code > 1:  # 1: a file changed
                raise OSError("some of its files cannot be read")
        except tarfile.TarError as error:
            self.stop()  # which tells if the container is gone
            raise OSError(f"its files cannot be listed ({error})") from None
        finally:
            deadline.cancel()
            process.end(tar, 0)

    def close(self) -> None:
        process.end(self._container, 30)
        if self._container.returncode:  # Otherwise the container has removed itself.
            remove = process.start([self._program, "rm", "--force", self._name])
            process.collect(remove, b"", 10, 1 << 20, remove.kill)

    def _options(self, settings: Settings) -> Iterator[str]:
        shared = min(settings.disk_mb, SHARED_MEMORY_MB)
        memory = settings.memory_mb + 2 * settings.disk_mb + shared  # since its files count as memory too
        yield from ("--interactive", "--rm", "--pull=never", "--log-driver=none", f"--name={self._name}")
        yield from ("--entrypoint=sh", "--no-healthcheck", "--hostname=sandbox", "--read-only")
        yield from () if settings.network else ("--network=none",)
        # Only the keeper and the moving of files have these powers. Commands run as another user.
        yield from ("--user=0", "--security-opt=no-new-privileges", "--cap-drop=ALL")
        yield from (f"--cap-add={power}" for power in ("KILL", "CHOWN", "DAC_OVERRIDE", "FOWNER"))
        yield from (f"--memory={memory}m", f"--memory-swap={memory}m", f"--shm-size={shared}m")
        yield f"--pids-limit={settings.processes + 12}"  # with room for the runtime's own threads
        for path, mode in ((WORK, "755"), ("/tmp", "1777")):
            yield f"--tmpfs={path}:rw,exec,nosuid,nodev,size={settings.disk_mb}m,mode={mode}"
        for mount in settings.mounts:
            fields = (f"source={mount.source}", f"target={mount.target}")
            yield "--mount=type=bind,readonly," + ",".join('"' + f.replace('"', '""') + '"' for f in fields)
        # Both programs would pass the host's proxy settings in, passwords and all.
        for scheme in ("http", "https", "ftp", "all", "no"):
            yield from (f"--env={scheme}_proxy=", f"--env={scheme.upper()}_PROXY=")

    def _exec(self, user: int, *argv: str) -> process.Process:
        options = ("--interactive", f"--user={user}:{user}")
        return process.start([self._program, "exec", *options, self._name, *argv])

    def _ready(self, script: str, *args: str) -> process.Process:
        """Starts a script of ours in /work. If the agent's jobs have left no room for it, they are ended."""
        for _ in range(2):
            started = self._exec(0, "sh", "-c", f"cd {WORK} && echo || exit; {script}", "sh", *args)
            if process.line_from(process.pipes(started)[1], 60) == b"\n":
                return started
            process.end(started, 0)
            self.stop()
        raise SandboxError(f"`{self.program} exec` does not work. Check that the daemon is well.")

    def _script(self, script: str, *args: str, feed: bytes = b"", most: int = 0) -> process.Output:
        started = self._ready(script, *args)
        return process.collect(started, feed, _SECONDS, most + (1 << 20), started.kill)

    def _archive(self, members: Mapping[str, bytes]) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for name, content in members.items():
                member = tarfile.TarInfo(name)
                member.size, member.mode, member.mtime = len(content), mode_for(content), int(time.time())
                member.uid = member.gid = self._user
                if name.endswith("/"):
                    member.type, member.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(member, io.BytesIO(content))
        return packed.getvalue()

    def _remedy(self, said: str, image: str) -> str:
        if "No such image" in said or "image not known" in said:
            return f"The image is not on this machine. Run: {self.program} pull {image}"
        lines = [line for line in said.splitlines() if line.strip() and "--help" not in line]
        last = (lines or ["It did not start"])[-1].removeprefix(f"{self.program}: ").rstrip(".")[:400]
        if "permission denied" in last and "sock" in last:
            return "This user may not use the daemon. Join the docker group, or use rootless Docker."
        if "connect" in last.lower():
            return "Its daemon does not answer. Start it, or set DOCKER_HOST."
        return f"{last}."


class Podman(Docker):
    program = "podman"
    own_options = ("--read-only-tmpfs=false", "--image-volume=ignore")


def _way_to(path: str) -> list[str]:
    """`a/b` gives `./a` and `./a/b`."""
    return list(accumulate(path.split("/"), lambda way, name: f"{way}/{name}", initial="."))[1:]


def _entry(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Entry:
    path, target = (os.fsencode(name) for name in (member.name.removeprefix("./"), member.linkname))
    mode = member.mode & 0o7777
    if member.isreg():
        return Entry(path, "file", mode, member.size, archive.extractfile(member))
    if member.islnk():
        return Entry(path, "file", mode, same_as=target.removeprefix(b"./"))
    if member.issym():
        return Entry(path, "link", mode, content=io.BytesIO(target))
    return Entry(path, "folder" if member.isdir() else "special", mode)
