"""The lessons of one session. All their text is redacted, and event keys lead back to the transcript."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from fieldlift.flywheel.repairs import fixes
from fieldlift.ingest.scorer import Labelled
from fieldlift.redact import redacted
from fieldlift.session import Event, Prompt, Response, Session, ToolCall, names, stable_key
from fieldlift.signals import Labels
from fieldlift.signals.exchanges import Exchange, exchanges
from fieldlift.signals.shell import clip
from fieldlift.signals.steering import corrections

VERSION = 3  # raise it when a session would give other lessons or keywords, so that they are extracted again

Kind = Literal["correction", "repair"]

_SHORT, _LONG = 400, 1000  # characters kept of a text
_LAST_CALLS = 3
_WORD = re.compile(r"[\u2e80-\ud7ff]{1,2}|[^\W\d_]+")  # two characters, in scripts that have no spaces
_TROUBLES = {
    "syntax": "syntax error",
    "usage": "wrong option or usage",
    "not_found": "program not installed",
    "path": "wrong path or folder",
    "dependency": "missing dependency",
    "permission": "permission denied",
    "script": "script crashed",
    "state": "refused in the current state",
    "network": "network failure",
    "auth": "not logged in",
    "timeout": "timed out",
    "killed": "killed or out of memory",
    "sandbox": "blocked by the sandbox",
    "check": "check failed",
}


class _Lesson(Struct, frozen=True, kw_only=True, tag_field="kind"):
    session_id: str
    key: str  # of the event at its heart: the person's message, or the call that failed
    model: str | None  # that made the mistake, as logged
    time: float | None
    project: str | None
    remarks: tuple[str, ...] = ()  # the first and the last thing that the agent said while it put this right


class Correction(_Lesson, frozen=True, tag="correction"):
    """A person told the agent that its work was wrong."""

    asked: str  # the message that the agent was working on
    did: str  # its last calls and words
    said: str
    then: str  # what it did next
    result: Literal["landed", "repeated", "gave_up", "unknown"]
    did_keys: tuple[str, ...]  # the responses and calls that drew the correction
    said_keys: tuple[str, ...]
    then_keys: tuple[str, ...]

    @property
    def kind(self) -> Kind:
        return "correction"

    @property
    def gist(self) -> str:
        """What went wrong, without the context."""
        return self.said

    @property
    def text(self) -> str:
        parts = {"Correction": self.said, "Asked": self.asked, "Agent": self.did, "Then": self.then}
        return "\n".join(f"{name}: {text}" for name, text in parts.items() if text)

    @property
    def likeness(self) -> str:
        """Equal for near-duplicates."""
        return _likeness(self.said, self.asked)


class Repair(_Lesson, frozen=True, tag="repair"):
    """A command failed, and later ones put that right."""

    command: str
    error: str  # the line that shows why
    cause: str  # as in `signals.shell.CAUSES`, or "check" for a test, lint or build that ran and failed
    fix: tuple[str, ...]  # what had to run first, and the command itself if it had to change
    passed: bool  # the command then succeeded; otherwise it only got past this error, or was not run again
    fix_keys: tuple[str, ...]  # the calls of `fix`
    retry_key: str | None  # the call that showed the error to be gone
    output: str = ""  # more of what the failed command printed

    @property
    def kind(self) -> Kind:
        return "repair"

    @property
    def gist(self) -> str:
        return self.error or self.command

    @property
    def trouble(self) -> str:
        """The cause, as a person might ask for it."""
        return _TROUBLES.get(self.cause, "failure")

    @property
    def text(self) -> str:
        return "\n".join(
            [f"Failed: {self.command}", f"Error: {self.error}", *(f"Fix: {c}" for c in self.fix)]
        )

    @property
    def likeness(self) -> str:
        return _likeness(re.sub(r"\d+", "", self.gist), *self.fix)  # line numbers and timings vary


Lesson = Correction | Repair


def lessons_of(item: Labelled) -> list[Lesson]:
    """In the order in which they happened. Near-duplicates stay: `distinct` drops them."""
    session, labels = item.session, item.labels
    found: list[Lesson] = [*_corrections(session, labels), *_repairs(session, labels)]
    places = _places(session) if found else {}
    return sorted(found, key=lambda lesson: places[lesson.key])


def distinct(lessons: Iterable[Lesson]) -> Iterator[Lesson]:
    """The first of each group of near-duplicates."""
    seen = set()
    for lesson in lessons:
        if (likeness := lesson.likeness) not in seen:
            seen.add(likeness)
            yield lesson


def _corrections(session: Session, labels: Labels) -> Iterator[Correction]:
    found = corrections(exchanges(session), labels)
    requests = _requests(session) if found else {}
    for each in found:
        before, after = each.before, each.after or Exchange()
        messages = [event for event in before.reply if isinstance(event, Prompt) and event.text]
        said = "\n".join(dict.fromkeys(message.text for message in messages))
        if len(_WORD.findall(said[:_LONG])) < 2:  # a bare "no" teaches nothing
            continue
        did, then = ([event for event in part.work if not event.agent] for part in (before, after))
        yield Correction(
            **_origin(session, messages[0], did[-1].model),
            asked=_kept(requests[did[0].key], _SHORT),
            did=_told(did),
            said=_kept(said, _LONG),
            then=_told(then),
            result=each.result,
            did_keys=_keys(did),
            said_keys=_keys(messages),
            then_keys=_keys(then),
            remarks=_remarks(then),
        )


def _repairs(session: Session, labels: Labels) -> Iterator[Repair]:
    found = list(fixes(session, labels))
    places = _places(session) if found else {}
    for fix in found:
        failed, last = fix.failed, fix.retry or fix.runs[-1]
        meanwhile = session.events[places[failed.call.key] : places[last.call.key]]
        yield Repair(
            **_origin(session, failed.call, failed.call.model),
            command=_kept(failed.call.command or "", _LONG),
            error=_kept(fix.error, _SHORT),
            cause=failed.cause or ("check" if failed.verdict == "check_failed" else "other"),
            fix=tuple(_kept(run.call.command or "", _LONG) for run in fix.runs),
            passed=fix.retry is not None and not fix.retry.failed,
            fix_keys=_keys(run.call for run in fix.runs),
            retry_key=fix.retry.call.key if fix.retry else None,
            output=_kept(failed.result.output, _SHORT),
            remarks=_remarks(event for event in meanwhile if event.agent == failed.call.agent),
        )


def _origin(session: Session, event: Event, model: str | None) -> dict[str, Any]:
    header = session.header
    project = header.project or names.project_remote(header.remote or "")
    if header.folder and not project:
        project = names.project_folder(header.folder)
    model = model or next(iter(session.models(subagents=False)), header.model)
    return {
        "session_id": session.id,
        "key": event.key,
        "model": redacted(model) if model else None,
        "time": event.time,
        "project": redacted(project) if project else None,
    }


def _places(session: Session) -> dict[str, int]:
    return {event.key: place for place, event in enumerate(session.events)}


def _requests(session: Session) -> dict[str, str]:
    """For each event, the person's last message before it."""
    found, last = {}, ""
    for event in session.events:
        if isinstance(event, Prompt) and event.text and not event.agent:
            last = event.text
        found[event.key] = last
    return found


