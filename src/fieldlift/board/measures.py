"""The signals: each a ratio of sums over a session's first replies and shell calls."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fieldlift.config import BoardSettings, Preset
from fieldlift.errors import ConfigError
from fieldlift.session import VERDICTS, Mark, Scorecard
from fieldlift.stats import Review, Signal

Marks = NDArray[np.uint8]
Counts = NDArray[np.float64]

SIGNALS = ("confirmed", "praise", "on_course", "bash", "verified", "steerability")

# Steerability has no weight in any: the better model is left with the harder corrections.
_WEIGHTS: dict[Preset | None, tuple[float, ...]] = {
    None: (1, 1, 1, 1, 1, 0),
    "coding": (1, 0.5, 2, 2, 2, 0),
    "customer": (2, 2, 1, 0.5, 2, 0),
}


def weights(settings: BoardSettings, preset: Preset | None) -> dict[str, float]:
    """A preset on the command line replaces the config's weights; the config's own adjust its preset."""
    chosen = dict(zip(SIGNALS, _WEIGHTS[preset or settings.preset], strict=True))
    if not preset:
        chosen.update(settings.weights.items())
    if not any(chosen.values()):
        raise ConfigError("Every weight under [board] is 0. Give at least one signal a weight.")
    return chosen


def signals(cards: Sequence[Scorecard], settings: BoardSettings, weight: dict[str, float]) -> list[Signal]:
    replies = _Capped([card.reply_marks for card in cards], settings.reply_cap)
    calls = _Capped([card.call_marks for card in cards], settings.call_cap)
    judged = calls.total - calls.sum(calls.marks == VERDICTS.index("environment"))
    broken = calls.sum(calls.marks == VERDICTS.index("command_error"))
    checked = np.array([card.verified is not None for card in cards], dtype=float)
    passed = np.array([bool(card.verified) for card in cards], dtype=float)
    reviews = _reviews(cards, settings.reply_cap)

    def of_replies(name: str, count: Counts, against: Counts | None = None) -> Signal:
        return Signal(name, count, replies.total, "reply", weight[name], against, reviews.get(name))

    return [
        of_replies("confirmed", replies.having(Mark.CONFIRM)),
        of_replies("praise", replies.having(Mark.PRAISE), replies.having(Mark.COMPLAINT)),
        of_replies("on_course", replies.total - replies.having(Mark.REDIRECT)),
        Signal("bash", judged - broken, judged, "call", weight["bash"]),
        Signal("verified", passed, checked, "session", weight["verified"]),
        Signal(
            "steerability",
            replies.having(Mark.LANDED),
            replies.having(Mark.LANDED | Mark.MISSED),
            "reply",
            weight["steerability"],
        ),
    ]


def review_sizes(cards: Sequence[Scorecard], cap: int) -> dict[str | None, tuple[int, int]]:
    """By model, the replies that a person reviewed at random and all those that could be drawn."""
    sizes: dict[str | None, tuple[int, int]] = {}
    for card in cards:
        reviewed, replies = sizes.get(card.model, (0, 0))
        drawn = sum(position < cap for position, _ in card.sampled)
        sizes[card.model] = (
            reviewed + drawn,
            replies + sum(bool(mark & Mark.TYPED.value) for mark in card.reply_marks[:cap]),
        )
    return sizes


class _Capped:
    def __init__(self, marks: Sequence[bytes], cap: int) -> None:
        capped = [row[:cap] for row in marks]
        lengths = np.fromiter(map(len, capped), dtype=np.intp, count=len(capped))
        self.marks: Marks = np.frombuffer(b"".join(capped), dtype=np.uint8)
        self.total: Counts = lengths.astype(float)
        self._rows = np.repeat(np.arange(len(capped)), lengths)

    def sum(self, chosen: NDArray[np.bool_]) -> Counts:
        return np.bincount(self._rows[chosen], minlength=len(self.total)).astype(float)

    def having(self, mark: Mark) -> Counts:
        return self.sum(self.marks & int(mark) > 0)


def _reviews(cards: Sequence[Scorecard], cap: int) -> dict[str, Review]:
    if not any(card.sampled for card in cards):
        return {}
    sizes = review_sizes(cards, cap)
    rows, chances, differences = [], [], []
    for row, card in enumerate(cards):
        for position, machine in card.sampled:
            if position < cap:
                chance = sizes[card.model][0] / sizes[card.model][1]
                # The person's label is in the count already, so only the unreviewed replies need correcting.
                difference = (_worth(card.reply_marks[position]) - _worth(machine)) * (1 - chance)
                rows.append(row)
                chances.append(chance)
                differences.append(difference)
    return {
        name: Review(rows, column, chances)
        for name, column in zip(SIGNALS, np.transpose(differences), strict=False)
    }


def _worth(mark: int) -> Counts:
    """What one reply adds to confirmed, praise and on_course."""
    praise = bool(mark & Mark.PRAISE) - bool(mark & Mark.COMPLAINT)
    return np.array([bool(mark & Mark.CONFIRM), praise, not mark & Mark.REDIRECT], dtype=float)
