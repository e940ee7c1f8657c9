"""Simulated sessions with known effects, for the benchmarks and tests of the estimators.

People differ, tasks differ in difficulty, outcomes drift upwards, and traffic drifts between models.
Effects act on the log-odds, so no estimator's linear model is exactly right.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit, softmax

from fieldlift.stats import Assignment, Review, Sample, Signal

DAY = 86_400
FIRST_DAY = 20_500
DAYS = 56
RATES = {"confirmed": 0.03, "praise": 0.02, "no complaint": 0.90, "on_course": 0.76, "bash": 0.97}


@dataclass(frozen=True)
class World:
    """`design` is how models are assigned: by "session", by "user", or "confounded" with the difficulty.

    `spread` is the best model's log-odds advantage over the average. `people` of 0 gives every session its
    own person. `shares` fixes the traffic; otherwise it drifts over four periods.
    """

    design: str = "session"
    sessions: int = 17_500
    models: int = 20
    people: int = 2_000
    spread: float = 0.3
    shares: tuple[float, ...] | None = None

    @property
    def names(self):
        return [f"m{index:02}" for index in range(self.models)]

    @property
    def skill(self):
        return np.linspace(-self.spread, self.spread, self.models)

    def _conditions(self, rng, n, people):
        """What does not depend on the model: who, when, how hard, and how many replies and calls."""
        if people:
            activity = rng.gamma(2, size=people)
            person = rng.choice(people, n, p=activity / activity.sum())
        else:
            person, people = np.arange(n), n
        if self.design == "user":
            # People arrive over time and stay for the period that they arrived in.
            time = (rng.integers(4, size=people)[person] + rng.random(n)) / 4
        else:
            time = rng.random(n)
        difficulty = rng.normal(size=n)
        # A lone person is the same in every draw, since the truth has to be the truth for them.
        temper = rng.normal(0, 0.5 * (self.people != 1), people)[person]
        ease = temper - 0.6 * difficulty + 0.5 * (time - 0.5) + rng.normal(0, 0.4, n)
        replies = np.minimum(rng.negative_binomial(1, 1 / (1 + 3.5 * np.exp(0.2 * difficulty))), 10)
        calls = np.minimum(rng.negative_binomial(1, 1 / 21, n), 50)
        return person, time, difficulty, ease, replies, calls

    def draw(self, rng):
        n, names = self.sessions, self.names
        person, time, difficulty, ease, replies, calls = self._conditions(rng, n, self.people)
        period = (time * 4).astype(int)
        lean = np.cos(np.arange(self.models) * 2.4)  # Which models gain traffic; unrelated to skill.
        odds = softmax(np.outer(np.linspace(-0.6, 0.6, 4), lean), axis=1)
        if self.shares:
            odds = np.tile(self.shares, (4, 1))
        chances, assignment = odds[period], None
        if self.design == "confounded":
            # The harder the task, the likelier that it goes to a better model.
            chances = softmax(
                np.log(chances) + np.outer(difficulty, np.linspace(-0.6, 0.6, self.models)), axis=1
            )
        else:
            logged = [Assignment("trial", dict(zip(names, row, strict=True)), self.design) for row in odds]
            assignment = [logged[each] for each in period]
        ticket = rng.random(person.max() + 1)[person] if self.design == "user" else rng.random(n)
        arm = (chances.cumsum(axis=1)[:, :-1] < ticket[:, None]).sum(axis=1)
        good = {
            name: rng.binomial(
                calls if name == "bash" else replies, expit(logit(rate) + ease + self.skill[arm])
            )
            for name, rate in RATES.items()
        }
        return Sample(
            arm=np.array(names, object)[arm],
            signals=[
                Signal("confirmed", good["confirmed"], replies, "reply"),
                Signal("praise", good["praise"], replies, "reply", against=replies - good["no complaint"]),
                Signal("on_course", good["on_course"], replies, "reply"),
                Signal("bash", good["bash"], calls, "call"),
            ],
            person=person,
            start=(FIRST_DAY + DAYS * time) * DAY,
            numeric={"difficulty": difficulty},
            assignment=assignment,
        )

    @cached_property
    def truth(self):
        """By signal, each model's rate if it had been given every session of a very large population."""
        *_, ease, replies, calls = self._conditions(np.random.default_rng(0), 400_000, 0)
        rates = {
            name: np.array(
                [
                    np.average(
                        expit(logit(rate) + ease + skill), weights=calls if name == "bash" else replies
                    )
                    for skill in self.skill
                ]
            )
            for name, rate in RATES.items()
        }
        rates["praise"] -= 1 - rates.pop("no complaint")
        return {name: dict(zip(self.names, values, strict=True)) for name, values in rates.items()}

    def net(self, group, name):
        """The true headline effect of a model against this board's baseline."""
        level = {
            arm: np.mean([self.truth[s][arm] for s in group.headline]) for arm in (name, *group.baseline)
        }
        return level[name] - np.mean([level[arm] for arm in group.baseline])


