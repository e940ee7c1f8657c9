"""Token totals and costs of real logs, beside ccusage's: `python -m benchmarks.tokens`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import telling
from benchmarks.peers import CACHE, FIELDLIFT, offline, prepare
from benchmarks.shared import CORPUS, need

CCUSAGE = "20.0.24"
# Each agent's folder in the corpus, its name in ccusage, and where it keeps its logs
AGENTS = {"claude_code": ("claude", ".claude/projects"), "codex": ("codex", ".codex/sessions")}
KINDS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadTokens",
    "cache_write": "cacheCreationTokens",
}


def ccusage():
    """Its path. It is installed from npm on first use, in the user's cache folder."""
    folder = CACHE / f"ccusage-{CCUSAGE}"
    if not (program := folder / "node_modules/.bin/ccusage").exists():
        if not shutil.which("npm"):
            sys.exit("ccusage needs Node.js. Install it, so that `npm` is on the PATH.")
        prepare("npm", "install", "--silent", "--prefix", folder, f"ccusage@{CCUSAGE}")
    return program


def isolated(home):
    """Options for a process that sees only this home folder."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "PYTHON"))}
    return {"env": kept | {"HOME": str(home)}, "cwd": home}


def answer(command, home):
    done = subprocess.run([*offline(), *command, "--json"], capture_output=True, text=True, **isolated(home))
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def compare(agent, home):
    name, folder = AGENTS[agent]
    shutil.copytree(CORPUS / agent, home / folder, copy_function=shutil.copyfile)
    answer([*FIELDLIFT, "ingest"], home)
    ours = {row["id"]: row for row in answer([*FIELDLIFT, "sessions"], home)}
    theirs = answer([ccusage(), name, "session", "--offline"], home)
    own = [sum(row["tokens"][kind] for row in ours.values()) for kind in KINDS]
    other = [theirs["totals"][kind] for kind in KINDS.values()]
    rows = [
        [who, *(f"{n:,}" for n in totals)]
        for who, totals in (("fieldlift", own), (f"ccusage {CCUSAGE}", other))
    ]
    telling.table([f"`{agent}`, {len(ours)} sessions", "Input", "Output", "Cache read", "Cache write"], rows)
    yield f"`{agent}`: totals", "Equal" if own == other else "Unequal", "Equal", own == other

    # ccusage names a session after its file or folder, which in the corpus is not always its id.
    pairs = [(ours[id], row) for row in theirs["sessions"] if (id := row["sessionId"][-36:]) in ours]
    same = sum(all(our["tokens"][kind] == their[KINDS[kind]] for kind in KINDS) for our, their in pairs)
    yield (
        "Sessions that both know by id, and agree on",
        f"{same} of {len(pairs)}",
        "All",
        same == len(pairs) > 0,
    )
    for our, their in pairs:
        cost = their.get("totalCost", their.get("costUSD"))
        if our["cost"] is None or abs(our["cost"] - cost) > 0.005:
            models = ", ".join(our["models"])
            telling.say(f"One session of {models} costs ${our['cost'] or 0:.2f} here, and ${cost:.2f} there.")


def totals():
    """Costs differ only where stated: the price lists can differ, and ccusage charges more for Codex's
    priority tier.
    """
    for agent in AGENTS:
        with tempfile.TemporaryDirectory() as home:
            yield from compare(agent, Path(home))


def unknown_costs():
    with tempfile.TemporaryDirectory() as home:
        answer([*FIELDLIFT, "ingest", CORPUS], Path(home))
        costs = [row["cost"] for row in answer([*FIELDLIFT, "sessions"], Path(home))]
    measure = f"Sessions that cost 0, of {len(costs)}, where {costs.count(None)} have no known cost"
    yield measure, costs.count(0), "None", 0 not in costs


if __name__ == "__main__":
    need(CORPUS)
    telling.run(__doc__, [totals, unknown_costs])
