"""Small samples and look-ups that the statistics' tests share."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from fieldlift.stats import Sample, Signal

DAY = 86_400
MONDAY = 20_241  # The day on which a fortnight starts.
ESTIMATORS = ("auto", "naive", "ipw", "aipw", "matching", "within")


def team(rng, n=90, people=3, days=20, gap=0.1, arms="abc"):
    """People who differ, each on two projects, switching freely among models that are `gap` apart."""
    person, arm = rng.integers(people, size=n), rng.integers(len(arms), size=n)
    length, replies = rng.normal(size=n), rng.integers(1, 8, n)
    chance = np.clip(np.linspace(0.3, 0.6, people)[person] + gap * arm + 0.03 * length, 0, 1)
    return Sample(
        arm=np.array(list(arms))[arm],
        signals=[Signal("on_course", rng.binomial(replies, chance), replies, "reply")],
        person=person,
        project=rng.integers(2, size=n),
        start=(MONDAY + rng.uniform(0, days, n)) * DAY,
        numeric={"length": length},
    )


def table(arm, outcome, **columns):
    return Sample(arm, [Signal("y", outcome)], **columns)


def arms(analysis):
    return {arm.name: arm for group in reversed(analysis.groups) for arm in group.arms}


def excluded(analysis):
    every = (*analysis.excluded, *(each for group in analysis.groups for each in group.excluded))
    return {each.reason: each.sessions for each in every}


def reach(effect):
    return (effect.high - effect.low) / 2


def near(value, rel=1e-6):
    return pytest.approx(value, rel=rel, abs=1e-12)


def floats(record):
    """Every number anywhere inside a result."""
    if isinstance(record, float):
        yield record
    elif is_dataclass(record):
        yield from floats([getattr(record, field.name) for field in fields(record)])
    elif isinstance(record, dict | list | tuple):
        for item in record.values() if isinstance(record, dict) else record:
            yield from floats(item)
