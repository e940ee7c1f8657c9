"""`naive`, `within` and `paired` against independent libraries and a dense twin."""

from dataclasses import replace
from math import comb

import numpy as np
import pytest
import statsmodels.api as sm
from causaldata import nsw_mixtape
from scipy import stats

from fieldlift.stats import Assignment, Sample, Signal, analyse
from tests.stats.samples import DAY, MONDAY, arms, near, reach, table, team


def dummies(*columns):
    codes = np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1]
    return np.eye(codes.max() + 1)[codes]


def design(sample):
    """Columns 0 and 1 are b − a and c − a."""
    cells = dummies(sample.person, sample.project)
    day, runs = sample.start // DAY, len(sample.arm) // 50
    later = [day > np.quantile(day, run / runs) for run in range(1, runs)]
    return np.column_stack([sample.arm == "b", sample.arm == "c", sample.numeric["length"], cells, *later])


def dense_within(sample, contrast):
    """The estimate and half of its interval, from whole matrices."""
    (signal,) = sample.signals
    w, day = signal.denominator, (sample.start // DAY).astype(int)
    x, y = design(sample) * np.sqrt(w)[:, None], signal.numerator / np.sqrt(w)
    weights = np.pad(contrast, (0, x.shape[1] - 2)) @ np.linalg.pinv(x)
    maker = np.eye(len(y)) - x @ np.linalg.pinv(x)
    residual, columns = maker @ y, []
    for rows in dummies(sample.person, day).T.astype(bool):
        values, vectors = np.linalg.eigh(maker[np.ix_(rows, rows)])
        root = vectors * np.where(values > 1e-8, np.abs(values) + 1e-300, np.inf) ** -0.5 @ vectors.T
        columns.append(maker[:, rows] @ root @ weights[rows])
    columns = np.transpose(columns)
    omega, rate = columns.T @ columns, signal.numerator.sum() / w.sum()
    q = (min(rate, 1 - rate) * w.sum() + 2) / (w.sum() + 4)
    noise = max(residual @ residual / np.trace(maker), q * (1 - q))
    variance = max(((y @ columns) ** 2).sum(), noise * weights @ weights)
    for cells in dummies(sample.person, (day - MONDAY) // 14), dummies(day):
        variance += 0.1**2 * rate * (1 - rate) * ((weights * np.sqrt(w) @ cells) ** 2).sum()
    return weights @ y, stats.t.ppf(0.975, np.trace(omega) ** 2 / (omega**2).sum()) * np.sqrt(variance)


@pytest.mark.parametrize(("n", "people", "days"), [(90, 3, 20), (70, 1, 30), (120, 2, 4), (400, 1, 6)])
@pytest.mark.parametrize("seed", [0, 1])
def test_within_equals_a_dense_twin(seed, n, people, days):
    sample = team(np.random.default_rng(seed), n, people, days)
    sample = replace(sample, numeric={"length": np.sign(sample.numeric["length"])})  # Two values cannot bend.
    analysis = analyse(sample)
    assert analysis.groups[0].estimator == "within"
    for a, b, contrast in ("b", "a", [1, 0]), ("c", "b", [-1, 1]):
        net = analysis.pair(a, b).net
        assert (net.estimate, reach(net)) == near(dense_within(sample, contrast))


def test_within_equals_weighted_least_squares_in_statsmodels():
    sample = team(np.random.default_rng(2), 300, people=4)
    (signal,) = sample.signals
    b, c = sm.WLS(signal.numerator / signal.denominator, design(sample), signal.denominator).fit().params[:2]
    nets = [arms(analyse(sample, "within"))[name].net.estimate for name in "abc"]
    assert nets == near(np.array([0, b, c]) - (b + c) / 3)


def test_time_decay_halves_a_weight_with_each_half_life():
    sample = team(np.random.default_rng(3), 90)
    (signal,) = sample.signals
    weights = signal.denominator * 0.5 ** ((sample.start.max() - sample.start) / DAY / 7)
    fit = sm.WLS(signal.numerator / signal.denominator, design(sample), weights).fit()
    decayed = analyse(sample, half_life=7).pair("b", "a").net
    assert decayed.estimate == near(fit.params[0])
    assert reach(decayed) > reach(analyse(sample).pair("b", "a").net)


def test_time_decay_follows_a_model_that_changed():
    rng = np.random.default_rng(0)
    day, arm = rng.uniform(0, 100, 2_000), rng.integers(2, size=2_000)
    y = rng.normal(arm * np.where(day < 60, -1, 1))
    sample = table(arm, y, person=np.zeros(2_000), start=(MONDAY + day) * DAY)
    assert analyse(sample).pair("1", "0").winner == "0"
    recent = analyse(sample, half_life=7)
    assert recent.pair("1", "0").winner == "1"
    assert recent.excluded[0].sessions == (day < day.max() - 70).sum()


@pytest.mark.parametrize("estimator", ["auto", "naive", "ipw", "aipw", "matching", "within"])
def test_the_lalonde_experiment_raised_earnings_by_1794_dollars(estimator):
    data = nsw_mixtape.load_pandas().data
    net = analyse(table(data["treat"].to_numpy(), data["re78"].to_numpy()), estimator).pair("1", "0").net
    fit = sm.OLS(data["re78"], sm.add_constant(data["treat"])).fit(cov_type="HC2")
    assert round(net.estimate) == 1794
    assert reach(net) == near(1.966 * fit.bse["treat"], rel=0.003)


def test_naive_clustered_errors_match_statsmodels_when_clusters_are_many():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(600), 5)
    arm, y = cluster % 2, rng.normal(size=600)[cluster] + rng.normal(size=3_000)
    fit = sm.OLS(y, sm.add_constant(arm)).fit(cov_type="cluster", cov_kwds={"groups": cluster}, use_t=True)
    net = analyse(table(arm, y, cluster=cluster), "naive").pair("1", "0").net
    assert [net.low, net.high] == pytest.approx(fit.conf_int()[1], abs=5e-4)


@pytest.mark.parametrize(
    ("column", "estimator"), [("task", "auto"), ("task", "paired"), ("cluster", "paired")]
)
def test_paired_equals_the_paired_t_test(column, estimator):
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 5, 30) + rng.normal([[0], [1]], 1, (2, 30))
    analysis = analyse(table(["a"] * 30 + ["b"] * 30, np.r_[a, b], **{column: [*range(30)] * 2}), estimator)
    pair, theirs = analysis.pair("b", "a"), stats.ttest_rel(b, a)
    assert (pair.net.low, pair.net.high, pair.p_value) == near((*theirs.confidence_interval(), theirs.pvalue))
    assert (analysis.groups[0].estimator, pair.grade, pair.winner) == ("paired", "randomised", "b")


