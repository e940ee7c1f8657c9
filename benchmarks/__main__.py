"""Runs benchmarks, and writes what they print into docs/benchmarks.md: `python -m benchmarks [NAME ...]`."""

import ast
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.peers import ONE_THREAD

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"
GROUPS = {
    "Are the answers right?": "calibration estimators canary monitoring gate turns shell tokens search",
    "Speed and size": "ingest scale estimator_speed serving web evals sandbox redaction local_model",
}
NAMES = [name for names in GROUPS.values() for name in names.split()]
OPENING = """# Benchmarks

`make benchmark` measures every figure on this page again, and rewrites it. That takes over an hour, and
`python -m benchmarks NAME` does one section. Peers are installed on first use, each in an environment of its
own, and run beside fieldlift with a scratch home. The real logs, labels and outcomes are public data in
`../shared`, which is no part of the project. Simulations are seeded. A figure in bold misses its target.
"""


def hardware():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def measured(name):
    """Its section, unless it broke off, and whether it met every target."""
    command = [sys.executable, "-m", f"benchmarks.{name}"]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, encoding="utf-8")
    print(printed := done.stdout.strip(), flush=True)
    if done.returncode and "**not met**" not in printed:
        return None, False
    method = ast.get_docstring(ast.parse((HERE / f"{name}.py").read_text(encoding="utf-8")))
    return f"### {name}\n\n{method}\n\n{printed}\n\n*{hardware()}.*\n", not done.returncode


def write(name, section):
    old = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    sections = {
        found[1]: found[0].strip() + "\n" for found in re.finditer(r"(?ms)^### (\w+)$.*?(?=^##|\Z)", old)
    }
    sections[name] = section
    parts = [OPENING]
    for title, names in GROUPS.items():
        present = [each for each in names.split() if each in sections]
        parts += [f"## {title}\n", " · ".join(f"[{each}](#{each})" for each in present) + "\n"]
        parts += [sections[each] for each in present]
    PAGE.write_text("\n".join(parts), encoding="utf-8")


def main():
    chosen, wanting = sys.argv[1:] or NAMES, []
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(NAMES)}.")
    for name in chosen:
        print(f"\n== {name}", flush=True)
        section, met = measured(name)
        if section:
            write(name, section)
        if not met:
            wanting.append(
                f"{name} {'missed a target' if section else 'did not finish, so its section is as it was'}."
            )
    sys.exit("\n".join(wanting) or 0)


if __name__ == "__main__":
    main()
