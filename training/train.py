"""Fit the feedback labeller and write its weights: `python -m training.train`."""

import random

import numpy as np

from fieldlift.signals.feedback.local import WEIGHTS
from fieldlift.signals.feedback.network import encode
from fieldlift.signals.feedback.parse import parse
from training import linear, network, splice
from training.data import Row, real_rows, targets, written_rows

NETWORKS = 3
MIXED_TURNS = 400
UNSURE = 0.2  # how far an unsure row's complaint and correction move towards a toss-up


def fit(real: list[Row]) -> dict[str, np.ndarray]:
    """Weights from these turns and the written examples, rounded as they are shipped."""
    rng, written = random.Random(0), written_rows()
    rows = real + splice.in_context(written, real, rng) + splice.mixed(written, real, MIXED_TURNS, rng)
    turns, wanted = [parse(row.turn) for row in rows], targets(rows)

    soft, unsure = wanted.astype(np.float32), [row.unsure for row in rows]
    soft[unsure, 2:] += UNSURE * (1 - 2 * soft[unsure, 2:])
    encoded = [encode(turn) for turn in turns]
    networks = [network.fit(encoded, soft, seed) for seed in range(NETWORKS)]
    weights = linear.fit(turns, wanted) | {
        name: np.stack([one[name] for one in networks]) for name in networks[0]
    }
    return {name: array.astype(np.float16).astype(np.float32) for name, array in weights.items()}


def main() -> None:
    weights = fit(real_rows())
    np.savez_compressed(WEIGHTS, **{name: array.astype(np.float16) for name, array in weights.items()})


if __name__ == "__main__":
    main()
