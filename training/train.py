"""Fit the feedback labeller and write its weights: `python -m training.train`."""

import random

import numpy as np

from fieldlift.signals.feedback.local import WEIGHTS
from fieldlift.signals.feedback.network import encode
from fieldlift.signals.feedback.parse import parse
from training import linear, network, splice
from training.data import Row, real_rows, targets, written_rows

# How much an English written example counts, by label, in each network. Real turns blur correction and new
# work as tidy examples do not, so networks that trust the examples less make different errors.
TRUST = ((1, 1, 1, 1), (0.3, 0.3, 0.2, 0.05), (0.1, 0.1, 0.05, 0.03))
LINEAR_TRUST = 0.5
MIXED_TURNS, FRAMES = 400, 80
UNSURE = 0.2  # how far an unsure row's complaint and correction move towards a toss-up


def fit(real: list[Row], *, examples: bool = True, vectors: bool = True) -> dict[str, np.ndarray]:
    """Weights rounded as they are shipped. The switches are for measuring what each part adds."""
    rows = real + _made(real) if examples else real
    turns, wanted = [parse(row.turn) for row in rows], targets(rows)
    soft, unsure = wanted.astype(np.float32), [row.unsure for row in rows]
    soft[unsure, 2:] += UNSURE * (1 - 2 * soft[unsure, 2:])
    encoded = [encode(turn) for turn in turns]
    for words in encoded:
        words[:, 0] *= vectors

    # Other languages have few real turns or none, so their examples always count in full.
    written = np.array([row.language == "english" for row in rows])
    networks = [
        network.fit(encoded, soft, np.where(written[:, None], trust, 1).astype(np.float32), seed)
        for seed, trust in enumerate(TRUST)
    ]
    weights = {name: np.stack([one[name] for one in networks]) for name in networks[0]}
    weights["project"] *= vectors
    weights |= linear.fit(turns, wanted, np.where(written, LINEAR_TRUST, 1))
    return {name: array.astype(np.float16).astype(np.float32) for name, array in weights.items()}


def _made(real: list[Row]) -> list[Row]:
    rng, written = random.Random(0), written_rows()
    alone = splice.in_context(written + splice.reframed(written, FRAMES, rng), real, rng)
    return alone + splice.mixed(written, real, MIXED_TURNS, rng)


def main() -> None:
    weights = fit(real_rows())
    np.savez_compressed(WEIGHTS, **{name: array.astype(np.float16) for name, array in weights.items()})


if __name__ == "__main__":
    main()
