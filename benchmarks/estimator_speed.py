"""The estimators' CPU time beside DoubleML's and arena-rank's: `python -m benchmarks.estimator_speed`.

Every timed program has one thread. fieldlift's times are medians of at least three calls.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax

from benchmarks import telling
from benchmarks.peers import ONE_THREAD, installed, offline
from benchmarks.worlds import World
from fieldlift.stats import Sample, Signal, analyse, bradley_terry

DOUBLEML = """
import json, sys, time
import numpy as np
from doubleml import DoubleMLAPOS, DoubleMLData
from sklearn.linear_model import LogisticRegression

data = np.load(sys.argv[1])
np.random.seed(0)
began = time.process_time()
model = DoubleMLAPOS(
    DoubleMLData.from_arrays(data["x"], data["y"], data["arm"]),
    LogisticRegression(), LogisticRegression(), treatment_levels=list(range(20)), n_folds=5,
).fit()
contrast = model.causal_contrast(reference_levels=0)
bounds = contrast.confint().to_numpy()
seconds = time.process_time() - began
print(json.dumps({"seconds": seconds, "effects": contrast.thetas.tolist(), "bounds": bounds.tolist()}))
"""

ARENA = """
import json, sys, time
import numpy as np, pandas as pd
from arena_rank.models.bradley_terry import BradleyTerry
from arena_rank.utils.data_utils import PairDataset

votes = pd.DataFrame(dict(np.load(sys.argv[1])))
seconds = []
for _ in range(2):
    began = time.process_time()
    dataset = PairDataset.from_pandas(votes)
    found = BradleyTerry(len(dataset.competitors)).compute_ratings_and_cis(dataset)
    columns = [np.asarray(found[key]).tolist() for key in ("ratings", "rating_lower", "rating_upper")]
    seconds.append(time.process_time() - began)
print(json.dumps({"seconds": seconds, "ratings": dict(zip(found["competitors"], zip(*columns)))}))
"""


def peer(requirement, program, **arrays):
    """Run a peer's program on the arrays, and return the JSON that it prints."""
    python = installed(requirement) / "python"
    with tempfile.TemporaryDirectory() as home:
        np.savez(data := Path(home) / "data.npz", **arrays)
        environment = {"HOME": home, "PATH": os.environ["PATH"], **ONE_THREAD}
        command = [*offline(), python, "-W", "ignore", "-c", program, data]
        return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def timed(function, repeats=3):
    """The median CPU time, and the result."""
    seconds = []
    for _ in range(repeats):
        began = time.process_time()
        result = function()
        seconds.append(time.process_time() - began)
    return float(np.median(seconds)), result


