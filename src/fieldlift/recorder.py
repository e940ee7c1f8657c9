"""Lets an agent of your own ask for its arm and log its steps, into a store or through a server."""

import json
import logging
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from cachetools import LRUCache

from fieldlift.errors import InputError, StoreError
from fieldlift.intake.sinks import Json, Kind, ServerSink, Sink, StoreSink
from fieldlift.launcher import variables

_REST = 5  # seconds for which no step is sent after a failure
_WAITING = 10_000

log = logging.getLogger("fieldlift")


@dataclass(frozen=True, eq=False)
class _Request:
    session: "RecordedSession"
    kind: Kind
    body: bytes
    id: str = field(default_factory=lambda: uuid.uuid4().hex)  # so that sending it again counts once


class Recorder:
    """Threads may share one. Use it in a `with` block.

    With `server`, a URL, it talks to `fieldlift serve`; `token` defaults to FIELDLIFT_TOKEN, else
    FIELDLIFT_SEND_TOKEN. Otherwise it writes to `store`, or to the one that the command line would use.
    What cannot be delivered waits in memory and is sent with a later call, so an outage never stops the
    agent. Only `close` raises for it.
    """

    def __init__(
        self, *, server: str | None = None, store: str | Path | None = None, token: str | None = None
    ) -> None:
        if server and store:
            raise InputError("Give a Recorder a server or a store, not both.")
        self._launch = variables.of_own_agent()
        token = token or os.environ.get("FIELDLIFT_TOKEN") or os.environ.get("FIELDLIFT_SEND_TOKEN")
        self._sink: Sink = (
            ServerSink(server, token) if server else StoreSink(store or self._launch.get("store"))
        )
        self._lock = threading.Lock()
        self._waiting: deque[_Request] = deque()
        self._resting_until, self._lost = 0.0, 0
        self._fault = ""  # why the last request failed
        self._arms: LRUCache[tuple[str, str], Json] = LRUCache(_WAITING)  # so that an outage moves no session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def session(
        self,
        id: str | None = None,
        *,
        model: str | None = None,
        experiment: str | None = None,
        user: str | None = None,
    ) -> "RecordedSession":
        """Begins or resumes a session. With an `experiment` it gets an arm, and the same one every time.

        `model` is for when no arm names one, or none can be drawn; without it, a draw that fails raises.
        Under `fieldlift launch`, the id and the arm are the launcher's.
        """
        launched = {} if id or experiment else self._take_launch()
        session = RecordedSession(
            self._deliver,
            id or launched.get("session") or str(uuid.uuid4()),
            user,
            launched.get("model", model),
            launched.get("arm"),
            launched.get("prompt"),
            json.loads(launched.get("components", "{}")),
        )
        if experiment and (arm := self._arm(experiment, session)):
            session.arm, session.model = arm["arm"], arm["model"] or model
            session.prompt, session.components = arm["prompt"], arm["components"]
            _advise(session, arm)
        return session

    def close(self) -> None:
        """Raises FieldliftError if something could not be delivered."""
        with self._lock, closing(self._sink):
            self._send()
            if lost := self._lost + len(self._waiting):
                raise StoreError(f"{lost} step{'s' * (lost > 1)} could not be recorded. {self._fault}")

    def _arm(self, experiment: str, session: "RecordedSession") -> Json | None:
        question = {"experiment": experiment, "session_id": session.id, "user_id": session.user}
        try:
            arm = self._sink.post("assignment", _encoded(question))
        except StoreError as error:
            with self._lock:
                known = self._arms.get((experiment, session.id))
            if not (known or session.model):
                raise
            if not known:
                log.warning("%s No arm could be drawn, so the session runs on %s.", error, session.model)
            return known
        with self._lock:
            self._arms[experiment, session.id] = arm
        return arm

    def _take_launch(self) -> Mapping[str, str]:
        """A launch is one draw, so only one session gets it."""
        launch, self._launch = self._launch, {}
        return launch

    def _deliver(self, request: _Request) -> None:
        with self._lock:
            if len(self._waiting) < _WAITING:
                self._waiting.append(request)
            else:
                self._lost += 1
            if time.monotonic() >= self._resting_until:
                self._send(request)

    def _send(self, latest: _Request | None = None) -> None:
        """Only the caller's own request may raise: another that is refused is counted as lost."""
        while self._waiting:
            request = self._waiting.popleft()
            try:
                _advise(request.session, self._sink.post(request.kind, request.body, request.id))
            except StoreError as error:
                self._waiting.appendleft(request)
                self._resting_until, self._fault = time.monotonic() + _REST, str(error)
                log.warning("%s Steps are kept, and sent later.", error)
                break
            except InputError as error:
                if request is latest:
                    raise
                self._lost, self._fault = self._lost + 1, str(error)
                log.warning("An earlier step was refused. %s", error)


@dataclass
class RecordedSession:
    """`model` is the one to call next: the arm's, or the fallback once the server has called for it."""

    _deliver: Callable[[_Request], None] = field(repr=False)
    id: str
    user: str | None
    model: str | None
    arm: str | None = None
    prompt: str | None = None  # the arm's addition to the system prompt
    components: Mapping[str, str] = field(default_factory=dict)
    needs_person: bool = False

    def step(self, **fields: Any) -> None:
        """Logs one step. The keywords are the step log's fields. Raises InputError if they are not valid."""
        own = {
            "step_id": uuid.uuid4().hex,
            "timestamp": time.time(),
            "model": self.model,
            "user_id": self.user,
        }
        self._deliver(_Request(self, "steps", _encoded(own | fields | {"session_id": self.id})))

    def feedback(self, success: bool, text: str | None = None) -> None:
        """The person's yes or no on the latest work."""
        vote = {"session_id": self.id, "success": success, "text": text}
        self._deliver(_Request(self, "feedback", _encoded(vote)))


def _advise(session: RecordedSession, answer: Json) -> None:
    session.model = answer["fallback"].get(session.id, session.model)
    session.needs_person |= session.id in answer["handover"]
    for warning in answer.get("warnings", ()):
        log.warning("In a step, %s.", warning)


def _encoded(fields: Json) -> bytes:
    return json.dumps(fields, default=str).encode()
