"""The turns of one session that lie behind a number, each with what it added."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from msgspec.structs import replace

from fieldlift import stats
from fieldlift.board import companions, measures
from fieldlift.board.cards import Cards
from fieldlift.board.failures import measure_of
from fieldlift.board.questions import Question
from fieldlift.ingest import Labelled, Scorer
from fieldlift.session import Check, Event, Mark, Notice, Prompt, Scorecard, ToolResult
from fieldlift.signals import shell
from fieldlift.signals.exchanges import exchanges
from fieldlift.signals.runs import runs
from fieldlift.signals.steering import corrections
from fieldlift.signals.tasks import tasks
from fieldlift.stats.sample import Floats

# These count spells or whole sessions, so they have turns to read, but none that adds anything alone.
_RELATED = {
    "clean_start": "opening",
    **dict.fromkeys(("better_minus_worse", "rollbacks"), "replies"),
    "turns_to_land": "corrections",
    "time_to_complete": "tasks",
    **dict.fromkeys(("first_attempt", "recovery", "time_to_recover", "blind_retries", "gave_up"), "broken"),
    **dict.fromkeys(("last_check_passed", "false_claims"), "check"),
    "committed": "commit",
    "reverted": "revert",
    **dict.fromkeys(("verified", "state_reached"), "outcome"),
}
_LONGEST = 500  # characters of a turn's text
_NO_TURNS = ("net", "cost", "time", "sessions", "no_reply", "switch_rate")
_FROM_MARKS = ("replies", "praise", "complaints", "corrections", "calls", "calls_ok")
_SAID = Mark.CONFIRM | Mark.PRAISE | Mark.PUSHBACK | Mark.LANDED | Mark.MISSED


@dataclass(frozen=True)
class Turn:
    key: str  # of its event
    kind: str  # "reply", "call" or "event"
    text: str
    output: str  # the telling line of a failure
    labels: Sequence[str]
    numerator: float | None  # None where only the session as a whole counts
    denominator: float | None
    telling: bool  # it is a miss where successes are counted, else a hit


@dataclass
class _Step:
    event: Event
    kind: str
    text: str
    labels: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    output: str = ""


def has_turns(question: Question) -> bool:
    return question.measure not in _NO_TURNS


def columns(signals: Sequence[stats.Signal], name: str) -> tuple[Floats, Floats]:
    """What each row adds to a signal's numerator and denominator."""
    signal = next(each for each in signals if each.name == name)
    against = 0 if signal.against is None else np.asarray(signal.against, float)
    return np.asarray(signal.numerator, float) - against, np.asarray(signal.denominator, float)


def behind(question: Question, item: Labelled, scorer: Scorer) -> list[Turn]:
    """In the session's order. Each reply or call is scored as a session of its own, by the board's rules."""
    card, settings = scorer.score(item), scorer.config.board
    steps: dict[str, _Step] = {}
    said = list(zip(_replies(item, card, steps), card.reply_marks, strict=True))
    ran = list(zip(_calls(item, steps), card.call_marks, strict=True))
    blank = replace(card, reply_marks=b"", call_marks=b"", sampled=[], counts={})

    def alone(kind: str, mark: int) -> Scorecard:
        return replace(blank, **{f"{kind}_marks": bytes([mark])})

    if question.kind == "signal" and question.measure not in _RELATED:
        counted = [*said[: settings.reply_cap], *ran[: settings.call_cap]]
        cards = [alone(step.kind, mark) for step, mark in counted]
        signals = measures.signals(Cards.of(cards), settings, dict.fromkeys(measures.SIGNALS, 1))
        amounts = zip(counted, *(c.tolist() for c in columns(signals, question.measure)), strict=True)
        return [_turn(question, step, top, bottom) for (step, _), top, bottom in amounts if bottom]

    worth = cache(lambda kind, mark: companions.totals(Cards.of([alone(kind, mark)])))
    for step, mark in [*said, *ran]:
        step.counts.update({name: worth(step.kind, mark)[name] for name in _FROM_MARKS})
    _others(item, steps)
    ordered = [steps[event.key] for event in item.session.events if event.key in steps]
    if related := _RELATED.get(question.measure):
        return [_turn(question, step, None, None) for step in ordered if step.counts[related]]
    top, bottom = question.counts
    is_whole = bottom in ("", "sessions")
    return [
        _turn(question, step, step.counts[top], None if is_whole else step.counts[bottom])
        for step in ordered
        if step.counts[top] or step.counts[bottom]
    ]


