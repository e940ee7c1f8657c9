"""The parts that a task plays itself: its business tools, and the person who corrects the agent."""

import threading
from collections import Counter, deque
from collections.abc import Iterable
from http import HTTPStatus
from typing import Any

import msgspec

from fieldlift.agent import Person, Result
from fieldlift.evals.tasks import Correction, Reply, ScriptedTool
from fieldlift.llm import ToolSpec
from fieldlift.session import Event

_NO_REPLY = Reply(status=404, body="Nothing matches these arguments.")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Cancelled(Exception):
    """The whole run is being stopped, so this trial counts for nothing."""


class Service:
    """A business tool for one trial. It remembers each call, with the status that it answered."""

    def __init__(self, script: ScriptedTool) -> None:
        self.spec = ToolSpec(script.name, script.description, script.parameters)
        self.calls: list[tuple[dict[str, Any], int]] = []
        self._replies = script.replies
        self._given: Counter[int] = Counter()

    def __call__(self, arguments: dict[str, Any], seconds: float) -> Result:
        reply = self._reply(arguments)
        self.calls.append((arguments, reply.status))
        body = reply.body if isinstance(reply.body, str) else msgspec.json.encode(reply.body).decode()
        if reply.status < 400:
            return Result("ok", body or f"HTTP {reply.status}")
        text = f"HTTP {reply.status} {_PHRASES.get(reply.status, '')}\n{body}".strip()
        return Result("failed", text, is_transient=reply.status == 429 or reply.status >= 500)

    def _reply(self, arguments: dict[str, Any]) -> Reply:
        for index, reply in enumerate(self._replies):
            if includes(arguments, reply.when) and self._given[index] != reply.times:
                self._given[index] += 1
                return reply
        return _NO_REPLY


class Corrector(Person):
    """Every correction is made, in order, however soon the agent stops."""

    def __init__(self, corrections: Iterable[Correction], stopping: threading.Event) -> None:
        self.left, self._stopping = deque(corrections), stopping

    def see(self, event: Event) -> None:
        if self._stopping.is_set():
            raise Cancelled

    def interject(self, steps: int) -> str | None:
        due = self.left[0].after_steps if self.left else None
        return self.reply() if due is not None and due <= steps else None

    def reply(self) -> str | None:
        return self.left.popleft().text if self.left else None


def includes(given: Any, wanted: Any) -> bool:
    """Whether the JSON values are equal, but for further fields in the given objects."""
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(name in given and includes(given[name], value) for name, value in wanted.items())
    if isinstance(given, list) and isinstance(wanted, list):
        return len(given) == len(wanted) and all(map(includes, given, wanted))
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)
