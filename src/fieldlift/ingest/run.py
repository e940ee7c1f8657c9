"""Files to store. Every step can be repeated, so the next run completes one that was killed."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from fieldlift import store
from fieldlift.ingest import reading
from fieldlift.ingest.finding import find, usual_folders
from fieldlift.ingest.progress import Progress, silent
from fieldlift.ingest.reading import Outcome
from fieldlift.ingest.scorer import Scorer
from fieldlift.readers import Entry, UnreadableError
from fieldlift.store import Store

KEEP_TEXT = "keep_text"  # the store's setting: "no" once the person has asked for counts only

_BATCH = 10_000  # events in one transaction


@dataclass
class Report:
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    unchanged_files: int = 0
    sessions: int = 0  # in these files, new or not
    changed_sessions: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def refs(self) -> set[int]:
        return {session for outcome in self.outcomes.values() for session in outcome.sessions}

    @property
    def skipped_files(self) -> dict[Path, str]:
        return {path: outcome.refusal for path, outcome in self.outcomes.items() if outcome.refusal}

    @property
    def files(self) -> int:
        return len(self.outcomes) - len(self.skipped_files)

    @property
    def skipped_lines(self) -> int:
        problems = (problem for outcome in self.outcomes.values() for problem in outcome.problems)
        return sum(problem.count for problem in problems if problem.skipped)


def ingest(
    scorer: Scorer,
    paths: Sequence[Path],
    *,
    person: str | None = None,
    keep_text: bool | None = None,
    progress: Progress = silent,
) -> Report:
    """Reads what is new under the paths, or in the agents' usual folders, and scores it."""
    home, found = scorer.store, find(paths)
    if keep_text is not None:
        home.remember(KEEP_TEXT, "yes" if keep_text else "no")
    keep_text = home.setting(KEEP_TEXT) != "no"
    report, writer = Report(), _Writer(home, person)
    pending = _changed_files(home, found, f"{keep_text} {store.ref(person or '')}", report)

    own_folders = [Path(os.path.realpath(folder)) for folder in usual_folders()]
    total, done = sum(size for *_, size in pending), 0
    for path, stamp, size in pending:
        progress("Reading logs", done, total)
        done += size
        real = Path(os.path.realpath(path))
        owner = Path.home().name if any(real.is_relative_to(folder) for folder in own_folders) else None
        outcome = report.outcomes[path] = Outcome()
        entries = reading.read(path, outcome, owner)
        writer.add(entries if keep_text else reading.counts_only(entries, scorer.labelling))
        if outcome.sessions and not outcome.refusal:
            writer.files[_file_ref(path)] = stamp, msgspec.to_builtins(outcome)
    writer.flush()

    scorer.refresh(progress)
    _tally(scorer, report, writer.changed)
    return report


class _Writer:
    """A file is marked as read in the same transaction as its last events, never sooner."""

    def __init__(self, home: Store, person: str | None) -> None:
        self._store, self._person = home, person
        self._entries: list[Entry] = []
        self.files: dict[int, store.files.Record] = {}
        self.changed: set[int] = set()

    def add(self, entries: Iterator[Entry]) -> None:
        for entry in entries:
            self._entries.append(entry)
            if len(self._entries) >= _BATCH:
                self.flush()

    def flush(self) -> None:
        if self._entries or self.files:
            with self._store.writing() as db:
                self.changed |= store.append(db, self._entries, self._person)
                store.files.save(db, self.files)
            self._entries, self.files = [], {}


def _file_ref(path: Path) -> int:
    return store.ref(os.fsencode(os.path.realpath(path)).hex())


def _changed_files(
    home: Store, paths: list[Path], options: str, report: Report
) -> list[tuple[Path, str, int]]:
    """The files to read, with their stamps and sizes. The others go straight into the report."""
    refs = {path: _file_ref(path) for path in paths}
    with home.reading() as db:
        known = store.files.read(db, refs.values())
    pending = []
    for path, ref in refs.items():
        try:
            stamp, size = reading.stamp(path)
        except UnreadableError as error:
            report.outcomes[path] = Outcome(refusal=str(error))
            continue
        if ref in known and known[ref][0] == f"{stamp} {options}":
            report.outcomes[path] = msgspec.convert(known[ref][1], Outcome)
            report.unchanged_files += 1
        else:
            pending.append((path, f"{stamp} {options}", size))
    return pending


def _tally(scorer: Scorer, report: Report, changed: set[int]) -> None:
    with scorer.store.reading() as db:
        touched = set(store.roots(db, changed).values())
    for card in scorer.scorecards(report.refs):
        ref = store.ref(card.id)
        report.sessions += 1
        report.changed_sessions += ref in touched
        if card.mixed and len(report.warnings) < 20:
            files = ", ".join(
                str(path) for path, outcome in report.outcomes.items() if ref in outcome.sessions
            )
            report.warnings.append(
                f"The id '{card.id}' seems to stand for different sessions, which were merged ({files}). "
                "Give each log its own `source`, and ingest into a new store."
            )
