"""Spans to sessions, in whatever order and batches they come.

A model's span goes into the transcript of the session that it names itself, else into one named after its
trace, which is attached to a session once any span names one. So its keys depend on no other span.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec.structs import replace

from fieldlift.readers.base import Entry
from fieldlift.readers.messages.items import Json, is_output
from fieldlift.readers.messages.transcript import SPACING, RoundTrip
from fieldlift.readers.traces import content, conventions
from fieldlift.readers.traces.conversation import Conversation
from fieldlift.readers.traces.nesting import Nesting
from fieldlift.readers.traces.span import Span
from fieldlift.session import Header, Prompt, stable_key

T = TypeVar("T")

_WAITING = 100  # the most tool spans, or sets of facts, that wait in one trace
_TRACES_WAITING = 500


class _Recent(Generic[T]):
    """A map that makes what it lacks, and drops what was used least recently. cachetools' is slower."""

    def __init__(self, make: Callable[[str], T], size: int) -> None:
        self._make, self._size = make, size
        self._values: OrderedDict[str, T] = OrderedDict()

    def __getitem__(self, key: str) -> T:
        if key in self._values:
            self._values.move_to_end(key)
        else:
            self._values[key] = self._make(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return self._values[key]

    def __contains__(self, key: str) -> bool:
        return key in self._values


@dataclass(slots=True)
class _Trace:
    id: str
    nesting: Nesting = field(default_factory=Nesting)
    session: str | None = None
    transcript: str | None = None  # where its models' spans went
    has_root: bool = False
    is_agents: bool = False  # some span is about a model, a tool or an agent
    system: int | None = None  # a hash of its first system prompt
    is_genai: bool = False  # its session was named as the GenAI conventions do, on the models' spans too
    facts: dict[tuple[str | None, str], tuple[float | None, Json]] = field(default_factory=dict)


class Traces:
    """Remembers up to `size` traces and sessions.

    With `may_wait`, a tool's span is held until its model's has come, and `close` must follow.
    """

    def __init__(self, size: int = 5_000, *, may_wait: bool = False) -> None:
        self._may_wait, self._is_closed = may_wait, False
        self._traces = _Recent(_Trace, size)
        self._conversations = _Recent(Conversation, size)
        self._tools: dict[str, list[Span]] = {}  # those that wait, by trace

    def add(self, spans: Iterable[Span]) -> list[Entry]:
        traces: defaultdict[str, dict[str, Span]] = defaultdict(dict)
        for span in sorted(spans, key=lambda span: (span.start or 0, span.id)):
            traces[span.trace][span.id] = span
        return [entry for id, own in traces.items() for entry in self._add(self._traces[id], own.values())]

    def close(self, spans: Iterable[Span]) -> list[Entry]:
        """Adds the last spans, and gives what was waiting for others."""
        self._is_closed = True
        entries = self.add(spans)
        for id in list(self._tools):
            entries += self._add(self._traces[id], ())
        return entries

    def _add(self, trace: _Trace, spans: Iterable[Span]) -> Iterator[Entry]:
        kinds: defaultdict[conventions.Kind, list[Span]] = defaultdict(list)
        for span in spans:
            kinds[kind := conventions.kind_of(span)].append(span)
            _note(trace, span, kind)
        tools = [*self._tools.pop(trace.id, ()), *kinds["tool"]]
        # An agent's span repeats its children, so it counts only where there can be none.
        is_last = self._is_closed and not trace.transcript
        agents = [a for a in kinds["agent"] if conventions.model_of(a)] if is_last else []
        yield from self._requests(trace, kinds["model"] or agents)
        for span in tools:
            session = conventions.session_of(span)
            if trace.transcript or session or trace.has_root or self._is_closed or len(tools) > _WAITING:
                id = trace.transcript or session or (trace.is_genai and trace.session) or trace.id
                yield from ((id, event) for event in self._conversations[id].tool(span))
            elif self._may_wait and (trace.id in self._tools or len(self._tools) < _TRACES_WAITING):
                # Only its model's span tells which transcript holds the call.
                self._tools.setdefault(trace.id, []).append(span)
            else:  # it gives way to that transcript, if the trace proves to be part of a session
                events = self._conversations[trace.id].tool(span)
                yield from ((trace.id, replace(event, copied=True)) for event in events)
        has_facts = trace.session or any(len(facts) > 1 for _, facts in trace.facts.values())
        if trace.is_agents and (trace.transcript or has_facts or trace.id in self._conversations):
            yield from self._headers(trace)

    def _requests(self, trace: _Trace, spans: list[Span]) -> Iterator[Entry]:
        trips = [(span, content.round_trip(span)) for span in spans]
        for span, trip in trips:
            trace.nesting.offer(span, trip)
        for span, whole in trips:
            trip, is_alone = trace.nesting.own_part(span, whole)
            id = conventions.session_of(span) or trace.id
            conversation, has_text = self._conversations[id], trip.request.items or trip.reply.items
            if has_text or not trace.transcript:
                trace.transcript = id
            if is_alone and not has_text:
                yield id, conversation.silence(span, trip.model)
            outputs = [position for position, item in enumerate(trip.request.items) if is_output(item)]
            is_aside = _is_aside(trace, trip) and not outputs
            for event in conversation.request(span, trip):
                if is_aside and isinstance(event, Prompt):
                    yield id, replace(event, kind="task")
                elif id == trace.id and outputs and event.seq // SPACING <= outputs[-1]:
                    # Other traces hold the earlier turns, if this one proves to be part of a session.
                    yield id, replace(event, copied=True)
                else:
                    yield id, event

    def _headers(self, trace: _Trace) -> Iterator[Entry]:
        for (session, text), (time, facts) in trace.facts.items():
            yield from self._header(session or trace.transcript or trace.id, text, time, facts)
        trace.facts.clear()
        is_apart = trace.transcript != trace.session or trace.id in self._conversations
        if trace.session not in (None, trace.id) and is_apart:
            yield from self._header(trace.id, f"in {trace.session}", None, {"parent": trace.session})

    def _header(self, id: str, text: str, time: float | None, facts: Json) -> Iterator[Entry]:
        if text not in (given := self._conversations[id].headers):
            given.add(text)
            yield id, Header(key=stable_key(id, "header", text), time=time, via="traffic", **facts)


def _note(trace: _Trace, span: Span, kind: conventions.Kind) -> None:
    session = conventions.session_of(span)
    is_named = bool(session) and not trace.session
    trace.session = trace.session or session
    trace.is_genai |= bool(span.attributes.get("gen_ai.conversation.id"))
    trace.has_root |= not span.parent
    trace.is_agents |= kind != "other"
    if kind != "tool":
        trace.nesting.link(span)
    if (kind != "other" or is_named or conventions.has_facts(span)) and len(trace.facts) < _WAITING:
        facts = conventions.facts_of(span)
        if kind == "agent" and (model := conventions.model_of(span)):
            facts["model"] = model
        trace.facts.setdefault((session, repr([*facts.values()])), (span.start, facts))


def _is_aside(trace: _Trace, trip: RoundTrip) -> bool:
    """Within one turn, a request under another system prompt is a subagent's or a grader's."""
    if not trip.request.items:
        return False
    system = hash(trip.request.system)
    trace.system = system if trace.system is None else trace.system
    return system != trace.system
