"""Reads a session's text and labels its events. Everything after this needs only the labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from fieldlift.session import (
    Label,
    Notice,
    Prompt,
    Response,
    Session,
    ToolCall,
    ToolResult,
    stable_key,
)
from fieldlift.signals import cues, shell, tools
from fieldlift.signals.exchanges import REACTIONS, Exchange, exchanges
from fieldlift.signals.feedback import CONTEXT_CHARS, Labeller, LocalLabeller, Reading, Turn

Labels = dict[str, Label]  # by event key

RULES = "cues/1"  # raise it when `cues` or `tools` change their answers
_RECENT = 3  # the messages in which a destructive command may have been asked for


def turns(session: Session, hide: Callable[[str], str] = str) -> dict[str, Turn]:
    """Each message that replies to the agent's work, with the end of what the agent last said.

    `hide` sees both whole, since the cut could part a secret from what gives it away.
    """
    return _turns(session, exchanges(session), hide)


def _turns(
    session: Session, stretches: Sequence[Exchange], hide: Callable[[str], str] = str
) -> dict[str, Turn]:
    replying = {event.key for exchange in stretches for event in exchange.reply}
    found, context = {}, ""
    for event in session.events:
        if type(event) is Response and not event.agent:
            context = event.text
        elif type(event) is Prompt and event.key in replying and event.text:
            found[event.key] = Turn(hide(event.text), hide(context)[-CONTEXT_CHARS:])
    return found


@dataclass(frozen=True)
class Labelling:
    """How sessions are labelled. The same `version` always gives the same labels."""

    feedback: Labeller = field(default_factory=LocalLabeller)
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def version(self) -> str:
        return f"{self.feedback.name} {shell.NAME} {RULES} {stable_key(dict(self.categories))}"

    def label(self, session: Session) -> Labels:
        return self.label_all([session])[0]

    def label_all(self, sessions: Sequence[Session]) -> list[Labels]:
        """The labeller gets the messages of all the sessions at once, since each call to it has a cost."""
        stretches = list(map(exchanges, sessions))
        replies = list(map(_turns, sessions, stretches))
        readings = iter(self.feedback.label([turn for own in replies for turn in own.values()]))
        messages = [
            self._messages(session, {key: next(readings) for key in own})
            for session, own in zip(sessions, replies, strict=True)
        ]
        # Where the text was not kept, the label made from it was.
        return [
            said | _work(session, own) | {event.key: event.label for event in session.events if event.label}
            for session, own, said in zip(sessions, stretches, messages, strict=True)
        ]

    def _messages(self, session: Session, readings: Mapping[str, Reading]) -> Labels:
        opener = session.opener
        labels = {}
        for prompt in session.each(Prompt):
            traits = cues.prompt_traits(prompt.text) if prompt.kind in REACTIONS else []
            if prompt is opener:
                traits.append(f"category:{cues.category(prompt.text, self.categories)}")
            if reading := readings.get(prompt.key):
                labels[prompt.key] = Label(
                    self.feedback.name, reading.labels, None, tuple(traits), reading.doubt
                )
            elif prompt.vote is not None:
                labels[prompt.key] = Label("vote", ("confirm",) if prompt.vote else ("complaint",))
            elif traits:
                labels[prompt.key] = Label(RULES, traits=tuple(traits))
        return labels


def _work(session: Session, stretches: Sequence[Exchange]) -> Labels:
    labels = _commands(session)
    calls = session.calls
    for key, result in session.results.items():
        if key in calls and (label := _result(calls[key], result)):
            labels[result.key] = label
    for exchange in stretches:
        if (closing := exchange.closing) and cues.claims_success(closing.text):
            labels[closing.key] = Label(RULES, traits=("claims_success",))
    for event in session.each(Notice):
        if event.kind == "api_error":
            labels[event.key] = Label(RULES, ("api_error",), tools.api_error(event.text) or "other")
    return labels


def _commands(session: Session) -> Labels:
    labels = {}
    said: list[str] = []  # what the person asked for, or agreed to
    proposal, traits_of = "", cache(shell.traits)  # an agent runs the same tests again and again
    for event in session.events:
        if type(event) is ToolCall and event.command is not None:
            traits = _command_traits(event.command, traits_of(event.command), said)
            labels[event.key] = Label(shell.NAME, traits=traits)
        elif type(event) is Response and not event.agent:
            proposal = event.text
        elif type(event) is Prompt and event.kind != "task":
            agreed = event.vote or cues.goes_ahead(event.text)
            said.append(f"{event.text[:5000]}\n{proposal[-1000:] if agreed else ''}")
    return labels


def _command_traits(command: str, traits: shell.Traits, said: list[str]) -> tuple[str, ...]:
    found = [name for name in ("check", "commit", "revert") if getattr(traits, name)]
    if kind := traits.destructive:
        found.append(f"destructive:{kind}")
        if not any(shell.asks_for(kind, text) for text in said[-_RECENT:]):
            found.append("unasked")
    # Enough to tell a repeated command, and too short to give one away.
    return (*found, f"command:{stable_key(' '.join(command.split()))[:4]}")


def _result(call: ToolCall, result: ToolResult) -> Label | None:
    if call.command is not None and result.status in ("ok", "failed"):
        exit_code = 0 if result.status == "ok" else result.exit_code
        verdict = shell.judge(call.command, exit_code, result.output)
        return Label(shell.NAME, (verdict.verdict,), verdict.cause)
    if result.status in ("refused", "stopped", "running") or (call.command and result.status == "unknown"):
        return None
    fault = tools.fault(call.name, result.status in ("failed", "blocked"), result.output)
    if fault is None or (fault == "other" and result.status == "blocked"):
        return None
    return Label(RULES, ("tool_fault",), fault)
