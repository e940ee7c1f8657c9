"""Supervised examples: stretches of good work, each after what led up to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.flywheel.training.dialogue import Move, Turn, dialogue, prompt, size


@dataclass(frozen=True)
class Example:
    prompt: Sequence[Turn]
    chosen: Sequence[Move]  # all that is trained on
    rejected: Move | None
    turns: Sequence[Turn]  # the whole session, which shows what tools there were

    @property
    def model(self) -> str | None:
        return self.chosen[0].model


# An example, or why there is none: a reason that follows a count.
Found = Example | str

NO_ROOM = "had no prompt, or did not fit into --max-chars"
NOT_WHOLE = "held a call or text that the store does not have whole"


def supervised(outcomes: Outcomes, max_chars: int) -> Iterator[Found]:
    """Each move is trained on once at most. One that failed or was corrected is only ever in a prompt."""
    if not (good := outcomes.good()):
        return
    turns = dialogue(outcomes)
    stretch: list[Move] = []
    for place, turn in enumerate([*turns, None]):
        move = turn if isinstance(turn, Move) and _is_good(turn, good) else None
        if move and not move.is_whole:
            move = None
            yield NOT_WHOLE
        if stretch and (not move or size([*stretch, move]) > max_chars // 2):
            room = max_chars - size(stretch[:-1]) - len(stretch[-1].written)
            before = prompt(turns[: place - len(stretch)], room)
            yield Example(before, stretch, None, turns) if before else NO_ROOM
            stretch = []
        if move:
            stretch.append(move)


def _is_good(move: Move, good: set[str]) -> bool:
    """A repair vouches for its calls, and so for the words that lead up to them."""
    return not move.failed and ({call.event.key for call in move.calls} or move.keys) <= good
