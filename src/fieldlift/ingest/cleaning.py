"""What is done to an event before it is stored: long text is cut, then credentials are masked."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from fieldlift.readers import Entry
from fieldlift.redact import mask, mask_data
from fieldlift.session import (
    Check,
    Event,
    Header,
    Label,
    Notice,
    Prompt,
    Response,
    Session,
    ToolCall,
    ToolResult,
    Usage,
)
from fieldlift.session.names import project_remote
from fieldlift.signals import Labelling
from fieldlift.signals.shell import clip, plain

_MESSAGE = 100_000  # characters; also for a command
_ARGUMENT = 4_000
_OUTPUT = 2_000
_NAMING = 400  # how far before a secret its name may stand
_DEPTH = 20


def cleaned(entries: Iterable[Entry], tools: set[str]) -> list[Entry]:
    """What a tool other than the shell gives when it works is content, such as a file, and no report.

    `tools` keeps the keys of such calls until their results come, which may be in a later run of entries.
    """
    done = []
    for id, event in entries:
        if type(event) is Usage:  # the commonest event has no text
            pass
        elif type(event) is ToolResult and event.status == "ok" and event.call in tools:
            tools.remove(event.call)
            event = replace(event, output=mask(_clipped(event.output, _OUTPUT, reports=False)))
        else:
            if type(event) is ToolCall and event.command is None:
                tools.add(event.key)
            event = clean(event)
        done.append((id, event))
    return done


def clean(event: Event) -> Event:
    if type(event) is ToolResult:
        return replace(event, output=clean_output(event.output))
    if type(event) is ToolCall:
        arguments = event.arguments and mask_data(_cut_data(event.arguments))
        return replace(event, command=event.command and clean_message(event.command), arguments=arguments)
    if type(event) is Response or type(event) is Notice:
        return replace(event, text=clean_message(event.text))
    if type(event) is Prompt:
        return replace(event, text=clean_message(event.text), length=len(event.text))
    if type(event) is Check:
        return replace(event, state=mask_data(_cut_data(event.state)))
    if type(event) is Header:
        return replace(
            event,
            remote=event.remote and project_remote(event.remote),
            project=event.project and mask(event.project),
            branch=event.branch and mask(event.branch),
            components=mask_data(event.components),
            covariates=mask_data(event.covariates),
        )
    return event


def clean_message(text: str) -> str:
    return mask(_cut(text, _MESSAGE, reports=True))


def clean_output(output: str) -> str:
    return mask(_clipped(output, _OUTPUT, reports=True))


def without_text(session: Session, labelling: Labelling) -> Iterator[Event]:
    """The session's events with each one's label in place of its text."""
    labels = labelling.label(session)
    for event in session.events:
        label = labels.get(event.key, Label(""))
        match event:
            case Prompt() | Response() | Notice():
                yield replace(event, text="", label=label)
            case ToolCall():
                yield replace(event, command=event.command and "", arguments=None, label=label)
            case ToolResult():
                yield replace(event, output="", label=label)
            case Check():
                yield replace(event, state=event.state and True, label=label)
            case _:
                yield event


def _cut(text: str, limit: int, *, reports: bool) -> str:
    return text if len(text) <= limit else _clipped(text, limit, reports=reports)


def _clipped(text: str, limit: int, *, reports: bool) -> str:
    """Where a cut inside a line could part a secret from the name that gives it away, masking goes first."""
    if len(text) <= limit:
        return plain(text)
    clipped = clip(text, limit, reports)
    if not text.endswith("\n" + (tail := clipped.rpartition("[…]\n")[2])):
        end = plain(text[-len(tail) - _NAMING :])
        if mask(end) != end:
            return clip(mask(plain(text)), limit, reports)
    return clipped


def _cut_data(data: Any, depth: int = 0) -> Any:
    if isinstance(data, str):
        return _cut(data, _ARGUMENT, reports=False)
    if isinstance(data, dict) and depth < _DEPTH:
        return {name: _cut_data(value, depth + 1) for name, value in data.items()}
    if isinstance(data, list) and depth < _DEPTH:
        return [_cut_data(item, depth + 1) for item in data]
    return "[…]" if isinstance(data, (list, dict)) else data
