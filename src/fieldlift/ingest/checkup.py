"""What `fieldlift doctor` finds out about the logs. It reads the newest, and writes nothing."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from fieldlift.ingest import finding, reading
from fieldlift.ingest.files import File
from fieldlift.ingest.reading import Outcome
from fieldlift.readers import Reader
from fieldlift.readers.log import UNKNOWN

_NEWEST = 20  # logs of each agent, since a change of format shows in the newest
_BUDGET = 50 * 2**20  # bytes of them


@dataclass
class Format:
    name: str
    tells: tuple[str, ...]
    folders: list[str]  # where its agent keeps logs
    logs: int = 0  # in those folders
    checked: int = 0  # logs read just now
    unknown: Counter[str] = field(default_factory=Counter)  # records, by their type
    skipped_lines: int = 0  # for any other fault
    refused: dict[str, str] = field(default_factory=dict)  # logs in its folders, and why


def formats(readers: Sequence[Reader], stored: Mapping[int, Any]) -> list[Format]:
    """`stored` holds what earlier ingests made of each file."""
    found = {
        reader.name: Format(reader.name, reader.tells, list(map(str, reader.folders()))) for reader in readers
    }
    outcomes = {ref: msgspec.convert(outcome, Outcome) for ref, outcome in stored.items()}
    for reader in readers:
        format, paths = found[reader.name], finding.usual_logs([reader])
        format.logs = len(paths)
        for file in _newest(paths):
            outcome = outcomes[file.ref] = Outcome(refusal=file.refusal)
            if not file.refusal:
                deque(reading.read(file.path, outcome, None, readers), maxlen=0)
            format.checked += 1
            if outcome.refusal:
                format.refused[str(file.name)] = outcome.refusal
    for outcome in outcomes.values():
        if format_of_file := found.get(outcome.format or ""):
            _count_faults(format_of_file, outcome)
    return list(found.values())


def _newest(paths: Sequence[Path]) -> Iterator[File]:
    size = 0
    for path in sorted(paths, key=_changed, reverse=True)[:_NEWEST]:
        yield (file := File.at(path))
        if (size := size + file.size) > _BUDGET:
            return


def _count_faults(format: Format, outcome: Outcome) -> None:
    for problem in outcome.problems:
        if problem.reason.startswith(UNKNOWN):
            format.unknown[problem.reason.removeprefix(UNKNOWN).strip(" '")] += problem.count
        elif problem.skipped:
            format.skipped_lines += problem.count


def _changed(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
