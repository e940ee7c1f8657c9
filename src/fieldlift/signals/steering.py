"""What became of each correction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fieldlift.session import Label, Mark
from fieldlift.signals.exchanges import Exchange


@dataclass(frozen=True)
class Correction:
    """`turns` counts the replies from this one until the pushback ended or the person gave up."""

    before: Exchange  # the work that drew it, and the correction itself
    after: Exchange | None  # what the agent did next
    result: Literal["landed", "repeated", "gave_up", "unknown"]
    turns: int | None


def corrections(exchanges: Sequence[Exchange], labels: Mapping[str, Label]) -> list[Correction]:
    """A correction landed if the next reply is no pushback. With no next reply, nobody knows."""
    found = []
    # Walking backwards carries along how the present run of pushback ends, and in how many replies.
    ending: Literal["calm", "gave_up", "open"] = "open"
    distance, after = 0, None
    for exchange in reversed(exchanges):
        if exchange.reply:
            mark, distance = exchange.mark(labels), distance + 1
            gives_up = exchange.said("gives_up", labels)
            if mark & Mark.CORRECTION:
                if gives_up or ending == "gave_up":
                    found.append(Correction(exchange, after, "gave_up", 0 if gives_up else distance))
                elif distance == 1:
                    landed = ending == "calm"
                    found.append(
                        Correction(exchange, after, *(("landed", 1) if landed else ("unknown", None)))
                    )
                else:
                    found.append(
                        Correction(exchange, after, "repeated", distance if ending == "calm" else None)
                    )
            if gives_up or not mark & Mark.PUSHBACK:
                ending, distance = "gave_up" if gives_up else "calm", 0
        after = exchange
    return found[::-1]