def mislabelled(sample, rng, favoured, chance):
    """Only on_course, by a labeller that misses 10% of corrections, and 40% of the favoured model's.

    It also invents corrections in 2% of good replies. Each reply is reviewed with the given chance.
    """
    signal = next(each for each in sample.signals if each.name == "on_course")
    row = np.repeat(np.arange(len(sample.arm)), signal.denominator)
    position = np.arange(len(row)) - (np.cumsum(signal.denominator) - signal.denominator)[row]
    person = position < signal.numerator[row]
    error = np.where(person, 0.02, np.where(sample.arm[row] == favoured, 0.4, 0.1))
    machine = person ^ (rng.random(len(row)) < error)
    drawn = rng.random(len(row)) < chance
    review = Review(row[drawn], (1.0 * person - machine)[drawn], np.full(drawn.sum(), chance))
    labelled = replace(signal, numerator=np.bincount(row, machine, len(sample.arm)))
    return replace(sample, signals=[labelled]), replace(sample, signals=[replace(labelled, review=review)])


# From three standard normal covariates and a three-level one, to the trait that confounds a plain table.
SHAPES = {
    "linear": lambda x, kind: 0.7 * x[:, 0] + 0.5 * x[:, 1] + 0.6 * (kind - 1),
    "square": lambda x, kind: 0.7 * (x[:, 0] ** 2 - 1),
    "product": lambda x, kind: x[:, 0] * x[:, 1],
    "threshold": lambda x, kind: 2.0 * (x[:, 0] > 0.7) - 0.5,
    "corner": lambda x, kind: 2.0 * ((x[:, 0] > -0.3) & (x[:, 1] > 0.2)) - 0.5,
    "wave": lambda x, kind: 1.4 * np.sin(2 * x[:, 0]),
    "slope by kind": lambda x, kind: x[:, 0] * (kind - 1),
}


@dataclass(frozen=True)
class TableWorld:
    """A plain table with no people and no times. One trait moves both the treatment and the outcome.

    A continuous outcome's effects also grow with the trait. `clusters` is "" (none), "confounding"
    (a cluster's own level moves its treatments too) or "assigned" (a whole cluster gets one arm).
    With `distorted`, the table shows only tangled functions of the covariates.
    """

    shape: str = "linear"
    rows: int = 3_000
    arms: int = 2
    binary: bool = False
    logged: bool = False
    clusters: str = ""
    cluster_size: int = 20
    distorted: bool = False
    noise: float = 1.0

    @property
    def names(self):
        return [f"t{index}" for index in range(self.arms)]

    def _conditions(self, rng, n):
        x, kind = rng.normal(size=(n, 3)), rng.integers(3, size=n)
        cluster = np.arange(n) // self.cluster_size
        level = rng.normal(0, 0.7, cluster[-1] + 1)[cluster] * bool(self.clusters)
        return x, kind, SHAPES[self.shape](x, kind), cluster, level

    def _expected(self, trait, level, arm):
        dose = arm / (self.arms - 1)
        if self.binary:
            return expit(trait + level + 0.5 * dose - 0.5)
        return 10 + trait + level + dose * (0.5 + 0.5 * trait)

    def draw(self, rng):
        n = self.rows
        x, kind, trait, cluster, level = self._conditions(rng, n)
        lean = np.clip(0.8 * trait + level * (self.clusters == "confounding") - 0.5, -2.5, 2.5)
        ticket = rng.random(n)
        if self.clusters == "assigned":
            lean, ticket = np.zeros(n), ticket[cluster]
        chances = softmax(np.outer(lean, np.linspace(0, 1, self.arms)), axis=1)
        arm = (chances.cumsum(axis=1)[:, :-1] < ticket[:, None]).sum(axis=1)
        expected = self._expected(trait, level, arm)
        outcome = 1.0 * (rng.random(n) < expected) if self.binary else rng.normal(expected, self.noise)
        if self.distorted:
            a, b, c = x.T
            x = np.column_stack([np.exp(c), a / (1 + np.exp(c)), (b + a * c / 2 + 4) ** 3])
        return Sample(
            arm=np.array(self.names, object)[arm],
            signals=[Signal("outcome", outcome)],
            numeric=dict(zip("abc", x.T, strict=True)),
            categorical={"kind": kind},
            cluster=cluster if self.clusters else None,
            propensity=chances[np.arange(n), arm] if self.logged else None,
        )

    @cached_property
    def truth(self):
        """Each arm's mean outcome if everyone had been given it."""
        _, _, trait, _, level = replace(self, cluster_size=1)._conditions(np.random.default_rng(0), 1_000_000)
        return {name: self._expected(trait, level, arm).mean() for arm, name in enumerate(self.names)}
