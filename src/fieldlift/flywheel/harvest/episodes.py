"""The part of a session that would make the best task."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from fieldlift.evals.tasks import Correction
from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.session import Interrupt, Prompt, ToolCall
from fieldlift.signals.exchanges import Exchange
from fieldlift.signals.runs import Run, runs

MISTAKES = ("command_error", "check_failed")  # the verdicts on a call that are the model's fault

_REACH = 2  # messages to go back for an instruction that stands alone
_PATIENCE = 10  # steps, so that a correction comes well within the budget
_WRAPS_UP = re.compile(r"\b(?:commit|push|merge|pr)\b", re.I)
_WORD = re.compile(r"[\u2e80-\ud7ff]|\w+")
_POINTS_BACK = re.compile(r"\W*(?:\w+\W+){0,3}(?:it|that|those|them|also|too|again|both|same|above)\b", re.I)


@dataclass(frozen=True)
class Episode:
    """An instruction, and the exchanges up to where the person stopped correcting."""

    outcomes: Outcomes
    asks: Sequence[Sequence[Prompt]]  # what was said before each exchange, and after the last
    exchanges: Sequence[Exchange]
    stands_alone: bool
    runs: Sequence[Run]

    @property
    def instruction(self) -> str:
        return _words(self.asks[0])

    @property
    def asked(self) -> list[str]:
        """Each message of the instruction."""
        return [prompt.text for prompt in self.asks[0] if prompt.text and prompt.kind != "command"]

    @cached_property
    def earlier_calls(self) -> list[ToolCall]:
        start = self.exchanges[0].work[0]
        before = takewhile(lambda event: event is not start, self.outcomes.session.events)
        return [event for event in before if isinstance(event, ToolCall)]

    @cached_property
    def calls(self) -> list[ToolCall]:
        return [event for each in self.exchanges for event in each.work if isinstance(event, ToolCall)]

    @property
    def is_corrected(self) -> bool:
        return any(map(self.outcomes.drew_pushback, self.exchanges))

    @property
    def is_solved(self) -> bool:
        return not self.outcomes.ended_badly(self.exchanges[-1])

    @property
    def is_troubled(self) -> bool:
        mistakes = (run.verdict in MISTAKES for run in self.runs)
        return any(map(self.outcomes.ended_badly, self.exchanges)) or any(mistakes)

    @property
    def rank(self) -> tuple[int, ...]:
        """Lower for one that leaves a person less to do, and teaches more."""
        is_checked = any("check" in run.traits and run.verdict == "ok" for run in self.runs)
        merits = (self.is_troubled, self.stands_alone, self.is_solved, is_checked, self.is_corrected)
        return (*(not each for each in merits), len(self.exchanges), len(self.calls))

    def script(self) -> Iterator[Correction]:
        """What the person said later. If they cut in, the script does so too, after as many calls."""
        steps = 0
        for exchange, ask in zip(self.exchanges, self.asks[1:], strict=True):
            steps += max(sum(isinstance(e, ToolCall) and not e.agent for e in exchange.work), 1)
            is_last = exchange is self.exchanges[-1]
            if (text := _words(ask)) and (not is_last or self.outcomes.drew_pushback(exchange)):
                cut_in = any(isinstance(e, Interrupt) for e in exchange.reply) or any(
                    prompt.kind in ("midturn", "refusal") for prompt in ask
                )
                yield Correction(text=text, after_steps=min(steps, _PATIENCE) if cut_in else None)
        if not self.outcomes.session.attended:  # a simulated user's messages part no exchanges
            yield from (Correction(text=text) for prompt in self.asks[-1] if (text := _words([prompt])))


def best_episode(outcomes: Outcomes) -> Episode | None:
    """A session gives only one, since the gate counts each task as evidence of its own."""
    return min(_episodes(outcomes), key=lambda episode: episode.rank, default=None)


def _episodes(outcomes: Outcomes) -> Iterator[Episode]:
    exchanges, asks = outcomes.exchanges, _asks(outcomes)
    ran = {run.call.key: run for run in runs(outcomes.session, outcomes.labels)}
    first = next((place for place, ask in enumerate(asks) if _words(ask)), None)

    def goes_on(place: int) -> bool:
        before, text = exchanges[place - 1], _words(asks[place])
        is_prodded = (
            before.said("go_ahead", outcomes.labels) and len(text) < 40 and not _WRAPS_UP.search(text)
        )
        return outcomes.drew_pushback(before) or is_prodded or not text

    def stands_alone(place: int) -> bool:
        text = _words(asks[place])
        if place == first and not outcomes.session.header.forked_from:
            return len(_WORD.findall(text[:200])) > 1
        is_new = place > 0 and exchanges[place - 1].said("new_task", outcomes.labels) and not goes_on(place)
        return is_new and len(_WORD.findall(text[:200])) > 3 and not _POINTS_BACK.match(text[:200])

    starts = [place for place in range(len(exchanges)) if place == 0 or not goes_on(place)]
    for start, end in zip(starts, [*starts[1:], len(exchanges)], strict=False):
        earlier = next(filter(stands_alone, range(start, max(start - _REACH, 0) - 1, -1)), None)
        begin = start if earlier is None else earlier
        if _words(asks[begin]):
            own = [ran[event.key] for each in exchanges[begin:end] for event in each.work if event.key in ran]
            yield Episode(outcomes, asks[begin : end + 1], exchanges[begin:end], earlier is not None, own)


def _asks(outcomes: Outcomes) -> list[list[Prompt]]:
    openings = {exchange.work[0].key for exchange in outcomes.exchanges}
    found: list[list[Prompt]] = [[]]
    for event in outcomes.session.events:
        if event.key in openings:
            found.append([])
        elif isinstance(event, Prompt) and not event.agent:
            found[-1].append(event)
    return found


def _words(ask: Sequence[Prompt]) -> str:
    """The messages as one text, without slash commands, which mean nothing to another agent."""
    texts = (prompt.text.strip() for prompt in ask if prompt.kind != "command")
    return "\n\n".join(dict.fromkeys(filter(None, texts)))
