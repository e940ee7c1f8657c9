"""Gemini CLI: one JSON document a session, or a log of changes to it, under `~/.gemini/tmp`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from fieldlift.readers.agents import gemini_parts
from fieldlift.readers.agents.talk import Talk, agent_folder, shaped
from fieldlift.readers.base import Count, Entry, Reader, text_of
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping, objects, string

_AFTER_SUMMARY = "Got it. Thanks for the additional context!"  # written by the harness in the model's name
_PATH = re.compile(r"(?:[A-Za-z]:\\|/)[^\n]{1,300}")


class Tokens(Struct):
    input: Count | None = None
    output: Count | None = None
    cached: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None
    total: Count | None = None


class Call(Struct):
    name: str | None = None
    args: Any = None
    status: str | None = None
    result: Any = None
    timestamp: Any = None


class Message(Struct, rename="camel"):
    id: str | int
    type: str
    timestamp: Any = None
    content: Any = None
    display_content: Any = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[Call] | None = None


def folders() -> list[Path]:
    return [agent_folder("GEMINI_CLI_HOME") / ".gemini" / "tmp"]


def recognises(record: dict[str, Any]) -> bool:
    return "sessionId" in record and "projectHash" in record


def read(log: Log) -> Iterator[Entry]:
    head, messages = _replay(log)
    if not (id := string(head.get("sessionId"))):
        raise UnreadableError("a Gemini CLI log whose first record, which names the session, is broken")
    if not any(message.type != "info" for message in messages):
        raise UnreadableError("a Gemini CLI file that holds no conversation")
    is_subagent = head.get("kind") == "subagent"
    talk = Talk(log, id, id if is_subagent else None)
    talk.at(id, head.get("startTime"))
    is_nested = is_subagent and log.path.parent.parent.name == "chats"
    is_qwen = any(message.type == "qwen" for message in messages)  # its early versions wrote this format
    talk.header("qwen_code" if is_qwen else "gemini_cli", parent=log.path.parent.name if is_nested else None)
    if folder := _recorded_folder(log.path) or _hashed_folder(head.get("projectHash"), messages):
        talk.facts(folder=folder)
    for message in _in_order(messages):
        talk.at(message.id, message.timestamp)
        _add(talk, message)
        yield from talk.entries()


def _replay(log: Log) -> tuple[dict[str, Any], list[Message]]:
    """The header, and every message that the session ever held: rewound work was still done."""
    head: dict[str, Any] = {}
    messages: dict[str | int, Message] = {}
    for record in log.records(dict[str, Any]):
        if "$rewindTo" in record:
            id = f"rewind {record['$rewindTo']}"
            messages[id] = Message(id, "rewind")
        elif "$set" in record or "sessionId" in record:
            head = head or ({} if "$set" in record else record)
            listed = mapping(record.get("$set", record)).get("messages")
            for message in shaped(listed if isinstance(listed, list) else (), Message, log):
                # The list is written again when old output is hidden, so the first full copy is the true one.
                if message.id not in messages or _size(message) > _size(messages[message.id]):
                    messages[message.id] = message
        elif "$patch" not in record:
            for message in shaped([record], Message, log):
                if _size(message) >= _size(messages.get(message.id, message)):
                    messages[message.id] = message
    return head, list(messages.values())


def _size(message: Message) -> int:
    calls = message.tool_calls or []
    return bool(message.content) + bool(message.tokens) + sum(1 + bool(call.result) for call in calls)


def _in_order(messages: list[Message]) -> list[Message]:
    """A call that was stopped is logged after its interrupt, and would make one reaction look like two."""
    ordered: list[Message] = []
    for message in messages:
        was_stopped = any(call.status == "cancelled" for call in message.tool_calls or ())
        is_late = was_stopped and bool(ordered) and _is_interrupt(ordered[-1])
        ordered.insert(len(ordered) - is_late, message)
    return ordered


def _is_interrupt(message: Message) -> bool:
    return message.type == "info" and text_of(message.content).startswith("Request cancelled")


def _add(talk: Talk, message: Message) -> None:
    text = gemini_parts.said(message.content)
    match message.type:
        case "user":
            gemini_parts.add_prompt(talk, message.display_content or message.content)
        case "gemini" | "qwen":
            talk.model = message.model or talk.model
            talk.response(text if text != _AFTER_SUMMARY else "")
            if used := message.tokens:
                gemini_parts.add_usage(talk, *astuple(used))
            for call in message.tool_calls or ():
                _add_call(talk, call)
        case "info" if _is_interrupt(message):
            talk.interrupt()
        case "error" if "API Error" in text[:40]:
            talk.notice("api_error", text)
        case "rewind":
            talk.notice("rollback")
        case "info" | "warning" | "error":
            pass
        case _:
            talk.log.unknown(message.type)


def _add_call(talk: Talk, call: Call) -> None:
    gemini_parts.add_call(talk, None, call.name, call.args)
    answers = (mapping(part.get("functionResponse")) for part in gemini_parts.parts_of(call.result))
    response = next((answer.get("response") for answer in answers if answer), None)
    if call.status or response:
        talk.advance(call.timestamp)
        talk.result(None, gemini_parts.report(call.status, response, shell=talk.is_shell(None)))


def _recorded_folder(path: Path) -> str | None:
    """Newer versions name the project in a file beside `chats`."""
    for folder in path.absolute().parents[:2]:
        if folder.name == "chats" and (marker := folder.with_name(".project_root")).is_file():
            with suppress(OSError, UnicodeDecodeError):
                return marker.read_text(encoding="utf-8").strip()
    return None


def _hashed_folder(digest: object, messages: list[Message]) -> str | None:
    """The log has only a hash of its folder, but some path that a tool was given may start with it."""
    calls = (call for message in messages for call in message.tool_calls or ())
    for arguments in objects([call.args for call in calls]):
        for path in filter(None, (_PATH.match(text_of(value)) for value in arguments.values())):
            for folder in accumulate(re.split(r"(?=[/\\])", path[0])):
                if sha256(folder.encode(errors="replace")).hexdigest() == digest:
                    return folder
    return None


READER = Reader(
    "Gemini CLI",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens"),
    recognises,
    folders=folders,
    patterns=("chats/*.json", "chats/*.jsonl", "chats/*/*.json", "chats/*/*.jsonl"),
    side_files=("../.project_root", "../../.project_root"),
)
