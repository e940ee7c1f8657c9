"""Log formats, one reader each, recognised by content."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fieldlift.readers import agents, benchmarks, messages, steps, streams, traces
from fieldlift.readers.agents.claude_code.records import BOOKKEEPING
from fieldlift.readers.base import Entry, Reader
from fieldlift.readers.log import Log, Problem, UnreadableError

__all__ = [
    "NO_FORMAT",
    "READERS",
    "VERSION",
    "Entry",
    "Log",
    "Problem",
    "Reader",
    "UnreadableError",
    "configured",
    "reader_for",
    "recognised",
]

# Raise it when a reader learns to get more from a file, so that known files are read again.
VERSION = 4

NO_FORMAT = "not in a format that fieldlift reads (`fieldlift doctor` lists them)"

_OTHER_PACKINGS = {
    "xz": rb"\xfd7zXZ\0",
    "bzip2": rb"BZh\d1AY&SY",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
}
_LOOK_AHEAD = 10_000  # a Claude Code file can open with a great many bookkeeping records
_BLANK = 2**16  # bytes. A small compressed file can hold minutes' worth of blank lines.
_PATIENCE = 200  # lines of something else before a log's first record


def configured(step_fields: Mapping[str, str]) -> tuple[Reader, ...]:
    """Every reader, in the order in which they are asked. The step log's goes by the person's own names."""
    step_log = steps.reader(step_fields)
    return (*agents.READERS, *benchmarks.READERS, *traces.READERS, step_log, *messages.READERS)


READERS = configured({})


def reader_for(path: Path, readers: Sequence[Reader] = READERS) -> Reader:
    """Raises UnreadableError, with the reason, if no reader knows the file or another stands for it."""
    reader = recognised(path, readers)
    if reason := benchmarks.side_file_reason(path) or reader.skip_reason(path):
        raise UnreadableError(reason)
    return reader


def recognised(path: Path, readers: Sequence[Reader]) -> Reader:
    """The reader that knows the file's format. Raises UnreadableError, with the reason, if none does."""
    if streams.is_compressed(path):
        streams.expanded_size(path)
    log, kinds = Log(path, patience=_PATIENCE), []
    for reader in readers:
        if reader.knows_head(log.head()):
            return reader
    if len(log.head()) >= _BLANK and log.head().isspace():
        raise UnreadableError(f"it opens with {_BLANK >> 10} KB of blank space")
    for name, opening in _OTHER_PACKINGS.items():
        if re.match(opening, log.head()):
            raise UnreadableError(f"it is packed with {name}; unpack it first")
    if reason := steps.table.refusal(log):
        raise UnreadableError(reason)
    for record in islice(log.records(dict[str, Any]), _LOOK_AHEAD):
        for reader in readers:
            if reader.knows_record(record):
                return reader
        kinds.append(str(record.get("type")))
    raise UnreadableError(_why_unknown(log, kinds))


def _why_unknown(log: Log, kinds: list[str]) -> str:
    """`kinds` holds the type of each record that was read."""
    if kinds and set(kinds) <= BOOKKEEPING | {"queue-operation", "attachment"}:
        return "a Claude Code file that holds no conversation"
    faults = [problem for problem in log.problems.values() if problem.skipped]
    if not kinds and not faults:
        return "the file is empty"
    if sum(problem.count for problem in faults) <= len(kinds):
        return NO_FORMAT
    if len(faults) == 1 and faults[0].count == 1 and log.head().lstrip().startswith((b"{", b"[")):
        return f"{faults[0].reason} (line {faults[0].lines[0]})"
    return "not JSON Lines (one whole JSON object on each line)"
