"""The default labeller: a small trained model that runs on NumPy alone."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fieldlift.signals.feedback.features import features
from fieldlift.signals.feedback.records import LABELS, Reading, Turn

WEIGHTS = Path(__file__).with_name("weights.npz")


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    with np.load(WEIGHTS, allow_pickle=False) as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays}


class LocalLabeller:
    name = "local/0"

    def __init__(self, weights: dict[str, NDArray[np.float32]] | None = None) -> None:
        self._given = weights

    def label(self, turns: Sequence[Turn]) -> list[Reading]:
        return [self._read(turn) for turn in turns]

    def _read(self, turn: Turn) -> Reading:
        weights, row = self._given or _weights(), features(turn)
        margins = np.array(list(row.values())) @ weights["linear"][list(row)] + weights["bias"]
        labels = tuple(label for label, margin in zip(LABELS, margins, strict=True) if margin > 0)
        return Reading(labels, float(np.exp(-np.abs(margins).min())))
