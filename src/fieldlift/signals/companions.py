"""The counts behind the figures that are shown beside the rank."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from fieldlift.session import (
    Check,
    Event,
    Label,
    Mark,
    Notice,
    Prompt,
    Response,
    Session,
    ToolCall,
    ToolResult,
)
from fieldlift.signals.exchanges import Exchange
from fieldlift.signals.runs import Run, recovery
from fieldlift.signals.steering import Correction
from fieldlift.signals.tasks import tasks

_LONGEST_WAIT = 600  # seconds; a longer silence is a break, or a question waiting for an answer


def count(
    session: Session,
    labels: Mapping[str, Label],
    exchanges: Sequence[Exchange],
    runs: Sequence[Run],
    corrections: Sequence[Correction],
) -> dict[str, int]:
    counts = recovery(session, runs)
    counts.update(_faults(session, labels, runs))
    counts.update(_requests(session))
    counts.update(_silent_outcomes(session, labels, exchanges, runs))
    if session.attended:
        counts.update(_steering(session, labels, exchanges, corrections))
        counts.update(_tasks(labels, exchanges))
    return {name: int(value) for name, value in sorted(counts.items()) if value}


def working_seconds(events: Sequence[Event]) -> float | None:
    """The time that the agent worked, without the person's time to read and type."""
    seconds = last = gap = 0.0
    has_passed = False
    for event in events:
        if time := event.time:
            if time != last:
                gap, last = time - last if 0 < last < time else 0, time
                has_passed = has_passed or gap > 0
            # Where a message shares its instant with the work after it, as in a step log, that is work too.
            if gap and type(event) is not Prompt:
                seconds, gap = seconds + (gap if gap < _LONGEST_WAIT else _LONGEST_WAIT), 0
    return seconds if has_passed else None


def _requests(session: Session) -> Counter[str]:
    """How long the model took to answer each message or tool result, and what the server noted."""
    waits, asked = [], None
    for event in session.events:
        if type(event) in (Prompt, ToolResult) and not event.agent:
            asked = event.time
        elif asked and type(event) in (Response, ToolCall) and not event.agent:
            if event.time and 0 < event.time - asked < _LONGEST_WAIT:
                waits.append(round((event.time - asked) * 1000))
            asked = None
    counts = Counter(timed_answers=len(waits), answer_ms=sum(waits))
    counts.update(e.kind for e in session.each(Notice) if e.kind in ("gap", "handover", "fallback"))
    return counts


def _faults(session: Session, labels: Mapping[str, Label], runs: Sequence[Run]) -> Counter[str]:
    counts = Counter(f"cause:{run.verdict}/{run.cause}" for run in runs if run.cause)
    counts.update(f"cause:{run.verdict}" for run in runs if run.failed and not run.cause)
    for label in labels.values():
        if label.tags in (("tool_fault",), ("api_error",)):
            counts[f"cause:{label.tags[0]}/{label.cause}"] += 1
    ran = [key for key in session.calls if key in labels and _went_ahead(session, key)]
    counts["unasked"] = sum("unasked" in labels[key].traits for key in ran)
    return counts


def _went_ahead(session: Session, call: str) -> bool:
    result = session.results.get(call)
    return result is not None and result.status not in ("refused", "blocked")


def _silent_outcomes(
    session: Session, labels: Mapping[str, Label], exchanges: Sequence[Exchange], runs: Sequence[Run]
) -> Counter[str]:
    counts: Counter[str] = Counter()
    checks = {
        run.call.key: run.verdict != "check_failed"
        for run in runs
        if run.verdict == "check_failed" or ("check" in run.traits and run.verdict == "ok")
    }
    if checks:
        counts.update(checked=1, last_check_passed=list(checks.values())[-1])
    worked = [run.traits for run in runs if run.verdict == "ok"]
    undone = any(event.kind == "rollback" for event in session.each(Notice))
    counts["committed"] = any("commit" in traits for traits in worked)
    counts["reverted"] = undone or any("revert" in traits for traits in worked)
    for exchange in exchanges:
        results = [checks[event.key] for event in exchange.work if event.key in checks]
        closing = labels.get(exchange.closing.key) if exchange.closing else None
        if results and closing and "claims_success" in closing.traits:
            counts.update(claims=1, false_claims=not results[-1])
    states = [e.passed for e in session.each(Check) if e.state and e.passed is not None]
    if states:
        counts.update(state_checked=1, state_reached=states[-1])
    return counts


def _steering(
    session: Session,
    labels: Mapping[str, Label],
    exchanges: Sequence[Exchange],
    corrections: Sequence[Correction],
) -> Counter[str]:
    counts = Counter(f"corrections_{correction.result}" for correction in corrections)
    for correction in corrections:
        if correction.turns and correction.result != "gave_up":
            counts.update(corrections_settled=1, turns_to_settle=correction.turns)
    marks = [exchange.mark(labels) for exchange in exchanges]
    counts["rollbacks"] = sum(
        exchange.said("rollback", labels) and bool(mark & Mark.PUSHBACK)
        for exchange, mark in zip(exchanges, marks, strict=True)
    ) + sum(event.kind == "rollback" for event in session.each(Notice))
    counts["clean_start"] = not any(mark & Mark.PUSHBACK for mark in marks[:3])
    replies = [mark for exchange, mark in zip(exchanges, marks, strict=True) if exchange.reply]
    if len(replies) > 1:
        first, last = _mood(replies[0]), _mood(replies[-1])
        counts.update(trended=1, better=last > first, worse=last < first)
    return counts


def _mood(mark: Mark) -> int:
    return -1 if mark & Mark.PUSHBACK else 1 if mark & (Mark.CONFIRM | Mark.PRAISE) else 0


def _tasks(labels: Mapping[str, Label], exchanges: Sequence[Exchange]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for task in tasks(exchanges, labels):
        counts.update({"tasks": 1, f"tasks_{task.outcome}": 1})
        times = [event.time for exchange in task.exchanges for event in exchange.work if event.time]
        if task.outcome in ("confirmed", "accepted") and len(times) > 1:
            took = sum(min(max(end - start, 0), _LONGEST_WAIT) for start, end in pairwise(times))
            counts.update(tasks_timed=1, task_seconds=round(took))
    return counts
