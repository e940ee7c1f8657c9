"""Turns what the gateway saw into work for the writer. Nothing here waits, or can fail a request."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from cachetools import LRUCache

from fieldlift.experiments import definition, routes
from fieldlift.experiments.routes import Route
from fieldlift.gateway.clients import Client
from fieldlift.gateway.routing import Placement
from fieldlift.intake.desk import Desk
from fieldlift.intake.writer import Work
from fieldlift.monitor.alerts import Alert
from fieldlift.readers.messages.items import Reply, Request
from fieldlift.readers.messages.transcript import RoundTrip, Transcript
from fieldlift.session import Event, Header, Notice, Via, names, stable_key

_TRANSCRIPTS = 2000


@dataclass(frozen=True)
class Turn:
    """A request that belongs to a session."""

    route: Route
    placement: Placement
    client: Client
    request: Request
    started: float
    size: int
    is_kept: bool  # the upstream keeps the reply, and the next request may name only that


class Recording:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._transcripts: LRUCache[tuple[str, str | None], Transcript] = LRUCache(_TRANSCRIPTS)
        self.gaps = 0

    def opened(self, turn: Turn) -> None:
        """Before the upstream is called, so that a session counts even if it never gets an answer."""
        route, client, id = turn.route, turn.client, turn.route.session
        facts = Header(
            key=stable_key(id, "gateway"),
            turn=2**61,  # last, so that whatever else is known of the session outranks it
            time=turn.started,
            via="traffic",
            harness=client.harness,
            person=client.user,
            project=client.project,
            model=route.asked or None,
        )
        work = Work([(id, facts)], [(id, route)])
        if route.assignment and turn.placement.arm:
            work.entries.append((id, definition.header(id, route.assignment, turn.placement.arm, "traffic")))
        self._desk.writer.tell(lambda: work)

    def finished(
        self, turn: Turn, model: str | None, read: Callable[[], Reply], size: int, whole: bool
    ) -> None:
        """Queues the round trip, or notes a gap. `model` is the one that was asked of the upstream."""
        route, ended, work = turn.route, time.time(), Work()
        if turn.is_kept and (reply_id := read().id):
            self._desk.keep_route(routes.reply_name(reply_id), route)
            work.routes.append((routes.reply_name(reply_id), route))

        def make() -> Work:
            reply, request = read(), turn.request
            is_resolved = reply.model and (not model or names.resolves(model, reply.model))
            if turn.placement.purpose != "turn":  # it costs tokens, and is no part of the conversation
                request, reply = Request([]), Reply(id=reply.id, model=reply.model, tokens=reply.tokens)
            trip = RoundTrip(request, reply, reply.model if is_resolved else model, turn.started, ended)
            work.entries = [(route.session, event) for event in self._transcript(turn).add(trip)]
            return work

        is_queued = self._desk.writer.tell(make, turn.size + size)
        if not (is_queued and whole) and not route.has_gap:
            route.has_gap = True
            self.gaps += 1
            self._notice(route, "gap", "Part of this session was not recorded.")

    def refused(self, route: Route, fallback: str, status: int) -> None:
        text = f"The upstream refused the switch to {fallback} ({status}), so the session keeps its model."
        key = stable_key(route.session, "refused")
        alert = Alert(key, "fallback", time.time(), text, [route.session], {"refused": status})
        self._notice(route, "fallback", text, alert)

    def _notice(self, route: Route, kind: Literal["gap", "fallback"], text: str, *alerts: Alert) -> None:
        # A gap is in the traffic's account only, and goes with it once a log tells the session.
        via: Via = "traffic" if kind == "gap" else "api"
        id = route.session
        event: Event = Notice(key=stable_key(id, text), time=time.time(), via=via, kind=kind, text=text)
        self._desk.writer.tell(lambda: Work([(id, event)], [(id, route)], list(alerts)))

    def _transcript(self, turn: Turn) -> Transcript:
        key = turn.route.session, turn.client.agent
        return self._transcripts.get(key) or self._transcripts.setdefault(key, Transcript(*key))
