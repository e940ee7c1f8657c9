"""Reading a log without a store, and a session as short lines that a test can spell out."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from fieldlift.readers import READERS, Log, UnreadableError, reader_for
from fieldlift.session import Interrupt, Notice, Prompt, Response, Session, ToolCall, Usage

SAMPLES = Path(__file__).parent / "samples"


@dataclass
class Reading:
    reader: str | None = None
    events: dict = field(default_factory=dict)  # by session and key
    problems: list = field(default_factory=list)
    refusal: str | None = None

    @property
    def losses(self):
        """Everything that the user is told was left out."""
        skipped = [problem.reason for problem in self.problems if problem.skipped]
        return [self.refusal, *skipped] if self.refusal else skipped


def read(path, readers=READERS):
    reading, log = Reading(), Log(path)
    try:
        reader = reader_for(path, readers)
        reading.reader = reader.name
        for id, event in reader.read(log):
            reading.events[id, event.key] = event
    except UnreadableError as error:
        reading.refusal = str(error)
    reading.problems = list(log.problems.values())
    return reading


def sessions(path):
    reading, events = read(path), defaultdict(list)
    assert not reading.losses, reading.losses
    for (id, _), event in reading.events.items():
        events[id].append(event)
    found = (Session.of(id, own) for id, own in events.items())
    return [each for each in found if each.events or not each.header.parent]  # an alias is no session


def session(path):
    (only,) = sessions(path)
    return only


def lines(session):
    found = []
    for event in session.events:
        match event:
            case Prompt():
                found.append(f"{event.kind}: {event.text}")
            case Response():
                found.append(f"{event.model}: {event.text}")
            case ToolCall():
                result = session.results.get(event.key)
                end = (result.status, result.exit_code) if result else ()
                words = " ".join(str(word) for word in end if word is not None) or "unanswered"
                found.append(f"{f'$ {event.command}' if event.command else event.name} -> {words}")
            case Interrupt():
                found.append("interrupt")
            case Notice():
                found.append(event.kind)
    return found


def usages(session):
    """Each request's input, output, cache reads, cache writes and cost."""
    used = (event for event in session.events if isinstance(event, Usage))
    return [(each.input, each.output, each.cache_read, each.cache_write, each.cost) for each in used]
