"""One request's way to the upstream, and its reply's way back."""

import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

import aiohttp
from yarl import URL

from fieldlift.errors import FieldliftError, InputError
from fieldlift.experiments.definition import Experiment
from fieldlift.gateway import apis, clients, headers
from fieldlift.gateway.apis import Api
from fieldlift.gateway.recording import Recording, Turn
from fieldlift.gateway.routing import Router
from fieldlift.gateway.tap import Tap
from fieldlift.gateway.upstreams import Upstream, Upstreams
from fieldlift.intake.desk import Desk
from fieldlift.readers.base import lenient_json
from fieldlift.readers.messages.items import Json, Reply

_UNREACHED = (aiohttp.ClientError, TimeoutError)


class UpstreamError(FieldliftError):
    """No upstream gave an answer."""


@dataclass(frozen=True)
class Incoming:
    method: str
    path: str  # as sent, starting with /v1/
    query: str
    headers: headers.Pairs
    body: bytes  # decompressed
    sent: bytes

    @property
    def is_anthropic(self) -> bool:
        return self.path.startswith("/v1/messages") or "anthropic-version" in dict(self.headers)


class Outgoing(Protocol):
    def start(self, status: int, headers: list[tuple[bytes, bytes]]) -> Awaitable[None]: ...

    def write(self, chunk: bytes, *, more: bool) -> Awaitable[None]: ...


