"""What can happen in a session. These records are the stored format: add fields, never rename one."""

from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct

Population = Literal["interactive", "headless", "benchmark", "simulated"]

PromptKind = Literal[
    "typed",
    "midturn",  # typed while the agent was working
    "refusal",  # typed while refusing a tool call
    "vote",  # an explicit yes or no
    "answer",  # chosen in the agent's own question tool
    "command",  # a slash command
    "plan",  # an approved plan, handed back to the model
    "task",  # written by a parent agent
]

Status = Literal[
    "ok",
    "failed",
    "refused",  # by the person
    "blocked",  # by the harness, before it ran
    "stopped",  # by the person or the agent, while it ran
    "running",
    "unknown",  # the log does not say
]

Via = Literal[
    "file",
    "api",  # sent to the server as it happened
    "traffic",  # rebuilt from model requests or traces, which repeat their history
]

PERSON = "person"  # the labeller of every label that a person gave

_BLANK_DIGEST = blake2b(digest_size=8)  # quicker to copy than to make


def stable_key(*parts: object) -> str:
    """A short key that is the same in every copy of an event, on every machine."""
    digest = _BLANK_DIGEST.copy()
    text = "%s\x1f%s" % parts if len(parts) == 2 else "\x1f".join(map(str, parts))  # noqa: UP031 (quicker)
    digest.update(text.encode() if text.isascii() else text.encode(errors="replace"))
    return digest.hexdigest()


class Label(Struct, frozen=True, omit_defaults=True):
    """What a labeller made of one event."""

    labeller: str
    tags: tuple[str, ...] = ()  # a message's feedback labels, a shell verdict or a tool's fault
    cause: str | None = None
    traits: tuple[str, ...] = ()  # other facts read from the text, such as "commit"
    doubt: float = 0.0
    sampled: bool = False  # a person gave it in the blind random review


class Assignment(Struct, frozen=True, omit_defaults=True):
    """The random draw that chose a session's model."""

    experiment: str
    probabilities: dict[str, float] = {}
    unit: Literal["session", "user"] = "session"
    model: str | None = None
    arm: str | None = None
    time: float | None = None
    draw: str | None = None  # sessions with the same one were randomised together
    asked: str | None = None  # the model that the client believes it called
    is_late: bool = False  # the conversation had begun before the draw


class Base(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    key: str
    turn: int = 0
    time: float | None = None  # seconds since the epoch
    seq: int = 0  # position in its log, which orders events of one instant
    agent: str | None = None  # the subagent, if it was one
    copied: bool = False  # the log says that this repeats another session's history
    via: Via = "file"
    label: Label | None = None  # stored only in place of text that was not kept

    @property
    def order(self) -> tuple[int, float, int, str]:
        return self.turn, self.time or 0.0, self.seq, self.key


class Header(Base, frozen=True, tag="header"):
    """Facts about the whole session. It may have several; the first to give a field wins."""

    harness: str | None = None
    population: Population | None = None
    person: str | None = None
    home: str | None = None  # whose home folder the log was found in
    folder: str | None = None
    remote: str | None = None
    project: str | None = None
    model: str | None = None
    parent: str | None = None  # the session that started this one as its subagent
    forked_from: str | None = None
    task: str | None = None
    category: str | None = None
    assignment: Assignment | None = None
    components: dict[str, str] = {}
    covariates: dict[str, str | float] = {}
    branch: str | None = None  # of the repository, as the session began
    commit: str | None = None


class Prompt(Base, frozen=True, tag="prompt"):
    kind: PromptKind = "typed"
    text: str = ""
    length: int = 0  # of the text before it was cut or dropped
    vote: bool | None = None


class Interrupt(Base, frozen=True, tag="interrupt"):
    """The person stopped the agent."""


class Response(Base, frozen=True, tag="response"):
    model: str | None = None
    text: str = ""


class ToolCall(Base, frozen=True, tag="call"):
    name: str
    model: str | None = None
    command: str | None = None  # set exactly when the call starts a shell command
    arguments: Any = None


class ToolResult(Base, frozen=True, tag="result"):
    """One report on a call. A long command has several, and `Session.results` picks the telling one."""

    call: str  # the key of the call
    status: Status
    exit_code: int | None = None
    output: str = ""
    seconds: float | None = None


class Usage(Base, frozen=True, tag="usage"):
    """One request's tokens. `input` leaves cached tokens out."""

    model: str | None = None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0  # the part of `cache_write` kept for an hour, which costs more
    cost: float | None = None
    is_total: bool = False  # it stands for all of its agent's requests


class Check(Base, frozen=True, tag="check"):
    """An outcome that was checked: a reward, or a state held against the expected one."""

    passed: bool | None = None  # None where a state was logged with nothing to hold it against
    state: Any = None


class Notice(Base, frozen=True, tag="notice"):
    """Something that the harness or the server reported, and no model or person said."""

    kind: Literal["api_error", "rollback", "gap", "handover", "fallback"]  # a gap is a part not recorded
    text: str = ""


Event = Header | Prompt | Interrupt | Response | ToolCall | ToolResult | Usage | Check | Notice
