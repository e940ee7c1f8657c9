"""Fitted probabilities of each arm, and the weights and balance that follow from them."""

import numpy as np

from fieldlift.stats.arrays import blocks, row_sums, size, total
from fieldlift.stats.sample import Floats, Ints


def fit_propensities(x: Floats, arm: Ints) -> Floats:
    """Multinomial logistic regression with a unit ridge on the standardised slopes; rows by arms."""
    from scipy.optimize import minimize

    n, k = len(arm), size(arm)
    share = np.bincount(arm) / n
    # On principal axes, scaled by the curvature at the start, the search takes a dozen steps.
    spread, axes = np.linalg.eigh(x.T @ x)
    turn = np.eye(len(axes) + 1)
    turn[1:, 1:] = axes
    ridge = np.r_[0.0, np.ones(len(axes))]
    scale = (np.outer(share, np.r_[n, np.maximum(spread, 0)]) + ridge) ** -0.5
    target = np.column_stack([n * share, row_sums(arm, np.ones(n), x)])
    start = np.zeros_like(scale)
    start[:, 0] = np.log(share)

    def predict(beta: Floats, part: slice) -> tuple[Floats, float]:
        odds = beta[:, 1:] @ x[part].T + beta[:, :1]
        top = odds.max(axis=0)
        # Most of the time goes here, and single precision is several times as fast.
        odds[:] = np.exp(np.subtract(odds, top, out=odds), dtype=np.float32)
        sums = odds.sum(axis=0)
        return np.divide(odds, sums, out=odds), float((np.log(sums) + top).sum())

    def coefficients(point: Floats) -> Floats:
        return np.asarray(start + (point.reshape(k, -1) * scale) @ turn.T)

    def loss(point: Floats) -> tuple[float, Floats]:
        beta = coefficients(point)
        value, slope = ((ridge * beta / 2 - target) * beta).sum(), ridge * beta - target
        for part in blocks(n, 4 * k):
            chances, normaliser = predict(beta, part)
            value += normaliser
            slope[:, 0] += chances.sum(axis=1)
            slope[:, 1:] += chances @ x[part]
        return value, (slope @ turn * scale).ravel()

    # A step of 1 is about a standard error here, so the search ends within a tenth of one.
    found = minimize(
        loss, np.zeros(scale.size), jac=True, method="L-BFGS-B", options={"gtol": 0.1, "ftol": 0}
    )
    result = np.empty((n, k))
    for part in blocks(n, 4 * k):
        result[part] = predict(coefficients(found.x), part)[0].T
    return result


def matching_weights(chances: Floats, arm: Ints) -> Floats:
    """How often each row is, in its arm's chance, the nearest of that arm to any row; ties share equally."""
    weight = np.empty(len(arm))
    for index, score in enumerate(chances.T):
        own = np.flatnonzero(arm == index)
        levels, level_of, ties = np.unique(score[own].round(12), return_inverse=True, return_counts=True)
        nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, score)
        weight[own] = (np.bincount(nearest, minlength=len(levels)) / ties)[level_of]
    return weight


def standardised_means(x: Floats, arm: Ints, weight: Floats) -> Floats:
    """Each arm's weighted covariate means, in standard deviations within the arms; a row for each code."""
    count, mass = np.maximum(np.bincount(arm), 1), np.maximum(total(arm, weight), 1e-300)
    between = (row_sums(arm, np.ones(len(arm)), x) ** 2 / count[:, None]).sum(axis=0) / len(arm)
    # The columns have a variance of 1. One that the arms explain fully keeps a tenth, to stay finite.
    result: Floats = row_sums(arm, weight, x) / mass[:, None] / np.sqrt(np.maximum(1 - between, 0.01))
    return result
