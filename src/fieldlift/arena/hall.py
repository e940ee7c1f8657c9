"""Every match of one server: starts them, bounds them and ends them."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from fieldlift.agent import Budget, Journal
from fieldlift.arena import draws, views
from fieldlift.arena.blind import Blind
from fieldlift.arena.brief import Brief
from fieldlift.arena.match import Match
from fieldlift.arena.pulse import Pulse
from fieldlift.arena.side import Side
from fieldlift.arena.views import ENDINGS, SideView, View
from fieldlift.arena.workspace import Workspace
from fieldlift.errors import FieldliftError, InputError, StoreError
from fieldlift.experiments import registry
from fieldlift.gateway.upstreams import Upstreams
from fieldlift.ingest import Scorer
from fieldlift.llm import KEY_VARIABLES, Endpoint
from fieldlift.store import Store, load, votes
from fieldlift.store.votes import Ending, Record

MOST_LIVE = 6
MOST_KEPT = 10  # finished matches whose files can still be downloaded
IDLE = 1800  # seconds

log = logging.getLogger("fieldlift")


class Full(FieldliftError):
    """There is no room for another match just now."""


class Hall:
    def __init__(
        self, scorer: Scorer, experiment: str, upstreams: Upstreams, keys: Mapping[str, str]
    ) -> None:
        """Says now what would keep any match from running. `keys` has each upstream's key variable."""
        self.experiment, self._store, self._journal = experiment, scorer.store, Journal(scorer)
        models = list(draws.models(registry.find(self._store, experiment)).values())
        if not (find_spec("openai") and find_spec("jsonschema")):
            raise InputError('The arena needs an extra. In the clone, run: pip install ".[agent]"')
        self._endpoints = {model: _endpoint(model, upstreams, keys) for model in models}
        with Workspace({}).box as box:
            self.cautions = [f"{box.backend}: {limit}" for limit in box.unenforced]
        self._blind = Blind(models)
        self._matches: dict[str, Match] = {}
        self._starting = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        stopped = threading.Event()

        def tend() -> None:
            while not stopped.wait(min(IDLE / 4, 10)):
                self._tidy()

        with ExitStack() as stack:
            for endpoint in self._endpoints.values():
                stack.enter_context(endpoint)
            threading.Thread(target=tend, daemon=True).start()
            try:
                yield
            finally:
                stopped.set()
                with self._starting:
                    for match in self.live():
                        _end(match, "shutdown")

    def live(self) -> list[Match]:
        return [match for match in list(self._matches.values()) if not match.is_over]

    def find(self, id: str) -> Match | None:
        """The match with this id, if it is live, or lately finished and not forgotten since."""
        match = self._matches.get(id)
        if match and match.is_over:
            with self._store.reading() as db:
                return match if votes.find(db, id) else None
        return match

    def start(self, brief: Brief) -> Match:
        task, brief = brief.task, brief.checked()
        with self._starting, ExitStack() as undo:
            self._make_room()
            experiment = registry.find(self._store, self.experiment)
            now, pulse, sides = time.time(), Pulse(), []
            for draw in (draws.battle if brief.battle else draws.alone)(experiment, now):
                undo.enter_context((workspace := Workspace(brief.files)).box)
                endpoint = self._endpoints[draw.model or ""]
                sides.append(Side(draw, endpoint, workspace, self._journal, pulse, self._blind))
            match = Match(Record(secrets.token_hex(12), now), task, sides, pulse, self._store)
            with self._store.writing() as db:
                votes.save(db, match.record)
            undo.pop_all()
            for side in sides:
                side.start(brief)
            self._matches[match.record.id] = match
        return match

    def _make_room(self) -> None:
        if len(live := self.live()) < MOST_LIVE:
            return
        if not (failed := [match for match in live if match.has_failed]):
            raise Full("The arena is full. Finish or end one of the open matches, and try again.")
        failed[0].end("left")

    def _tidy(self) -> None:
        for match in self.live():
            if match.record.ending or match.idle > IDLE:  # one with an ending has yet to be stored
                _end(match, "idle")
        over = sorted((m for m in list(self._matches.values()) if m.is_over), key=lambda match: match.idle)
        for place, match in enumerate(over):
            if place >= MOST_KEPT or match.idle > IDLE:
                del self._matches[match.record.id]


def recall(store: Store, id: str) -> View | None:
    """A match that only the store still knows."""
    with store.reading() as db:
        if not (id.isalnum() and (record := votes.find(db, id))):
            return None
        played = ((record.session_a, record.model_a), (record.session_b, record.model_b))
        sides = [
            SideView("over", views.entries(family.session.events), model=model, session=family.session.id)
            for session, model in played
            if session is not None
            for family in load(db, [session])
        ]
    return View(id, sides, 0, False, record.ending or "lost", ENDINGS[record.ending or "lost"], record.vote)


def _end(match: Match, ending: Ending) -> None:
    try:
        match.end(ending)
    except StoreError as error:
        log.error("A match in the arena could not be stored: %s", error)


def _endpoint(model: str, upstreams: Upstreams, keys: Mapping[str, str]) -> Endpoint:
    name = model if model in upstreams.by_name else ""
    if not (upstream := upstreams.by_name.get(name)):
        raise InputError(f"The arena has nowhere to call {model}. Give --upstream URL, ending in /v1.")
    variable = keys.get(name, KEY_VARIABLES[0])
    return Endpoint(model, upstream.url, timeout=Budget().request_seconds, key_variables=[variable])
