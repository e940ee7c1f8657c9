"""Gemini's message parts, token counts and tool results, which Qwen Code inherited."""

import re
from typing import Any

from fieldlift.readers.agents.talk import Talk, is_slash_command, uncached
from fieldlift.readers.base import command_of, text_of
from fieldlift.readers.messages.items import mapping
from fieldlift.readers.report import Report, exited

_INJECTED = (
    "System: Please continue.",
    "System: Potential loop detected",
    "[Function Response:",
    "<session_context>",
    "<hook_context>",
    "<state_snapshot>",
    "<system-reminder>",
    "<qwen:user-prompt-submit-context>",
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
)
_INIT = re.compile(r"You are (?:an AI agent that brings the power of Gemini|Qwen Code, an interactive)")
_PASTED_FILES = "--- Content from referenced files ---"

# The status stands in the last lines, among other fields. The output above them may quote other logs.
_STATUS = re.compile(
    r"(?:^Error: (?:\(none\))\n)?(?:^Exit Code: (?P<code>-?\d{1,10}|\(none\))\n)?"
    r"(?:^Signal: (?P<signal>.*)\n)?(?(code)(?:^(?!Exit Code)[A-Z][A-Za-z ]{1,30}: .*\n){0,4})"
    r"(?:^Background PIDs: .*\n)?(?:^Process Group PGID: .*\n)?\Z",
    re.M,
)
_OUTPUT = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?", re.S)
_WRAPPER = re.compile(r"\A<untrusted_context[^>\n]*>\n?|\n?</untrusted_context>\s*\Z")
_BACKGROUND = ("Command moved to background", "Command is running in background", "Background shell started")
_INTERRUPTED = re.compile(r"operation cancelled$|user cancelled tool|cancelled by user", re.I)
_TIMED_OUT = ("Command was automatically cancelled", "Command timed out")


def parts_of(content: object) -> list[dict[str, Any]]:
    given = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else mapping(part) for part in given]


def said(content: object) -> str:
    return "".join(text_of(part) for part in parts_of(content) if not part.get("thought"))


def add_prompt(talk: Talk, content: object, *, midturn: bool = False) -> None:
    parts = parts_of(content)
    if any("functionResponse" in part for part in parts):
        return
    texts = (text_of(part).strip() for part in parts)
    text = "\n".join(text for text in texts if not text.startswith(_INJECTED))
    text = text.partition(_PASTED_FILES)[0].strip()
    if _INIT.match(text):
        talk.prompt("/init", "command")
    elif is_slash_command(text) or text.startswith("?"):
        talk.prompt(text, "command")
    else:
        has_image = any("inlineData" in part for part in parts)
        talk.prompt(text or ("[image]" if has_image else ""), "midturn" if midturn else "typed")


def add_call(talk: Talk, id: object, name: str | None, arguments: object) -> None:
    is_shell = name == "run_shell_command"
    talk.call(id, name, arguments, command_of(mapping(arguments).get("command")) if is_shell else None)


def add_usage(talk: Talk, *counts: int | None) -> None:
    """`counts` are in the order in which both agents' `Tokens` list them."""
    input, output, cached, thoughts, tool, total = (count or 0 for count in counts)
    # Google counts thoughts beside the output, and servers in OpenAI's style count them inside it.
    is_inside = total == input + tool + output
    talk.usage(uncached(input, cached) + tool, output + (0 if is_inside else thoughts), cached)


def report(status: object, response: object, *, shell: bool) -> Report:
    fields = mapping(response)
    error = text_of(fields.get("error")) if fields.get("error") != "(none)" else ""
    text = _WRAPPER.sub("", "\n".join(filter(None, (text_of(fields.get("output")), error))))
    if status == "cancelled":
        return Report("stopped" if _INTERRUPTED.search(text[:200]) else "refused", "")
    if status not in ("success", "error", None):
        return Report("running", text)
    failed = status == "error" or bool(error)
    if not shell:
        return Report("failed" if failed else "ok", text)
    if ended := exited(fields.get("exitCode"), text):
        return ended
    return _shell_report(text, failed) if fields else Report("failed" if failed else "unknown", "")


def _shell_report(text: str, failed: bool) -> Report:
    if text.startswith(_BACKGROUND):
        return Report("running", text)
    if text.startswith("Command was cancelled by user"):
        return Report("stopped", "")
    if text.startswith(_TIMED_OUT):
        return Report("failed", text)
    lines = f"{text.rstrip()}\n"
    status = _STATUS.search(lines, max(len(lines) - 1000, 0))
    assert status  # every part of the pattern is optional
    output = _OUTPUT.sub("", lines[: status.start()]).removesuffix("\nStderr: (empty)\n").strip()
    if ended := exited(status["code"], output):
        return ended
    if status["signal"] not in (None, "(none)", "0"):
        return Report("failed", output)
    if failed:
        return Report("failed" if status[0] else "blocked", output)
    # Newer versions print the code only when it is not zero, and later hide old output from the model.
    is_untold = status["code"] or text.startswith("<tool_output_masked>")
    return Report("unknown", output) if is_untold else Report("ok", output, 0)
