"""Finds a request's session and its arm. The store is never waited for long.

It is asked once a session, or at each request if other servers share it.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from fieldlift.errors import FieldliftError, InputError
from fieldlift.experiments import registry, routes
from fieldlift.experiments.definition import Arm, Experiment
from fieldlift.experiments.routes import Route
from fieldlift.gateway import apis, clients
from fieldlift.gateway.clients import Client, Purpose
from fieldlift.gateway.openings import History, Openings, opening_of
from fieldlift.intake.desk import Desk
from fieldlift.readers.messages.items import Request, is_output
from fieldlift.session import stable_key

T = TypeVar("T")

_PATIENCE = 0.5  # seconds
_REST = 5  # seconds for which a store that failed is left alone
_LAGS = (0.1, 0.3)  # seconds to wait for a reply that another server has yet to store


@dataclass(frozen=True)
class Placement:
    route: Route | None
    purpose: Purpose
    arm: Arm | None = None  # if this request is to get it
    is_new: bool = False  # the route was only now given its draw, or its first turn
    is_main: bool = False  # a turn of the conversation itself, and no subagent's

    def settings(self) -> dict[str, str]:
        settings = self.arm.settings() if self.arm else {}
        if self.purpose == "count":
            return {name: value for name, value in settings.items() if name == "prompt"}
        return settings


class Router:
    def __init__(self, desk: Desk, experiment: Experiment | None) -> None:
        self._desk, self._experiment = desk, experiment
        self._openings = Openings()
        self._store = desk.scorer.store
        self._threads = ThreadPoolExecutor(4 if self._store.is_shared else 1, "routes")
        self._resting_until = 0.0
        # A session that began in another experiment keeps that one's arm.
        known = registry.every(desk.scorer.store) if experiment else []
        self._arms = {(each.name, arm.name): arm for each in known for arm in each.arms}
        for arm in experiment.arms if experiment else ():
            if unknown := sorted(arm.settings().keys() - apis.SETTINGS):
                raise InputError(
                    f"The gateway cannot set '{unknown[0]}', only {', '.join(apis.SETTINGS)}. Serve without "
                    "--experiment, and let your agent ask for its arm with fieldlift.Recorder."
                )

    async def place(self, client: Client, request: Request, purpose: Purpose, now: float) -> Placement:
        if purpose == "aside":
            return Placement(None, purpose)
        if not (route := await self._route(client, request, now, is_turn=purpose == "turn")):
            return Placement(None, purpose)
        is_main = purpose == "turn" and not client.agent
        if is_main and clients.is_beside(request, client, route):
            return Placement(None, "aside")
        if is_main and route.asked is None and self._experiment and not route.assignment:
            draw = self._experiment.draw(client.session or opening_of(route.session), client.user, now)
            draw = replace(draw, asked=request.model, is_late=any(map(is_output, request.items)))
            if self._store.is_shared:
                await self._briefly(lambda: routes.settle(self._store, route, draw))
            route.assignment = route.assignment or draw
        if is_new := is_main and route.asked is None:
            route.asked, route.system = request.model or "", stable_key(request.system)
        route.has_tools |= is_main and request.has_tools
        # Subagents and summaries that chose a model of their own keep it.
        follows = is_main or request.model == route.asked
        return Placement(route, purpose, self._arm(route) if follows else None, is_new, is_main)

    def _arm(self, route: Route) -> Arm | None:
        draw = route.assignment
        return self._arms.get((draw.experiment, draw.arm or "")) if draw else None

    async def _route(self, client: Client, request: Request, now: float, *, is_turn: bool) -> Route | None:
        """Only a turn begins a session."""
        id = client.session
        if id is None and request.after and (route := await self._after(request.after)):
            return route
        if id is None:
            history = History(request, client.user)
            if not (id := self._openings.continued(history, moves_on=is_turn)) and is_turn:
                stored = await self._find(history.ids)
                id = self._openings.begin(history, stored.session if stored else None, now)
        if id is None:
            return None
        # With no arm and no fallback to keep, the store has nothing to add.
        matters = self._experiment or self._desk.rule or self._store.is_shared
        route = await self._find([id]) if matters else self._desk.known_route(id)
        return route or (self._desk.keep_route(id, Route(id, now)) if is_turn else None)

    async def _after(self, reply: str) -> Route | None:
        names = [routes.reply_name(reply)]
        for lag in _LAGS if self._store.is_shared else ():
            if route := await self._find(names):
                return route
            await asyncio.sleep(lag)
        return await self._find(names)

    async def _find(self, names: list[str]) -> Route | None:
        route = next(filter(None, map(self._desk.known_route, names)), None)
        if not names or (route and not self._store.is_shared):
            return route
        return await self._briefly(lambda: self._read([route.session] if route else names)) or route

    async def _briefly(self, work: Callable[[], T]) -> T | None:
        """Does some work on the store in a thread. None if the store is down or slow."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            async with asyncio.timeout(_PATIENCE):
                return await asyncio.wrap_future(self._threads.submit(work))
        except FieldliftError:
            self._resting_until = time.monotonic() + _REST
        except TimeoutError:
            self._resting_until = time.monotonic() + _PATIENCE
        return None

    def _read(self, names: list[str]) -> Route | None:
        with self._store.reading() as db:
            found = next(filter(None, (routes.find(db, name) for name in names)), None)
            draw = found.assignment if found else None
            if self._experiment and not draw:  # a new session follows the newest weights
                latest = registry.read(db, self._experiment.name)
                self._experiment = max(latest, self._experiment, key=lambda each: len(each.log))
            elif self._experiment and found and draw and not self._arm(found):  # of an experiment made since
                arms = registry.read(db, draw.experiment).arms
                self._arms.update({(draw.experiment, arm.name): arm for arm in arms})
        return found and self._desk.adopt_route(found)
