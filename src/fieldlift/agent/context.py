"""What the model is shown."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from fieldlift.llm import Call, Completion, Function, Message

_ROLE = "You carry out the user's task, and follow their instructions exactly."
_TOOLS = (
    "Use the tools to do the work. When a call fails, read the error and change your approach. "
    "Nobody can answer questions meanwhile. When the task is done, reply without a tool call."
)
_PLAN = (
    "Do nothing yet. Reply only with a short numbered plan that names the commands or tools you would use. "
    "The user will confirm or correct it."
)
_CORRECTIONS = "The user has made these corrections. They outrank the task's wording and any earlier plan:"

GO_AHEAD = "The plan is confirmed. Carry it out."


class Context:
    def __init__(self, *, has_tools: bool) -> None:
        self._guidance = _TOOLS if has_tools else ""
        self._messages: list[Message] = []
        self._corrections: list[str] = []
        self._rejected: list[Message] = []
        self._calls = 0

    def for_work(self) -> list[Message]:
        return [self._system(self._guidance), *self._messages]

    def for_plan(self) -> list[Message]:
        """A rejected plan is shown only until it is replaced, since a correction may speak of its steps."""
        return [self._system(_PLAN), *self._messages, *self._rejected]

    def said(self, text: str, pictures: Sequence[str] = ()) -> None:
        self._messages.append(Message.user(text, pictures))

    def rejected(self, plan: str, correction: str) -> None:
        self._corrections.append(correction)
        self._rejected = [Message("assistant", plan), Message.user(correction)]

    def confirmed(self, plan: str) -> None:
        self._rejected = []
        self._messages += [Message("assistant", plan), Message.user(GO_AHEAD)]

    def stepped(self, answer: Completion, results: Sequence[str]) -> None:
        """A reply of the model, and the result of each of its calls."""
        calls = tuple(map(self._echo, answer.calls))
        self._messages.append(Message("assistant", answer.text, calls, None, answer.reasoning or None))
        for call, result in zip(calls, results, strict=True):
            self._messages.append(Message("tool", result, tool_call_id=call.id))

    def _system(self, guidance: str) -> Message:
        listed = [_CORRECTIONS, *(f"- {text}" for text in self._corrections)] if self._corrections else []
        return Message("system", "\n".join(filter(None, [_ROLE, guidance, *listed])))

    def _echo(self, call: Call) -> Call:
        """Many servers refuse a history that holds a malformed call, even one of their own model's."""
        self._calls += 1
        name, arguments = call.function.name, call.function.arguments
        try:
            msgspec.json.decode(arguments, type=dict)
        except (ValueError, RecursionError):
            arguments = "{}"
        return replace(
            call, id=call.id or f"call{self._calls:05}", function=Function(name or "unnamed", arguments)
        )