def _turn(question: Question, step: _Step, top: float | None, bottom: float | None) -> Turn:
    telling = top is None or (top != bottom if question.counts_successes else top != 0)
    return Turn(
        step.event.key, step.kind, step.text[:_LONGEST], step.output, step.labels, top, bottom, telling
    )


def _replies(item: Labelled, card: Scorecard, steps: dict[str, _Step]) -> Iterator[_Step]:
    stretches, labels, by_exchange = exchanges(item.session), item.labels, {}
    for exchange, mark in zip((e for e in stretches if e.reply), card.reply_marks, strict=True):
        typed = [event for event in exchange.reply if isinstance(event, Prompt)]
        names = [str(flag.name).lower() for flag in Mark(mark) & _SAID]
        step = _Step([*typed, *exchange.reply][0], "reply", " ".join(each.text for each in typed), names)
        step.counts["opening"] = any(exchange is early for early in stretches[:3])
        steps[step.event.key] = by_exchange[id(exchange)] = step
        yield step
    for correction in corrections(stretches, labels):
        if correction.result != "unknown":
            by_exchange[id(correction.before)].counts.update(
                ["corrections_known", f"corrections_{correction.result}"]
            )
    for task in tasks(stretches, labels) if item.session.attended else ():
        last = task.exchanges[-1]
        if not (ending := by_exchange.get(id(last))):
            ending = steps[last.work[-1].key] = _Step(last.work[-1], "event", "The task ends, with no reply")
        ending.counts.update(["tasks", f"tasks_{task.outcome}"])


def _calls(item: Labelled, steps: dict[str, _Step]) -> Iterator[_Step]:
    labels = item.labels
    for key, call in item.session.calls.items():
        step = steps.setdefault(key, _Step(call, "call", ""))
        step.kind, step.text = "call", call.command or call.name
        result = item.session.results.get(key)
        ran = result is not None and result.status not in ("refused", "blocked")
        unasked = ran and key in labels and "unasked" in labels[key].traits
        step.counts.update(tool_calls=1, shell_calls=call.command is not None, unasked=unasked)
    for run in runs(item.session, labels):
        step = steps[run.call.key]
        step.labels = list(filter(None, [run.verdict, run.cause]))
        step.counts.update(
            broken=run.verdict == "command_error",
            check=run.verdict == "check_failed" or (run.verdict == "ok" and "check" in run.traits),
        )
        step.counts.update(
            name for name in ("commit", "revert") if name in run.traits and run.verdict == "ok"
        )
        if run.failed or run.cause:
            step.counts[measure_of(run.verdict, run.cause)] += 1
            step.output = shell.evidence(run.result.output)
        yield step


def _others(item: Labelled, steps: dict[str, _Step]) -> None:
    labels = item.labels
    for event in item.session.events:
        label = labels.get(event.key)
        if isinstance(event, Check) and event.passed is not None:
            verdict = "passed" if event.passed else "failed"
            steps[event.key] = _Step(event, "event", "A checked outcome", [verdict], Counter(outcome=1))
        elif label and label.tags in (("tool_fault",), ("api_error",)):
            key = event.call if isinstance(event, ToolResult) and event.call in steps else event.key
            step = steps.setdefault(
                key, _Step(event, "event", event.text if isinstance(event, Notice) else "")
            )
            step.labels = [label.tags[0], str(label.cause)]
            step.counts.update({measure_of(*step.labels): 1, "api_errors": label.tags == ("api_error",)})
