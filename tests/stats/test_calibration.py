"""A quick seeded version of benchmarks/calibration.py."""

import numpy as np
import pytest

from benchmarks import calibration


@pytest.fixture(scope="module")
def real(shared):
    return calibration.load(shared / "calibration" / "real_structure.csv")


@pytest.mark.parametrize(
    ("relabel", "draws"),
    [(calibration.permuted, 20), (calibration.own_dates, 40), (calibration.one_date, 20)],
)
def test_fake_labels_on_real_sessions_separate_no_pair_and_a_planted_effect_is_covered(real, relabel, draws):
    separated, by_plain_means, covered = calibration.measure(real, relabel, draws)
    assert separated <= 0.05 < by_plain_means
    assert covered["headline"] >= 0.93
    assert covered.keys() == {"headline", *calibration.PLANTED}


@pytest.mark.parametrize("shift", [0.05, 0.2])
def test_a_platform_that_swaps_equal_models_amid_a_common_shift_gets_no_winner(shift):
    rng = np.random.default_rng(0)
    for _ in range(5):
        sample = calibration.platform_swap(rng, shift=shift)
        (pair,), (plain,) = calibration.pairs(sample), calibration.pairs(sample, "naive")
        assert plain.separated
        assert (pair.grade, pair.winner) == ("sequential", None)
