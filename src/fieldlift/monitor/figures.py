"""The figures that are followed over time. Each is a ratio of sums over sessions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fieldlift.board import companions, measures
from fieldlift.board.cards import Cards
from fieldlift.board.naming import model_names
from fieldlift.config import Config
from fieldlift.session import VERDICTS, Mark

Counts = NDArray[np.float64]
Parts = dict[str, tuple[Counts, Counts]]  # by figure: each session's numerator and denominator
Form = Literal["share", "number", "seconds"]

OTHER, UNKNOWN = "(other)", "(unknown)"


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    form: Form
    meaning: str


FIGURES = (
    Figure("shell_success", "Shell success", "share", "Shell calls without a command error"),
    Figure("confirmation", "Confirmation rate", "share", "Replies that confirm the work"),
    Figure("corrections_per_session", "Corrections a session", "number", "Corrections in a session"),
    Figure("completion_time", "Completion time", "seconds", "The agent's working time in a session"),
    Figure("environment_failure", "Environment failures", "share", "Shell calls that the environment failed"),
    Figure("errors_per_session", "Errors a session", "number", "API errors and tool faults in a session"),
    Figure("latency", "Latency", "seconds", "The model's time to answer a message or a tool result"),
)


def parts(cards: Cards, config: Config) -> Parts:
    """Replies and shell calls are capped as on the board."""
    caps = config.board
    signals = {s.name: s for s in measures.signals(cards, caps, dict.fromkeys(measures.SIGNALS, 1))}
    bash, confirmed = (
        (np.asarray(signals[name].numerator), np.asarray(signals[name].denominator))
        for name in ("bash", "confirmed")
    )
    outside = cards.call_marks.first(caps.call_cap).being(VERDICTS.index("environment"))
    corrections = cards.reply_marks.first(caps.reply_cap).having(Mark.CORRECTION)
    errors = cards.counts.sum(lambda name: name.startswith(("cause:api_error", "cause:tool_fault")))
    seconds = np.nan_to_num(cards.seconds)
    return {
        "shell_success": bash,
        "confirmation": confirmed,
        "corrections_per_session": (corrections, np.ones(len(cards))),
        "completion_time": (seconds, (seconds != 0).astype(float)),
        "environment_failure": (outside, outside + bash[1]),
        "errors_per_session": (errors, np.ones(len(cards))),
        "latency": (companions.column(cards, "answer_ms") / 1000, companions.column(cards, "timed_answers")),
    }


def ratio(part: tuple[Counts, Counts], rows: NDArray[np.bool_] | NDArray[np.intp]) -> float | None:
    total = part[1][rows].sum()
    return float(part[0][rows].sum() / total) if total else None


def models(cards: Cards, config: Config, most: int) -> list[str]:
    """Each session's model, named as on the board. All but the `most` busiest count as one."""
    name = model_names(cards, config.aliases)
    return commonest(list(cards.model.map(lambda logged: name(logged) if logged else UNKNOWN)), most)


def commonest(values: Sequence[str], most: int) -> list[str]:
    kept = dict(Counter(values).most_common(most))
    return [value if value in kept else OTHER for value in values]
