"""One transcript from requests that each repeat the history so far.

An item's key depends only on itself and its neighbour, so every request gives it the same one, and the store
keeps its earliest sighting. What a `Transcript` remembers only saves work and absorbs edits to the history.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fieldlift.readers.agents.claude_code.results import refusal_words
from fieldlift.readers.messages import outcomes, speech
from fieldlift.readers.messages.items import UNIQUE_ID, Call, Item, Reply, Request, Result, Said, is_output
from fieldlift.session import (
    Event,
    Interrupt,
    Notice,
    Prompt,
    Response,
    ToolCall,
    ToolResult,
    Usage,
    stable_key,
)

SPACING = 4  # of `seq` between items, so that feedback can be placed between two of them later

_OPEN_CALLS = 200


@dataclass(frozen=True, slots=True)
class RoundTrip:
    request: Request
    reply: Reply
    model: str | None = None
    started: float | None = None
    ended: float | None = None


@dataclass(slots=True)
class _Placed:
    item: Item
    key: str
    content: str
    is_output: bool
    call: tuple[str, Call] | None  # for a result: its call's key, and the call


class Transcript:
    def __init__(self, session: str, agent: str | None = None) -> None:
        self._session, self._agent = session, agent
        self._seen: set[str] = set()  # the keys of recorded items, and the contents of the model's
        self._answered: set[str] = set()  # the inputs whose reply was recorded
        self._calls: dict[str, tuple[str, Call]] = {}  # by id, for a result that comes without its history

    def add(self, trip: RoundTrip) -> list[Event]:
        """The events that this request and its reply add."""
        history = len(trip.request.items)
        placed = list(self._place([*trip.request.items, *trip.reply.items], trip.request.after))
        events: list[Event] = []
        for position in range(self._first_new(placed[:history]), len(placed)):
            is_reply = position >= history
            if placed[position].key not in self._seen:
                stamp = self._stamp(trip.ended if is_reply else trip.started, position)
                events += self._events(placed, position, stamp, trip.model if is_reply else None)
        self._seen.update(each.key for each in placed)
        self._seen.update(each.content for each in placed if each.is_output)
        last = placed[history - 1].key if history else ""
        if trip.reply.items:
            self._answered.add(last)
        return events + list(self._about(trip, last, len(placed)))

    def _place(self, items: list[Item], after: str | None) -> Iterator[_Placed]:
        repeats: dict[str, int] = {}
        calls = dict(self._calls)
        unnamed: list[tuple[str, Call]] = []
        before = asked = ""
        for item in items:
            call, is_own = None, is_output(item)
            if isinstance(item, Said):
                content = stable_key(item.role, item.text)
            elif isinstance(item, Call):
                content = stable_key(item.id, item.name, "" if len(item.id) >= UNIQUE_ID else item.arguments)
            else:
                # Clients shorten old results, so a result is known by its call alone.
                call = calls.get(item.id) if item.id else unnamed.pop(0) if unnamed else None
                content = stable_key("result", item.id)
            stands_alone = isinstance(item, Call) and len(item.id) >= UNIQUE_ID
            # Clients may reword a reply, so the model's items hang on what it was asked, not on each other.
            pair = content if stands_alone else f"{after}{asked if is_own else before}{content}"
            repeats[pair] = repeats.get(pair, 0) + 1
            key = stable_key(self._session, self._agent, pair, repeats[pair])
            if call:
                key = stable_key(call[0], "result")
            elif isinstance(item, Call) and item.id:
                calls.pop(item.id, None)
                calls[item.id] = key, item
            elif isinstance(item, Call):
                unnamed.append((key, item))
            before, asked = content, asked if is_own else content
            yield _Placed(item, key, content, is_own, call)
        self._calls = {
            id: (key, Call(id, call.name, outcomes.command(call) and "…"))
            for id, (key, call) in list(calls.items())[-_OPEN_CALLS:]
        }

    def _first_new(self, history: list[_Placed]) -> int:
        """Where the part of a history begins that no earlier request held."""
        if not self._seen:
            return 0
        known = [i for i, each in enumerate(history) if each.key in self._seen]
        # A window or a compaction cuts the history, which changes the key of what then comes first.
        known = known or [i for i, each in enumerate(history) if each.content in self._seen]
        start = known[-1] + 1 if known else 0
        if start and history[start - 1].key in self._answered:
            # The client's copy of our reply, which it may have reworded.
            while start < len(history) and _is_said(history[start].item, "assistant"):
                start += 1
        summaries = [
            position + 1
            for position, each in enumerate(history[start:], start)
            if isinstance(each.item, Said) and speech.is_summary(each.item.text)
        ]
        return summaries[-1] if summaries else start

    def _stamp(self, time: float | None, position: int) -> dict[str, Any]:
        return {"time": time, "seq": SPACING * position, "agent": self._agent, "via": "traffic"}

    def _events(
        self, placed: list[_Placed], position: int, stamp: dict[str, Any], model: str | None
    ) -> Iterator[Event]:
        item, key, call = placed[position].item, placed[position].key, placed[position].call
        later: dict[str, Any] = stamp | {"key": stable_key(key, "more"), "seq": stamp["seq"] + 2}
        if isinstance(item, Call):
            command = outcomes.command(item)
            arguments = None if command else item.arguments
            yield ToolCall(
                key=key, **stamp, name=item.name, model=model, command=command, arguments=arguments
            )
        elif isinstance(item, Result):
            if call:
                result = _result(item, *call, stamp | {"key": key})
                yield result
                if result.status == "refused" and (words := refusal_words(item.text)):
                    yield Prompt(**later, kind="refusal", text=words)
        elif item.role == "assistant":
            yield Response(key=key, **stamp, model=model, text=item.text)
        elif outcomes.is_observation(item.text):
            said = placed[position - 1].item if position else None
            if isinstance(said, Said) and (command := outcomes.fenced_command(said.text)):
                yield ToolCall(key=key, **stamp, name="bash", command=command)
                yield _result(Result("", item.text), key, Call("", "bash", command), later)
        elif speech.is_interrupt(item.text) and not self._agent:
            yield Interrupt(key=key, **stamp)
        elif found := speech.classify(item.text):
            yield Prompt(key=key, **stamp, kind="task" if self._agent else found[0], text=found[1])

    def _about(self, trip: RoundTrip, last: str, position: int) -> Iterator[Event]:
        reply, stamp = trip.reply, self._stamp(trip.ended, position)
        request = (self._session, last, reply.id or trip.started)
        if tokens := reply.tokens:
            counts = {name: getattr(tokens, name) for name in tokens.__slots__}
            yield Usage(key=stable_key(*request, "usage"), **stamp, model=trip.model, **counts)
        if reply.error:
            yield Notice(key=stable_key(*request, "error"), **stamp, kind="api_error", text=reply.error)


def _is_said(item: Item, role: str) -> bool:
    return isinstance(item, Said) and item.role == role


def _result(result: Result, call_key: str, call: Call, stamp: dict[str, Any]) -> ToolResult:
    report = outcomes.outcome(result, call.name, shell=outcomes.command(call) is not None)
    return report.event(call_key, **stamp)
