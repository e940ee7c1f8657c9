"""OpenAI Codex: one rollout a thread, under `~/.codex/sessions`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldlift.readers.agents.codex.records import BOOKKEEPING, Line, Payload
from fieldlift.readers.agents.codex.thread import Thread, UnknownRecordError
from fieldlift.readers.agents.talk import agent_folder
from fieldlift.readers.base import Entry, Reader, parse_time, text_of
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.session import Header

# A fork writes its parent's history in one burst. A longer pause than this ends the copy.
_COPY_PAUSE = 0.25


def folders() -> list[Path]:
    root = agent_folder("CODEX_HOME", ".codex")
    return [root / "sessions", root / "archived_sessions"]


def recognises(record: dict[str, Any]) -> bool:
    if isinstance(record.get("payload"), dict):
        return record.get("type") in ("session_meta", "turn_context", "response_item", "event_msg")
    return {"id", "timestamp", "instructions"} <= record.keys() or record.get("record_type") == "state"


def read(log: Log) -> Iterator[Entry]:
    lines = log.records(Line)
    first = next(lines, None)
    if first is None or first.kind != "session_meta" or not first.body.id:
        raise UnreadableError("a Codex log whose first record, which names the session, is missing or broken")
    meta, id = first.body, first.body.id
    is_subagent = isinstance(meta.source, dict) and "subagent" in meta.source
    thread = Thread(id, id if is_subagent else None)
    clock = thread.clock
    clock.advance(parse_time(first.timestamp))
    yield id, _header(meta, thread)

    thread.scope = meta.forked_from_id or id
    clock.copied = bool(meta.forked_from_id)
    for position, line in enumerate(lines):
        kind, time = line.kind, parse_time(line.timestamp)
        if clock.copied and time and clock.time and time - clock.time > _COPY_PAUSE:
            clock.copied = False
        clock.advance(time)
        if kind == "session_meta":
            if line.body.id not in (id, None) and (clock.copied or position == 0):
                thread.scope, clock.copied = line.body.forked_from_id or line.body.id or id, True
        elif kind not in BOOKKEEPING:
            if is_subagent and not clock.copied:
                thread.scope = id
            try:
                events = list(thread.events(kind, line.body))
            except UnknownRecordError:
                log.unknown(kind)
                continue
            # A subagent joins its parent, which has the history already and with its true times.
            if not (is_subagent and clock.copied):
                yield from ((id, event) for event in events)
    if not (is_subagent and clock.copied):
        yield from ((id, event) for event in thread.unanswered())


def _header(meta: Payload, thread: Thread) -> Header:
    parent = meta.parent_thread_id
    match meta.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": spawner}}}:
            parent = text_of(spawner)
    return Header(
        **thread.clock.stamp(thread.id, "header"),
        harness="codex",
        population="headless" if thread.clock.agent or meta.source in ("exec", "mcp") else "interactive",
        folder=meta.cwd,
        remote=meta.git.repository_url if meta.git else None,
        branch=meta.git.branch if meta.git else None,
        commit=meta.git.commit_hash if meta.git else None,
        parent=(parent or meta.forked_from_id) if thread.clock.agent else None,
        forked_from=None if thread.clock.agent else meta.forked_from_id,
    )


READER = Reader(
    "Codex",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens"),
    recognises,
    folders=folders,
)