def doubleml():
    """17,500 rows, 20 arms, five covariates and a yes or no. The peer's logistic models are the true ones."""
    rng, n, names = np.random.default_rng(0), 17_500, [f"m{index:02}" for index in range(20)]
    rows = []
    for design, lean in ("randomised", 0), ("confounded", 0.6):
        x = rng.normal(size=(n, 5))
        chances = softmax(np.outer(x[:, 0], np.linspace(-lean, lean, 20)), axis=1)
        arm = (chances.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
        y = 1.0 * (rng.random(n) < expit(0.5 + x @ [-0.8, 0.4, 0.2, 0, 0] + np.linspace(-0.3, 0.3, 20)[arm]))
        sample = Sample(
            [names[a] for a in arm], [Signal("y", y)], numeric=dict(zip("abcde", x.T, strict=True))
        )
        seconds, analysis = timed(lambda sample=sample: analyse(sample, "aipw"))
        theirs = peer("doubleml==0.11.4", DOUBLEML, x=x, y=y, arm=arm)
        ours = [analysis.pair(name, names[0]).net for name in names[1:]]
        widths = np.ptp(theirs["bounds"], axis=1)
        width = np.mean([effect.high - effect.low for effect in ours]) / widths.mean()
        apart = np.max(
            np.abs([effect.estimate for effect in ours] - np.array(theirs["effects"])) / widths * 3.92
        )
        ratio = theirs["seconds"] / seconds
        rows.append(
            [
                f"`aipw`, {design}",
                f"{seconds:.2f}",
                f"{theirs['seconds']:.1f}",
                f"{apart:.2f} standard errors",
            ]
        )
        yield f"Speed beside DoubleML, {design}", f"{ratio:.0f} times", "At least 20", ratio >= 20
        yield "Its intervals' width, beside DoubleML's", f"{width - 1:+.1%}", "At most +2%", width <= 1.02
    telling.table(["Job", "Seconds", "DoubleML 0.11.4", "Estimates differ by at most"], rows)


def arena():
    """A million votes on 100 models. Both sides start from three columns of text. The peer compiles on its
    first call.
    """
    rng, n = np.random.default_rng(0), 1_000_000
    names, strength = np.array([f"model-{index}" for index in range(100)]), rng.normal(0, 0.5, 100)
    a = rng.integers(100, size=n)
    b = (a + rng.integers(1, 100, n)) % 100
    winner = np.where(rng.random(n) < expit(strength[a] - strength[b]), "model_a", "model_b")
    winner[rng.random(n) < 0.2] = "tie"
    left, right, results = names[a].tolist(), names[b].tolist(), winner.tolist()
    score = {"model_a": 1.0, "model_b": 0.0, "tie": 0.5}
    seconds, found = timed(lambda: bradley_terry(left, right, np.fromiter(map(score.get, results), float, n)))
    theirs = peer("arena-rank==0.1.1", ARENA, model_a=names[a], model_b=names[b], winner=winner)
    ours = np.array([[m.rating.estimate, m.rating.low, m.rating.high] for m in found.models])
    gaps = np.abs(ours - [theirs["ratings"][model.name] for model in found.models]).max(axis=0)
    first, again = theirs["seconds"]
    row = ["Bradley-Terry", f"{seconds:.2f}", f"{first:.1f}", f"{again:.1f}", f"{gaps[1:].max():.3f}"]
    telling.table(
        ["Job", "Seconds", "arena-rank 0.1.1", "Its second call", "Bounds differ by at most"], [row]
    )
    yield (
        "Speed beside arena-rank's first call",
        f"{first / seconds:.0f} times",
        "At least 10",
        first >= 10 * seconds,
    )
    yield "Ratings differ by", f"{gaps[0]:.3f}", "Under 0.1", gaps[0] < 0.1


def measure(estimator, sessions):
    """Run in a process of its own, so that the peak memory is this analysis's, its input included."""
    design, people = ("session", sessions // 9) if estimator == "randomised" else ("confounded", 0)
    world = World(design, sessions, people=sessions // 90 if estimator == "within" else people)
    sample = world.draw(np.random.default_rng(0))
    seconds, analysis = timed(lambda: analyse(sample), repeats=3 if sessions > 200_000 else 7)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([seconds, peak, analysis.groups[0].estimator]))


def scaling():
    """The estimators alone, with 20 models and four signals. The peak is the whole process's."""
    rows, growths, peaks = [], [], []
    for case in "within", "randomised", "fitted":
        runs = []
        for sessions in 10_000, 100_000, 1_000_000:
            program = f"from benchmarks.estimator_speed import measure; measure({case!r}, {sessions})"
            runs.append(json.loads(subprocess.check_output([sys.executable, "-c", program])))
        (small, *_), (medium, *_), (large, peak, estimator) = runs
        growths += [medium / small, large / medium]
        peaks.append(peak / 1e9)
        rows.append(
            [f"{case} (`{estimator}`)", *(f"{each:.2f}" for each in (small, medium, large, peak / 1e9))]
        )
    telling.table(["Case", "Seconds for 10,000 sessions", "100,000", "A million", "Peak GB"], rows)
    yield (
        "Time for ten times the sessions, at worst",
        f"{max(growths):.1f} times",
        "At most 12",
        max(growths) <= 12,
    )
    yield "Memory for a million", f"{max(peaks):.2f} GB", "At most 2 GB", max(peaks) <= 2


if __name__ == "__main__":
    if any(os.environ.get(name) != value for name, value in ONE_THREAD.items()):
        # NumPy reads these as it loads, so start again with them set.
        os.execve(sys.executable, sys.orig_argv, os.environ | ONE_THREAD)
    telling.run(__doc__, [doubleml, arena, scaling])
