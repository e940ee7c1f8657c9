"""Cline's editor extension: one folder a task, read from its record of what was on the screen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs
from msgspec import Struct

from fieldlift.readers.agents import cline_requests
from fieldlift.readers.agents.talk import Dollars, Talk, agent_folder, shaped
from fieldlift.readers.base import Count, Entry, Reader, decoded, first_record, parse_time
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping, objects, string
from fieldlift.readers.report import Report
from fieldlift.session import stable_key

_SCREEN = "ui_messages.json"
_EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
_SPEECH = ("text", "completion_result", "followup", "plan_mode_respond")
_TOOLS = ("tool", "use_mcp_server", "browser_action")


class Message(Struct, rename="camel"):
    ts: int
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    partial: bool | None = None
    model_info: Any = None


class Request(Struct, rename="camel"):
    tokens_in: Count | None = None
    tokens_out: Count | None = None
    cache_reads: Count | None = None
    cache_writes: Count | None = None
    cost: Dollars | None = None
    cancel_reason: str | None = None
    streaming_failed_message: str | None = None


def folders() -> list[Path]:
    settings = platformdirs.user_config_path(roaming=True)
    tasks = [settings / editor / "User/globalStorage/saoudrizwan.claude-dev/tasks" for editor in _EDITORS]
    return [*tasks, agent_folder("CLINE_DATA_DIR", ".cline", "data") / "tasks"]


def recognises(record: dict[str, Any]) -> bool:
    return cline_requests.is_opening(record) or ("ts" in record and record.get("type") in ("say", "ask"))


def read(log: Log) -> Iterator[Entry]:
    talk, asked = None, False
    switches = _model_switches(log.path.with_name("task_metadata.json"))
    for record in log.records(dict[str, Any]):
        if talk is None and cline_requests.is_opening(record):
            if log.path.with_name(_SCREEN).is_file():
                raise UnreadableError(f"a Cline task's requests; its {_SCREEN} is read in their place")
            yield from cline_requests.read(log, switches[0][1] if switches else None)
            return
        for message in shaped([record], Message, log):
            if talk is None:
                talk = Talk(log, f"cline-{message.ts}-{stable_key(message.text)[:4]}")
                talk.at(message.ts, message.ts)
                talk.header("cline")
                talk.prompt(message.text or "[image]")
            elif not message.partial:
                talk.at((message.ts, message.say, message.ask), message.ts)
                earlier = [model for time, model in switches if time <= (talk.clock.time or 0)]
                switched = earlier[-1] if earlier else switches[0][1] if switches else None
                talk.model = string(mapping(message.model_info).get("modelId")) or switched or talk.model
                _add(talk, message, asked=asked)
                asked = message.ask == "followup"
            yield from talk.entries()


def _model_switches(path: Path) -> list[tuple[float, str]]:
    uses = objects(mapping(first_record(path)).get("model_usage"))
    return sorted((parse_time(use.get("ts")) or 0, string(use.get("model_id"))) for use in uses)


def _add(talk: Talk, message: Message, *, asked: bool) -> None:
    kind, text = message.say or message.ask, message.text or ""
    fields = mapping(decoded(text) if text.startswith("{") else None)
    if kind == "user_feedback":
        talk.prompt(text or "[image]", "answer" if asked else "typed")
    elif kind in _SPEECH:
        talk.response(
            string(fields.get("question") or fields.get("response")) or text.removesuffix("HAS_CHANGES")
        )
    elif kind == "command":
        command, _, output = text.partition("\nOutput:")
        talk.call(None, "execute_command", None, command.removesuffix("REQ_APP"))
        talk.result(None, Report("unknown", output))
    elif kind in _TOOLS:
        talk.call(None, string(fields.get("toolName") or fields.get("tool")) or kind, fields)
    elif kind == "api_req_started":
        for used in shaped([fields], Request, talk.log):
            talk.usage(used.tokens_in, used.tokens_out, used.cache_reads, used.cache_writes, used.cost)
            if used.cancel_reason == "user_cancelled":
                talk.interrupt()
            elif used.streaming_failed_message:
                talk.notice("api_error", used.streaming_failed_message)


READER = Reader(
    "Cline's editor extension",
    read,
    ("models", "times", "people's replies", "tokens", "cost"),
    recognises,
    folders=folders,
    patterns=(_SCREEN,),
    side_files=("task_metadata.json", _SCREEN),
)
