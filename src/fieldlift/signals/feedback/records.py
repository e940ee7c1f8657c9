"""What every labeller takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

LABELS = ("confirm", "praise", "complaint", "correction")
CONTEXT_CHARS = 300


@dataclass(frozen=True, slots=True)
class Turn:
    """A user's message, and the last `CONTEXT_CHARS` characters of the assistant's message before it."""

    text: str
    context: str = ""


@dataclass(frozen=True, slots=True)
class Reading:
    """Labels in the order of `LABELS`, and a doubt that rises from 0 to 1 as any label nears a toss-up."""

    labels: tuple[str, ...]
    doubt: float


class Labeller(Protocol):
    @property
    def name(self) -> str:
        """Who labels, with a version that changes whenever the answers may."""

    def label(self, turns: Sequence[Turn]) -> list[Reading]:
        """One reading for each turn, in order."""
