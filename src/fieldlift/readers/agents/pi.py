"""pi: JSON Lines under `~/.pi/agent/sessions`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from fieldlift.readers.agents.talk import FORKED, Dollars, Talk, agent_folder, id_from_opening
from fieldlift.readers.base import Count, Entry, Reader, command_of, parse_time, text_of
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping, objects, string
from fieldlift.readers.report import Report

# Records, and roles of messages, that hold nothing that a person asked for or the model did.
_BOOKKEEPING = frozenset(
    """
    bashExecution branchSummary branch_summary compaction compactionSummary custom custom_message hookMessage
    label model_change session session_info system thinking_level_change
    """.split()  # noqa: SIM905
)
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_SKILL = re.compile(r'<skill name="([^"\n]{1,100})"')
_NEVER_RAN = (
    "Validation failed for tool",
    "Skipped due to queued user message",
    "Tool execution was blocked",
)


class Cost(Struct):
    total: Dollars | None = None


class Tokens(Struct, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cost: Cost | None = None


class Message(Struct, rename="camel"):
    role: str
    content: Any = None
    model: str | None = None
    usage: Tokens | None = None
    stop_reason: str | None = None
    error_message: str | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None


class Line(Struct, rename="camel"):
    type: str
    id: str | None = None
    parent_id: str | None = None
    timestamp: str | float | None = None
    message: Message | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


def folders() -> list[Path]:
    return [agent_folder("PI_CODING_AGENT_DIR", ".pi", "agent") / "sessions"]


def recognises(record: dict[str, Any]) -> bool:
    return record.get("type") == "session" and "cwd" in record


def read(log: Log) -> Iterator[Entry]:
    lines = log.records(Line)
    first = next(lines, None)
    if first is None or first.type != "session":
        raise UnreadableError("a pi log whose first record, which names the session, is missing or broken")
    id, origin = first.id or id_from_opening(log, "pi"), first.parent_session or first.branched_from
    talk = Talk(log, id)
    talk.at(id, first.timestamp)
    talk.header("pi", folder=first.cwd, forked_from=origin and Path(origin).stem.rpartition("_")[2])
    yield from talk.entries()

    forked = talk.clock.time if origin else None
    ids: set[str | None] = set()
    places: Counter[object] = Counter()
    last = None
    for line in lines:
        if line.id and line.id in ids:
            continue
        # pi adds ids to an old file when it opens it again, so they cannot name a record.
        place = line.timestamp, line.message.role if line.message else line.type
        places[place] += 1
        went_back = line.parent_id and line.parent_id != last and line.parent_id in ids
        ids.add(last := line.id)
        if forked and (parse_time(line.timestamp) or forked) < forked:
            log.note(FORKED)
            continue
        talk.at((place, places[place]), line.timestamp)
        if went_back:
            talk.notice("rollback")
        if line.message:
            _add(talk, line.message)
        elif line.type not in _BOOKKEEPING:
            log.unknown(line.type)
        yield from talk.entries()


def _add(talk: Talk, message: Message) -> None:
    text, blocks = text_of(message.content), list(objects(message.content))
    if message.role == "user":
        if skill := _SKILL.match(text):
            talk.prompt(f"/skill:{skill[1]} {text.rpartition('</skill>')[2].strip()}", "command")
        else:
            talk.prompt(text.strip() or ("[image]" if any(b.get("type") == "image" for b in blocks) else ""))
    elif message.role == "assistant":
        talk.model = message.model or talk.model
        talk.response(text)
        for block in blocks:
            if block.get("type") == "toolCall":
                name, arguments = string(block.get("name")), block.get("arguments")
                command = command_of(mapping(arguments).get("command")) if name == "bash" else None
                talk.call(string(block.get("id")), name, arguments, command)
        if used := message.usage:
            cost = used.cost.total if used.cost else None
            talk.usage(used.input, used.output, used.cache_read, used.cache_write, cost)
        if message.stop_reason == "aborted":
            talk.interrupt()
        elif message.stop_reason == "error":
            talk.notice("api_error", message.error_message or "")
    elif message.role == "toolResult":
        id = message.tool_call_id
        talk.result(id, _report(text, error=bool(message.is_error), shell=talk.is_shell(id)))
    elif message.role not in _BOOKKEEPING:
        talk.log.unknown(message.role)


def _report(text: str, *, error: bool, shell: bool) -> Report:
    if not error:
        return Report("ok", text, 0 if shell else None)
    output, _, last = text.rstrip().rpartition("\n")
    if last in ("Command aborted", "Operation aborted"):
        return Report("stopped", output.rstrip())
    if shell and (stated := _EXIT.fullmatch(last)):
        return Report("failed", output.rstrip(), int(stated[1]))
    return Report("blocked" if text.startswith(_NEVER_RAN) else "failed", text)


READER = Reader(
    "pi",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens", "cost"),
    recognises,
    folders=folders,
)
