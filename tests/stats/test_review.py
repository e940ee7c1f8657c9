"""Prediction-powered inference: correcting a labeller from a random sample of reviewed replies."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.worlds import World, mislabelled
from fieldlift.stats import Review, Sample, Signal, analyse
from tests.stats.samples import near, reach

WORLD = World(sessions=1_500, models=2, people=20, spread=0, shares=(0.5, 0.5))


def test_a_labeller_that_favours_one_model_makes_a_winner_until_it_is_corrected():
    rng = np.random.default_rng(0)
    draws = [mislabelled(WORLD.draw(rng), rng, "m00", 0.1) for _ in range(30)]
    raw, fixed = ([analyse(each[side]) for each in draws] for side in (0, 1))
    assert sum(each.pair("m00", "m01").winner == "m00" for each in raw) >= 27
    assert sum(each.pair("m00", "m01").separated for each in fixed) <= 3
    assert (raw[0].groups[0].corrected, fixed[0].groups[0].corrected) == ((), ("on_course",))


@pytest.mark.parametrize("estimator", ["within", "ipw"])
def test_reviewing_everything_gives_the_person_s_own_labels(estimator):
    rng = np.random.default_rng(0)
    sample = replace(WORLD.draw(rng), numeric={})
    truth = analyse(replace(sample, signals=[sample.signals[2]]), estimator).pair("m00", "m01").net
    found = analyse(mislabelled(sample, rng, "m00", 1.0)[1], estimator).pair("m00", "m01").net
    assert (found.low, found.high) == near((truth.low, truth.high), rel=1e-3)


def reviewed(rows):
    labels = np.arange(1_000) // 2 % 2
    review = Review(np.arange(rows), np.zeros(rows), np.full(rows, rows / 1_000)) if rows else None
    return analyse(Sample(np.tile(["a", "b"], 500), [Signal("y", labels, unit="reply", review=review)]))


def test_a_small_review_that_met_no_error_still_widens_the_interval():
    assert reach(reviewed(30).pair("a", "b").net) > 2 * reach(reviewed(0).pair("a", "b").net)


def test_too_small_a_review_corrects_nothing_and_says_so():
    group = reviewed(12).groups[0]
    assert group.corrected == ()
    assert "every model needs 10 reviewed replies" in group.warnings[0]
