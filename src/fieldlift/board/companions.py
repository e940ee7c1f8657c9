"""The figures shown beside the rank. Each is a ratio of whole-session counts, and none is adjusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fieldlift.session import VERDICTS, Mark, Scorecard
from fieldlift.signals.runs import RECOVERY_CALLS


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


def totals(cards: Sequence[Scorecard]) -> Counter[str]:
    total: Counter[str] = Counter()
    for card in cards:
        total.update(card.counts)
    marks = Counter(b"".join(card.reply_marks for card in cards))
    verdicts = Counter(VERDICTS[mark] for card in cards for mark in card.call_marks)
    calls = verdicts.total() - verdicts["environment"]
    total.update(
        sessions=len(cards),
        attended=sum(card.population not in ("headless", "benchmark") for card in cards),
        silent=sum(not card.reply_marks for card in cards),
        switched=sum(card.switched for card in cards),
        tool_calls=sum(card.tool_calls for card in cards),
        shell_calls=sum(card.shell_calls for card in cards),
        replies=marks.total(),
        praise=sum(count for mark, count in marks.items() if mark & Mark.PRAISE),
        complaints=sum(count for mark, count in marks.items() if mark & Mark.COMPLAINT),
        corrections=sum(count for mark, count in marks.items() if mark & Mark.CORRECTION),
        corrections_known=sum(total[f"corrections_{result}"] for result in ("landed", "repeated", "gave_up")),
        better_minus_worse=total["better"] - total["worse"],
        calls=calls,
        calls_ok=calls - verdicts["command_error"],
        api_errors=sum(count for name, count in total.items() if name.startswith("cause:api_error/")),
    )
    return total


def rates(total: Counter[str]) -> dict[str, float | None]:
    return {
        item.key: total[item.numerator] / total[item.denominator] if total[item.denominator] else None
        for group in COMPANIONS.values()
        for item in group
    }
