"""Grades, winners, ranks, baselines and diagnostics."""

import os
import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from benchmarks.worlds import World
from fieldlift.stats import Assignment, Sample, Signal, analyse
from tests.stats.samples import DAY, ESTIMATORS, MONDAY, arms, floats, near, reach, table, team

COIN = Assignment("e", {"a": 0.5, "b": 0.5})


@pytest.fixture
def switching():
    return team(np.random.default_rng(0), 400, gap=0.3, arms="ab")


def test_models_used_side_by_side_can_win(switching):
    pair = analyse(switching).pair("b", "a")
    assert (pair.grade, pair.winner) == ("concurrent", "b")
    assert pair.net.low < 0.3 < pair.net.high
    assert pair.overturned_by == near(pair.net.low / 0.2)


@pytest.mark.parametrize(
    ("change", "grade", "reason"),
    [
        (lambda s: {"start": s.start + 40 * DAY * (s.arm == "b")}, "sequential", "before against after"),
        (lambda s: {"person": None}, "sequential", "name no person"),
        (lambda s: {"categorical": {"harness": s.arm}}, "sequential", "told apart from harness"),
        (lambda s: {"start": None}, "descriptive", "no times"),
    ],
)
def test_the_same_gap_on_weaker_evidence_names_no_winner(switching, change, grade, reason):
    pair = analyse(replace(switching, **change(switching))).pair("b", "a")
    assert (pair.separated, pair.grade, pair.winner) == (True, grade, None)
    assert reason in pair.reason


def test_models_that_nobody_used_together_get_separate_boards():
    sample = team(np.random.default_rng(0), 400, arms="abcd")
    analysis = analyse(replace(sample, person=sample.arm > "b"))
    assert sorted(sorted(arm.name for arm in group.arms) for group in analysis.groups) == [
        ["a", "b"],
        ["c", "d"],
    ]
    assert (analysis.pair("a", "c").grade, analysis.pair("a", "c").net) == ("descriptive", None)


def test_critical_people_who_prefer_the_better_model_mislead_only_plain_means():
    rng = np.random.default_rng(0)
    person = rng.integers(20, size=3_000)
    better = rng.random(3_000) < np.where(person < 10, 0.85, 0.15)
    good = rng.binomial(5, np.where(person < 10, 0.5, 0.8) + 0.05 * better)
    sample = Sample(
        np.where(better, "b", "a"),
        [Signal("on_course", good, np.full(3_000, 5), "reply")],
        person=person,
        start=(MONDAY + rng.uniform(0, 60, 3_000)) * DAY,
    )
    assert analyse(sample, "naive").pair("b", "a").net.high < 0
    net = analyse(sample).pair("b", "a").net
    assert 0 < net.low < 0.05 < net.high


def test_randomised_sessions_are_never_pooled_with_others(switching):
    analysis = analyse(replace(switching, assignment=[COIN] * 100 + [None] * 300))
    assert [(g.kind, g.rows.min(), g.rows.max()) for g in analysis.groups] == [
        ("experiment", 0, 99),
        ("observed", 100, 399),
    ]
    assert analysis.pair("a", "b").grade == "randomised"


def test_shares_that_contradict_the_probabilities_lose_the_grade(switching):
    analysis = analyse(replace(switching, assignment=[Assignment("e", {"a": 0.7, "b": 0.3})] * 400))
    assert analysis.groups[0].diagnostics.sample_ratio_p < 1e-6
    assert (analysis.pair("a", "b").grade, analysis.pair("a", "b").winner) == ("sequential", None)


def test_an_experiment_by_user_counts_users_and_not_sessions():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(20), 50)
    sample = table(np.array(["a", "b"])[person % 2], rng.normal(rng.normal(size=20)[person]), person=person)
    as_logged, by_user, nameless = (
        analyse(replace(sample, person=who, assignment=[replace(COIN, unit=unit)] * 1_000))
        for who, unit in ((person, "session"), (person, "user"), (None, "session"))
    )
    assert reach(by_user.pair("a", "b").net) > 3 * reach(nameless.pair("a", "b").net)
    assert as_logged.pair("a", "b") == by_user.pair("a", "b")
    assert "people kept their model" in as_logged.groups[0].warnings[0]


