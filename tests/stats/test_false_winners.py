"""Equal models, in data that flatter one of them."""

import numpy as np
import pytest

from fieldlift.stats import Assignment, Sample, Signal, analyse
from tests.stats.samples import DAY, MONDAY


def judged(rng, is_a, chance, person, day, **more):
    replies = rng.integers(1, 8, len(is_a))
    signal = Signal("on_course", rng.binomial(replies, chance), replies, "reply")
    return Sample(np.where(is_a, "a", "b"), [signal], person=person, start=(MONDAY + day) * DAY, **more)


def winners(world):
    return sum(
        analyse(world(np.random.default_rng(seed))).pair("a", "b").winner is not None for seed in range(40)
    )


@pytest.mark.parametrize(("people", "n"), [(1, 300), (4, 1000), (20, 3000)])
@pytest.mark.parametrize("share", [0.85, 0.95])
def test_a_new_default_on_a_day_when_everything_improves(people, n, share):
    def world(rng):
        day = rng.uniform(0, 28, n)
        is_a = rng.random(n) < np.where(day > 7.4, share, 1 - share)
        return judged(rng, is_a, 0.6 + 0.12 * (day > 7.4), rng.integers(people, size=n), day)

    assert winners(world) <= 4


def test_the_same_tasks_judged_by_different_people():
    def world(rng):
        person = rng.integers(10, size=300)
        is_a, chance = rng.random(300) < np.where(person < 5, 0.8, 0.2), np.where(person < 5, 0.85, 0.6)
        return judged(rng, is_a, chance, person, rng.uniform(0, 40, 300), task=rng.integers(15, size=300))

    assert winners(world) <= 4


def test_the_same_tasks_judged_by_the_same_person_at_the_same_time_are_pairs():
    rng, task = np.random.default_rng(0), np.repeat(np.arange(100), 2)
    is_a = np.arange(200) % 2 == 0
    pair = analyse(judged(rng, is_a, 0.5 + 0.3 * is_a, task % 7, task / 3, task=task)).pair("a", "b")
    assert (pair.grade, pair.winner) == ("randomised", "a")


def benchmark(rng, design, passes, lost):
    """Half of a's runs pass. `lost` is the chance that a failure of b logs no outcome."""
    is_b = np.arange(800) % 2 == 1
    passed = rng.random(800) < np.where(is_b, passes, 0.5)
    seen = ~(is_b & ~passed & (rng.random(800) < lost))
    columns = {"task": np.arange(800) // 2, "assignment": [Assignment("e", {"a": 0.5, "b": 0.5})] * 800}
    signal = Signal("verified", passed * seen, seen, "session")
    return Sample(np.where(is_b, "b", "a"), [signal], **{design: columns[design]})


@pytest.mark.parametrize("design", ["task", "assignment"])
def test_failures_that_log_no_outcome(design):
    assert winners(lambda rng: benchmark(rng, design, passes=0.5, lost=0.7)) <= 4
    (group,) = analyse(benchmark(np.random.default_rng(0), design, passes=0.9, lost=0.7)).groups
    assert group.pairs[0].winner == "b"
    assert any("have a value for verified" in warning for warning in group.warnings)
