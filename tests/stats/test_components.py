import numpy as np
import pytest
import statsmodels.api as sm

from fieldlift.stats import Assignment, Component, analyse_components
from tests.stats.samples import near, table


def coin(levels):
    return Component(levels, [Assignment("e", {"0": 0.5, "1": 0.5})] * len(levels))


@pytest.fixture
def factorial():
    rng = np.random.default_rng(0)
    model, prompt = rng.integers(2, size=(2, 400))
    return model, prompt, rng.normal(0.5 * model + 3 * prompt)


def test_randomised_components_are_one_regression(factorial):
    model, prompt, y = factorial
    found = analyse_components(table(model, y), {"model": coin(model), "prompt": coin(prompt)})
    fit = sm.OLS(y, sm.add_constant(np.column_stack([model, prompt]))).fit()
    assert [found[name].pair("1", "0").net.estimate for name in ("model", "prompt")] == near(fit.params[1:])
    assert found["model"].pair("1", "0").winner == "1"


def test_a_component_that_was_chosen_is_not_held_fixed(factorial):
    model, noise, y = factorial
    effort = np.where(noise, model, 0)  # It follows the model, so holding it fixed would hide the effect.
    found = analyse_components(table(model, y), {"model": coin(model), "effort": Component(effort)})
    assert found["model"].pair("1", "0").net.estimate == near(y[model == 1].mean() - y[model == 0].mean())
    assert found["effort"].pair("1", "0").winner is None


def test_components_share_one_chance_of_a_false_winner():
    model, prompt, noise = np.indices((2, 2, 40)).reshape(3, -1)
    sample = table(model, 0.335 * model + (-1.0) ** noise)
    alone = analyse_components(sample, {"model": coin(model)})["model"].pair("1", "0")
    shared = analyse_components(sample, {"model": coin(model), "prompt": coin(prompt)})["model"].pair(
        "1", "0"
    )
    assert 0.025 < shared.p_value < 0.05
    assert (alone.winner, shared.winner) == ("1", None)