def _told(work: Sequence[Response | ToolCall]) -> str:
    """The end of a stretch of work: its last few calls, and the last thing that the agent said."""
    calls = [event for event in work if isinstance(event, ToolCall)][-_LAST_CALLS:]
    lines = [f"$ {_kept(call.command, _SHORT // 2)}" if call.command else _named(call) for call in calls]
    words = [event.text for event in work if isinstance(event, Response) and event.text][-1:]
    return "\n".join([*dict.fromkeys(lines), *(_kept(text, _SHORT) for text in words)])


def _remarks(events: Iterable[Event]) -> tuple[str, ...]:
    texts = [event.text for event in events if isinstance(event, Response) and event.text.strip()]
    return tuple(_kept(text, _LONG) for text in dict.fromkeys(texts[:1] + texts[-1:]))


def _named(call: ToolCall) -> str:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    paths = [value for name, value in arguments.items() if "path" in name.lower() and isinstance(value, str)]
    return _kept(" ".join([call.name, *paths[:1]]), _SHORT // 2)


def _kept(text: str, limit: int) -> str:
    # Cutting comes second, since it could part a secret from the words that give it away.
    text = redacted(text.strip())
    short = clip(text, limit)
    # `clip` never splits a word, and so leaves nothing of a script without spaces.
    return short if len(short) >= min(len(text), limit) // 4 else f"{text[: limit - 1]}…"


def _keys(events: Iterable[Event]) -> tuple[str, ...]:
    return tuple(event.key for event in events)


def _likeness(*texts: str) -> str:
    """Blind to case, punctuation, spacing and hashes."""
    plain = (re.sub(r"\b(?=[a-f]*\d)[\da-f]{7,}\b", "", text.lower()) for text in texts)
    return stable_key(*(re.findall(r"[^\W_]+", text) for text in plain))
