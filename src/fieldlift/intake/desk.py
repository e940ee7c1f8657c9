"""What a live agent can send or ask. Each call takes a request's body, and answers once that is stored."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from hashlib import blake2b
from typing import Annotated, Any, Self, TypeVar

import msgspec
from cachetools import LRUCache

from fieldlift.errors import InputError, StoreError
from fieldlift.experiments import definition, registry, routes
from fieldlift.experiments.routes import Route
from fieldlift.ingest import Scorer
from fieldlift.intake import feedback, steps
from fieldlift.intake.saving import Saver
from fieldlift.intake.writer import Work, Writer
from fieldlift.monitor.trouble import Rescue, may_be_setback, rescue
from fieldlift.readers import Entry
from fieldlift.readers.base import lenient_json
from fieldlift.readers.steps import remarks
from fieldlift.readers.traces import Traces, otlp

T = TypeVar("T")
Answer = Future[dict[str, Any]]

_ROUTES = 50_000


class _Question(msgspec.Struct):
    experiment: str
    session_id: Annotated[str, msgspec.Meta(min_length=1)] | int
    user_id: str | int | None = None


class Desk:
    """Takes live agents' requests, and holds each live session's route. Use it in a `with` block."""

    def __init__(self, scorer: Scorer, rule: Rescue | None = None) -> None:
        self.scorer, self.rule = scorer, rule
        self._saver = Saver(scorer)
        self._routes: LRUCache[str, Route] = LRUCache(_ROUTES)
        self._routes_lock = threading.Lock()
        with scorer.store.reading() as db:
            self._routes.update((route.session, route) for route in routes.latest(db, _ROUTES))
        self._start_afresh()
        self.writer = Writer(self._saver, self._rescues, self._start_afresh)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.writer.close()

    def steps(self, body: bytes, request: str | None = None) -> Answer:
        """`request` tells apart two requests that have the same body."""

        def make() -> Work:
            lines = steps.parse(body)
            ids = list(dict.fromkeys(step.id for _, step in lines))
            noted = list(dict.fromkeys(remark for line in lines for remark in remarks(*line)))
            entries = steps.entries(self._saver, lines, request or blake2b(body, digest_size=16).hexdigest())
            counts = {"steps": len(lines), "sessions": len(ids), "warnings": noted[:20]}
            return Work(entries, answer=lambda: counts | self._advice(ids))

        return self.writer.ask(make, len(body))

    def feedback(self, body: bytes, request: str | None = None) -> Answer:
        def make() -> Work:
            given = _parsed(body, feedback.Feedback)
            id = str(given.session_id)
            entries = [
                (id, event) for event in feedback.events(given, self._saver.stored([id]).get(id), request)
            ]
            return Work(entries, answer=lambda: self._advice([id]))

        return self.writer.ask(make, len(body), reads=True)

    def spans(self, body: bytes, *, is_json: bool) -> Answer:
        def make() -> Work:
            try:
                spans, faults = (
                    otlp.from_json(lenient_json(body or b"{}")) if is_json else otlp.from_protobuf(body)
                )
            except ValueError as error:
                raise InputError(f"The request is not an OTLP trace export: {error}.") from None
            return Work(self._traces.add(spans), answer=lambda: {"rejected": faults})

        return self.writer.ask(make, len(body))

    def assignment(self, body: bytes) -> Answer:
        def make() -> Work:
            asked = _parsed(body, _Question)
            id, now = str(asked.session_id), time.time()
            user = None if asked.user_id is None else str(asked.user_id)
            experiment = registry.find(self.scorer.store, asked.experiment)
            if experiment.unit == "user" and not user:
                raise InputError(f"'{experiment.name}' assigns users, so the request needs a `user_id`.")
            route = self._route(id, now)
            draw = route.assignment or experiment.draw(id, user, now)
            if self.scorer.store.is_shared and not route.assignment:
                routes.settle(self.scorer.store, route, draw)
            draw = route.assignment = route.assignment or draw
            if draw.experiment != experiment.name or not (arm := experiment.arm(draw.arm)):
                raise InputError(f"The session is in '{draw.experiment}' already. Give it another id.")
            answer = msgspec.structs.asdict(arm) | {"arm": arm.name, "probabilities": draw.probabilities}
            del answer["name"]
            entries: list[Entry] = [(id, definition.header(id, draw, arm, "api"))]
            return Work(entries, [(id, route)], answer=lambda: answer | self._advice([id]))

        return self.writer.ask(make, len(body))

    def flush(self) -> Answer:
        """Answers once everything queued so far is stored."""
        return self.writer.ask(Work)

    def known_route(self, name: str) -> Route | None:
        """The route under that name, if it is in memory."""
        with self._routes_lock:
            return self._routes.get(name)

    def keep_route(self, name: str, route: Route) -> Route:
        """The route under that name, which is this one unless another came first."""
        with self._routes_lock:
            return self._routes.setdefault(name, route)

    def adopt_route(self, stored: Route) -> Route:
        """The route in memory, brought up to date with the one in the store."""
        route = self.keep_route(stored.session, stored)
        route.absorb(stored)
        return route

    def _route(self, id: str, now: float) -> Route:
        """The session's route: from memory, else from the store, else a new one."""
        if route := self.known_route(id):
            return route
        with self.scorer.store.reading() as db:
            route = routes.find(db, id) or Route(id, now)
        return self.keep_route(route.session, route)

    def _start_afresh(self) -> None:
        """After a failed write, what these remember as stored may not be."""
        self._saver.progress.clear()
        self._traces = Traces()

    def _advice(self, ids: list[str]) -> dict[str, Any]:
        """Which of these sessions need a person, or are to move to a fallback model."""
        if self.scorer.store.is_shared:  # another server may have rescued one
            with suppress(StoreError), self.scorer.store.reading() as db:
                for stored in routes.read(db, ids):
                    self.adopt_route(stored)
        known = [route for id in ids if (route := self.known_route(id))]
        return {
            "handover": [route.session for route in known if route.needs_person],
            "fallback": {route.session: route.fallback for route in known if route.fallback},
        }

    def _rescues(self, entries: list[Entry]) -> Work:
        work, now = Work(), time.time()
        if self.rule is None:
            return work
        for id, session in self._saver.stored({id for id, e in entries if may_be_setback(e)}).items():
            if found := rescue(session, self.scorer.labelling, self.rule, now):
                notice, alert = found
                route = self._route(id, now)
                if notice.kind == "fallback":
                    route.fallback, route.was_moved = self.rule.fallback, True
                else:
                    route.needs_person = True
                work.entries.append((id, notice))
                work.routes.append((id, route))
                work.alerts.append(alert)
        return work


def _parsed(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.convert(lenient_json(body), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"The request is not valid: {error}.") from None
    except ValueError as error:
        raise InputError(f"The request is not valid JSON ({error}).") from None
