"""Faults of tool calls other than the shell's, and errors of the model's API."""

import re

# Agents also read files that hold these phrases, so only the start of an error result is looked at.
_START = 600
_LEAD_IN = re.compile(
    r"(?:\s++|<tool_use_error>|<error>|\[?error\]?:|tool (?:call|execution) failed:)*+", re.I
)
_MADE_UP = re.compile(
    r"""no\ such\ tool | unsupported\ (?:custom\ tool\ )?call | unknown\ (?:tool|function)\b
    | (?:mcp\ error\ -\d++:\ )?(?:tool|function)\ \S{1,100}+\ (?:not\ found|is\ not\ registered|does\ not\ exist)
    | model\ tried\ to\ call\ unavailable\ tool | \S{1,100}+\ is\ not\ a\ valid\ tool""",
    re.I | re.X,
)
_BAD_ARGUMENTS = re.compile(
    r"""inputvalidationerror | input\ validation\ error | failed\ to\ parse\ (?:function|tool)\ arguments
    | invalid\ (?:tool\ )?(?:arguments?|param(?:eter)?s?|input)\b | -32602\b | validation\ errors?\ for\b
    | (?:missing|without\ value\ for)\ (?:\d++\ )?required\ (?:positional\ )?(?:argument|parameter|field|propert)
    | must\ have\ required\ property | is\ a\ required\ property | unexpected\ (?:keyword\ )?argument
    | parameter\ \S{1,60}+\ is\ required | validation\ failed\ for\ tool | error\ (?:parsing|validating)\ (?:tool|arg)""",
    re.I | re.X,
)
_HTTP_ERROR = re.compile(
    r"""\b(?:http(?:/[\d.]++)?|status(?:[ _]?code)?|http\ ?error|api\ error|returned|responded\ with)["':=\ (]{1,4}+[45]\d\d\b
    | \b[45]\d\d:?\ \(?(?:bad\ request|unauthorized|forbidden|not\ found|too\ many|unprocessable|client\ error
        |server\ error|internal\ server|bad\ gateway|service\ unavailable|gateway\ time)
    | \b(?:econnrefused|econnreset|enotfound|etimedout|fetch\ failed|failed\ to\ fetch|unable\ to\ fetch)
    | rate\ limit\ exceeded | socket\ hang\ up | net::err_""",
    re.I | re.X,
)
_REMOTE_TOOL = re.compile(r"mcp|fetch|http|web|brows|url|__", re.I)

# The first kind that matches wins.
_API_ERRORS = {
    "context_length": r"(?:prompt|input) is too long|context[ _](?:length|window|limit)|too many tokens"
    r"|maximum number of tokens|request[ _]too[ _]large|\b413\b",
    "overloaded": r"overloaded|\b529\b|at capacity|high (?:demand|load)",
    "rate_limit": r"rate[ _-]?limit|\b429\b|too many requests|usage[ _]limit|limit reached|hit your (?:\w++ )?limit"
    r"|quota|resource[ _](?:has been )?exhausted|out of (?:extra )?usage|throttl",
    "auth": r"\b40[13]\b|authenticat|unauthorized|forbidden|api[ _-]key|/login|not logged in|permission_error"
    r"|token (?:has )?(?:expired|been revoked)|refresh token|credit balance",
    "server": r"\b5(?:0[0234]|2[0-4])\b|server[ _]error|bad gateway|service unavailable|\bapi_error",
    "network": r"connection|unable to connect|timed out|timeout|econn|enotfound|socket|network|fetch failed"
    r"|stream (?:disconnected|closed|error)|error sending request|certificate",
    "other": r"\berror\b|_error|\bfailed\b|\b4\d\d\b",
}
_API_PATTERNS = {kind: re.compile(words, re.I) for kind, words in _API_ERRORS.items()}


def fault(name: str, failed: bool, output: str) -> str | None:
    """How a tool call went wrong: "made_up", "bad_arguments", "http_error", "other", or None if it did not."""
    start = output[:_START]
    if name == "invalid":  # OpenCode reroutes a bad call to this tool, which succeeds.
        return "made_up" if "unavailable tool" in start else "bad_arguments"
    lead_in = _LEAD_IN.match(start)
    message = start[lead_in.end() :] if lead_in else start
    if not failed:
        return _unflagged(name, message, announced=message != start.lstrip())
    if _MADE_UP.match(message):
        return "made_up"
    if _HTTP_ERROR.search(message) and _REMOTE_TOOL.search(name):
        return "http_error"
    return "bad_arguments" if _BAD_ARGUMENTS.search(message.partition("\n")[0]) else "other"


def _unflagged(name: str, message: str, announced: bool) -> str | None:
    """Some harnesses have no error flag, and some servers do not set it."""
    if message.startswith(("unsupported call: ", "unsupported custom tool call: ")):
        return "made_up"
    if message.startswith("failed to parse function arguments"):
        return "bad_arguments"
    if _REMOTE_TOOL.search(name):
        line = message.partition("\n")[0]
        reports = announced or line.lower().startswith(("request failed", "failed to fetch", '{"error"'))
        if reports and _HTTP_ERROR.search(line):
            return "http_error"
    return None


def api_error(text: str) -> str | None:
    """The kind of a model-API error that a harness logged, or None if the text is no error."""
    start = text[:_START]
    return next((kind for kind, pattern in _API_PATTERNS.items() if pattern.search(start)), None)
