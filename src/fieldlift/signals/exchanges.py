"""A session as exchanges: a stretch of agent work, and the person's reaction to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fieldlift.session import (
    Event,
    Interrupt,
    Label,
    Mark,
    Prompt,
    Response,
    Session,
    ToolCall,
    ToolResult,
    Usage,
)
from fieldlift.signals.feedback import LABELS

# Slash commands, plan approvals and answers to the agent's questions are no verdict on its work.
REACTIONS = ("typed", "midturn", "refusal", "vote")

# As plain numbers, since `|` is slow on flags
_BITS = {tag: Mark[tag.upper()].value for tag in LABELS}
_STOPPED, _TYPED = Mark.STOPPED.value, Mark.TYPED.value


@dataclass
class Exchange:
    work: list[Response | ToolCall] = field(default_factory=list)
    reply: list[Event] = field(default_factory=list)  # consecutive messages, interrupts and refusals
    handed_on: bool = False  # a slash command or an approved plan came next, so the person had moved on

    @property
    def closing(self) -> Response | None:
        """What the agent said last, if it ended by speaking."""
        last = next((event for event in reversed(self.work) if not event.agent), None)
        return last if isinstance(last, Response) else None

    def mark(self, labels: Mapping[str, Label]) -> Mark:
        bits = 0
        for event in self.reply:
            if type(event) is not Prompt:
                bits |= _STOPPED
            elif label := labels.get(event.key):
                bits |= _TYPED if event.text else 0
                for tag in label.tags:
                    bits |= _BITS[tag]
        return Mark(bits)

    def said(self, trait: str, labels: Mapping[str, Label]) -> bool:
        return any(trait in labels[event.key].traits for event in self.reply if event.key in labels)


def exchanges(session: Session) -> list[Exchange]:
    found: list[Exchange] = []
    current = None
    for event in session.events:
        if type(event) is Response or type(event) is ToolCall:
            # A subagent may work on in the background while the person types.
            if not event.agent and (current is None or current.reply or current.handed_on):
                found.append(current := Exchange())
            if current:
                current.work.append(event)
        elif current is None or type(event) is Usage:
            continue
        elif type(event) is Prompt and event.kind in ("command", "plan"):
            current.handed_on = True
        elif _is_reaction(event) and session.attended:
            current.reply.append(event)
    for exchange in found:
        if (exchange.handed_on or exchange is found[-1]) and _approves_plan(exchange, session):
            exchange.reply.clear()
    return found


def _is_reaction(event: Event) -> bool:
    if isinstance(event, ToolResult):
        return event.status == "refused"
    return isinstance(event, Interrupt) or (isinstance(event, Prompt) and event.kind in REACTIONS)


def _approves_plan(exchange: Exchange, session: Session) -> bool:
    """Accepting a plan with a cleared context is logged as a wordless refusal, and the session ends."""
    refused = [session.calls.get(event.call) for event in exchange.reply if isinstance(event, ToolResult)]
    wordless = not any(isinstance(event, Prompt) for event in exchange.reply)
    return wordless and any(call and call.name == "ExitPlanMode" for call in refused)