def test_pass_k_is_the_mean_chance_that_k_trials_all_pass():
    passed = np.random.default_rng(0).random((2, 25, 4)) < 0.7
    arm, task, _ = np.indices(passed.shape).reshape(3, -1)
    found = arms(analyse(Sample(arm, [Signal("verified", passed.ravel(), unit="session")], task=task)))
    expected = [np.mean([comb(n, k) / comb(4, k) for n in passed[1].sum(axis=1)]) for k in range(1, 5)]
    assert [each.estimate for each in found["1"].pass_k] == near(expected)


def test_a_model_that_only_retried_the_other_s_failures_does_not_win():
    first = np.arange(100) % 2
    retried = np.flatnonzero(first == 0)
    sample = table(["a"] * 100 + ["b"] * 50, np.r_[first, np.arange(50) % 2], task=[*range(100), *retried])
    pair = analyse(sample).pair("b", "a")
    assert (pair.separated, pair.grade, pair.winner) == (True, "sequential", None)


def test_a_small_experiment_compares_only_within_periods_of_equal_odds():
    early, late = Assignment("e", {"a": 0.8, "b": 0.2}), Assignment("e", {"a": 0.4, "b": 0.6})
    arm, period = np.repeat(list("abab"), [32, 8, 16, 24]), np.repeat([0, 1], 40)
    y = np.random.default_rng(0).normal(5 * period)
    gaps = [y[(arm == "b") & (period == p)].mean() - y[(arm == "a") & (period == p)].mean() for p in (0, 1)]
    sample = table(arm, y, assignment=[early] * 40 + [late] * 40)
    assert analyse(sample).pair("b", "a").net.estimate == near(np.average(gaps, weights=[32 * 8, 16 * 24]))
    plain = analyse(sample, "naive").pair("b", "a")
    assert plain.net.low > 0
    assert plain.winner is None


def test_the_headline_is_the_weighted_mean_and_counts_a_shared_error_once():
    sample = team(np.random.default_rng(0), 90)
    (signal,) = sample.signals
    other = replace(signal, name="other", numerator=signal.denominator - signal.numerator, weight=0.5)
    alone = analyse(sample).pair("c", "a").net
    both = analyse(replace(sample, signals=[signal, other, replace(other, name="shown", weight=0)]))
    assert both.groups[0].headline == ("on_course", "other")
    assert both.pair("c", "a").net.estimate == near(alone.estimate / 3)
    # Two copies of one signal are no more evidence than one, unless the floor is doing the work.
    values = replace(signal, numerator=signal.numerator + 9.0 * (sample.start // DAY % 3), unit="value")
    sample = replace(sample, arm=np.array(list("abc"))[(sample.start // DAY % 5 % 3).astype(int)])
    once, twice = (
        analyse(replace(sample, signals=signals)).pair("c", "a").net
        for signals in ([values], [values, replace(values, name="copy")])
    )
    assert reach(twice) == near(reach(once))
