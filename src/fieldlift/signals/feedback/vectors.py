"""Word vectors distilled from a multilingual sentence encoder. Words are kept only as checksums."""

from functools import cache
from itertools import count
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

VECTORS = Path(__file__).with_name("vectors.npz")


@cache
def _load() -> tuple[dict[int, int], NDArray[np.int8], float]:
    with np.load(VECTORS, allow_pickle=False) as arrays:
        rows = dict(zip(arrays["keys"].tolist(), count(1)))
        return rows, np.pad(arrays["table"], ((1, 0), (0, 0))), float(arrays["step"])


def rows(words: list[str]) -> list[int]:
    """Each word's row, or 0. A Chinese or Japanese character takes that of a two-character word it is in."""
    known = _load()[0]
    found = [known.get(crc32(word.encode()), 0) for word in words]
    paired = -1
    for at, word in enumerate(words[:-1]):
        if word >= "\u3040" and at > paired and (row := known.get(crc32((word + words[at + 1]).encode()))):
            found[at] = found[at + 1] = row
            paired = at + 1
    return found


def look_up(found: NDArray[np.int32]) -> NDArray[np.float32]:
    _, table, step = _load()
    return table[found] * np.float32(step)
