"""Plain tables: no people and no times."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.worlds import SHAPES, TableWorld
from fieldlift.errors import InputError
from fieldlift.stats import analyse
from tests.stats.samples import arms, near, reach, table

WORLDS = [
    *(TableWorld(shape) for shape in SHAPES),
    TableWorld("product", rows=8_000, arms=4, binary=True),
    TableWorld("square", logged=True),
    TableWorld(logged=True, arms=3),
    TableWorld(clusters="confounding"),
]


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_every_adjusted_estimator_recovers_what_plain_means_get_wrong(world):
    sample, truth = world.draw(np.random.default_rng(0)), world.truth
    first, last = world.names[0], world.names[-1]
    gap, average = truth[last] - truth[first], np.mean(list(truth.values()))
    plain = analyse(sample, "naive").pair(last, first).net
    assert plain.estimate - gap > 2 * reach(plain)
    for estimator in "auto", "ipw", "aipw", "matching", "within":
        analysis = analyse(sample, estimator)
        net = analysis.pair(last, first).net
        # Three standard errors, since there are many of these; and the interval must be of some use.
        assert abs(net.estimate - gap) < 1.5 * reach(net) < plain.estimate - gap, estimator
        for name, arm in arms(analysis).items():
            assert abs(arm.net.estimate - (truth[name] - average)) < 1.5 * reach(arm.net), estimator
            assert arm.mean == pytest.approx(truth[name], abs=0.05 if world.binary else 0.2), estimator


@pytest.mark.parametrize(
    "world", [TableWorld("square", 600), TableWorld(rows=600, clusters="assigned")], ids=str
)
def test_intervals_cover_the_truth(world):
    rng, gap = np.random.default_rng(0), world.truth["t1"] - world.truth["t0"]
    nets = [analyse(world.draw(rng)).pair("t1", "t0").net for _ in range(80)]
    assert np.mean([net.low <= gap <= net.high for net in nets]) >= 0.88
    assert np.mean([reach(net) for net in nets]) < 1.5 * 1.96 * np.std([net.estimate for net in nets])


def test_one_curved_confounder_is_found_among_many_covariates():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2_000))
    trait = 0.5 * (x[-1] ** 2 - 1)
    arm = 1 * (rng.logistic(trait) > 0)
    net = (
        analyse(table(arm, rng.normal(trait), numeric={f"x{i}": each for i, each in enumerate(x)}))
        .pair("1", "0")
        .net
    )
    assert -0.2 < net.low < 0 < net.high < 0.2


def test_auto_compares_inside_clusters_only_where_they_hold_several_arms():
    rng = np.random.default_rng(0)
    chosen = [
        analyse(TableWorld(clusters=kind).draw(rng)).groups[0].estimator
        for kind in ("confounding", "assigned")
    ]
    assert chosen == ["within", "aipw"]


def test_an_unrandomised_table_gives_intervals_but_names_no_winner():
    pair = analyse(TableWorld().draw(np.random.default_rng(0))).pair("t1", "t0")
    assert (pair.separated, pair.grade, pair.winner) == (True, "descriptive", None)


def test_logged_probabilities_are_enough_without_the_covariates_behind_them():
    world = TableWorld(rows=10_000, logged=True)
    pair = analyse(replace(world.draw(np.random.default_rng(0)), numeric={}, categorical={})).pair("t1", "t0")
    assert pair.net.low < world.truth["t1"] - world.truth["t0"] < pair.net.high
    assert (pair.grade, pair.winner) == ("randomised", "t1")


def test_an_effect_that_differs_between_strata_is_averaged_over_all_rows():
    rng = np.random.default_rng(0)
    rare = np.arange(20_000) % 2
    chance = np.where(rare, 0.02, 0.5)
    arm = rng.random(20_000) < chance
    sample = table(arm, rng.normal(2.0 * arm * rare), propensity=np.where(arm, chance, 1 - chance))
    assert analyse(sample).pair("True", "False").net.estimate == pytest.approx(1, abs=0.15)


def test_a_column_of_one_arm_s_probability_is_recognised():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.2, 0.8, 1_000)  # Symmetric, so both readings give each arm half of the rows.
    arm = 1 * (rng.random(1_000) < chance)
    y = rng.normal(5 * chance)
    own, treated = (analyse(table(arm, y, propensity=p)) for p in (np.where(arm, chance, 1 - chance), chance))
    assert treated.pair("1", "0").net.estimate == near(own.pair("1", "0").net.estimate)
    assert treated.groups[0].warnings == ("The propensity was read as the chance of 1.",)
    assert own.groups[0].warnings == ()


def test_matching_many_arms_refuses_probabilities_that_the_covariates_do_not_explain():
    sample = TableWorld(logged=True, arms=3).draw(np.random.default_rng(0))
    with pytest.raises(InputError, match="Use ipw or aipw"):
        analyse(replace(sample, numeric={}, categorical={}), "matching")


@pytest.mark.parametrize("estimator", ["auto", "matching", "within"])
def test_units_change_nothing(estimator):
    sample = TableWorld("wave").draw(np.random.default_rng(0))
    rescaled = replace(
        sample,
        signals=[replace(each, numerator=1e6 * each.numerator + 1e9) for each in sample.signals],
        numeric={name: 1e-4 * values + 50 for name, values in sample.numeric.items()},
    )
    before, after = (analyse(each, estimator).pair("t1", "t0").net for each in (sample, rescaled))
    assert (after.low, after.high) == near((1e6 * before.low, 1e6 * before.high), rel=1e-3)