class Gateway:
    def __init__(self, desk: Desk, upstreams: Upstreams, experiment: Experiment | None) -> None:
        self._upstreams, self._router = upstreams, Router(desk, experiment)
        self.recording = Recording(desk)
        self.answers: Counter[tuple[str, str]] = Counter()  # by path and kind of status
        self.purposes: Counter[str] = Counter()
        self.open_requests = 0
        self._client: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def relay(self, incoming: Incoming, outgoing: Outgoing) -> None:
        """Cancelling it closes the upstream's connection, and records what had come."""
        api = apis.BY_PATH.get(incoming.path.rstrip("/")) if incoming.method == "POST" else None
        turn, asked = await self._turn(api, incoming) if api else (None, None)
        if turn and turn.placement.is_new:
            self.recording.opened(turn)
        settings = turn.placement.settings() if turn else {}
        model, tap, failure = settings.get("model", asked), None, None
        path = incoming.path if api else "other"  # as the metrics count it
        self.open_requests += 1
        try:
            reply, model = await self._answer(incoming, api, turn, asked, settings)
            async with reply:
                self.answers[path, f"{reply.status // 100}xx"] += 1
                tap = Tap(api, reply.status, reply.headers) if api and turn else None
                await outgoing.start(
                    reply.status, headers.for_client(reply.raw_headers, turn.route if turn else None)
                )
                async for chunk in reply.content.iter_any():
                    if tap:
                        tap.feed(chunk)
                    await outgoing.write(chunk, more=True)
            await outgoing.write(b"", more=False)
        except (UpstreamError, *_UNREACHED) as error:
            failure = _explained(error)
            self.answers[path, "failed"] += 1
            raise failure from None
        finally:
            self.open_requests -= 1
            if turn and turn.placement.purpose != "count":
                read = _reader(tap, failure, self._secrets(incoming))
                self.recording.finished(turn, model, read, tap.size if tap else 0, not tap or tap.is_whole)

    async def _turn(self, api: Api, incoming: Incoming) -> tuple[Turn | None, str | None]:
        """The request's place in a session, if it has one, and the model that it asks for."""
        body, by_name, now = _parsed(api, incoming.body), dict(incoming.headers), time.time()
        if not self._upstreams.by_name:  # a request that can go nowhere starts no session
            self._upstream(incoming, None)
        try:
            request, client = api.request(body), clients.identify(by_name, body)
        except RecursionError:
            raise InputError("The request is nested too deeply.") from None
        purpose = clients.purpose(incoming.path, by_name, body, request, client)
        placement = await self._router.place(client, request, purpose, now)
        self.purposes[placement.purpose] += 1
        if placement.route is None:
            return None, request.model
        is_kept = api is apis.RESPONSES and body.get("store") is not False and not client.session
        turn = Turn(placement.route, placement, client, request, now, len(incoming.body), is_kept)
        return turn, request.model

    async def _answer(
        self,
        incoming: Incoming,
        api: Api | None,
        turn: Turn | None,
        asked: str | None,
        settings: dict[str, str],
    ) -> tuple[aiohttp.ClientResponse, str | None]:
        """The upstream's reply, and the model that gave it."""
        refusal = None
        if turn and turn.placement.is_main and (fallback := turn.route.fallback):
            try:
                reply = await self._send(incoming, api, asked, settings | {"model": fallback})
                if reply.ok:
                    return reply, fallback
                refusal = fallback, reply.status
                reply.close()
            except (UpstreamError, *_UNREACHED):
                refusal = fallback, 502
        reply = await self._send(incoming, api, asked, settings)
        # If the session's own model fails too, the fault is not the switch's.
        if turn and refusal and reply.ok:
            turn.route.fallback = None
            self.recording.refused(turn.route, *refusal)
        return reply, settings.get("model", asked)

    async def _send(
        self, incoming: Incoming, api: Api | None, asked: str | None, settings: dict[str, str]
    ) -> aiohttp.ClientResponse:
        upstream, body = self._upstream(incoming, settings.get("model", asked)), incoming.sent
        dropped = []
        if api and settings and settings != {"model": asked}:
            body = api.with_settings(incoming.body, settings)
            dropped.append("content-encoding")
        # The client's key is for the place that its own model is at, and goes nowhere else.
        own = self._upstreams.choose(asked, is_anthropic=incoming.is_anthropic)
        if upstream.key or not own or own.origin != upstream.origin:
            dropped += [*headers.KEYS, "cookie"]
        passed = headers.for_upstream(incoming.headers, without=dropped)
        if upstream.key:
            passed.append(headers.with_key(upstream.key, is_anthropic=incoming.is_anthropic))
        url = upstream.url + incoming.path.removeprefix("/v1") + (incoming.query and f"?{incoming.query}")
        self._client = self._client or _client()
        return await self._client.request(
            incoming.method,
            URL(url, encoded=True),
            headers=passed,
            data=body or None,
            allow_redirects=False,
            proxy=upstream.proxy,
        )

    def _upstream(self, incoming: Incoming, model: str | None) -> Upstream:
        if upstream := self._upstreams.choose(model, is_anthropic=incoming.is_anthropic):
            return upstream
        raise UpstreamError("There is no upstream for this request. Start the server with --upstream URL.")

    def _secrets(self, incoming: Incoming) -> list[str]:
        given = [value.rpartition(" ")[2] for name, value in incoming.headers if name in headers.KEYS]
        own = [upstream.key for upstream in self._upstreams.by_name.values()]
        return [key for key in [*given, *own] if key and len(key) > 3]


def _client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        # A model may think for very long. The client knows how long it will wait, and then leaves.
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
        auto_decompress=False,
        skip_auto_headers=("accept", "accept-encoding", "content-type", "user-agent"),
        max_field_size=2**16,
    )


def _parsed(api: Api, data: bytes) -> Json:
    try:
        body = lenient_json(data)
    except ValueError as error:
        raise InputError(f"The request is not valid JSON ({error}).") from None
    if not isinstance(body, dict):
        raise InputError("The request must be a JSON object.")
    history = body.get(api.history) if api.history else []
    if not (isinstance(history, list) and all(isinstance(message, dict) for message in history)):
        raise InputError(f"The request needs `{api.history}`, a list of objects.")
    return body


def _explained(error: Exception) -> UpstreamError:
    if isinstance(error, UpstreamError):
        return error
    return UpstreamError(
        f"The connection to the upstream failed ({type(error).__name__}). "
        "Check that it runs, and its URL in --upstream."
    )


def _reader(tap: Tap | None, failure: UpstreamError | None, secrets: list[str]) -> Callable[[], Reply]:
    """Gives the reply when it is first asked for, which is mostly in the writer's thread."""

    @cache
    def read() -> Reply:
        reply = tap.reply(secrets) if tap else Reply()
        return replace(reply, error=f"502 {failure}") if failure and not reply.error else reply

    return read
