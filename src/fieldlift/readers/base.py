"""What every reader offers, and the helpers that they share."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Protocol, TypedDict

from msgspec import Meta

from fieldlift.readers.log import Log
from fieldlift.session import Event, Status, stable_key

Entry = tuple[str, Event]  # a session's id, and one of its events
Count = Annotated[int, Meta(ge=0, le=10**12)]

_LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


class Reader(Protocol):
    """One log format. A longer copy of a file must yield every event of a shorter one, under the same key."""

    def folders(self) -> list[Path]:
        """Where the agent keeps its logs on this machine."""

    def recognises(self, record: dict[str, Any]) -> bool:
        """Whether one of a file's first records shows it to be of this format."""

    def read(self, log: Log) -> Iterator[Entry]: ...


class Stamp(TypedDict):
    key: str
    turn: int
    time: float | None
    seq: int
    agent: str | None
    copied: bool


class Clock:
    """Stamps the events of one conversation with their keys and places, in file order."""

    def __init__(self, agent: str | None = None) -> None:
        self.agent = agent
        self.turn = 0
        self.time: float | None = None
        self.copied = False
        self._seq = -1

    def advance(self, time: float | None) -> None:
        """Never goes back, so sorting by time keeps the file's order."""
        if time is not None and (self.time is None or time > self.time):
            self.time = time

    def stamp(self, *identity: object) -> Stamp:
        self._seq += 1
        key = stable_key(*identity)
        return Stamp(
            key=key, turn=self.turn, time=self.time, seq=self._seq, agent=self.agent, copied=self.copied
        )


def parse_time(value: object) -> float | None:
    """Epoch seconds from ISO 8601 (UTC if it names no zone), or from epoch seconds down to nanoseconds."""
    try:
        if isinstance(value, str) and (len(value) == 8 or not value.replace(".", "", 1).isdigit()):
            moment = datetime.fromisoformat(value.strip().upper().removesuffix(" UTC"))
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        elif isinstance(value, str | int | float):
            seconds = float(value)
            for _ in range(3):
                seconds /= 1000 if seconds > 1e11 else 1
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _LATEST else None


def status_of(exit_code: int | None) -> Status:
    return "unknown" if exit_code is None else "failed" if exit_code else "ok"


def text_of(content: object) -> str:
    """The text of a string, a content block or a list of them."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def between(text: str, tag: str) -> str | None:
    """What the first `<tag>` holds."""
    _, found, rest = text.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0] if found else None
