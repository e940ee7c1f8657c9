"""False winners and coverage on real sessions with fake labels: `python -m benchmarks.calibration`.

The people, projects, times and outcomes are those of 1,393 public sessions. *Coverage* is the share of 95%
intervals that hold the truth. The estimator is `within`, whose rules were chosen on these same sessions, so
the simulations of `estimators` are the independent check.
"""

import csv
from collections import defaultdict
from dataclasses import replace
from datetime import datetime

import numpy as np

from benchmarks import telling
from benchmarks.shared import SHARED, need
from fieldlift.stats import Sample, Signal, analyse

DATA = SHARED / "calibration" / "real_structure.csv"
DAY = 86_400
# The share of each signal's bad outcomes that the better model avoids (for confirmed, turns into good ones).
PLANTED = {"confirmed": 0.03, "praise": 0.4, "on_course": 0.3, "bash": 0.3, "steerability": 0.2}


def load(path=DATA):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    text = {name: np.array([row[name] for row in rows]) for name in rows[0]}

    def count(name):
        return text[name].astype(float)

    replies, calls, answered = count("replies10"), count("shell50"), count("corr_answered")
    return Sample(
        arm=text["model"],
        signals=[
            Signal("confirmed", count("confirm10"), replies, "reply"),
            Signal("praise", count("praise10"), replies, "reply", against=count("complaint10")),
            Signal("on_course", replies - count("redirect10"), replies, "reply"),
            Signal("bash", calls - count("cmd_fail50"), calls, "call"),
            Signal("steerability", answered - count("corr_repush"), answered, "reply", weight=0),
        ],
        person=text["user"],
        project=text["project"],
        start=np.array([datetime.fromisoformat(start).timestamp() for start in text["start"]]),
        numeric={"first prompt length": np.log1p(count("first_len"))},
        categorical={"opener": text["opener"], "category": text["category"]},
    )


def permuted(sample, rng):
    """The real labels, shuffled within each person."""
    arm = sample.arm.copy()
    for person in np.unique(sample.person):
        rows = np.flatnonzero(sample.person == person)
        arm[rows] = rng.permutation(arm[rows])
    return replace(sample, arm=arm)


def own_dates(sample, rng):
    """Each person replaces the model on a date of their own, in the middle 60% of their sessions."""
    new = np.zeros(len(sample.arm), bool)
    for person in np.unique(sample.person):
        rows = sample.person == person
        new[rows] = sample.start[rows] > np.quantile(sample.start[rows], rng.uniform(0.2, 0.8))
    return replace(sample, arm=np.where(new, "new", "old"))


def one_date(sample, rng):
    """Everyone replaces the model on the same date."""
    new = sample.start > np.quantile(sample.start, rng.uniform(0.2, 0.8))
    return replace(sample, arm=np.where(new, "new", "old"))


def improved(sample, rows, rng):
    """Improve the signals of `rows` at random, and give every session's expected gain in each signal.

    A board's truth is the sum of those gains over the sessions that it uses, divided by their denominators.
    """
    signals, gains = [], {}
    for signal in sample.signals:
        bad = signal.denominator - signal.numerator if signal.against is None else signal.against
        share = PLANTED[signal.name]
        fixed = rng.binomial(bad.astype(int), share) * rows
        if signal.against is None:
            signals.append(replace(signal, numerator=signal.numerator + fixed))
        else:
            signals.append(replace(signal, against=signal.against - fixed))
        gains[signal.name] = share * bad
    return replace(sample, signals=signals), gains


def coverage(sample, rng):
    """Plant an effect on one arm, and say for each signal whether its pairs' intervals hold the truth."""
    names, counts = np.unique(sample.arm, return_counts=True)
    better = "new" if "new" in names else rng.choice(names[counts >= 40])
    planted, gains = improved(sample, sample.arm == better, rng)
    covered = defaultdict(list)
    for group in analyse(planted, "within").groups:
        rows = group.rows
        truth = {
            s.name: gains[s.name][rows].sum() / max(s.denominator[rows].sum(), 1) for s in sample.signals
        }
        for pair in group.pairs:
            if better in (pair.a, pair.b):
                pair = pair if pair.a == better else pair.reversed()
                truth["headline"] = np.mean([truth[name] for name in group.headline])
                for name, effect in {"headline": pair.net, **pair.signals}.items():
                    if effect:
                        covered[name].append(effect.low <= truth[name] <= effect.high)
    return covered


