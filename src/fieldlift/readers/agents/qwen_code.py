"""Qwen Code: Claude Code's envelope around Gemini's parts, under `~/.qwen/projects`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from fieldlift.readers.agents import gemini_parts
from fieldlift.readers.agents.talk import FORKED, Id, Talk, agent_folder
from fieldlift.readers.base import Count, Entry, Reader, text_of
from fieldlift.readers.log import Log
from fieldlift.readers.messages.items import mapping, string

_TYPED = (None, "mid_turn_user_message")  # the other kinds of user record are notifications and timers


class Tokens(Struct, rename="camel"):
    prompt_token_count: Count | None = None
    candidates_token_count: Count | None = None
    cached_content_token_count: Count | None = None
    thoughts_token_count: Count | None = None
    tool_use_prompt_token_count: Count | None = None
    total_token_count: Count | None = None


class Line(Struct, rename="camel"):
    type: str
    session_id: Id
    uuid: str | None = None
    subtype: str | None = None
    timestamp: Any = None
    cwd: str | None = None
    model: str | None = None
    message: Any = None
    usage_metadata: Tokens | None = None
    tool_call_result: Any = None
    system_payload: Any = None
    is_sidechain: bool | None = None
    agent_id: str | None = None
    forked_from: Any = None


def folders() -> list[Path]:
    return [agent_folder("QWEN_HOME", ".qwen") / "projects"]


def recognises(record: dict[str, Any]) -> bool:
    return {"sessionId", "uuid"} <= record.keys() and "parts" in mapping(record.get("message"))


def read(log: Log) -> Iterator[Entry]:
    talks: dict[tuple[str, str | None], Talk] = {}
    for line in log.records(Line):
        agent = line.agent_id or ("sidechain" if line.is_sidechain else None)
        is_new = (line.session_id, agent) not in talks
        if is_new:
            talks[line.session_id, agent] = Talk(log, line.session_id, agent)
        talk = talks[line.session_id, agent]
        # One reply can be written as several lines under one uuid.
        talk.at((line.uuid, line.timestamp, line.type, line.message), not line.forked_from and line.timestamp)
        if is_new:
            origin = string(mapping(line.forked_from).get("sessionId")) or None
            talk.header("qwen_code", folder=line.cwd, forked_from=origin)
        if line.forked_from:
            log.note(FORKED)
        else:
            _add(talk, line)
        yield from talk.entries()


def _add(talk: Talk, line: Line) -> None:
    content, payload = mapping(line.message).get("parts"), mapping(line.system_payload)
    parts = gemini_parts.parts_of(content)
    match line.type:
        case "user":
            if line.subtype in _TYPED:
                gemini_parts.add_prompt(
                    talk, payload.get("displayText") or content, midturn=bool(line.subtype)
                )
        case "assistant":
            talk.model = line.model or talk.model
            talk.response(gemini_parts.said(content))
            for call in filter(None, (mapping(part.get("functionCall")) for part in parts)):
                gemini_parts.add_call(talk, _call_id(call), string(call.get("name")), call.get("args"))
            if line.usage_metadata:
                gemini_parts.add_usage(talk, *astuple(line.usage_metadata))
        case "tool_result":
            status = mapping(line.tool_call_result).get("status")
            for answer in filter(None, (mapping(part.get("functionResponse")) for part in parts)):
                id = _call_id(answer)
                talk.result(id, gemini_parts.report(status, answer.get("response"), shell=talk.is_shell(id)))
        case "system":
            _add_system(talk, line.subtype, payload)
        case _:
            talk.log.unknown(line.type)


def _call_id(call: dict[str, Any]) -> str:
    return string(call.get("id") or call.get("name"))


def _add_system(talk: Talk, kind: str | None, payload: dict[str, Any]) -> None:
    """Telemetry also repeats each reply's tokens, which are counted already."""
    event = mapping(payload.get("uiEvent"))
    if kind == "rewind":
        talk.notice("rollback")
    elif kind == "slash_command" and payload.get("phase") == "invocation":
        talk.prompt(text_of(payload.get("rawCommand")), "command")
    elif string(event.get("event.name")).endswith("api_error"):
        talk.notice("api_error", string(event.get("error_message") or event.get("error")))


READER = Reader(
    "Qwen Code",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens"),
    recognises,
    folders=folders,
    patterns=("chats/*.jsonl", "subagents/*/*.jsonl"),
)
