"""Where requests may go, and with whose key. Nothing in a request can name another place."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from fieldlift.errors import InputError

ANTHROPIC = "anthropic"


@dataclass(frozen=True)
class Upstream:
    url: str
    origin: str
    proxy: str | None
    key: str | None = field(default=None, repr=False)


class Upstreams:
    """From `[NAME=]URL` and `[NAME=]VARIABLE`, where NAME is a model or `anthropic`."""

    def __init__(self, urls: Sequence[str] = (), keys: Sequence[str] = ()) -> None:
        self.key_variables = dict(map(_named, keys))  # by upstream
        variables = self.key_variables.copy()
        self.by_name = {name: _upstream(url, variables.pop(name, None)) for name, url in map(_named, urls)}
        if len(self.by_name) < len(urls):
            raise InputError(
                "Two upstreams have the same name. Write the second as MODEL=URL or anthropic=URL."
            )
        if variables:
            raise InputError("An --upstream-key belongs to no upstream. Give it the NAME of one, or none.")

    def choose(self, model: str | None, *, is_anthropic: bool) -> Upstream | None:
        own = self.by_name.get(model) if model else None
        return own or (self.by_name.get(ANTHROPIC) if is_anthropic else None) or self.by_name.get("")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _named(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name, value) if equals and "://" not in name else ("", text)


def _upstream(url: str, variable: str | None) -> Upstream:
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.port != 0
    except ValueError:
        is_valid = False
    # The URL is not repeated, since a mistaken one may hold a key.
    if not (is_valid and parts.hostname):
        raise InputError("An --upstream is not a URL. Give one such as https://api.openai.com/v1.")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise InputError("An --upstream must hold no password or query. Pass a key with --upstream-key.")
    key = os.environ.get(variable, "").strip() if variable else None
    if variable is not None and not key:
        raise InputError("--upstream-key takes the name of an environment variable, and that one is not set.")
    is_direct = is_loopback(parts.hostname) or proxy_bypass(parts.netloc)
    origin = f"{parts.scheme}://{parts.netloc}"
    proxy = None if is_direct else getproxies().get(parts.scheme)
    return Upstream(origin + (parts.path.rstrip("/") or "/v1"), origin, proxy, key)
