"""What a task costs beside Inspect 0.3.298: `python -m benchmarks.evals`."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import peers, telling
from tests.agent.standin import bash, serving, steps

FEW, MANY = 10, 110  # tasks; the difference leaves out each program's start

INSPECT = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import sandbox

def reply(messages, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm/model", "Done.")
    else:
        output = ModelOutput.for_tool_call("mockllm/model", "bash", {"command": "cp given done"})
    output.usage = ModelUsage(input_tokens=1000, output_tokens=100, total_tokens=1100)
    return output

@scorer(metrics=[accuracy()])
def check():
    async def score(state, target):
        return Score(value=int((await sandbox().exec(["bash", "-c", "test -f done"])).success))
    return score

count, at_once = map(int, sys.argv[1:])
samples = [Sample(input="Copy the file.", files={"given": "some text"}) for _ in range(count)]
task = Task(samples, solver=[use_tools(bash()), generate()], scorer=check(), sandbox="local")
model = get_model("mockllm/model", custom_outputs=reply)
(log,) = eval(task, model=model, max_samples=at_once, display="none")
assert log.results.scores[0].metrics["accuracy"].value == 1 and log.results.completed_samples == count
"""


def timed(command, folder):
    """Wall and CPU seconds, the latter with every child's, and what was printed."""
    env = {
        name: os.environ[name] for name in ("PATH", "PYTHONPATH", "PYTHONPYCACHEPREFIX") if name in os.environ
    }
    started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=folder, env=env | {"HOME": folder}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return np.array([time.perf_counter() - started, cpu]), done.stdout


def ours(count, at_once):
    task = {
        "instruction": "Copy the file.",
        "files": {"given": "some text"},
        "checks": [{"command": "test -f done"}],
    }
    with tempfile.TemporaryDirectory() as folder, serving(steps(bash("cp given done"))) as server:
        Path(folder, "t.jsonl").write_text("\n".join(json.dumps(task | {"id": str(n)}) for n in range(count)))
        options = (
            f"t.jsonl --model m --base-url {server.url} --concurrency {at_once} --backend bubblewrap --json"
        )
        took, printed = timed([*peers.FIELDLIFT, "eval", "run", *options.split()], folder)
    assert json.loads(printed)["passed"] == count
    return took


def inspect(count, at_once):
    python = peers.installed("inspect-ai==0.3.298") / "python"
    with tempfile.TemporaryDirectory() as folder:
        return timed([*peers.offline(), python, "-c", INSPECT, str(count), str(at_once)], folder)[0]


def overhead(rounds):
    """A task has a file, one command and one check, and the model is scripted. fieldlift's time includes
    bubblewrap, HTTP and saving each step; Inspect runs with its mock model and no isolation. Start-up is left
    out of both.
    """
    for program in (ours, inspect):
        program(1, 1)  # which compiles its modules
    medians = {}
    for at_once in (1, 4):
        took = [[each(MANY, at_once) - each(FEW, at_once) for each in (ours, inspect)] for _ in range(rounds)]
        medians[at_once] = np.median(took, axis=0) / (MANY - FEW) * 1000
    rows = [
        [at_once, *(f"{wall:.0f} ({cpu:.0f})" for wall, cpu in both)] for at_once, both in medians.items()
    ]
    telling.table(["Tasks at once", "fieldlift: ms a task (CPU)", "Inspect"], rows)
    for at_once, ((own, _), (other, _)) in medians.items():
        yield f"Time beside Inspect's, {at_once} at once", f"{own / other:.2f}", "At most 1", own <= other


if __name__ == "__main__":
    telling.run(__doc__, [overhead], rounds=3)
