"""Faults of tool calls other than the shell's, and errors of the model's API."""

import re
from functools import lru_cache

from fieldlift.signals.cues import any_of

# Agents also read files that hold these phrases, so only the start of an error result is looked at.
_START = 600
_LEAD_IN = re.compile(
    r"(?:\s++|<tool_use_error>|<error>|\[?error\]?:|tool (?:call|execution) failed:)*+", re.I
)


_MADE_UP = any_of(
    r"no such tool|unsupported (?:custom tool )?call|unknown (?:tool|function)\b",
    r"(?:mcp error -\d++: )?(?:tool|function) \S{1,100}+ (?:not found|is not registered|does not exist)",
    r"model tried to call unavailable tool|\S{1,100}+ is not a valid tool",
)
_BAD_ARGUMENTS = any_of(
    r"inputvalidationerror|input validation error|validation errors? for\b|validation failed for tool",
    r"failed to parse (?:function|tool) arguments|error (?:parsing|validating) (?:tool|arg)",
    r"invalid (?:tool )?(?:arguments?|param(?:eter)?s?|input)\b|-32602\b|unexpected (?:keyword )?argument",
    r"missing (?:\d++ )?required (?:positional )?(?:argument|parameter|field|propert)",
    r"without value for required|must have required property|is a required property",
    r"parameter \S{1,60}+ is required",
)
_HTTP_ERROR = any_of(
    r"\b(?:http(?:/[\d.]++| ?error)?|status(?:[ _]?code)?|api error)\W{1,4}+[45]\d\d\b",
    r"\b(?:returned|responded with) [45]\d\d\b",
    r"\b4\d\d:? \(?(?:bad request|unauthorized|forbidden|not found|too many|unprocessable|client error)",
    r"\b5\d\d:? \(?(?:server error|internal server|bad gateway|service unavailable|gateway time)",
    r"\b(?:econnrefused|econnreset|enotfound|etimedout|fetch failed|failed to fetch|unable to fetch)",
    r"rate limit exceeded|socket hang up|net::err_",
)
_REMOTE_TOOL = re.compile(r"mcp|fetch|http|web|brows|url|__")

# The first kind that matches wins.
_API_ERRORS = {
    "context_length": any_of(
        r"(?:prompt|input) is too long|context[ _](?:length|window|limit)|maximum number of tokens",
        r"request[ _]too[ _]large|\b413\b",
    ),
    "overloaded": any_of(r"overloaded|\b529\b|at capacity|high (?:demand|load)"),
    "rate_limit": any_of(
        r"rate[ _-]?limit|\b429\b|too many (?:requests|tokens)|usage[ _]limit|limit reached|quota|throttl",
        r"hit your (?:\w++ )?limit|resource[ _](?:has been )?exhausted|out of (?:extra )?usage",
    ),
    "auth": any_of(
        r"\b40[13]\b|authenticat|unauthorized|forbidden|api[ _-]key|/login|not logged in|permission_error",
        r"token (?:has )?(?:expired|been revoked)|refresh token|credit balance",
    ),
    "server": any_of(r"\b5(?:0[0234]|2[0-4])\b|server[ _]error|bad gateway|service unavailable|\bapi_error"),
    "network": any_of(
        r"connection|unable to connect|timed out|timeout|econn|\benotfound|socket|network|fetch failed",
        r"stream (?:disconnected|closed|error)|error sending request|certificate",
    ),
    "other": any_of(r"error\b|\bfailed\b|\b4\d\d\b"),
}


def fault(name: str, failed: bool, output: str) -> str | None:
    """How a tool call went wrong, if it did: "made_up", "bad_arguments", "http_error" or "other"."""
    start = output[:_START]
    if name == "invalid":  # OpenCode reroutes a bad call to this tool, which succeeds.
        return "made_up" if "unavailable tool" in start else "bad_arguments"
    lead_in = _LEAD_IN.match(start)
    message = start[lead_in.end() :] if lead_in else start
    if not failed:
        return _unflagged(name, message, announced=message != start.lstrip())
    if _MADE_UP.match(message):
        return "made_up"
    # Below its first line, a local tool's error may quote the person's files.
    line = message.partition("\n")[0]
    if _HTTP_ERROR.search(message if _is_remote(name) else line):
        return "http_error"
    return "bad_arguments" if _BAD_ARGUMENTS.search(line) else "other"


def _unflagged(name: str, message: str, announced: bool) -> str | None:
    """Some harnesses have no error flag, and some servers do not set it."""
    if message.startswith(("unsupported call: ", "unsupported custom tool call: ")):
        return "made_up"
    if message.startswith("failed to parse function arguments"):
        return "bad_arguments"
    if _is_remote(name):
        line = message.partition("\n")[0]
        reports = announced or line.lower().startswith(("request failed", "failed to fetch", '{"error"'))
        if reports and _HTTP_ERROR.search(line):
            return "http_error"
    return None


@lru_cache(maxsize=256)
def _is_remote(tool: str) -> bool:
    return bool(_REMOTE_TOOL.search(tool.lower()))


def api_error(text: str) -> str | None:
    """The kind of a model-API error that a harness logged, or None if the text is no error."""
    start = text[:_START]
    return next((kind for kind, pattern in _API_ERRORS.items() if pattern.search(start)), None)
