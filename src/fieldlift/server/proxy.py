"""Hands model traffic straight to the gateway, since the web framework would slow every request."""

import asyncio
import re
from urllib.parse import unquote

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from fieldlift.errors import FieldliftError, InputError
from fieldlift.gateway.relay import Gateway, Incoming
from fieldlift.server import bodies
from fieldlift.server.errors import respond
from fieldlift.server.refusal import RefusalError

# What an exporter sends beside its traces is meant for us, and is no business of the upstream's.
_OTLP = ("/v1/traces", "/v1/metrics", "/v1/logs")


class Proxy:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith("/v1/") or scope["path"].startswith(_OTLP):
            return await self._app(scope, receive, send)
        outgoing = _Outgoing(send)
        try:
            incoming = await _incoming(Request(scope, receive))
            relay = asyncio.create_task(self._gateway.relay(incoming, outgoing))
            # With the body read, the only thing left to receive is that the client has gone.
            gone = asyncio.ensure_future(receive())
            gone.add_done_callback(lambda _: relay.cancel())
            try:
                await asyncio.wait([relay])
            finally:
                gone.cancel()
            if not relay.cancelled():
                relay.result()
        except FieldliftError as error:
            # A reply that has begun is left unfinished, so that the client sees it break as it did.
            if not outgoing.has_started:
                await respond(error, scope)(scope, receive, send)
        return None


class _Outgoing:
    def __init__(self, send: Send) -> None:
        self._send, self.has_started = send, False

    async def start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.has_started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, chunk: bytes, *, more: bool) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": more})


async def _incoming(request: Request) -> Incoming:
    path = request.scope["raw_path"].decode("latin-1")
    segments = re.split(r"[/\\;]", unquote(unquote(path)))  # as a lax upstream might read them
    if not path.startswith("/v1/") or ".." in segments:
        raise InputError("The path leads outside the upstream's API.")
    if request.headers.get("upgrade", "").lower() == "websocket":
        raise RefusalError(426, "The gateway speaks HTTP only.")  # which sends Codex straight to it
    headers = [
        (name.decode("latin-1"), value.decode(errors="replace")) for name, value in request.headers.raw
    ]
    query = request.scope["query_string"].decode("latin-1")
    return Incoming(request.method, path, query, headers, *await bodies.read(request))
