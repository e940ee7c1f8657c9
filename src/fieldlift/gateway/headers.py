"""Which headers pass through the gateway, in each direction."""

from collections.abc import Collection, Iterable
from urllib.parse import quote

from fieldlift.experiments.routes import Route
from fieldlift.gateway.tap import ENCODINGS

Pairs = list[tuple[str, str]]  # with lower-case names

KEYS = ("authorization", "x-api-key", "api-key")
_OWN_HOP = {
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "proxy-authorization",
}
_NOT_SENT = _OWN_HOP | {"host", "content-length", "expect", "x-user-id", "x-project"}


def for_upstream(headers: Pairs, without: Collection[str]) -> Pairs:
    return [
        (name, _readable(value) if name == "accept-encoding" else value)
        for name, value in headers
        if not (name in _NOT_SENT or name in without or name.startswith("x-fieldlift-"))
    ]


def for_client(headers: Iterable[tuple[bytes, bytes]], route: Route | None) -> list[tuple[bytes, bytes]]:
    kept = [(name, value) for name, value in headers if name.decode().lower() not in _OWN_HOP]
    if route:
        kept.append((b"x-fieldlift-session", quote(route.session, safe=":/@").encode()))
    if route and route.needs_person:
        kept.append((b"x-fieldlift-handover", b"yes"))
    return kept


def with_key(key: str, *, is_anthropic: bool) -> tuple[str, str]:
    return ("x-api-key", key) if is_anthropic else ("authorization", f"Bearer {key}")


def _readable(accepted: str) -> str:
    """The encodings that the client takes and that we can read too."""
    kept = [each.strip() for each in accepted.split(",") if each.partition(";")[0].strip() in ENCODINGS]
    return ", ".join(kept) or "identity"
