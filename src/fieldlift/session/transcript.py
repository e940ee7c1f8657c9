"""A session: its events in order, with its headers folded into one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fieldlift.session.events import Base, Event, Header, Prompt, Response, ToolCall, ToolResult, Usage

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
        ordered = sorted(events, key=lambda event: event.order)
        headers = [event for event in ordered if isinstance(event, Header)]
        own = [header for header in headers if not header.agent]
        body = tuple(event for event in ordered if not isinstance(event, Header))
        # A subagent's header speaks only until its parent's arrives.
        speaking = own if any(header.harness for header in own) else own + headers
        return cls(id, _fold([Header(key="", person=person), *speaking]), body, _looks_mixed(own, body))

    @property
    def attended(self) -> bool:
        """Whether a person was at the keyboard."""
        return self.header.population not in ("headless", "benchmark")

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
        return {event.key: event for event in self.events if isinstance(event, ToolCall)}

    @cached_property
    def results(self) -> dict[str, ToolResult]:
        """Each call's most telling result, by the call's key."""
        found: dict[str, ToolResult] = {}
        for event in self.events:
            if isinstance(event, ToolResult):
                found[event.call] = max(event, found.get(event.call, event), key=_authority)
        return found

    def models(self, *, subagents: bool = True) -> list[str]:
        """Model names as logged, in order of first use."""
        work = (event for event in self.events if isinstance(event, Response | ToolCall | Usage))
        return list(dict.fromkeys(e.model for e in work if e.model and (subagents or not e.agent)))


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
        if isinstance(event, Prompt) and event.seq == 1 and not event.agent and (event.turn or not event.time)
    ]
    return len({header.person for header in headers} - {None}) > 1 or len(set(openings)) < len(openings)
