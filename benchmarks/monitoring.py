"""False alerts, and how often a doubled shell failure rate is caught: `python -m benchmarks.monitoring`.

Scorecards go into a real store, and two models share the traffic evenly. The samples are small, so another
`--seed` gives somewhat other counts. The thresholds were set on the calibration outcomes and a few synthetic
worlds. The unseen worlds draw their failure rate (3% to 12%), calls, people and clustering afresh for each
run.
"""

import tempfile
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from benchmarks import telling
from benchmarks.calibration import DATA
from benchmarks.shared import need
from benchmarks.traffic import CAUSES, Calibration, Synthetic, fill, sessions
from fieldlift.config import Config
from fieldlift.ingest import Scorer
from fieldlift.monitor import metrics, watch
from fieldlift.store import Store, schema
from fieldlift.store.database import upsert

WITHIN = 200
SHARED = 4  # runs that follow the same busy month, which is slow to make


def unseen(rng):
    """A new world for every run. None of these had a part in setting the thresholds."""
    return Synthetic(
        rate=rng.uniform(0.03, 0.12),
        calls=rng.uniform(4, 30),
        people=int(np.exp(rng.uniform(0, 6))),
        by_person=rng.uniform(0, 0.6),
        by_session=rng.uniform(0, 0.9),
        by_day=rng.uniform(0, 0.08),
        weekend=rng.uniform(0.85, 1.2),
    )


WORLDS = {
    "calibration": lambda rng: Calibration(),
    "calibration, whole days": lambda rng: Calibration(whole_days=True),
    "unseen worlds": unseen,
    "3%, 4 calls": lambda rng: Synthetic(0.03, 4),
    "3%, 20 calls": lambda rng: Synthetic(0.03, 20),
    "10%, 4 calls": lambda rng: Synthetic(0.1, 4),
}


def false_alerts(scorer, world, daily, rng, every):
    rows = sessions(world, daily, 30, rng)
    fill(scorer.store, rows)
    return len(_checked(scorer, rows, every))


def trials(scorer, world, daily, cause, shifted, runs, rng):
    """For each run, leaves the store checked up to a shift that it holds, and yields the shifted rows."""
    if daily < 1000:
        for _ in range(runs):
            rows = sessions(world(rng), daily, 10, rng, cause, shifted)
            fill(scorer.store, rows)
            watch.check(scorer, rows[-shifted]["started"])
            yield rows[-shifted:]
        return
    for first in range(0, runs, SHARED):
        yield from _after_one_month(scorer, world, daily, cause, shifted, min(SHARED, runs - first), rng)


def _after_one_month(scorer, world, daily, cause, shifted, runs, rng):
    rows = sessions(world(rng), daily, 30, rng, cause, shifted * runs)
    past = rows[: daily * 30]
    fill(scorer.store, past)
    watch.check(scorer)
    with scorer.store.reading() as db:
        settings = [row._asdict() for row in db.execute(sa.select(schema.settings))]
    for first in range(len(past), len(rows), shifted):
        earlier = rows[first]["started"] - rows[len(past)]["started"]
        tail = [
            row | {"started": row["started"] - earlier, "ended": row["ended"] - earlier}
            for row in rows[first : first + shifted]
        ]
        with scorer.store.writing() as db:
            db.execute(sa.delete(schema.scorecards).where(schema.scorecards.c.session >= len(past)))
            db.execute(sa.insert(schema.scorecards), tail)
            upsert(db, schema.settings, settings)
        yield tail


def _checked(scorer, rows, every):
    """The alerts of a check after the last session, and after every so many before it."""
    times = [row["started"] for row in rows[every::every]] if every else []
    return [alert for now in (*times, None) for alert in watch.check(scorer, now)]


def _design(name, daily, every):
    return f"{name}, {daily} a day, checked {f'every {every} sessions' if every else 'once'}"


@contextmanager
def scratch(seed):
    need(DATA)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "store.db")) as store:
        yield Scorer(store, Config()), np.random.default_rng(seed)


def steady(runs, seed):
    """False alerts in steady traffic, over all figures and models."""
    sizes, rows, rates = ((20, runs, 0), (100, runs, 0), (1000, runs // 6, 0), (100, runs // 10, 50)), [], []
    with scratch(seed) as (scorer, rng):
        for name, (daily, months, every) in product(list(WORLDS)[:3], sizes):
            counts = [false_alerts(scorer, WORLDS[name](rng), daily, rng, every) for _ in range(months or 1)]
            rates.append(np.mean(counts))
            rows.append(
                [_design(name, daily, every), len(counts), telling.marked(sum(counts), rates[-1] <= 1)]
            )
    telling.table(["Traffic", "Months", "False alerts"], rows)
    yield "False alerts a month, at worst", f"{max(rates):.1f}", "At most 1", max(rates) <= 1


def doubled(runs, seed, designs):
    """Prints its table, and gives the least share of right causes on the calibration outcomes."""
    table, least = [], 1
    with scratch(seed) as (scorer, rng):
        for name, daily, every in designs:
            table.append([_design(name, daily, every)])
            for cause in CAUSES:
                # The failing model has half of the traffic, so it takes twice as many to see 200 of its own.
                shifted, results = WITHIN * (1 + (cause == "model")), []
                for rows in trials(scorer, WORLDS[name], daily, cause, shifted, runs, rng):
                    found = _checked(scorer, rows, every)
                    right = bool(found) and found[0].details["cause"] == CAUSES[cause]
                    results.append([right, bool(found), len(found) > 1])
                share = np.mean(results, axis=0)[0]
                table[-1].append(telling.marked(" / ".join(map(str, np.sum(results, axis=0))), share >= 0.8))
                least = min(least, share) if name == "calibration" else least
    telling.table([f"Of {runs} runs: right cause / alerted / alerted twice", *CAUSES], table)
    return least


def real(runs, seed):
    """Doublings after a steady spell, caught within 200 of the sessions that they touched. A busy month has a
    higher bar, so its shifts often take longer.
    """
    designs = [("calibration", *each) for each in ((20, 0), (100, 0), (1000, 0), (20, 40))]
    least = doubled(runs, seed, [*designs, ("calibration, whole days", 100, 0)])
    yield "Doublings given the right cause, at worst", f"{least:.0%}", "At least 80%", least >= 0.8


def synthetic(runs, seed):
    """The same in made-up worlds. At 3%, 200 sessions of four calls hold only 24 failures more than usual."""
    doubled(runs, seed, [(name, 100, 0) for name in list(WORLDS)[2:]])


def costs(seed):
    """On 100,000 sessions. The first check replays them all."""
    with scratch(seed) as (scorer, rng):
        rows, took = sessions(Calibration(), 3400, 30, rng)[:100_000], {}
        fill(scorer.store, rows)
        jobs = {
            "Reading every scorecard": lambda: list(scorer.scorecards()),
            "The first check": lambda: watch.check(scorer, rows[-10]["started"]),
            "A later check": lambda: watch.check(scorer),
            "A check with nothing new": lambda: watch.check(scorer),
            "A scrape": lambda: list(metrics.families(scorer)),
        }
        for name, job in jobs.items():
            start = time.process_time()
            job()
            took[name] = time.process_time() - start
    reading = took["Reading every scorecard"]
    rows = [[name, f"{seconds:.3f}", f"{seconds / reading:.1%}"] for name, seconds in took.items()]
    telling.table(["Job", "CPU seconds", "Of a reading"], rows)


if __name__ == "__main__":
    telling.run(__doc__, [steady, real, synthetic, costs], runs=20, seed=0)
