"""Cursor's agent transcripts, under `~/.cursor/projects`. They have no model, times, ids or tool results."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from fieldlift.readers.agents.talk import Talk, is_uuid
from fieldlift.readers.base import Entry, Reader, between, command_of, text_of
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping, objects, string
from fieldlift.session import PromptKind, stable_key

NO_MODEL = "Cursor's transcripts name no model; give it with --model, or save chats with SpecStory"

_PLAN = "Implement the plan as specified, it is attached for your reference"


class Line(Struct):
    role: str | None = None
    type: str | None = None
    status: str | None = None
    message: Any = None

    @property
    def content(self) -> Any:
        return mapping(self.message).get("content")


def folders() -> list[Path]:
    """Not the whole of each project's folder. With none, the pattern tells `doctor` where they would be."""
    projects, pattern = Path.home() / ".cursor" / "projects", "*/agent-transcripts"
    return sorted(projects.glob(pattern)) or [projects / pattern]


def recognises(record: dict[str, Any]) -> bool:
    return record.keys() == {"role", "message"} and "content" in mapping(record["message"])


def read(log: Log) -> Iterator[Entry]:
    lines = log.records(Line)
    opening = list(islice(lines, 2))
    if len(opening) < 2:
        raise UnreadableError("a Cursor transcript that holds no reply")
    name, folder = log.path.name.partition(".")[0], log.path.absolute().parent
    said = [(line.role, text_of(line.content)) for line in opening]
    id = name if is_uuid(name) else f"cursor-{stable_key(*said)}"
    is_subagent = folder.name == "subagents"
    # As a second-hand account, it gives way to SpecStory's, which names the model.
    talk = Talk(log, id, id if is_subagent else None, via="traffic")
    talk.header("cursor", parent=folder.parent.name if is_subagent else None)
    log.note(NO_MODEL)
    for place, line in enumerate(chain(opening, lines)):
        talk.at(place)
        text = text_of(line.content)
        if line.role == "user":
            typed = between(text, "user_query") or ("" if text.lstrip().startswith("<") else text)
            talk.prompt(typed, prompt_kind(typed))
        elif line.role == "assistant":
            talk.response(text.removesuffix("[REDACTED]"))
            for block in objects(line.content):
                if block.get("type") == "tool_use":
                    tool, given = string(block.get("name")), block.get("input")
                    command = command_of(mapping(given).get("command")) if tool == "Shell" else None
                    talk.call(None, tool, given, command)
        elif line.type != "turn_ended":
            log.unknown(str(line.type or line.role))
        elif line.status == "aborted":
            talk.interrupt()
        yield from talk.entries()


def prompt_kind(text: str) -> PromptKind:
    return "plan" if _PLAN in text[:400] else "typed"


READER = Reader("Cursor", read, ("people's replies",), recognises, folders=folders)
