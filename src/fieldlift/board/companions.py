"""The figures shown beside the rank. Each is a ratio of whole-session counts, and none is adjusted."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fieldlift.board.cards import Cards
from fieldlift.session import VERDICTS, Mark
from fieldlift.signals.runs import RECOVERY_CALLS
from fieldlift.stats.sample import Floats


@dataclass(frozen=True)
class Companion:
    key: str
    title: str
    numerator: str
    denominator: str
    form: Literal["share", "points", "number", "seconds"] = "share"


COMPANIONS = {
    "Replies": [
        Companion("replies_per_session", "Replies a session", "replies", "sessions", "number"),
        Companion("no_reply", "Sessions with no reply", "silent", "sessions"),
        Companion("clean_start", "First three exchanges clean", "clean_start", "attended"),
        Companion("praise_to_complaint", "Praise for each complaint", "praise", "complaints", "number"),
        Companion(
            "better_minus_worse", "Got better, minus got worse", "better_minus_worse", "trended", "points"
        ),
        Companion("switch_rate", "Switched model midway", "switched", "sessions"),
    ],
    "Tasks": [
        Companion("tasks_confirmed", "Confirmed", "tasks_confirmed", "tasks"),
        Companion("tasks_accepted", "Accepted by moving on", "tasks_accepted", "tasks"),
        Companion("tasks_rejected", "Rejected", "tasks_rejected", "tasks"),
        Companion("tasks_silent", "Silent", "tasks_silent", "tasks"),
        Companion("corrections_per_task", "Corrections a task", "corrections", "tasks", "number"),
        Companion("time_to_complete", "Time to complete", "task_seconds", "tasks_timed", "seconds"),
    ],
    "Corrections": [
        Companion("corrections_landed", "Landed at once", "corrections_landed", "corrections_known"),
        Companion("corrections_repeated", "Needed repeating", "corrections_repeated", "corrections_known"),
        Companion("corrections_gave_up", "Ended in giving up", "corrections_gave_up", "corrections_known"),
        Companion(
            "turns_to_land", "Turns until it landed", "turns_to_settle", "corrections_settled", "number"
        ),
        Companion("rollbacks", "Rollbacks a session", "rollbacks", "attended", "number"),
    ],
    "Commands and tools": [
        Companion("shell_success", "Commands that worked", "calls_ok", "calls"),
        Companion("first_attempt", "Worked at the first attempt", "first_attempts_ok", "first_attempts"),
        Companion("recovery", f"Recovered within {RECOVERY_CALLS} calls", "spells_recovered", "spells"),
        Companion("time_to_recover", "Time to recover", "recovery_seconds", "recoveries_timed", "seconds"),
        Companion("blind_retries", "Retries with nothing changed", "retries_unchanged", "retries"),
        Companion("gave_up", "Gave up after a failure", "spells_given_up", "spells"),
        Companion("unasked_destructive", "Destructive and unasked", "unasked", "shell_calls"),
        Companion("made_up_tools", "Made-up tools", "cause:tool_fault/made_up", "tool_calls"),
        Companion("bad_arguments", "Bad arguments", "cause:tool_fault/bad_arguments", "tool_calls"),
        Companion("http_errors", "HTTP errors in tools", "cause:tool_fault/http_error", "tool_calls"),
        Companion("api_errors", "API errors a session", "api_errors", "sessions", "number"),
    ],
    "Outcomes that need no talking": [
        Companion("last_check_passed", "Last check passed", "last_check_passed", "checked"),
        Companion("committed", "Work committed", "committed", "sessions"),
        Companion("reverted", "Work reverted", "reverted", "sessions"),
        Companion("state_reached", "Expected state reached", "state_reached", "state_checked"),
        Companion("false_claims", "Success claimed, check failed", "false_claims", "claims"),
    ],
}
BY_KEY = {item.key: item for group in COMPANIONS.values() for item in group}

_KNOWN = ("corrections_landed", "corrections_repeated", "corrections_gave_up")

# What each session adds to the counts that its scorecard does not hold by name
_DERIVED: dict[str, Callable[[Cards], NDArray[Any]]] = {
    "sessions": lambda cards: np.ones(len(cards)),
    "attended": lambda cards: cards.population.where(lambda name: name not in ("headless", "benchmark")),
    "silent": lambda cards: cards.reply_marks.lengths == 0,
    "switched": lambda cards: cards.switched.array(bool),
    "tool_calls": lambda cards: cards.tool_calls,
    "shell_calls": lambda cards: cards.shell_calls,
    "replies": lambda cards: cards.reply_marks.lengths,
    "praise": lambda cards: cards.reply_marks.having(Mark.PRAISE),
    "complaints": lambda cards: cards.reply_marks.having(Mark.COMPLAINT),
    "corrections": lambda cards: cards.reply_marks.having(Mark.CORRECTION),
    "corrections_known": lambda cards: cards.counts.sum(_KNOWN.__contains__),
    "better_minus_worse": lambda cards: column(cards, "better") - column(cards, "worse"),
    "calls": lambda cards: cards.call_marks.lengths - cards.call_marks.being(VERDICTS.index("environment")),
    "calls_ok": lambda cards: (
        column(cards, "calls") - cards.call_marks.being(VERDICTS.index("command_error"))
    ),
    "api_errors": lambda cards: cards.counts.sum(lambda name: name.startswith("cause:api_error/")),
}


def column(cards: Cards, name: str) -> Floats:
    """What each session adds to one of the totals."""
    return _DERIVED[name](cards).astype(float) if name in _DERIVED else cards.counts.sum(name.__eq__)


def totals(cards: Cards) -> Counter[str]:
    found = cards.counts.totals() | {name: each(cards).sum() for name, each in _DERIVED.items()}
    return Counter({name: int(total) for name, total in found.items()})


def rates(total: Counter[str]) -> dict[str, float | None]:
    return {
        key: total[item.numerator] / total[item.denominator] if total[item.denominator] else None
        for key, item in BY_KEY.items()
    }
