"""Where a Recorder sends its requests: to a server, or straight into a store."""

import http.client
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol
from urllib.parse import urlsplit

import msgspec

from fieldlift.errors import InputError, StoreError

# An agent that talks to a server loads no database library.
if TYPE_CHECKING:
    from fieldlift.intake.desk import Desk

Json = dict[str, Any]
Kind = Literal["steps", "feedback", "assignment"]

_PATIENCE = 10  # seconds
_TRY_LATER = (408, 429)  # from a proxy in front of the server


class Sink(Protocol):
    def post(self, kind: Kind, body: bytes, request: str | None = None) -> Json:
        """`request` is an id that a retry repeats. Raises StoreError if it is worth trying again."""

    def close(self) -> None: ...


class StoreSink:
    """A store that cannot be opened is tried again at the next request."""

    def __init__(self, location: str | Path | None) -> None:
        from fieldlift import locations
        from fieldlift.config import load_config, store_in_use
        from fieldlift.store import backends

        self._config = load_config()
        given = str(location or store_in_use(None, self._config))
        # This refuses a URL that can never work, and fixes a path before the agent changes its folder.
        with backends.at(given) as backend:
            self._location = given if locations.is_postgres(given) else backend.name
        self._desk: Desk | None = None
        self._stack, self._lock = ExitStack(), threading.Lock()
        with suppress(StoreError):
            self._open()

    def post(self, kind: Kind, body: bytes, request: str | None = None) -> Json:
        desk = self._open()
        if kind == "assignment":
            answer = desk.assignment(body)
        else:
            answer = (desk.steps if kind == "steps" else desk.feedback)(body, request)
        try:
            return answer.result(_PATIENCE)
        except TimeoutError:
            raise StoreError("The store is busy.") from None

    def close(self) -> None:
        with self._lock, self._stack:
            self._desk = None

    def _open(self) -> "Desk":
        from fieldlift.ingest import Scorer
        from fieldlift.intake.desk import Desk
        from fieldlift.store import Store

        with self._lock, ExitStack() as stack:
            if self._desk is None:
                store = stack.enter_context(Store(self._location))
                self._desk = stack.enter_context(Desk(Scorer(store, self._config)))
                self._stack = stack.pop_all()
            return self._desk


class ServerSink:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            self._url = urlsplit(url)
            is_valid = self._url.scheme in ("http", "https") and self._url.hostname and self._url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise InputError("The server is not a URL. Give one such as http://127.0.0.1:4318.")
        self._headers = {"Content-Type": "application/json"} | ({"X-Fieldlift-Token": token} if token else {})

    def post(self, kind: Kind, body: bytes, request: str | None = None) -> Json:
        url, headers = self._url, self._headers | ({"Idempotency-Key": request} if request else {})
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        try:
            with closing(connect(url.netloc, timeout=_PATIENCE)) as connection:
                connection.request("POST", f"{url.path.rstrip('/')}/api/{kind}", body, headers)
                reply = connection.getresponse()
                answer = msgspec.json.decode(reply.read(), type=Json)
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise StoreError(
                f"The server at {url.netloc} gave no answer ({error}). Check that it is running."
            ) from None
        if reply.status == 200:
            return answer
        match answer:
            case {"error": {"message": str(message)}}:
                pass
            case _:
                message = f"The server answered {reply.status}."
        raise (StoreError if reply.status >= 500 or reply.status in _TRY_LATER else InputError)(message)

    def close(self) -> None:
        """It keeps no connection open."""
