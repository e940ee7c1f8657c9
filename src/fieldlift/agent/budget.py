"""The limits on one session, and the named reasons for which it stops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fieldlift.agent.tools import Result
from fieldlift.llm import Function

Stop = Literal[
    "done",  # the model replied without a tool call
    "steps",
    "time",
    "cost",
    "retries",  # too many steps in a row failed
    "repetition",  # the same calls kept giving the same results
    "interrupted",
    "declined",  # the person did not confirm the plan
    "handover",
]

_SAME_FAILURE, _SAME_SUCCESS = 3, 6  # steps in a row; waiting for something to change takes a few


@dataclass(frozen=True)
class Budget:
    steps: int = 50
    seconds: float = 900  # of the model and its tools, without waits for a person or a rate limit
    cost: float | None = None
    retries: int = 5

    @property
    def request_seconds(self) -> float:
        """How long to wait for one answer."""
        return min(self.seconds, 600)


@dataclass
class Spent:
    steps: int = 0
    seconds: float = 0.0
    cost: float = 0.0

    def exhausts(self, budget: Budget) -> Stop | None:
        if self.steps >= budget.steps:
            return "steps"
        if self.seconds >= budget.seconds:
            return "time"
        return "cost" if budget.cost is not None and self.cost > 0 and self.cost >= budget.cost else None


class StallDetector:
    """Notices that the model is getting nowhere."""

    def __init__(self, retries: int) -> None:
        self._retries, self._failures, self._repeats = retries, 0, 0
        self._last: object = None

    def after(self, calls: Sequence[Function], results: Sequence[Result]) -> Stop | None:
        failed = all(result.status != "ok" for result in results)
        step = calls, [(result.status, result.output) for result in results]
        is_same = step == self._last and not any(result.is_transient for result in results)
        self._last, self._repeats = step, self._repeats + 1 if is_same else 1
        self._failures = self._failures + 1 if failed else 0
        if self._repeats >= (_SAME_FAILURE if failed else _SAME_SUCCESS):
            return "repetition"
        return "retries" if self._failures > self._retries else None
