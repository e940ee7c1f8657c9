"""A session: its events in order, with its headers folded into one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from fieldlift.session.events import (
    Base,
    Event,
    Header,
    Notice,
    Prompt,
    Response,
    ToolCall,
    ToolResult,
    Usage,
)
from fieldlift.session.names import resolves

E = TypeVar("E", bound=Event)

_FACTS = [name for name in Header.__struct_fields__ if name not in Base.__struct_fields__]


@dataclass(frozen=True)
class Session:
    id: str
    header: Header
    events: tuple[Event, ...]
    mixed: bool = False  # it looks like different sessions logged under one id

    @classmethod
    def of(cls, id: str, events: Iterable[Event], person: str | None = None) -> "Session":
        """`person` overrides whoever the log names."""
        ordered = _one_account(sorted(events, key=lambda event: event.order))
        headers = [event for event in ordered if type(event) is Header]
        if any(header.parent == id for header in headers):
            # A trace that proved to be one turn of this session repeats the turns that other traces hold.
            ordered = [event for event in ordered if not (event.copied and event.via == "traffic")]
        own = [header for header in headers if not header.agent]
        body = tuple([event for event in ordered if type(event) is not Header])
        # A subagent's header speaks only until its parent's arrives.
        speaking = own if any(header.harness for header in own) else own + headers
        return cls(id, _fold([Header(key="", person=person), *speaking]), body, _looks_mixed(own, body))

    @property
    def attended(self) -> bool:
        """Whether a person was at the keyboard."""
        return self.header.population not in ("headless", "benchmark")

    def each(self, kind: type[E]) -> Sequence[E]:
        """The events of one kind, in order."""
        return self._by_kind.get(kind, ())

    @cached_property
    def _by_kind(self) -> dict[type, list[Any]]:
        found = defaultdict(list)
        for event in self.events:
            found[type(event)].append(event)
        return found

    @cached_property
    def opener(self) -> Prompt | None:
        """What set the agent to work: the first message or plan before it began, else the last command."""
        found = None
        for event in self.events:
            if isinstance(event, Response | ToolCall):
                break
            if isinstance(event, Prompt) and (found is None or found.kind == "command"):
                found = event
        return found

    @cached_property
    def calls(self) -> dict[str, ToolCall]:
        return {event.key: event for event in self.each(ToolCall)}

    @cached_property
    def results(self) -> dict[str, ToolResult]:
        """Each call's most telling result, by the call's key."""
        found: dict[str, ToolResult] = {}
        for event in self.each(ToolResult):
            earlier = found.get(event.call)
            found[event.call] = max(event, earlier, key=_authority) if earlier else event
        return found

    def models(self, *, subagents: bool = True) -> list[str]:
        """Model names as logged, in order of first use."""
        return list({model: None for model, agent in self._uses if model and (subagents or not agent)})

    @cached_property
    def _uses(self) -> list[tuple[str | None, str | None]]:
        """Each model with each agent that used it."""
        work = [e for e in self.events if type(e) is Usage or type(e) is ToolCall or type(e) is Response]
        return list({(event.model, event.agent): None for event in work})


def _one_account(events: list[Event]) -> list[Event]:
    """Where a log and the traffic both tell a session, the log's transcript and the traffic's draw win."""
    logged = [event for event in events if event.via != "traffic"]
    if len(logged) == len(events) or not (
        any(isinstance(event, Prompt) and event.kind != "vote" for event in logged)
        and any(isinstance(event, Response | ToolCall) for event in logged)
    ):
        return events
    draw = next((e.assignment for e in events if isinstance(e, Header) and e.assignment), None)
    untold = {Usage, Notice} - {type(e) for e in logged if e.via == "file" or isinstance(e, Usage)}
    kept: list[Event] = []
    for event in events:
        if event.via == "traffic":
            is_mended = isinstance(event, Notice) and event.kind == "gap"
            is_draw = isinstance(event, Header) and event.assignment
            if is_draw or (type(event) in untold and not is_mended):
                kept.append(event)
        elif isinstance(event, Response | ToolCall | Usage) and draw and draw.asked and draw.model:
            # Some agents log the model that they asked for, not the one that answered.
            was_swapped = event.model and resolves(draw.asked, event.model)
            kept.append(replace(event, model=draw.model) if was_swapped else event)
        else:
            kept.append(event)
    return kept


def _authority(result: ToolResult) -> tuple[int, bool]:
    """Being refused or stopped explains any exit code, and an exit code beats a bare flag."""
    if result.status in ("refused", "stopped"):
        return 3, True
    if result.exit_code is not None:
        return 2, bool(result.output)
    return int(result.status not in ("running", "unknown")), True


def _fold(headers: list[Header]) -> Header:
    facts: dict[str, Any] = {}
    for header in reversed(headers):
        for name in _FACTS:
            if value := getattr(header, name):
                facts[name] = facts.get(name, {}) | value if isinstance(value, dict) else value
    return Header(key="", **facts)


def _looks_mixed(headers: list[Header], events: tuple[Event, ...]) -> bool:
    """Two people, or two logs that each open with another prompt at the same place."""
    openings = [
        event.turn
        for event in events
        if event.seq == 1 and isinstance(event, Prompt) and not event.agent and (event.turn or not event.time)
    ]
    return len({header.person for header in headers} - {None}) > 1 or len(set(openings)) < len(openings)
