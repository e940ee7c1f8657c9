"""What every reader offers, and the helpers that they share."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta

from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.times import parse_time as parse_time
from fieldlift.session import Event, Status, Via, stable_key

Entry = tuple[str, Event]  # a session's id, and one of its events
Count = Annotated[int, Meta(ge=0, le=10**12)]
Fact = Literal["models", "times", "people's replies", "exit codes", "tokens", "cost", "rewards"]
# The files that match a pattern, which starts from a folder. They are on disk by the time that it returns.
Find = Callable[[Path, str], list[Path]]

PART_OF = "part of"  # starts the reason for skipping a file that is read through another


@dataclass(frozen=True)
class Reader:
    """One log format. A longer copy of a file must yield every event of a shorter one, under the same key.

    JSON formats are known by one of a file's first records, and others by its first bytes.
    """

    name: str
    read: Callable[[Log], Iterator[Entry]]
    tells: tuple[Fact, ...]  # what its logs usually hold
    knows_record: Callable[[dict[str, Any]], bool] = lambda record: False
    knows_head: Callable[[bytes], bool] = lambda head: False
    folders: Callable[[], list[Path]] = list  # where the agent keeps its logs on this machine
    patterns: tuple[str, ...] = ("*.jsonl", "*.jsonl.zst", "*.jsonl.gz")  # the logs in those folders
    # Other files that `read` opens, as patterns from the log's folder. `{stem}` is the log's name.
    # They go along when the log is read in another place, and a change in one has it read again.
    side_files: tuple[str, ...] = ()
    # Those that no pattern can name. They go along too, but are not watched for changes.
    linked_files: Callable[[Path, Find], Iterable[Path]] = lambda log, find: ()
    # Why a file of this format is skipped, if it is read through another
    skip_reason: Callable[[Path], str | None] = lambda path: None
    is_in_project: bool = False  # its logs lie in their project's folder, and name it no other way


class Stamp(TypedDict):
    key: str
    turn: int
    time: float | None
    seq: int
    agent: str | None
    copied: bool
    via: Via


class Clock:
    """Stamps the events of one conversation with their keys and places, in file order."""

    def __init__(self, agent: str | None = None, via: Via = "file", seq: int = -1) -> None:
        self.agent = agent
        self.via = via
        self.turn = 0
        self.time: float | None = None
        self.copied = False
        self._seq = seq

    def advance(self, time: float | None) -> None:
        """Never goes back, so sorting by time keeps the file's order."""
        if time is not None and (self.time is None or time > self.time):
            self.time = time

    def tick(self) -> int:
        self._seq += 1
        return self._seq

    def stamp(self, *identity: object) -> Stamp:
        return {
            "key": stable_key(*identity),
            "turn": self.turn,
            "time": self.time,
            "seq": self.tick(),
            "agent": self.agent,
            "copied": self.copied,
            "via": self.via,
        }


def first_record(path: Path) -> dict[str, Any] | None:
    """The first JSON object in a file, or None if there is no such file or no whole object in it."""
    try:
        return next(Log(path).records(dict[str, Any]), None) if path.is_file() else None
    except (UnreadableError, OSError):
        return None


def status_of(exit_code: int | None) -> Status:
    return "unknown" if exit_code is None else "failed" if exit_code else "ok"


def text_of(content: object) -> str:
    """The text of a string, a content block or a list of them."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    return text_of(content.get("text")) if isinstance(content, dict) else ""


def between(text: str, tag: str) -> str | None:
    """What the first `<tag>` holds."""
    _, found, rest = text.partition(f"<{tag}>")
    return rest.partition(f"</{tag}>")[0] if found else None


def command_of(given: object) -> str:
    """A shell command, from a string or a list of arguments."""
    if not isinstance(given, list):
        return text_of(given)
    words = [str(word) for word in given]
    is_script = len(words) >= 3 and words[-2].lower() in ("-c", "-lc", "-command")
    return words[-1] if is_script else shlex.join(words)


def mended(value: object) -> bytes:
    """JSON that a strict reader takes, with "?" for half a surrogate pair."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def lenient_json(text: bytes | str) -> Any:
    """JSON as programs really write it, with NaN or half a surrogate pair. Raises ValueError."""
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            return msgspec.json.decode(mended(json.loads(text, parse_constant=lambda _: None)))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def decoded(value: Any) -> Any:
    """Arguments are JSON inside a string, and a model can get that wrong."""
    try:
        return lenient_json(value) if isinstance(value, str) else value
    except ValueError:
        return value