def test_ranks_are_what_the_pairs_allow_after_bonferroni():
    levels = {"a": 0, "b": 0.32, "c": 2, "d": 2.05, "e": 4}
    noise = np.tile([-1, 1], 250)  # Every gap has an error of 0.142.
    arm = np.repeat(list(levels), 100)
    even = Assignment("e", dict.fromkeys(levels, 0.2))
    analysis = analyse(table(arm, np.repeat(list(levels.values()), 100) + noise, assignment=[even] * 500))
    ranks = {name: each.rank for name, each in arms(analysis).items()}
    assert ranks == {"e": (1, 1), "d": (2, 3), "c": (2, 3), "b": (4, 5), "a": (4, 5)}
    assert analysis.pair("b", "a").net.low > 0
    for a, b in combinations(levels, 2):
        assert analysis.pair(a, b).separated == (analysis.pair(a, b).p_value < 0.05 / 10)


def test_rank_ranges_hold_every_true_rank_at_once():
    rng, held, narrowed = np.random.default_rng(0), [], []
    even = [Assignment("e", dict.fromkeys("012345", 1 / 6))] * 240
    for _ in range(100):
        arm = rng.integers(6, size=240)
        found = arms(analyse(table(arm, rng.normal(0.01 * arm + (arm > 2)), assignment=even)))
        held.append(all(each.rank[0] <= 6 - int(name) <= each.rank[1] for name, each in found.items()))
        narrowed.append(found["0"].rank[0] > 1)
    assert np.mean(held) >= 0.95
    assert np.mean(narrowed) >= 0.9


def test_the_baseline_is_the_well_used_models_unless_one_is_named():
    arm = np.repeat(list("abc"), [40, 60, 12])
    sample = table(arm, np.repeat([1, 2, 9], [40, 60, 12]) + np.tile([-1, 1], 56))
    assert [arms(analyse(sample))[name].net.estimate for name in "abc"] == near([-0.5, 0.5, 7.5])
    named = arms(analyse(sample, baseline=["a"]))
    assert (named["a"].missing, named["c"].net.estimate) == ("is the baseline", near(8))


def test_the_counterfactual_count_is_what_the_average_model_would_have_had(switching):
    (signal,), arm = switching.signals, arms(analyse(switching))["b"]
    counts, own = arm.counts["on_course"], switching.arm == "b"
    assert (counts.total, counts.observed) == (signal.denominator[own].sum(), signal.numerator[own].sum())
    assert counts.expected.low < counts.observed - 0.15 * counts.total < counts.expected.high


def test_unequal_response_rates_are_reported(switching):
    (signal,), heard = switching.signals, (switching.arm == "a") | (np.arange(400) % 2 == 0)
    quiet = replace(signal, numerator=signal.numerator * heard, denominator=signal.denominator * heard)
    group = analyse(replace(switching, signals=[quiet])).groups[0]
    assert group.diagnostics.response_rates == {"a": 1, "b": near(heard[switching.arm == "b"].mean())}
    assert any("People replied in 100%" in warning for warning in group.warnings)


@pytest.mark.parametrize(
    ("world", "estimator"),
    [
        (World("session", 4_000, 4, people=400), "aipw"),
        (World("user", 4_000, 4, people=200), "within"),
        (World("confounded", 4_000, 4, people=0), "aipw"),
        (World("confounded", 4_000, 4, people=40), "within"),
    ],
    ids=str,
)
def test_auto_recovers_the_planted_effects(world, estimator):
    group = analyse(world.draw(np.random.default_rng(0))).groups[0]
    assert group.estimator == estimator
    for arm in group.arms:
        assert abs(arm.net.estimate - world.net(group, arm.name)) < 1.5 * reach(arm.net) < 0.04
    if world.design == "confounded" and not world.people:
        balance = next(each for each in group.diagnostics.balance if each.covariate == "difficulty")
        assert balance.after < 0.1 < 0.8 < balance.before


def test_results_are_the_same_in_another_process():
    program = (
        "import numpy; from benchmarks.worlds import World; from fieldlift.stats import analyse\n"
        "sample = World('confounded', 900, 3, people=30).draw(numpy.random.default_rng(0))\n"
        f"print([analyse(sample, each) for each in {ESTIMATORS}])"
    )
    path = os.pathsep.join(sys.path)
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": path}
        )
        for seed in "12"
    )
    assert b"Effect(estimate=" in first
    assert first == second


@pytest.mark.parametrize("estimator", ["naive", "within"])
def test_the_order_of_rows_changes_nothing(switching, estimator):
    (signal,) = switching.signals
    backwards = Sample(
        switching.arm[::-1],
        [replace(signal, numerator=signal.numerator[::-1], denominator=signal.denominator[::-1])],
        *(column[::-1] for column in (switching.person, switching.project, switching.start)),
        numeric={"length": switching.numeric["length"][::-1]},
    )
    assert list(floats(analyse(backwards, estimator))) == near(list(floats(analyse(switching, estimator))))
