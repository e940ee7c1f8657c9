"""One file to clean events, with an account of what could not be read."""

import stat
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fieldlift import readers
from fieldlift.ingest.cleaning import clean, without_text
from fieldlift.readers import Entry, Log, Problem, UnreadableError
from fieldlift.session import Event, Header, Session
from fieldlift.signals import Labelling
from fieldlift.store import ref


class Outcome(Struct, omit_defaults=True):
    """What reading a file gave. It is stored, so an unchanged file is reported the same way each time."""

    sessions: list[int] = []
    problems: list[Problem] = []
    refusal: str | None = None  # why the file as a whole was skipped


def stamp(path: Path) -> tuple[str, int]:
    """What changes when a file does, and its size. Raises UnreadableError for anything but a plain file."""
    try:
        status = path.stat()
    except OSError as error:
        raise UnreadableError(f"it cannot be opened: {error.strerror}") from None
    if stat.S_ISDIR(status.st_mode):
        raise UnreadableError("a folder that cannot be listed")
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("not a regular file")
    return f"{readers.VERSION} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}", status.st_size


def read(path: Path, outcome: Outcome, home: str | None) -> Iterator[Entry]:
    """Fills in `outcome` as it goes. `home` names the owner of the folder that the file was found in."""
    log, ids = Log(path), set()
    try:
        for id, event in readers.reader_for(path).read(log):
            ids.add(id)
            yield id, clean(replace(event, home=home) if home and isinstance(event, Header) else event)
    except UnreadableError as error:
        outcome.refusal = str(error)
    except OSError as error:
        outcome.refusal = f"it cannot be opened: {error.strerror}"
    except Exception as error:  # one strange file must not cost a person all the others
        outcome.refusal = f"fieldlift failed on line {log.line} ({type(error).__name__}); please report this"
    outcome.sessions = sorted(map(ref, ids))
    outcome.problems = list(log.problems.values())
    if not ids and not outcome.refusal:
        outcome.refusal = "it holds no session that can be read"


def counts_only(entries: Iterator[Entry], labelling: Labelling) -> Iterator[Entry]:
    sessions: dict[str, list[Event]] = defaultdict(list)
    for id, event in entries:
        sessions[id].append(event)
    for id, events in sessions.items():
        yield from ((id, event) for event in events if isinstance(event, Header))
        yield from ((id, event) for event in without_text(Session.of(id, events), labelling))
