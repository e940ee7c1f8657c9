"""What the agents' readers share: typed records in, keyed events out."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from fieldlift.readers.base import Clock, Entry, Stamp, parse_time
from fieldlift.readers.log import Log
from fieldlift.readers.report import Report
from fieldlift.session import (
    Event,
    Header,
    Interrupt,
    Notice,
    Prompt,
    PromptKind,
    Response,
    ToolCall,
    Usage,
    Via,
    stable_key,
)

T = TypeVar("T")
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Id = Annotated[str, Meta(min_length=1)]

FORKED = "the history that a fork copied was left to the session that it came from"


class Talk:
    """Builds the events of one conversation.

    An event's key is made of its record's name, its kind and its number within that record.
    """

    def __init__(self, log: Log, session: str, agent: str | None = None, via: Via = "file") -> None:
        self.session = session
        self.scope = session  # keys are made in it
        self.model: str | None = None
        self.clock = Clock(agent, via)
        self.calls: dict[object, ToolCall] = {}
        self.log = log
        self._record: object = None
        self._counts: Counter[str] = Counter()
        self._events: list[Event] = []

    def at(self, record: object, time: object = None) -> None:
        """Moves on to a record, which must have the same name in every copy of the log."""
        self._record = record
        self._counts.clear()
        self.advance(time)

    def advance(self, time: object) -> None:
        self.clock.advance(parse_time(time))

    def entries(self) -> Iterator[Entry]:
        """Takes the events that were added since the last call."""
        events, self._events = self._events, []
        return ((self.session, event) for event in events)

    def header(self, harness: str, *, headless: bool = False, **facts: Any) -> None:
        population = "headless" if headless or self.clock.agent else "interactive"
        self.facts(harness=harness, population=population, **facts)

    def facts(self, **facts: Any) -> None:
        """Adds a header. The facts' names are part of its key, so a new fact needs a header of its own."""
        self._events.append(Header(**self.clock.stamp(self.session, self.clock.agent, *facts), **facts))

    def prompt(self, text: str, kind: PromptKind = "typed") -> None:
        if text := text.strip():
            kind = "task" if self.clock.agent else kind
            self._events.append(Prompt(**self._stamp("prompt"), kind=kind, text=text))

    def response(self, text: str) -> None:
        if text := text.strip():
            self._events.append(Response(**self._stamp("response"), model=self.model, text=text))

    def call(self, id: object, name: str | None, arguments: Any, command: str | None = None) -> None:
        self.calls[id] = ToolCall(
            **self._stamp("call"),
            name=name or "tool",
            model=self.model,
            command=command,
            arguments=arguments if command is None else None,
        )
        self._events.append(self.calls[id])

    def is_shell(self, id: object) -> bool:
        return id in self.calls and self.calls[id].command is not None

    def result(self, id: object, report: Report) -> None:
        if id not in self.calls:
            self.log.skip("a tool result whose call is not in the log")
            return
        call = self.calls[id].key
        # A later report on the call must not be taken for another copy of this one.
        self._events.append(report.event(call, **self.clock.stamp(call, report.status, bool(report.output))))

    def usage(
        self,
        input: int | None,
        output: int | None,
        read: int | None = 0,
        write: int | None = 0,
        cost: float | None = None,
    ) -> None:
        """`input` leaves cached tokens out. A subscription logs a cost of 0, which says nothing."""
        if input or output or read or write or cost:
            usage = Usage(
                **self._stamp("usage"),
                model=self.model,
                input=input or 0,
                output=output or 0,
                cache_read=read or 0,
                cache_write=write or 0,
                cost=cost or None,
            )
            self._events.append(usage)

    def interrupt(self) -> None:
        if not self.clock.agent:
            self._events.append(Interrupt(**self._stamp("interrupt")))

    def notice(self, kind: Literal["api_error", "rollback"], text: str = "") -> None:
        self._events.append(Notice(**self._stamp(kind), kind=kind, text=text))

    def _stamp(self, kind: str) -> Stamp:
        self._counts[kind] += 1
        return self.clock.stamp(self.scope, self._record, kind, self._counts[kind])


def shaped(values: Iterable[object], shape: type[T], log: Log) -> Iterator[T]:
    """The values that have the shape. The others are counted, so one odd message costs only itself."""
    for value in values:
        try:
            yield msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            log.skip(f"a record has an unexpected shape: {error}")


def id_from_opening(log: Log, harness: str) -> str:
    """An id for a session whose log gives none, from its first two records."""
    opening = list(islice(Log(log.path).records(dict[str, Any]), 2))
    return f"{harness}-{stable_key(msgspec.json.encode(opening, order='sorted'))}"


def uncached(input: int | None, *cached: int | None) -> int:
    """The rest of an input count that has the cached tokens inside it."""
    return max((input or 0) - sum(count or 0 for count in cached), 0)


def is_slash_command(text: str) -> bool:
    """A message may also begin with a path."""
    word = next(iter(text.split(maxsplit=1)), "")
    return word.startswith("/") and word[1:2].isalpha() and not {"/", "."} & set(word[1:])


def is_uuid(name: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", name or "", re.I))


def text_lines(log: Log) -> Iterator[str]:
    return (line.decode(errors="replace").rstrip("\r\n") for line in log.lines())


def agent_folder(variable: str, *usual: str) -> Path:
    """A folder that an environment variable can move from its usual place in the home folder."""
    return Path(os.environ.get(variable) or Path.home().joinpath(*usual))
