"""One file to clean events, with an account of what could not be read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, filterfalse
from operator import itemgetter
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fieldlift.ingest.cleaning import cleaned, without_text
from fieldlift.ingest.files import cannot_open, side_stamp
from fieldlift.readers import READERS, Entry, Log, Problem, Reader, UnreadableError, reader_for
from fieldlift.session import Event, Header, Prompt, Session, ToolCall, stable_key
from fieldlift.signals import Labelling
from fieldlift.store import ref

_RUN_EVENTS, _RUN_BYTES = 1000, 4 * 2**20


class Outcome(Struct, omit_defaults=True):
    """What reading a file gave. It is stored, so an unchanged file is reported the same way each time."""

    sessions: list[int] = []
    problems: list[Problem] = []
    refusal: str | None = None  # why the file as a whole, or the rest of it, was skipped
    format: str | None = None  # its reader's name
    side_files: str = ""  # their stamp
    try_again: bool = False  # the refusal may not be the file's own fault


def read(
    path: Path,
    outcome: Outcome,
    home: str | None,
    readers: Sequence[Reader] = READERS,
    name: Path | None = None,
) -> Iterator[Entry]:
    """Fills in `outcome` as it goes. `home` names the owner of the folder that the file was found in."""
    return chain.from_iterable(_clean_runs(Log(path, origin=name), outcome, home, readers))


def _clean_runs(
    log: Log, outcome: Outcome, home: str | None, readers: Sequence[Reader]
) -> Iterator[list[Entry]]:
    path, ids, tools = log.path, set[str](), set[str]()
    try:
        reader = reader_for(path, readers)
        outcome.format, outcome.side_files = reader.name, side_stamp(path, reader.side_files)
        for run in _runs(reader.read(log), log):
            run = cleaned(run, tools)
            ids.update(map(itemgetter(0), run))
            yield [(id, replace(e, home=home) if type(e) is Header else e) for id, e in run] if home else run
    except UnreadableError as error:
        outcome.refusal, outcome.try_again = str(error), outcome.format is not None
    except OSError as error:
        outcome.refusal, outcome.try_again = cannot_open(error), True
    except Exception as error:  # one strange file must not cost a person all the others
        outcome.refusal = f"fieldlift failed on line {log.line} ({type(error).__name__}); please report this"
        outcome.try_again = True
    outcome.sessions = sorted(map(ref, ids))
    outcome.problems = list(log.problems.values())
    if not ids and not outcome.refusal:
        outcome.refusal = "it holds no session that can be read"


def _runs(entries: Iterator[Entry], log: Log) -> Iterator[list[Entry]]:
    """Many entries at a time, since a processor is quicker at one job repeated than at several in turn."""
    run: list[Entry] = []
    start = log.size
    try:
        for entry in entries:
            run.append(entry)
            if len(run) == _RUN_EVENTS or log.size - start > _RUN_BYTES:
                yield run
                run, start = [], log.size
    except Exception:
        yield run  # what came before a fault is kept
        raise
    yield run


def with_model(entries: Iterator[Entry], model: str, naming: int) -> Iterator[Entry]:
    """Names the model of each session that has none. A later `naming` overrules an earlier one."""
    worked, named = dict[str, None](), set()
    for id, event in entries:
        if not isinstance(event, Header | Prompt):
            worked[id] = None
        if getattr(event, "model", None):
            named.add(id)
        yield id, event
    for id in filterfalse(named.__contains__, worked):
        yield id, Header(key=stable_key(id, "named model", naming), turn=2**61 - naming, model=model)


def counts_only(entries: Iterator[Entry], labelling: Labelling) -> Iterator[Entry]:
    sessions: dict[str, list[Event]] = defaultdict(list)
    for id, event in entries:
        sessions[id].append(replace(event, arguments=None) if type(event) is ToolCall else event)
    for id, events in sessions.items():
        yield from ((id, event) for event in events if isinstance(event, Header))
        yield from ((id, event) for event in without_text(Session.of(id, events), labelling))
