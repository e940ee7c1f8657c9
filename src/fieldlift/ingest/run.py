"""Files to store. Every step can be repeated, so the next run completes one that was killed."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from fieldlift import readers, store
from fieldlift.ingest import archives, buckets, checkpoints, listing, packing, shipping
from fieldlift.ingest.files import File, side_stamp
from fieldlift.ingest.mirror import Mirror
from fieldlift.ingest.packing import Batch, Packer
from fieldlift.ingest.progress import Progress, silent
from fieldlift.ingest.reading import Outcome
from fieldlift.ingest.scorer import Scorer
from fieldlift.ingest.workers import Pool, hired, no_pool
from fieldlift.session import stable_key
from fieldlift.store import Store
from fieldlift.store.appending import deliver

KEEP_TEXT = "keep_text"  # the store's setting: "no" once the person has asked for counts only
_NAMED_MODEL = "named_model"  # its setting that counts the models given for logs, and names the last

_FEWEST, _MOST = 40_000, 200_000  # events in one transaction
_HOME_STRETCH = 2 * packing.JOB_SIZE  # what came before is written while the workers still have work


@dataclass
class Report:
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    unchanged_files: int = 0
    sessions: int = 0  # in these files, new or not
    changed_sessions: int = 0
    without_model: int = 0
    people: set[str] = field(default_factory=set)  # those named by a team's subfolders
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
    team: Path | None = None,
    model: str | None = None,
    keep_text: bool | None = None,
    progress: Progress = silent,
    pool: Pool = no_pool,
) -> Report:
    """Reads what is new under the paths, or in the agents' usual folders, and scores it.

    `team` is a folder or archive with a subfolder for each person. `model` is for logs that name none.
    """
    home, report = scorer.store, Report()
    with tempfile.TemporaryDirectory(prefix="fieldlift-") as scratch:
        found = listing.listed(paths, Path(scratch), mirror := Mirror(Path(scratch)))
        keep_text = keeps_text(home, keep_text)
        packer = Packer(scorer.rules, scorer.config.steps, keep_text, _naming(home, model) if model else None)
        ledger = _Ledger(home, packer, report, mirror, team)

        def owned(files: Sequence[File]) -> list[File]:
            files = listing.with_people(files, team) if team else files
            return [replace(file, person=person) if person else file for file in files]

        def jobs_for(files: Sequence[File], folder: Path) -> list[list[File]]:
            inner = [each for file in files for each in archives.unpacked(file, folder, ledger.readers)]
            return packing.jobs(ledger.changed(owned(checkpoints.checked_out(inner))))

        def rounds() -> Iterator[list[list[File]]]:
            yield jobs
            for files in mirror.rounds(objects, ledger.readers):
                with tempfile.TemporaryDirectory(dir=scratch) as folder:
                    yield jobs_for(files, Path(folder))
                ledger.mark_archives(files)

        # Only a file that changed is downloaded, or opened to see whether it is an archive.
        changed = ledger.changed(owned(found))
        objects = [file for file in changed if buckets.is_url(file.name)]
        jobs = jobs_for([file for file in changed if not buckets.is_url(file.name)], Path(scratch))

        scorer.adopt_rules()
        planned = jobs + packing.jobs(objects)
        total, done = sum(file.size for job in planned for file in job), 0
        with hired(pool, min(len(planned), total // packing.JOB_SIZE)) as workers:
            for due in rounds():
                sent = shipping.shipments(due, ledger.readers) if workers.are_remote else due
                for batch in workers.each(partial(shipping.unloaded, packer.batches), sent):
                    ledger.add(batch)
                    before, done = done, done + sum(file.size for file, _ in batch.outcomes)
                    if before < total - _HOME_STRETCH <= done:
                        ledger.flush()
                    progress("Reading logs", min(done, total), total)
                ledger.flush()
            scorer.refresh(progress, workers=workers)
    report.people = ledger.people if team else set()
    _tally(scorer, report, ledger.sessions)
    return report


def keeps_text(home: Store, choice: bool | None = None) -> bool:
    """Whether the store keeps transcripts. It remembers a choice, if one is given."""
    if choice is not None:
        home.remember(KEEP_TEXT, "yes" if choice else "no")
    return home.setting(KEEP_TEXT) != "no"


class _Ledger:
    """Which files the store has seen. One is marked along with its last events, never sooner."""

    def __init__(
        self, home: Store, packer: Packer, report: Report, mirror: Mirror, team: Path | None
    ) -> None:
        self.readers = readers.configured(packer.step_fields)
        self.sessions: set[int] = set()  # that changed
        self.people: set[str] = set()
        self._store, self._report, self._mirror, self._team = home, report, mirror, team
        self._side_files = {reader.name: reader.side_files for reader in self.readers}
        names, fields = list(self._side_files), sorted(packer.step_fields.items())
        self._options = stable_key(readers.VERSION, names, fields, packer.keep_text, packer.model)
        self._batches: list[Batch] = []
        self._from_buckets: list[tuple[File, Outcome]] = []  # since archives were last marked
        self._held = self._written = 0  # events

    def changed(self, files: Sequence[File]) -> list[File]:
        """The files to read. The others go straight into the report."""
        with self._store.reading() as db:
            known = store.files.read(db, (file.ref for file in files if file.place))
        pending = []
        for file in files:
            stamp, stored = known.get(file.ref, ("", {}))
            outcome = msgspec.convert(stored, Outcome)
            if file.refusal:
                self._tell(file, Outcome(refusal=file.refusal))
            elif stamp == self._stamp(file, outcome) and self._has_same_side_files(file, outcome):
                self._tell(file, outcome)
                self._report.unchanged_files += not outcome.refusal
            else:
                pending.append(file)
        return pending

    def add(self, batch: Batch) -> None:
        # Storing costs much the same for few parcels as for many, but takes only one a session.
        if self._batches and self._batches[-1].refs.isdisjoint(batch.refs):
            self._batches[-1] += batch
        else:
            self._batches.append(batch)
        self._held += sum(len(parcel.versions) for parcel in batch.parcels)
        # A transaction rewrites much of the index of events, so they grow with it.
        if self._held >= min(max(self._written // 4, _FEWEST), _MOST):
            self.flush()

    def flush(self) -> None:
        if not self._batches:
            return
        with self._store.writing() as db:
            for batch in self._batches:
                changed, alone = deliver(db, batch.parcels)
                self.sessions |= changed
                scored = [p for p in batch.parcels if p.ref in alone and p.ref in batch.cards]
                stubs = [parcel.stub() for parcel in scored]
                store.scorecards.save(db, stubs, [batch.cards[parcel.ref] for parcel in scored])
                records = {}
                for file, outcome in batch.outcomes:
                    self._tell(file, outcome)
                    if file.place and not outcome.try_again:
                        records[file.ref] = self._stamp(file, outcome), msgspec.to_builtins(outcome)
                store.files.save(db, records)
        self._batches, self._held, self._written = [], 0, self._written + self._held

    def mark_archives(self, objects: Sequence[File]) -> None:
        """One in a bucket is marked as a whole, since a look at its members would take a download."""
        told, self._from_buckets = self._from_buckets, []
        plain = {file.place for file, _ in told}
        whole = {file.name: (file, list[Outcome]()) for file in objects if file.place not in plain}
        for member, outcome in told if whole else ():
            if archive := next(filter(whole.__contains__, (member.name, *member.name.parents)), None):
                whole[archive][1].append(outcome)
        records = {}
        for file, members in whole.values():
            outcome = Outcome(sorted({session for member in members for session in member.sessions}))
            if outcome.sessions and not any(member.try_again for member in members):
                records[file.ref] = self._stamp(file, outcome), msgspec.to_builtins(outcome)
        with self._store.writing() as db:
            store.files.save(db, records)

    def _stamp(self, file: File, outcome: Outcome) -> str:
        stamp = stable_key(file.stamp, file.person, self._options)
        if not buckets.is_url(file.name):
            return stamp
        # The team says whose an archive's members are.
        sides = self._mirror.side_stamp(file, self._side_files.get(outcome.format or "", ()))
        return stable_key(stamp, self._team, sides)

    def _has_same_side_files(self, file: File, outcome: Outcome) -> bool:
        """Those in an archive change only with the archive."""
        patterns = self._side_files.get(outcome.format or "", ())
        return file.path != file.name or outcome.side_files == side_stamp(file.path, patterns)

    def _tell(self, file: File, outcome: Outcome) -> None:
        self._report.outcomes[file.name] = outcome
        if buckets.is_url(file.name):
            self._from_buckets.append((file, outcome))
        if file.person and outcome.sessions:
            self.people.add(file.person)


def _naming(home: Store, model: str) -> tuple[str, int]:
    count, _, last = (home.setting(_NAMED_MODEL) or "0").partition(" ")
    naming = int(count) + (model != last)
    home.remember(_NAMED_MODEL, f"{naming} {model}")
    return model, naming


def _tally(scorer: Scorer, report: Report, changed: set[int]) -> None:
    with scorer.store.reading() as db:
        touched = set(store.roots(db, changed).values())
    for card in scorer.scorecards(report.refs):
        ref = store.ref(card.id)
        report.sessions += 1
        report.changed_sessions += ref in touched
        if ref in touched and not card.model:
            report.without_model += bool(card.tool_calls or card.reply_marks)
        if card.mixed and len(report.warnings) < 20:
            files = ", ".join(
                str(path) for path, outcome in report.outcomes.items() if ref in outcome.sessions
            )
            report.warnings.append(
                f"The id '{card.id}' seems to stand for different sessions, which were merged ({files}). "
                "Give each log its own `source`, and ingest into a new store."
            )
