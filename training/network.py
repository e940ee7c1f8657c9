"""Train the labeller's network with NumPy: the forward pass is the product's, the gradients are here."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from fieldlift.signals.feedback import LABELS, vectors
from fieldlift.signals.feedback.network import Batch, batch, pool, tags, windows

WIDTH, FILTERS = 64, 192
EPOCHS, BATCH = 6, 32
RATE, DECAY = 6e-3, 0.05
HIDE_WORD, HIDE_FEATURE = 0.2, 0.3

Weights = dict[str, np.ndarray]


def initial(rng: np.random.Generator) -> Weights:
    meaning = vectors.look_up(np.zeros(1, np.int32)).shape[1]
    weights = {
        "project": rng.normal(0, 0.5 * meaning**-0.5, (meaning, WIDTH)),
        "tags": rng.normal(0, 0.2, (len(tags()), WIDTH)),
        "filters": rng.normal(0, 0.6 * (3 * WIDTH) ** -0.5, (3 * WIDTH, FILTERS)),
        "filter_bias": np.zeros(FILTERS),
        "output": rng.normal(0, 0.02, (2 * FILTERS, len(LABELS))),
        "output_bias": np.full(len(LABELS), -2.0),
    }
    return {name: array.astype(np.float32) for name, array in weights.items()}


def gradients(
    weights: Weights, turns: Batch, wanted: np.ndarray, trust: np.ndarray, kept: np.ndarray
) -> Weights:
    """Of the cross-entropy times `trust`, averaged over turns. `kept` scales the pooled features."""
    meanings, tagged = vectors.look_up(turns.words[:, 0]), turns.words[:, 1:]
    seen = windows(meanings @ weights["project"] + weights["tags"][tagged].sum(1), turns)
    hidden = np.maximum(seen @ weights["filters"] + weights["filter_bias"], 0)
    pooled = pool(hidden, turns)
    chances = expit((pooled * kept) @ weights["output"] + weights["output_bias"])
    error = (chances - wanted) * trust / len(wanted)

    by_peak, by_mean = np.hsplit(error @ weights["output"].T * kept, 2)
    peaks = hidden == pooled[:, : hidden.shape[1]].repeat(turns.lengths, 0)
    by_hidden = peaks * by_peak.repeat(turns.lengths, 0)
    by_hidden += (by_mean / turns.lengths[:, None].astype(np.float32)).repeat(turns.lengths, 0)
    by_hidden *= hidden > 0
    before, by_input, after = np.hsplit(by_hidden @ weights["filters"].T, 3)
    before[turns.starts] = after[turns.starts - 1] = 0
    by_input = by_input + np.roll(before, -1, 0) + np.roll(after, 1, 0)
    uses = csr_array(
        (np.ones(tagged.size, np.float32), tagged.ravel(), np.arange(0, tagged.size + 1, tagged.shape[1])),
        (len(tagged), len(weights["tags"])),
    )
    return {
        "project": meanings.T @ by_input,
        "tags": uses.T @ by_input,
        "filters": seen.T @ by_hidden,
        "filter_bias": by_hidden.sum(0),
        "output": (pooled * kept).T @ error,
        "output_bias": error.sum(0),
    }


def fit(turns: list[np.ndarray], wanted: np.ndarray, trust: np.ndarray, seed: int) -> Weights:
    """AdamW, with a rate that falls to zero."""
    rng = np.random.default_rng(seed)
    weights, batches = initial(rng), list(_batches(len(turns), rng))
    mean, square = ({name: np.zeros_like(array) for name, array in weights.items()} for _ in range(2))
    for step, chosen in enumerate(batches, 1):
        some = batch([turns[at] for at in chosen])
        # Hiding a word's vector or its cue makes the network learn from each without the other.
        some.words[:, :2] *= rng.random((len(some.words), 2)) > HIDE_WORD
        kept = (rng.random((len(chosen), 2 * FILTERS)) > HIDE_FEATURE) / np.float32(1 - HIDE_FEATURE)
        rate = RATE * (1 - step / len(batches))
        for name, slope in gradients(weights, some, wanted[chosen], trust[chosen], kept).items():
            mean[name] += 0.1 * (slope - mean[name])
            square[name] += 0.001 * (slope * slope - square[name])
            move = mean[name] / (1 - 0.9**step) / (np.sqrt(square[name] / (1 - 0.999**step)) + 1e-8)
            weights[name] -= rate * (move + DECAY * weights[name])
    return weights


def _batches(count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for _ in range(EPOCHS):
        yield from np.array_split(rng.permutation(count), -(-count // BATCH))
