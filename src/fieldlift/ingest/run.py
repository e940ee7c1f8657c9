"""Files to store. Every step can be repeated, so the next run completes one that was killed."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from fieldlift.ingest import archives, buckets, checkpoints, listing, packing, shipping
from fieldlift.ingest.files import File
from fieldlift.ingest.ledger import Ledger
from fieldlift.ingest.mirror import Mirror
from fieldlift.ingest.packing import Packer
from fieldlift.ingest.progress import Progress, silent
from fieldlift.ingest.report import Report
from fieldlift.ingest.scorer import Scorer
from fieldlift.ingest.workers import Pool, hired, no_pool
from fieldlift.store import Store, ref, roots

KEEP_TEXT = "keep_text"  # the store's setting: "no" once the person has asked for counts only
_NAMED_MODEL = "named_model"  # its setting that counts the models given for logs, and names the last

_HOME_STRETCH = 4 * packing.JOB_SIZE  # what came before is written while the workers still have work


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
    store, report = scorer.store, Report()
    with tempfile.TemporaryDirectory(prefix="fieldlift-") as scratch:
        found = listing.listed(paths, Path(scratch), mirror := Mirror(Path(scratch)))
        keep_text = keeps_text(store, keep_text)
        packer = Packer(
            scorer.rules, scorer.config.steps, keep_text, _naming(store, model) if model else None
        )
        ledger = Ledger(store, packer, report, mirror, team)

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


def keeps_text(store: Store, choice: bool | None = None) -> bool:
    """Whether the store keeps transcripts. It remembers a choice, if one is given."""
    if choice is not None:
        store.remember(KEEP_TEXT, "yes" if choice else "no")
    return store.setting(KEEP_TEXT) != "no"


def _naming(store: Store, model: str) -> tuple[str, int]:
    count, _, last = (store.setting(_NAMED_MODEL) or "0").partition(" ")
    naming = int(count) + (model != last)
    store.remember(_NAMED_MODEL, f"{naming} {model}")
    return model, naming


def _tally(scorer: Scorer, report: Report, changed: set[int]) -> None:
    with scorer.store.reading() as db:
        touched = set(roots(db, changed).values())
    for card in scorer.scorecards(report.refs):
        own = ref(card.id)
        report.sessions += 1
        report.changed_sessions += own in touched
        if own in touched and not card.model:
            report.without_model += bool(card.tool_calls or card.reply_marks)
        if card.mixed and len(report.warnings) < 20:
            files = ", ".join(
                str(path) for path, outcome in report.outcomes.items() if own in outcome.sessions
            )
            report.warnings.append(
                f"The id '{card.id}' seems to stand for different sessions, which were merged ({files}). "
                "Give each log its own `source`, and ingest into a new store."
            )