def platform_swap(rng, people=300, days=28, shift=0.05):
    """Equal models, swapped for everyone at a midnight when replies also get `shift` likelier to be good."""
    n = people * 20
    person, day = rng.integers(people, size=n), rng.uniform(0, days, n)
    after = day >= rng.integers(days // 3, 2 * days // 3)
    replies = rng.integers(0, 8, n)
    chance = (
        rng.uniform(0.6, 0.85, people)[person] + shift * after + rng.normal(0, 0.02, days)[day.astype(int)]
    )
    signal = Signal("on_course", rng.binomial(replies, np.clip(chance, 0, 1)), replies, "reply")
    return Sample(np.where(after, "new", "old"), [signal], person=person, start=(20_500 + day) * DAY)


def pairs(sample, estimator="auto"):
    return [pair for group in analyse(sample, estimator).groups for pair in group.pairs]


def measure(sample, relabel, draws, seed=0):
    """The share of null boards that separate a pair (also by plain means), and coverage by signal."""
    rng = np.random.default_rng(seed)
    separated, plain, covered = [], [], defaultdict(list)
    for _ in range(draws):
        null = relabel(sample, rng)
        separated.append(any(pair.separated for pair in pairs(null, "within")))
        plain.append(any(pair.separated for pair in pairs(Sample(null.arm, null.signals[:4]), "naive")))
        for name, hits in coverage(null, rng).items():
            covered[name] += hits
    return np.mean(separated), np.mean(plain), {name: np.mean(hits) for name, hits in covered.items()}


def placebo(draws):
    """Each draw replaces the model labels, so that no model differs. For coverage, one model then avoids a
    fixed share of its bad outcomes. Trust a single signal less where everyone changed models on one date.
    """
    need(DATA)
    sample, rows = load(), []
    designs = {
        "Permuted within each person": permuted,
        "A date for each person": own_dates,
        "One date for all": one_date,
    }
    found = {name: measure(sample, relabel, draws) for name, relabel in designs.items()}
    for name, (separated, plain, covered) in found.items():
        shares = separated, plain, *(covered[signal] for signal in ("headline", *PLANTED))
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    columns = [
        f"Labels, {draws} draws",
        "Boards with a separated pair",
        "By plain means",
        "Coverage: headline",
    ]
    telling.table([*columns, *(f"`{signal}`" for signal in PLANTED)], rows)
    worst, least = (
        max(each[0] for each in found.values()),
        min(each[2]["headline"] for each in found.values()),
    )
    yield "Boards with a separated pair, at worst", f"{worst:.1%}", "At most 5%", worst <= 0.05
    yield "Coverage of the headline, at worst", f"{least:.1%}", "At least 93%", least >= 0.93


def swap(draws):
    """A simulated platform of 300 people swaps equal models at one midnight, when replies also improve."""
    rng, shares = np.random.default_rng(0), {}
    for shift in (2, 5):
        found = [pairs(platform_swap(rng, shift=shift / 100))[0] for _ in range(draws)]
        shares[shift] = np.mean([[bool(pair.winner), pair.separated] for pair in found], axis=0)
    rows = [[f"{shift} points", *(f"{share:.1%}" for share in each)] for shift, each in shares.items()]
    telling.table(["Replies improve by", "Boards with a winner", "With a separated pair"], rows)
    winners = max(each[0] for each in shares.values())
    yield "Winners after a platform's swap", f"{winners:.1%}", "None", winners == 0


if __name__ == "__main__":
    telling.run(__doc__, [placebo, swap], draws=500)
