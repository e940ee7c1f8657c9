"""The messages that Cline's editor extension, or Roo, sent to the model. They have no tokens."""

import re
from collections.abc import Iterator
from typing import Any

from fieldlift.readers.agents.talk import Talk, id_from_opening
from fieldlift.readers.base import Entry, between, command_of, text_of
from fieldlift.readers.log import Log
from fieldlift.readers.messages.fields import at
from fieldlift.readers.messages.items import Json, objects, string
from fieldlift.readers.report import Report

_CALL = re.compile(r"^<([a-z]+_[a-z_]{1,40})>\s*+(?=<)", re.M)
_RESULT = re.compile(r"\[\w{1,40}(?: for .{0,2000}?)?\] Result:\s*", re.S)
_TYPED = re.compile(r"^<(task|feedback|user_message|answer)>(.{1,100000}?)</\1>", re.M | re.S)
_DENIED = "The user denied this operation"


def is_opening(record: Json) -> bool:
    text = text_of(record.get("content")) if record.get("role") == "user" else ""
    return text.startswith("<task>") and "<environment_details>" in text


def read(log: Log, model: str | None) -> Iterator[Entry]:
    talk = Talk(log, id_from_opening(log, "cline"))
    talk.header("cline")
    for place, message in enumerate(log.records(dict[str, Any])):
        talk.at(place, message.get("ts"))
        if message.get("role") == "assistant":
            talk.model = string(at(message, "modelInfo", "modelId")) or talk.model or model
            _add_work(talk, message.get("content"))
        elif message.get("role") == "user":
            _add_input(talk, message.get("content"))
        else:
            log.unknown(str(message.get("role")))
        yield from talk.entries()


def _add_work(talk: Talk, content: object) -> None:
    """A reply has one call as XML in its text, or its calls as blocks."""
    text = text_of(content)
    written = _CALL.search(text)
    talk.response(text[: written.start()] if written else text)
    if written:
        body = between(text, written[1]) or ""
        _add_call(talk, None, written[1], body.strip(), between(body, "command"))
        talk.response(between(body, "result") or "")
    for block in objects(content):
        if block.get("type") == "tool_use":
            given = block.get("input")
            _add_call(talk, string(block.get("id")), string(block.get("name")), given, at(given, "command"))


def _add_call(talk: Talk, id: str | None, name: str, arguments: object, command: object) -> None:
    talk.call(id, name, arguments, command_of(command).strip() if name == "execute_command" else None)


def _add_input(talk: Talk, content: object) -> None:
    blocks = [block for block in objects(content) if block.get("type") == "tool_result"]
    answers = [(string(block.get("tool_use_id")), text_of(block.get("content"))) for block in blocks]
    for id, whole in [*answers, (None, text_of(content))]:
        text = whole.partition("<environment_details>")[0].strip()
        result = _RESULT.match(text)
        output = text[result.end() :] if result else text
        is_refused = output.startswith(_DENIED)
        if id is not None or (result and id in talk.calls):
            talk.result(id, Report("refused", "") if is_refused else Report("unknown", output))
        if typed := _TYPED.search(output):
            talk.prompt(typed[2], "refusal" if is_refused else "answer" if typed[1] == "answer" else "typed")
