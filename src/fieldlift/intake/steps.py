"""Step lines that arrive in requests. Together they are read as one growing step log would be."""

import codecs
import time
from collections.abc import Iterator
from typing import Any

import msgspec

from fieldlift.errors import InputError
from fieldlift.intake.saving import Saver
from fieldlift.readers import Entry, steps
from fieldlift.readers.base import Clock, lenient_json
from fieldlift.readers.steps import Batch, Progress, Step
from fieldlift.session import Check, Response, Session, ToolCall, ToolResult

Line = tuple[dict[str, Any], Step]


def parse(body: bytes) -> list[Line]:
    """JSON Lines, one object or an array. One bad step refuses them all, so a mended request is safe."""
    lines = []
    for place, record in _records(body.removeprefix(codecs.BOM_UTF8)):
        try:
            lines.append((record, steps.parse(record)))
        except msgspec.ValidationError as error:
            raise InputError(f"{place} is not a valid step: {error}. Nothing was stored.") from None
    return lines


def _records(body: bytes) -> Iterator[tuple[str, Any]]:
    lines = [(number, line) for number, line in enumerate(body.split(b"\n"), 1) if line.strip()]
    if not lines:
        raise InputError("The request is empty. Send steps as JSON Lines, one step a line.")
    if lines[0][1].lstrip().startswith(b"[") or lines[0][1].strip() == b"{":
        lines = [(1, body)]
    for number, line in lines:
        try:
            found = lenient_json(line)
        except ValueError as error:
            raise InputError(f"Line {number} is not valid JSON ({error}). Nothing was stored.") from None
        if isinstance(found, list):
            yield from ((f"Element {position}", each) for position, each in enumerate(found, 1))
        else:
            yield f"Line {number}", found


def entries(saver: Saver, lines: list[Line], request: str) -> list[Entry]:
    ids = {step.id for _, step in lines}
    saver.catch_up(ids)
    stored = saver.stored(id for id in ids if id not in saver.progress)
    sessions = {id: saver.progress.get(id) or _resumed(stored.get(id)) for id in ids}
    saver.progress.update(sessions)
    batch = Batch(sessions, request, time.time())
    return [entry for record, step in lines for entry in batch.add(record, step)]


def _resumed(session: Session | None) -> Progress:
    """Where a session stood when it was last stored."""
    if session is None:
        return Progress(Clock(via="api"))
    events = [event for event in session.events if not isinstance(event, Check)]
    clock = Clock(via="api", seq=max((event.seq for event in session.events), default=0) + 1)
    clock.turn = events[-1].turn if events else 0
    work = [event for event in events if isinstance(event, Response | ToolCall)]
    last_call = next((event.key for event in reversed(work) if isinstance(event, ToolCall)), None)
    return Progress(
        clock,
        next((event.model for event in reversed(work) if event.model), session.header.model),
        unanswered=None if last_call in session.results else last_call,
        executions={event.key for event in events if isinstance(event, ToolResult)},
    )
