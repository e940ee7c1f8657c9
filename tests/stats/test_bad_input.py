"""Bad input gives an error that names the cause, or a counted exclusion. It never gives NaN."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldlift.errors import InputError
from fieldlift.stats import Assignment, Review, Sample, Signal, analyse
from tests.stats.samples import DAY, ESTIMATORS, MONDAY, arms, excluded, floats, near, table, team

ARM = np.tile(["a", "b"], 100)
X, Y = np.random.default_rng(0).normal(size=(2, 200))
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


def no_estimates(analysis):
    return all(arm.net is None and arm.missing for arm in arms(analysis).values())


@every_estimator
def test_one_model_gets_its_raw_rate_and_the_reason(estimator):
    (arm,) = arms(analyse(table(["a"] * 200, Y, numeric={"x": X}), estimator)).values()
    assert (arm.net, arm.missing) == (None, "has no other model to be compared with")
    assert arm.rates == {"y": near(Y.mean())}


@every_estimator
def test_no_rows(estimator):
    analysis = analyse(table([], []), estimator)
    assert (analysis.groups, analysis.warnings) == ((), ("There are no sessions to compare.",))


@pytest.mark.parametrize("estimator", [each for each in ESTIMATORS if each != "naive"])
@pytest.mark.parametrize(
    "columns",
    [
        {"numeric": {"x": X + 10 * (ARM == "a")}},
        {"numeric": {"x": np.abs(X) * np.where(ARM == "a", 1, -1)}},
        {"categorical": {"x": np.where(ARM == "a", "north", "south")}},
    ],
    ids=["apart", "touching", "category"],
)
def test_no_overlap_gives_no_estimate_and_names_the_covariate(columns, estimator):
    analysis = analyse(table(ARM, Y, **columns), estimator)
    assert no_estimates(analysis)
    assert "no overlap with the others: its sessions differ too much in x" in analysis.pair("a", "b").reason


def test_rows_without_overlap_are_counted_and_the_rest_are_compared():
    rng = np.random.default_rng(0)
    vip = np.arange(2_000) < 500
    arm = np.where(vip, 1, rng.integers(2, size=2_000))
    analysis = analyse(table(arm, rng.normal(arm + 5 * vip), categorical={"vip": vip}))
    assert excluded(analysis) == {"were of a kind that some model almost never got": 500}
    assert analysis.pair("1", "0").net.estimate == pytest.approx(1, abs=0.15)
    assert "the 75% of sessions" in analysis.groups[0].warnings[0]


@every_estimator
@pytest.mark.parametrize("value", [0, 1, 0.1])
def test_an_outcome_that_never_varies(estimator, value):
    analysis = analyse(table(ARM, np.full(200, value), numeric={"x": X}), estimator)
    assert no_estimates(analysis)
    assert "y never varies, so no effect on it can be estimated." in analysis.groups[0].warnings


@every_estimator
def test_a_signal_with_no_events_is_not_certain(estimator):
    sample = team(np.random.default_rng(0), arms="ab")
    silent = replace(sample.signals[0], numerator=np.zeros(90))
    pair = analyse(replace(sample, signals=[silent]), estimator).pair("a", "b")
    assert pair.net.low < -0.01 < 0.01 < pair.net.high


@every_estimator
def test_a_model_that_never_fails_still_has_an_interval(estimator):
    net = analyse(table(ARM[:24], [1, 0] * 11 + [1, 1]), estimator).pair("a", "b").net
    assert net.estimate == near(11 / 12)
    assert net.low < 0.75


@every_estimator
def test_impossible_propensities_are_counted_and_left_out(estimator):
    analysis = analyse(table(ARM, Y, propensity=[0, -1, 1, 7, None, np.nan, *[0.5] * 194]), estimator)
    assert excluded(analysis) == {
        "had no propensity": 2,
        "had a probability of 0 or less for the model that they got": 2,
        "had a probability of 1 or more, so no other model was possible": 2,
    }
    assert analysis.pair("a", "b").net.estimate == near(Y[6::2].mean() - Y[7::2].mean())


@pytest.mark.parametrize(
    "probabilities", [{"a": 0.5, "b": 0.3}, {"a": 1.5, "b": -0.5}, {"a": np.nan, "b": 1}]
)
def test_probabilities_that_do_not_sum_to_one_are_counted_and_left_out(probabilities):
    bad, good = Assignment("e", probabilities), Assignment("e", {"a": 0.5, "b": 0.5})
    reason = "had probabilities that are negative or do not sum to 1"
    some = analyse(table(ARM, Y, assignment=[bad] * 20 + [good] * 180))
    assert excluded(some) == {reason: 20}
    assert some.pair("a", "b").net.estimate == near(Y[20::2].mean() - Y[21::2].mean())
    everything = analyse(table(ARM, Y, assignment=[bad] * 200))
    assert excluded(everything) == {reason: 200}
    assert no_estimates(everything)


@pytest.mark.parametrize("names", ["ab", "abcd"])
def test_own_probabilities_that_cannot_sum_to_one_name_no_winner(names):
    arm = np.resize(list(names), 200)
    analysis = analyse(table(arm, Y + 3 * (arm == "a"), propensity=np.where(arm == "a", 0.9, 0.8)))
    assert analysis.pair("a", "b").winner is None
    assert "do not match the logged probabilities" in analysis.groups[0].warnings[0]


@every_estimator
def test_missing_values_are_counted(estimator):
    arm, y, x, cluster = list(ARM), list(Y), list(X), list(range(200))
    arm[:3], y[3:7], x[7:12], cluster[12] = [None, "", np.nan], [None, np.nan, np.inf, None], [None] * 5, None
    analysis = analyse(table(arm, y, numeric={"x": x}, cluster=cluster), estimator)
    lost = excluded(analysis)
    assert (lost["named no model or treatment"], lost["named no cluster"]) == (3, 1)
    assert lost["had no outcome to count"] == 4
    assert sum(each.used for each in arms(analysis).values()) + sum(lost.values()) == 200
    assert "x is missing in 5 sessions" in analysis.warnings[0]


@pytest.mark.parametrize(
    ("sample", "options", "message"),
    [
        (table(ARM, Y[:5]), {}, "'y' has 5 values for 200 sessions"),
        (table(ARM, ["yes"] * 200), {}, "The outcome 'y' must hold numbers"),
        (table(ARM, Y, propensity=np.zeros(200)), {}, "No propensity lies between 0 and 1"),
        (table(ARM, Y, start=np.full(200, 1.7e12)), {}, "seconds since 1970"),
        (table(ARM, Y), {"estimator": "magic"}, "Choose from: auto, naive"),
        (table(ARM, Y), {"estimator": "paired"}, "needs task ids"),
        (table(ARM, Y), {"half_life": 7}, "needs the sessions' times"),
        (table(ARM, Y), {"half_life": 0}, "above 0"),
        (Sample(ARM, [Signal("y", Y, weight=0)]), {}, "No signal has a weight"),
        (Sample(ARM, [Signal("y", Y), Signal("y", Y)]), {}, "share a name"),
        (Sample(ARM, [Signal("y", [3] * 200, [2] * 200, "reply")]), {}, "above its denominator"),
        (Sample(ARM, [Signal("y", Y, review=Review([0], [1], [0]))]), {}, "probability outside"),
    ],
)
def test_malformed_input_names_the_cause(sample, options, message):
    with pytest.raises(InputError, match=message):
        analyse(sample, **options)


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(InputError, match="Choose from: a, b"):
        analyse(table(ARM, Y)).pair("a", "z")


def awkward(seed):
    """A sample whose columns are absent, constant, blank, unique or copies of the arm, at random."""
    rng = np.random.default_rng(seed)
    n, k = rng.choice([1, 7, 25, 60, 150, 500]), rng.integers(1, 5)
    arm = rng.choice(k, n, p=rng.dirichlet(np.full(k, 3)))

    def column(*choices):
        values = np.array(choices[rng.integers(len(choices))], float)
        values[rng.random(n) < rng.choice([0, 0, 0, 0.05, 0.6])] = np.nan
        return values

    def labels():
        return column(
            np.zeros(n), arm, np.arange(n), np.arange(n) // 2, *rng.integers([[3], [12]], size=(2, n))
        )

    def numbers():
        return column(np.full(n, 0.1), arm, rng.random(n) < 0.03, *rng.lognormal(0, [[0.5], [4]], (2, n)))

    def maybe(value, chance):
        return value if rng.random() < chance else None

    replies = rng.integers(0, 4, n)
    signals = [
        Signal("y", numbers()),
        Signal("r", rng.binomial(replies, rng.choice([0, 0.5])), replies, "reply"),
    ]
    odds = rng.dirichlet(np.full(k, 5), 3)
    schemes = [
        Assignment("e", dict(zip("0123", p, strict=False)), rng.choice(["session", "user"])) for p in odds
    ]
    return Sample(
        arm,
        signals[: rng.integers(1, 3)],
        person=maybe(labels(), 0.4),
        project=maybe(labels(), 0.2),
        start=maybe((MONDAY + column(np.zeros(n), 30 * arm, rng.uniform(0, 60, n))) * DAY, 0.4),
        numeric={name: numbers() for name in "uvw"[: rng.integers(4)]},
        categorical={name: labels() for name in "pq"[: rng.integers(3)]},
        task=maybe(labels(), 0.2),
        cluster=maybe(labels(), 0.3),
        propensity=maybe(column(np.full(n, 1 / k), rng.random(n)), 0.2),
        assignment=maybe([[None, *schemes][index] for index in rng.integers(4, size=n)], 0.2),
    )


@settings(max_examples=400)
@given(st.integers(0, 2**32), st.sampled_from([*ESTIMATORS, "paired"]))
def test_awkward_samples_give_finite_numbers_and_account_for_every_row(seed, estimator):
    sample = awkward(seed)
    try:
        analysis = analyse(sample, estimator)
    except InputError:
        return
    assert np.isfinite(list(floats(analysis))).all()
    every = [arm for group in analysis.groups for arm in group.arms]
    assert all(arm.net.low < arm.net.high if arm.net else arm.missing for arm in every)
    assert sum(arm.sessions for arm in every) + sum(e.sessions for e in analysis.excluded) == len(sample.arm)
