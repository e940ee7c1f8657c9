"""The permutation test and the placebo run."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import platform_swap
from benchmarks.worlds import TableWorld
from fieldlift.errors import InputError
from fieldlift.stats import Assignment, Signal, analyse, permutation_test, placebo
from tests.stats.samples import DAY, MONDAY, table, team

COIN = Assignment("e", {"a": 0.5, "b": 0.5})


def exact(a, b, kind="independent"):
    def gap(x, y, axis):
        return np.abs(x.mean(axis) - y.mean(axis))

    return stats.permutation_test((a, b), gap, permutation_type=kind, alternative="greater").pvalue


def p_value(sample, draws=20_000):
    return permutation_test(sample, "a", "b", draws=draws).p_value


def test_sessions_randomised_one_by_one_match_scipy_s_exact_test():
    a, b = np.random.default_rng(1).normal([[0], [0.8]], 1, (2, 7))
    sample = table(["a"] * 7 + ["b"] * 7, np.r_[a, b], assignment=[COIN] * 14)
    assert p_value(sample) == pytest.approx(exact(a, b), abs=0.01)


def test_users_who_were_randomised_move_with_all_their_sessions():
    y = np.random.default_rng(0).normal(np.random.default_rng(1).normal(size=(12, 1)), 0.3, (12, 30))
    person, by_user = np.repeat(np.arange(12), 30), [replace(COIN, unit="user")] * 360
    sample = table(np.where(person < 6, "a", "b"), y.ravel(), person=person, assignment=by_user)
    assert p_value(sample) == pytest.approx(exact(y[:6].mean(axis=1), y[6:].mean(axis=1)), abs=0.01)


def test_paired_labels_move_only_inside_a_task():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 9, 12) + rng.normal([[0], [0.5]], 1, (2, 12))
    sample = table(["a"] * 12 + ["b"] * 12, np.r_[a, b], task=[*range(12)] * 2)
    assert p_value(sample) == pytest.approx(exact(a, b, "samples"), abs=0.01)


def ramp(rng):
    """Equal models, with more traffic to b after outcomes rose."""
    late = np.arange(120) >= 60
    odds = [Assignment("e", {"a": 1 - share, "b": share}) for share in (0.2, 0.8)]
    arm = np.where(rng.random(120) < 0.2 + 0.6 * late, "b", "a")
    return table(arm, rng.normal(3 * late), assignment=[odds[int(each)] for each in late])


def confounded(rng):
    """Equal models in a table, where b is likelier to get the rows with good outcomes."""
    x = rng.normal(size=300)
    return table(np.where(rng.logistic(x) > 0, "b", "a"), rng.normal(x), numeric={"x": x})


def test_a_covariate_that_steers_the_choice_is_not_taken_for_an_effect():
    rng = np.random.default_rng(0)
    sample = team(rng, 600, days=200, gap=0, arms="ab")
    length = rng.normal(sample.arm == "b")
    sample = replace(sample, signals=[Signal("y", rng.normal(length))], numeric={"length": length})
    assert p_value(replace(sample, numeric={}), 199) < 0.01 < 0.05 < p_value(sample, 199)


@pytest.mark.parametrize("draw", [ramp, confounded, lambda rng: team(rng, 150, gap=0, arms="ab")])
def test_equal_models_give_even_p_values(draw):
    rng = np.random.default_rng(0)
    p_values = [p_value(draw(rng), 199) for _ in range(40)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_real_gap_gives_the_least_p_value_and_the_same_one_again():
    sample = team(np.random.default_rng(0), 300, gap=0.3, arms="ab")
    assert p_value(sample, 999) == 0.001
    null = team(np.random.default_rng(0), gap=0, arms="ab")
    assert p_value(null, 99) == p_value(null, 99)


def test_a_swap_on_one_day_is_no_evidence_however_many_people_it_reached():
    sample = platform_swap(np.random.default_rng(0), shift=0.1)
    found = permutation_test(sample, "new", "old")
    assert (found.p_value, found.draws) == (1, 0)
    assert "not used side by side" in found.how


def test_models_that_cannot_be_compared_cannot_be_permuted():
    with pytest.raises(InputError, match="cannot be compared yet"):
        p_value(team(np.random.default_rng(0), 12, arms="ab"))


@pytest.mark.parametrize(
    "sample",
    [
        team(np.random.default_rng(0), 400, gap=0.3, arms="ab"),
        replace(team(np.random.default_rng(0), 400, gap=0.3, arms="ab"), assignment=[COIN] * 400),
        TableWorld(rows=600).draw(np.random.default_rng(0)),
        TableWorld(rows=600, clusters="confounding", cluster_size=10).draw(np.random.default_rng(0)),
    ],
    ids=["chosen", "randomised", "table", "clusters"],
)
def test_a_placebo_stays_quiet_beside_a_real_effect(sample):
    assert analyse(sample).groups[0].pairs[0].separated
    found = placebo(sample)
    assert found.runs == 20
    assert found.alarms <= 3


def test_a_placebo_sounds_when_outcomes_drift_more_than_the_method_allows():
    day = np.linspace(0, 200, 2_000)
    y = np.random.default_rng(0).normal(day / 50)
    found = placebo(table(np.tile(["a", "b"], 1_000), y, person=np.zeros(2_000), start=(MONDAY + day) * DAY))
    assert found.alarms >= 15


def test_too_few_sessions_give_no_placebo():
    assert placebo(team(np.random.default_rng(0), 9)) is None
