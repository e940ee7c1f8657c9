"""Keeps the store's lessons up to date. Whoever needs them does this, so an ingest never waits for it."""

import msgspec
from msgspec import Struct

from fieldlift import redact, store
from fieldlift.flywheel import passages
from fieldlift.flywheel.lessons import VERSION, Lesson, lessons_of
from fieldlift.ingest import Progress, Scorer, silent
from fieldlift.session import FAILED, VERDICTS, Mark, Scorecard, stable_key
from fieldlift.store.database import batches

COLLECTED = "lessons_collected"  # the setting that says from which scorecards, and by which rules

_BATCH = 100
_FAILURES = {VERDICTS.index(verdict) for verdict in FAILED}


class Entry(Struct, frozen=True, array_like=True):
    """A lesson as it is stored."""

    lesson: Lesson
    bag: str  # as `passages.bag` gives it
    views: list[list[str]] = []  # as `passages.views` gives them; older rows have none


def collect(scorer: Scorer, progress: Progress = silent) -> int:
    """Extracts lessons from the sessions that changed, and returns how many sessions that was."""
    home = scorer.store
    rules = stable_key(VERSION, redact.version(), scorer.labelling.version)
    with home.reading() as db:
        edition = stable_key(rules, store.scorecards.edition(db))
    if home.setting(COLLECTED) == edition:
        return 0
    with home.reading() as db:
        known, chunks = store.lessons.stamps(db), store.lessons.last_chunks(db)
    # A scorecard holds every verdict on its session, so it changes with any review or relabelling.
    stamps = {
        (ref := store.ref(card.id)): stable_key(rules, chunks.get(ref), msgspec.json.encode(card))
        for card in scorer.scorecards()
        if _may_teach(card)
    }
    changed = [ref for ref, stamp in stamps.items() if known.get(ref) != stamp]
    if gone := known.keys() - stamps.keys():
        with home.writing() as db:
            store.lessons.remove(db, gone)
    for number, batch in enumerate(batches(changed, _BATCH)):
        progress("Finding lessons", number * _BATCH, len(changed))
        found = {store.ref(item.session.id): lessons_of(item) for item in scorer.labelled(batch)}
        packed = {ref: (stamps[ref], _packed(found[ref])) for ref in batch if ref in found}
        with home.writing() as db:
            store.lessons.save(db, packed)
    home.remember(COLLECTED, edition)
    return len(changed)


def entries(home: store.Store) -> list[Entry]:
    """Every stored lesson, the newest first."""
    decoder = msgspec.json.Decoder(list[Entry])
    with home.reading() as db:
        found = [entry for data in store.lessons.read(db) for entry in decoder.decode(data)]
    found = [entry if entry.views else _entry(entry.lesson) for entry in found]
    return sorted(found, key=lambda entry: -(entry.lesson.time or 0))


def _may_teach(card: Scorecard) -> bool:
    corrected = any(mark & Mark.CORRECTION.value for mark in card.reply_marks)
    return corrected or not _FAILURES.isdisjoint(card.call_marks)


def _packed(lessons: list[Lesson]) -> bytes:
    return msgspec.json.encode([_entry(lesson) for lesson in lessons])


def _entry(lesson: Lesson) -> Entry:
    return Entry(lesson, passages.bag(lesson), passages.views(lesson))
