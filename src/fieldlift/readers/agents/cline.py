"""Cline's command line and SDK: one JSON document a session, under `~/.cline/data/sessions`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import astuple

from fieldlift.readers.agents.talk import Dollars, Id, Talk, agent_folder, shaped
from fieldlift.readers.base import Count, Entry, Reader, command_of, decoded, text_of
from fieldlift.readers.log import Log
from fieldlift.readers.messages.items import mapping, objects, string
from fieldlift.readers.messages.loose import with_cache_inside
from fieldlift.readers.report import Report

_FOLDER = re.compile(r"Working Directory: ?(.+)")
_WRAPPER = re.compile(r'<user_(input|command)(?: slash="([^"\n]*)")?[^>\n]{0,200}>')
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_REFUSED = re.compile(r"(?:denied|rejected) by (?:the )?user|user (?:denied|rejected)", re.I)


class Metrics(Struct, rename="camel"):
    input_tokens: Count | None = None  # cached ones included
    output_tokens: Count | None = None
    cache_read_tokens: Count | None = None
    cache_write_tokens: Count | None = None
    cost: Dollars | None = None


class Message(Struct, rename="camel"):
    role: str
    content: Any = None
    id: str | None = None
    ts: Any = None
    model_info: Any = None
    metrics: Metrics | None = None
    metadata: Any = None


class Document(Struct):
    id: Id = field(name="sessionId")
    messages: list[Any]
    agent: str | None = None
    system_prompt: str | None = None


def folders() -> list[Path]:
    return [agent_folder("CLINE_DATA_DIR", ".cline", "data") / "sessions"]


def recognises(record: dict[str, Any]) -> bool:
    return {"version", "sessionId", "messages"} <= record.keys()


def read(log: Log) -> Iterator[Entry]:
    for document in log.records(Document):
        is_subagent = document.agent not in (None, "lead")
        talk = Talk(log, document.id, document.id if is_subagent else None)
        folder = _FOLDER.search(document.system_prompt or "")
        root, nested, _ = document.id.partition("__")
        parent = root if is_subagent and nested else None
        talk.header("cline", folder=folder[1].strip() if folder else None, parent=parent)
        commands: dict[str, int] = {}  # how many each call of the shell tool started
        for place, message in enumerate(shaped(document.messages, Message, log)):
            talk.at(message.id or place, message.ts)
            if message.role == "assistant":
                _add_work(talk, message, commands)
            elif message.role == "user":
                _add_input(talk, message, commands)
            else:
                log.unknown(message.role)
            yield from talk.entries()


def _add_work(talk: Talk, message: Message, commands: dict[str, int]) -> None:
    talk.model = string(mapping(message.model_info).get("id")) or talk.model
    talk.response(text_of(message.content))
    for block in objects(message.content):
        if block.get("type") != "tool_use":
            continue
        id, name, given = string(block.get("id")), string(block.get("name")), block.get("input")
        listed = _commands(given) if name == "run_commands" else []
        commands[id] = len(listed)
        for place, command in enumerate(listed):
            talk.call((id, place), name, None, command)
        if not listed:
            talk.call(id, name, given)
    if used := message.metrics:
        input, output, read, written = (count or 0 for count in astuple(used)[:4])
        tokens = with_cache_inside(input, output, read, written, used.cost)
        talk.usage(tokens.input, output, read, written, used.cost)


def _commands(given: object) -> list[str]:
    """One call can start several commands, and the tool takes them in many shapes."""
    listed = given.get("commands", given) if isinstance(given, dict) else given
    found = []
    for each in listed if isinstance(listed, list) else [listed]:
        command, words = (each.get("command"), each.get("args")) if isinstance(each, dict) else (each, None)
        found.append(command_of([command, *words] if words and isinstance(words, list) else command))
    return found


def _add_input(talk: Talk, message: Message, commands: dict[str, int]) -> None:
    results = [block for block in objects(message.content) if block.get("type") == "tool_result"]
    for block in results:
        _add_result(talk, block, commands)
    marks = mapping(message.metadata)
    if results or marks.get("kind") or marks.get("displayRole") in ("system", "status"):
        return
    text = text_of(message.content).strip()
    wrapped = _WRAPPER.search(text)
    if wrapped and wrapped[1] == "command":
        talk.prompt(f"/{wrapped[2] or 'command'}", "command")
    elif wrapped:
        talk.prompt(text[wrapped.end() :].rsplit("</user_input>", 1)[0])
    elif not text.startswith("[SYSTEM]"):
        talk.prompt(text or ("[file]" if any(objects(message.content)) else ""))


def _add_result(talk: Talk, block: dict[str, Any], commands: dict[str, int]) -> None:
    """A result has one part for each command or file, unless the call failed as a whole."""
    id, content = string(block.get("tool_use_id")), block.get("content")
    answers = decoded(content)
    listed = objects(answers if isinstance(answers, list) else [answers])
    reports = [_report(part, shell=bool(commands.get(id))) for part in listed if "success" in part]
    whole = _report({"result": content, "error": block.get("is_error")}, shell=False)
    if not commands.get(id):
        talk.result(id, max(reports, key=lambda report: report.status != "ok", default=whole))
        return
    if whole.status != "refused":
        whole.status = "unknown" if whole.status == "ok" else "blocked"
    for place in range(commands[id]):
        talk.result((id, place), reports[place] if place < len(reports) else whole)


def _report(part: dict[str, Any], *, shell: bool) -> Report:
    output, error = text_of(part.get("result")), string(part.get("error"))
    if part.get("success", not part.get("error")):
        return Report("ok", output, 0 if shell else None)
    text = "\n".join(filter(None, (output, error)))
    if shell:
        stated = _EXIT.search(error)
        return Report("failed", text, int(stated[1]) if stated else None)
    return Report("refused", "") if _REFUSED.search(text[:200]) else Report("failed", text)


READER = Reader(
    "Cline",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens", "cost"),
    recognises,
    folders=folders,
    patterns=("*.messages.json",),
)
