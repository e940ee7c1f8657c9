"""Writes batches to the store, and keeps account of the files that they came from."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from fieldlift import readers
from fieldlift.ingest import buckets
from fieldlift.ingest.files import File, side_stamp
from fieldlift.ingest.mirror import Mirror
from fieldlift.ingest.packing import Batch, Packer
from fieldlift.ingest.reading import Outcome
from fieldlift.ingest.report import Report
from fieldlift.session import stable_key
from fieldlift.store import Store, files, scorecards
from fieldlift.store.appending import deliver

_FEWEST, _MOST = 10_000, 200_000  # events in one transaction


class Ledger:
    """Which files the store has seen. One is marked along with its last events, never sooner."""

    def __init__(
        self, store: Store, packer: Packer, report: Report, mirror: Mirror, team: Path | None
    ) -> None:
        self.readers = readers.configured(packer.step_fields)
        self.sessions: set[int] = set()  # that changed
        self.people: set[str] = set()
        self._store, self._report, self._mirror, self._team = store, report, mirror, team
        self._side_files = {reader.name: reader.side_files for reader in self.readers}
        names, fields = list(self._side_files), sorted(packer.step_fields.items())
        self._options = stable_key(readers.VERSION, names, fields, packer.keep_text, packer.model)
        self._batches: list[Batch] = []
        self._from_buckets: list[tuple[File, Outcome]] = []  # since archives were last marked
        self._held = self._written = 0  # events

    def changed(self, found: Sequence[File]) -> list[File]:
        """The files to read. The others go straight into the report."""
        with self._store.reading() as db:
            known = files.read(db, (file.ref for file in found if file.place))
        pending = []
        for file in found:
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
        if self._held >= min(max(self._written, _FEWEST), _MOST):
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
                scorecards.save(db, stubs, [batch.cards[parcel.ref] for parcel in scored])
                records = {}
                for file, outcome in batch.outcomes:
                    self._tell(file, outcome)
                    if file.place and not outcome.try_again:
                        records[file.ref] = self._stamp(file, outcome), msgspec.to_builtins(outcome)
                files.save(db, records)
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
            files.save(db, records)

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
