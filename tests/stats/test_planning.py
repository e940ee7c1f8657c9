import numpy as np
import pytest
from statsmodels.stats.power import TTestIndPower

from fieldlift.errors import InputError
from fieldlift.stats import Assignment, Sample, Signal, analyse, sessions_needed, smallest_gap
from tests.stats.samples import near, table

Y = np.random.default_rng(0).normal(0, 2, 5_000)
VALUES = table(["a"] * 5_000, Y)


@pytest.mark.parametrize(("gap", "power"), [(0.2, 0.8), (1, 0.8), (0.5, 0.95)])
def test_the_size_matches_statsmodels(gap, power):
    each = TTestIndPower().solve_power(gap / Y.std(), alpha=0.05, power=power)
    assert 2 * each <= sessions_needed(VALUES, gap, power=power) <= 2 * each + 5  # It rounds up.


def test_the_smallest_gap_undoes_the_size():
    assert smallest_gap(VALUES, sessions_needed(VALUES, 0.3)) == near(0.3, rel=0.002)


def experiment(rng, n, gap):
    """A third of the sessions are silent, and a session's replies are alike."""
    arm, replies = rng.integers(2, size=n), rng.integers(0, 3, n) * 3
    signal = Signal(
        "on_course", rng.binomial(replies, rng.uniform(0.4, 0.85, n) + gap * arm), replies, "reply"
    )
    return Sample(arm, [signal], assignment=[Assignment("e", {"0": 0.5, "1": 0.5})] * n)


def test_an_experiment_of_the_planned_size_finds_the_gap_four_times_in_five():
    rng = np.random.default_rng(0)
    n = sessions_needed(experiment(rng, 3_000, 0), 0.1)
    found = [analyse(experiment(rng, n, 0.1)).pair("1", "0").winner == "1" for _ in range(200)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.08)


def test_with_no_sessions_typical_rates_fill_in():
    empty = Sample([], [Signal("on_course", [], [], "reply")])
    # 3.2 replies a session, each with a variance of 0.182, and 1.6 times that for their likeness.
    assert sessions_needed(empty, 0.05) == pytest.approx(4 * (2.8 / 0.05) ** 2 * 0.182 * 1.6 / 3.2, rel=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sessions_needed(VALUES, 0), "The gap is 0"),
        (lambda: sessions_needed(VALUES, float("nan")), "The gap is nan"),
        (lambda: sessions_needed(VALUES, 0.1, power=80), "The power is 80"),
        (lambda: smallest_gap(VALUES, 0), "0 sessions"),
        (lambda: sessions_needed(table(["a"] * 50, [3.0] * 50), 0.1), "never varies"),
    ],
)
def test_bad_plans_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
