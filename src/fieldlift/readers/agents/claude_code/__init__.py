"""Claude Code: JSON Lines under `~/.claude/projects`."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fieldlift.readers.agents.claude_code.conversation import Conversation
from fieldlift.readers.agents.claude_code.prompts import INTERRUPT, PLAN
from fieldlift.readers.agents.claude_code.records import BOOKKEEPING, Fork, Line, Message
from fieldlift.readers.base import Entry, Reader, parse_time
from fieldlift.readers.log import Log
from fieldlift.session import Header


def folders() -> list[Path]:
    return [Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"]


def recognises(record: dict[str, Any]) -> bool:
    message = record.get("message")
    return (
        record.get("type") in ("user", "assistant")
        and "sessionId" in record
        and isinstance(message, dict)
        and "content" in message
    )


def read(log: Log) -> Iterator[Entry]:
    conversations: dict[tuple[str, str | None], Conversation] = {}
    introduced: set[Conversation] = set()
    for line in _mend_hand_over(_conversation_lines(log)):
        id, message = line.session_id or "", line.message
        agent = (line.agent_id or "sidechain") if line.is_sidechain else None
        if (conversation := conversations.get((id, agent))) is None:
            conversation = conversations[id, agent] = Conversation(agent)
        conversation.clock.advance(parse_time(line.timestamp))
        conversation.clock.copied = line.forked_from is not None
        if type(message) is Message:
            if conversation not in introduced:
                introduced.add(conversation)
                yield id, _header(id, line, conversation)
            is_user = line.type == "user"
            events = conversation.user(line, message) if is_user else conversation.assistant(line, message)
        else:
            events = conversation.queued(line)
        for event in events:
            yield id, event


def _conversation_lines(log: Log) -> Iterator[Line]:
    seen: set[str] = set()
    for number, line in enumerate(log.records(Line), 1):
        if line.type in BOOKKEEPING:
            continue
        if line.type in ("assistant", "user"):
            if not (line.session_id and type(line.message) is Message):
                log.skip(f"a '{line.type}' record lacks its sessionId or message")
                continue
            line.uuid = line.uuid or f"{line.session_id}:{line.agent_id}:{number}"
        elif line.type == "attachment":
            if not (line.attachment and line.attachment.type == "queued_command"):
                continue
        elif line.type != "queue-operation":
            log.unknown(line.type)
            continue
        if line.session_id and line.uuid not in seen:
            if line.uuid:
                seen.add(line.uuid)
            yield line


def _mend_hand_over(lines: Iterator[Line]) -> Iterator[Line]:
    """A plan handed to a fresh session can be logged under the old id. It belongs with what follows."""
    held: list[Line] = []
    for line in lines:
        blocks = line.message.blocks if isinstance(line.message, Message) else []
        if not (line.type == "user" and blocks and (blocks[0].text or "").startswith((PLAN, INTERRUPT))):
            return chain([replace(opening, session_id=line.session_id) for opening in held], [line], lines)
        held.append(line)
    return lines


def _header(id: str, line: Line, conversation: Conversation) -> Header:
    unattended = line.is_sidechain or line.entrypoint == "sdk-cli"
    return Header(
        **conversation.clock.stamp(id, "header", line.uuid),
        harness="claude_code",
        population="headless" if unattended else "interactive",
        folder=line.cwd,
        branch=line.git_branch or None,
        forked_from=line.forked_from.session_id if isinstance(line.forked_from, Fork) else line.forked_from,
    )


READER = Reader(
    "Claude Code",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens"),
    recognises,
    folders=folders,
)
