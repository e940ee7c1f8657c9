"""Who may talk to the server. A web page in the same browser, or a stranger on the network, may not."""

import base64
import hmac
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from fieldlift.errors import InputError
from fieldlift.gateway.headers import KEYS
from fieldlift.gateway.upstreams import is_loopback
from fieldlift.server.errors import respond
from fieldlift.server.refusal import RefusalError

_TOKEN = re.compile("[!-~]{16,}")
_TOKEN_HEADERS = {name.encode() for name in (*KEYS, "x-fieldlift-token")}
_INTAKE = ("/api/steps", "/api/feedback", "/api/assignment")

Headers = list[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str | None = None
    names: Sequence[str] = ()  # further names that the server goes by
    send_token: str | None = None  # it opens only the routes that take data in

    def __post_init__(self) -> None:
        if self.token is None and (self.names or not is_loopback(self.host)):
            raise InputError(
                "Other machines could reach this server, so it needs a token. "
                "Set FIELDLIFT_TOKEN to a long random text, such as the output of `openssl rand -hex 24`."
            )
        if not all(token is None or _TOKEN.fullmatch(token) for token in (self.token, self.send_token)):
            raise InputError("The token must have at least 16 ASCII characters, and no space. Set another.")
        if self.send_token and self.token in (None, self.send_token):
            raise InputError(
                "A token for sending needs another for reading. Set FIELDLIFT_TOKEN to a different text."
            )


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._is_exposed = not is_loopback(access.host)
        own = [access.host, socket.gethostname()] if self._is_exposed else []
        self._names = {name.lower() for name in [*own, *access.names]}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope["headers"] = self._checked(scope["headers"], scope["method"], scope["path"])
            except RefusalError as error:
                return await respond(error, scope)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _checked(self, headers: Headers, method: str, path: str) -> Headers:
        """The headers without our tokens, which must never reach an upstream."""
        hosts = [value.decode("latin-1").lower() for name, value in headers if name == b"host"]
        if len(hosts) != 1 or not self._is_own(hosts[0]):
            raise RefusalError(403, "This server does not go by that Host. Name it with --allow-host.")
        origins = {value.decode("latin-1").lower() for name, value in headers if name == b"origin"}
        if origins - {f"http://{hosts[0]}", f"https://{hosts[0]}"}:
            raise RefusalError(403, "Requests from another site's pages are refused.")
        if not self._access.token:
            return headers
        full, sending = (_holding(headers, token) for token in (self._access.token, self._access.send_token))
        if not (full or _is_open(path) or (sending and _only_sends(method, path))):
            # 401 and not 403 for a known token too, so that a browser asks for another.
            lack = "That token only sends data. " if sending else ""
            raise RefusalError(
                401,
                f"{lack}Send the server's token in X-Fieldlift-Token, or as the bearer token. "
                "In a browser it is the password, with any user name.",
            )
        return [header for header in headers if header not in full + sending]

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if "@" not in host and (is_loopback(name) or name in self._names):
                return True
            # Only a name can be pointed at this machine by a stranger.
            return self._is_exposed and bool(ip_address(name))
        return False


def _is_open(path: str) -> bool:
    return path == "/healthz" or path.startswith("/static/")


def _only_sends(method: str, path: str) -> bool:
    """A provider can list the conversations that it stored, so most of its GET routes stay closed."""
    if method == "POST":
        return path in _INTAKE or path.startswith("/v1/")
    return (method, path) == ("HEAD", "/") or (method == "GET" and path in ("/metrics", "/v1/models"))


def _holding(headers: Headers, token: str | None) -> Headers:
    """The headers that carry this token."""
    if not token:
        return []
    given = ((name, value) for name, value in headers if name in _TOKEN_HEADERS)
    return [(name, value) for name, value in given if hmac.compare_digest(_secret(value), token.encode())]


def _secret(value: bytes) -> bytes:
    scheme, _, given = value.strip().rpartition(b" ")
    if scheme.lower() == b"basic":  # a browser's way, with the token as the password
        with suppress(ValueError):
            return base64.b64decode(given).partition(b":")[2]
    return given
