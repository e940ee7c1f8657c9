"""GitHub Copilot CLI: one file of events a session, under `~/.copilot/session-state`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldlift.readers.agents.copilot_cli.records import BOOKKEEPING, Data, Line, Tokens
from fieldlift.readers.agents.copilot_cli.tokens import Meter
from fieldlift.readers.agents.copilot_cli.tools import SHELLS, Shells
from fieldlift.readers.agents.talk import (
    Talk,
    agent_folder,
    id_from_opening,
    is_slash_command,
    is_uuid,
    shaped,
)
from fieldlift.readers.base import Entry, Reader, command_of, decoded, text_of
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping, string


def folders() -> list[Path]:
    return [agent_folder("COPILOT_HOME", ".copilot") / "session-state"]


def recognises(record: dict[str, Any]) -> bool:
    return record.get("type") in ("session.start", "user.message", "assistant.message") and "data" in record


def read(log: Log) -> Iterator[Entry]:
    lines = [(log.line, line) for line in log.records(Line)]
    if not lines or lines[0][1].type != "session.start":
        raise UnreadableError("a Copilot CLI log whose first record, which names the session, is missing")
    start = lines[0][1]
    id = start.data.session_id or id_from_opening(log, "copilot")
    main, meter = Talk(log, id), Meter()
    main.at(id, start.timestamp)
    folder, branch, commit = (
        string(mapping(start.data.context).get(name)) or None for name in ("cwd", "branch", "headCommit")
    )
    main.header("copilot_cli", folder=folder, branch=branch, commit=commit)
    # Older versions first name the model in a tool's result, after its message.
    named = (line.data.previous_model or _model(line.data) for _, line in lines if not _agent(line))
    main.model = next(filter(None, named), None)

    talks: dict[str | None, tuple[Talk, Shells]] = {None: (main, Shells(main))}
    owners: dict[str | None, str | None] = {}  # a call's id, and the subagent that made it
    for log.line, line in lines:
        agent = owners.get(line.data.tool_call_id, _agent(line))
        if agent not in talks:
            talks[agent] = (talk := Talk(log, id, agent)), Shells(talk)
        talk, shells = talks[agent]
        owners.update((request.tool_call_id, agent) for request in line.data.tool_requests or ())
        owners.pop(None, None)
        # A fork repeats its origin's events under their ids.
        talk.scope = "copilot" if is_uuid(line.id) else id
        talk.at((line.id, line.timestamp) if line.id else line, line.timestamp)
        if not line.type.startswith("subagent."):
            talk.model = _model(line.data) or talk.model
        _add(talk, line, shells, meter)
        yield from talk.entries()


def _agent(line: Line) -> str | None:
    return line.agent_id or line.data.parent_tool_call_id


def _model(data: Data) -> str | None:
    name = data.new_model or data.selected_model or string(data.model) or data.current_model
    return None if name == "auto" else name


def _add(talk: Talk, line: Line, shells: Shells, meter: Meter) -> None:
    data = line.data
    match line.type:
        case "user.message":
            if data.source in (None, "user") or talk.clock.agent:
                text = text_of(data.content).strip() or ("[file]" if data.attachments else "")
                talk.prompt(text, "command" if is_slash_command(text) else "typed")
        case "assistant.message":
            talk.response(text_of(data.content))
            meter.output += data.output_tokens or 0
            for request in data.tool_requests or ():
                arguments = decoded(request.arguments)
                command = command_of(mapping(arguments).get("command")) if request.name in SHELLS else None
                talk.call(request.tool_call_id, request.name, arguments, command)
        case "tool.user_requested":
            shells.by_person.add(data.tool_call_id)
        case "tool.execution_complete":
            shells.completed(data)
        case "system.notification":
            shells.notified(mapping(data.kind))
        case "session.usage_record":
            current, talk.model = talk.model, string(mapping(data.usage).get("model")) or talk.model
            for used in shaped([data.usage], Tokens, talk.log):
                meter.request(talk, used)
            talk.model = current
        case "session.shutdown":
            meter.shutdown(talk, data.model_metrics or {})
        case "abort":
            if "user" in str(data.reason or "user"):
                talk.interrupt()
        case "session.error":
            talk.notice("api_error", text_of(data.message))
        case "session.info" if data.info_type == "rewind":
            talk.notice("rollback")
        case kind if kind.partition(".")[0] not in BOOKKEEPING:
            talk.log.unknown(kind)


READER = Reader(
    "Copilot CLI",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens"),
    recognises,
    folders=folders,
    patterns=("events.jsonl", "session-state/*.jsonl"),
)
