"""Speed and memory of `fieldlift ingest`, with masking and all signals: `python -m benchmarks.ingest`.

The logs are the corpus's Claude Code files, repeated under fresh ids to 500 MB. The repeats hold the same
text, but gain nothing from it: fieldlift keeps no label or mask from one session for another.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import psutil

from benchmarks import telling
from benchmarks.peers import FIELDLIFT, installed, offline
from benchmarks.shared import CORPUS, need
from benchmarks.tokens import CCUSAGE, ccusage, isolated
from fieldlift.report import words

INGEST = [*FIELDLIFT, "ingest", "--json"]
QUIET_AGENTSVIEW = {
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
}
BARE_PARSE = """
import orjson, pathlib
for path in pathlib.Path.home().rglob("*.jsonl"):
    for line in path.open("rb"):
        try:
            orjson.loads(line)
        except ValueError:  # a few real lines hold two records
            pass
"""
# The last four characters of an id of a session, line, message, request or call, and of a subagent
_ID_END = re.compile(
    rb"(\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{8}|\b(?:msg|req|toolu)_\w{16,}?|\"agentId\": ?\"\w*?)\w{4}\b"
)
_SESSION = re.compile(rb'"sessionId": ?"[^"]*"')
_MARK = b"\0"


def copies(megabytes):
    """The names and contents of as many logs as make up this size."""
    paths = sorted((CORPUS / "claude_code").rglob("*.jsonl"))
    originals = [(path.name.encode(), path.read_bytes().rstrip() + b"\n") for path in paths]
    stencils = [[_ID_END.sub(rb"\1" + _MARK, part) for part in original] for original in originals]
    size = 0
    for number in count():
        for stencil in stencils:
            name, data = (part.replace(_MARK, b"%04x" % number) for part in stencil)
            yield f"-copy-{number}/{name.decode()}", data
            if (size := size + len(data)) >= megabytes * 10**6:
                return


@contextmanager
def home_with(logs):
    """A home folder with these logs where Claude Code keeps them. Those of one name are joined."""
    with tempfile.TemporaryDirectory(prefix="fieldlift-benchmark-") as home:
        for name, data in logs:
            path = Path(home, ".claude/projects", name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data)
        os.sync()  # or the first program to run would wait for these writes
        yield Path(home)


@dataclass
class Run:
    seconds: float
    cpu: float
    peak: int  # resident bytes of all its processes together, if they were watched
    output: bytes


def run(command, home, *, weigh=False, **settings):
    command, options = [*offline(), *command], isolated(home)
    options["env"] |= settings
    peak, cpu, start = 0, _cpu(), time.perf_counter()
    with (
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
        subprocess.Popen(command, stdout=out, stderr=err, **options) as process,
    ):
        while weigh and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                top = psutil.Process(process.pid)
                peak = max(peak, sum(each.memory_info().rss for each in (top, *top.children(recursive=True))))
            time.sleep(0.02)
        code, seconds = process.wait(), time.perf_counter() - start
        out.seek(0), err.seek(0)
        if code:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{err.read().decode()}")
        return Run(seconds, _cpu() - cpu, peak, out.read())


def _cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _sessions(done):
    return json.loads(done.output)["sessions"]


def speed(megabytes):
    """Speed is measured in three rounds, each with new stores. That with the middle ratio is shown."""
    rounds = sorted((_round(megabytes) for _ in range(3)), key=lambda each: each.ratio)
    middle = rounds[1]
    runs = {
        f"`fieldlift ingest`, {_sessions(middle.first):,} sessions": middle.first,
        "`agentsview sync` 0.46.1": middle.peer,
        f"ccusage {CCUSAGE}, which only sums tokens": middle.ccusage,
        "A bare orjson parse, on one core": middle.bare,
    }
    rows = [
        [name, f"{r.seconds:.1f}", f"{r.cpu:.1f}", f"{megabytes / r.seconds:.0f}"] for name, r in runs.items()
    ]
    telling.table(["Program", "Seconds", "CPU seconds", "MB a second"], rows)
    found = f"{middle.ratio:.2f} times (the others: {rounds[0].ratio:.2f} and {rounds[2].ratio:.2f})"
    yield "Speed beside agentsview", found, "At least 5", middle.ratio >= 5
    share = middle.second.seconds / middle.first.seconds
    yield "A second run with nothing changed", f"{share:.2f} of the first", "Under 0.2", share < 0.2


@dataclass
class Round:
    peer: Run
    first: Run
    second: Run
    ccusage: Run
    bare: Run

    @property
    def ratio(self):
        return self.peer.seconds / self.first.seconds


def _round(megabytes):
    agentsview, python = installed("agentsview==0.46.1") / "agentsview", installed("orjson") / "python"
    with home_with(copies(megabytes)) as home:
        return Round(
            peer=run([agentsview, "sync"], home, **QUIET_AGENTSVIEW),
            first=run(INGEST, home),
            second=run(INGEST, home),
            ccusage=run([ccusage(), "claude", "daily", "--offline", "--json"], home),
            bare=run([python, "-c", BARE_PARSE], home),
        )


def scaling(megabytes):
    runs = []
    for size in (megabytes, 10 * megabytes):
        with home_with(copies(size)) as home:
            runs.append(run(INGEST, home))
    ratio = runs[1].seconds / runs[0].seconds
    yield (
        f"{10 * megabytes:,} MB beside {megabytes}",
        f"{ratio:.1f} times the seconds",
        "At most 11",
        ratio <= 11,
    )


def memory(megabytes):
    for change in (lambda data: data, lambda data: _SESSION.sub(b'"sessionId":"one"', data)):
        with home_with(("all.jsonl", change(data)) for _, data in copies(megabytes)) as home:
            done = run(INGEST, home, weigh=True)
        measure = f"Memory for one file of {megabytes} MB, with {words.count(_sessions(done), 'session')}"
        yield measure, f"{done.peak / 1e6:.0f} MB", "Under 400 MB", done.peak < 400e6


if __name__ == "__main__":
    need(CORPUS)
    telling.run(__doc__, [speed, scaling, memory], megabytes=500)
