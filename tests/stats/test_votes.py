import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from fieldlift.errors import InputError
from fieldlift.stats import bradley_terry
from tests.stats.samples import near, reach

POINTS = 400 / np.log(10)


def votes(*rows):
    """Each row is two models, the first one's score, and how often that was the vote."""
    return bradley_terry(*([row[index] for row in rows for _ in range(row[3])] for index in range(3)))


def test_ratings_and_intervals_match_a_logistic_regression_in_statsmodels():
    rng, n, strength = np.random.default_rng(0), 5_000, np.array([-1, -0.02, 0, 0.5, 1.2])
    a = rng.integers(5, size=n)
    b = (a + rng.integers(1, 5, n)) % 5
    score = np.where(rng.random(n) < 0.2, 0.5, rng.random(n) < expit(strength[a] - strength[b]))
    fit = sm.GLM(score, (np.eye(5)[a] - np.eye(5)[b])[:, 1:], sm.families.Binomial()).fit(cov_type="HC0")
    centre = (np.eye(5) - 1 / 5)[:, 1:]
    found = sorted(bradley_terry(a, b, score).models, key=lambda model: model.name)
    assert [model.rating.estimate for model in found] == near(1000 + POINTS * centre @ fit.params)
    errors = np.sqrt(np.diag(centre @ fit.cov_params() @ centre.T))
    assert [reach(model.rating) for model in found] == near(1.96 * POINTS * errors, rel=0.005)
    assert [model.rank for model in found] == [(5, 5), (3, 4), (3, 4), (2, 2), (1, 1)]


def test_odds_of_ten_to_one_are_400_points():
    best, worst = votes(("a", "b", 1, 60), ("b", "a", 0, 40), ("a", "b", 0, 10)).models
    assert (best.name, best.wins, best.losses) == ("a", 100, 10)
    assert (best.rating.estimate, worst.rating.estimate) == near((1200, 800))


def test_a_model_that_never_loses_is_named_and_not_rated():
    found = votes(("a", "b", 1, 9), ("a", "b", 0, 6), ("ace", "a", 1, 7))
    assert [(model.name, model.rating is None) for model in found.models] == [
        ("a", False),
        ("b", False),
        ("ace", True),
    ]
    assert "ace never lost in 7 votes" in found.warnings[0]
    assert (found.votes, found.excluded[0].sessions) == (15, 7)


def test_nothing_but_ties_is_not_certainty():
    model = votes(("a", "b", 0.5, 10)).models[0]
    assert model.rating.low < 980 < 1020 < model.rating.high


def test_unconnected_models_are_rated_in_groups():
    found = votes(("a", "b", 1, 9), ("a", "b", 0, 6), ("c", "d", 1, 3), ("c", "d", 0, 3))
    assert {model.name: model.group for model in found.models} == {"a": 1, "b": 1, "c": 2, "d": 2}
    assert "2 groups" in found.warnings[0]


def test_empty_votes_are_counted():
    found = votes(("a", "b", 0.5, 4), ("a", None, 1, 1), ("a", "b", None, 2), ("a", "a", 1, 5))
    assert [(each.sessions, each.reason) for each in found.excluded] == [
        (3, "lacked a model or a result"),
        (5, "set a model against itself"),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([], [], []), "No vote names two different models"),
        ((["a"], ["a"], [1]), "No vote names two different models"),
        ((["a"], ["b"], [2]), "not 1, 0 or 0.5"),
        ((["a"], ["b"], [1, 0]), "Give two for each vote"),
    ],
)
def test_unusable_votes_name_the_cause(columns, message):
    with pytest.raises(InputError, match=message):
        bradley_terry(*columns)
