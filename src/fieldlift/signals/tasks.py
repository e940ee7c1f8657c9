"""A session as tasks, and how each one ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fieldlift.session import Label, Mark
from fieldlift.signals.exchanges import Exchange

Outcome = Literal["confirmed", "accepted", "rejected", "silent"]


@dataclass(frozen=True)
class Task:
    exchanges: tuple[Exchange, ...]
    outcome: Outcome


def tasks(exchanges: Sequence[Exchange], labels: Mapping[str, Label]) -> list[Task]:
    """A task runs until the person confirms it, gives up on it or moves on, or the session ends."""
    found = []
    current: list[Exchange] = []
    for exchange in exchanges:
        current.append(exchange)
        outcome = _ending(exchange, labels)
        if outcome is None and exchange is exchanges[-1]:
            outcome = "rejected" if exchange.mark(labels) & Mark.PUSHBACK else "silent"
        if outcome:
            found.append(Task(tuple(current), outcome))
            current = []
    return found


def _ending(exchange: Exchange, labels: Mapping[str, Label]) -> Outcome | None:
    mark = exchange.mark(labels)
    if exchange.said("gives_up", labels):
        return "rejected"
    if mark & Mark.PUSHBACK:
        return None
    if mark & Mark.CONFIRM:
        return "confirmed"
    return (
        "accepted"
        if exchange.said("new_task", labels) or (exchange.handed_on and not exchange.reply)
        else None
    )
