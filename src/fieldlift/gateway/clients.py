"""What a request says about itself: its session, who is speaking, and whether it is a turn at all."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from fieldlift.errors import InputError
from fieldlift.experiments.routes import Route
from fieldlift.readers.base import decoded
from fieldlift.readers.messages.items import Json, Request, Said, is_output, mapping, string
from fieldlift.session import stable_key

Headers = Mapping[str, str]  # by lower-case name
Purpose = Literal["turn", "compaction", "count", "aside"]

_SESSION_HEADERS = (
    "x-session-id",
    "x-claude-code-session-id",
    "session-id",
    "session_id",
    "x-opencode-session",
    "x-session-affinity",
)
_HARNESSES = {"claude-cli": "claude_code", "codex": "codex", "opencode": "opencode"}
_CLAUDE_USER = re.compile(r"user_(\w+?)_account_[\w-]*?_session_([\w-]+)")
_TITLE = re.compile(
    r"You are a title generator|indicates a new conversation topic|Summarize this coding conversation"
    r"|(?:please )?(?:generate|write|create|suggest) an? [\w, -]{0,40}title(?: \([^)]{0,30}\))? "
    r"(?:for|of|that \w+) (?:(?:this|the following|the above|our)(?: coding)? (?:conversation|session|chat)"
    r"|the (?:main topic|conversation))\b",
    re.I,
)
_COMPACTION = re.compile(
    r"Your task is to create a detailed summary of (?:the|this) conversation|CONTEXT CHECKPOINT COMPACTION"
    r"|Provide a detailed prompt for continuing our conversation"
    r"|You are a helpful AI assistant tasked with summarizing conversations"
)
_SUGGESTION = "[SUGGESTION MODE"


@dataclass(frozen=True)
class Client:
    session: str | None
    agent: str | None  # the subagent, if it is one
    user: str | None
    project: str | None
    harness: str


def identify(headers: Headers, body: Json) -> Client:
    metadata, own = mapping(body.get("metadata")), mapping(body.get("client_metadata"))
    user, inner = _claude_ids(string(metadata.get("user_id")))
    conversation = body.get("conversation")
    session = _first(
        *map(headers.get, _SESSION_HEADERS),
        inner,
        metadata.get("session_id"),
        own.get("session_id"),
        mapping(conversation).get("id") or conversation,
    )
    agent, thread = headers.get("x-claude-code-agent-id"), headers.get("thread-id")
    if parent := headers.get("x-parent-session-id"):
        session, agent = parent, session
    elif (thread and thread != headers.get("session-id", session)) or "x-openai-subagent" in headers:
        agent = thread or headers["x-openai-subagent"]
    elif headers.get("x-claude-code-request-class") in ("subagent", "workflow"):
        agent = agent or "subagent"
    if session and (len(session) > 256 or not session.isprintable()):
        raise InputError("The session's id must be printable text of at most 256 characters.")
    program = headers.get("user-agent", "").lower()
    harness = next((name for mark, name in _HARNESSES.items() if program.startswith(mark)), "gateway")
    return Client(
        session,
        agent,
        _first(headers.get("x-user-id"), body.get("safety_identifier"), body.get("user"), user),
        _first(headers.get("x-project")),
        "claude_code" if "x-claude-code-session-id" in headers else harness,
    )


def purpose(path: str, headers: Headers, body: Json, request: Request, client: Client) -> Purpose:
    """What a request is for, as far as it alone shows that. See also `is_beside`."""
    stated = headers.get("x-claude-code-request-class") or string(
        mapping(decoded(headers.get("x-codex-turn-metadata"))).get("request_kind")
    )
    if path.endswith("/count_tokens"):
        return "count"
    if path.endswith("/compact") or stated == "compaction" or headers.get("x-openai-subagent") == "compact":
        return "compaction"
    if stated in ("auxiliary", "prewarm", "memory") or headers.get("x-fieldlift-turn") == "no":
        return "aside"
    if stated or headers.get("x-fieldlift-turn") == "yes":
        return "turn"
    last = request.items[-1] if request.items else None
    said = last.text[:2000] if isinstance(last, Said) else ""
    if _COMPACTION.search(said) or _COMPACTION.search(request.system[:500]) or said.startswith(_SUGGESTION):
        return "compaction"
    if request.model == "codex-auto-review":
        return "aside"
    if request.has_tools:
        return "turn"
    is_probe = body.get("max_tokens") == 1 and said == "quota"
    is_small = client.harness == "claude_code" and "haiku" in (request.model or "") and _is_opening(request)
    is_title = _asks_for_title(request.system[:600]) or _TITLE.match(said)
    return "aside" if is_probe or is_small or is_title else "turn"


def is_beside(request: Request, client: Client, route: Route) -> bool:
    """Whether it is a lone question next to a session's conversation, which has tools or another model."""
    differs = route.has_tools or (route.asked is not None and request.model != route.asked)
    has_own_brief = client.harness != "gateway" or (
        request.system and stable_key(request.system) != route.system
    )
    return bool(differs and has_own_brief) and not request.has_tools and _is_opening(request)


@lru_cache(maxsize=256)  # every request of an agent has the same
def _asks_for_title(system: str) -> bool:
    return bool(_TITLE.search(system))


def _is_opening(request: Request) -> bool:
    return not request.after and not any(map(is_output, request.items))


def _claude_ids(text: str) -> tuple[str | None, str | None]:
    """The user and the session in Claude Code's `metadata.user_id`. Other clients put only a user there."""
    if found := _CLAUDE_USER.fullmatch(text):
        return found[1][:16], found[2]
    if fields := mapping(decoded(text) if text.startswith("{") else None):
        return string(fields.get("device_id"))[:16], string(fields.get("session_id"))
    return text, None


def _first(*values: object) -> str | None:
    return next((value.strip() for value in values if isinstance(value, str) and value.strip()), None)
