"""Joins launches to the logs that they left. A log that could be another's is never joined."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from fieldlift import store
from fieldlift.experiments import definition, registry
from fieldlift.experiments.launches import HEARTBEAT, Launch, folder_key
from fieldlift.ingest import Scorer, ingest
from fieldlift.ingest.finding import usual_logs
from fieldlift.intake.saving import Saver
from fieldlift.launcher.outbox import Note, Outbox
from fieldlift.readers import Entry
from fieldlift.session import Check, Scorecard, names, stable_key
from fieldlift.store import schema
from fieldlift.store.database import upsert

_SLACK = 1  # second
_KEPT = 7 * 86_400  # how long a note waits for its log, so that the working tree can go with it


@dataclass(frozen=True)
class _Log:
    card: Scorecard
    folder: str

    @property
    def span(self) -> tuple[float, float]:
        return self.card.started or 0.0, self.card.ended or 0.0

    def overlaps(self, other: "_Log") -> bool:
        return max(self.span[0], other.span[0]) + _SLACK < min(self.span[1], other.span[1])


def collect(scorer: Scorer, experiment: str) -> None:
    """Reads the agents' logs that changed since the experiment's first launch, and joins them."""
    box = outbox(scorer)
    # Whoever only looks at a team's experiment has not offered the team their own logs.
    if scorer.store.is_shared and not box.was_used():
        return
    with scorer.store.reading() as db:
        launches = registry.launches(db) + [note.launch for note in box.notes()]
    if starts := [
        each.started for each in launches if each.assignment and each.assignment.experiment == experiment
    ]:
        since = min(starts) - _SLACK
        # A database's own time does not change while its journal does.
        changed = [f for f in usual_logs() if f.suffix == ".db" or (f.exists() and f.stat().st_mtime > since)]
        if changed:
            ingest(scorer, changed)
        join(scorer)


def join(scorer: Scorer) -> None:
    """Takes in the launcher's notes, and gives each stored log of a launch that launch's draw."""
    box = outbox(scorer)
    notes = {note.launch.id: note for note in box.notes()}
    with scorer.store.reading() as db:
        launches = {launch.id: launch for launch in registry.launches(db)}
    if not (notes or launches):
        return
    before = {id: msgspec.json.encode(launch) for id, launch in launches.items()}
    for id, note in notes.items():
        note.launch.sessions = launches[id].sessions if id in launches else []
        launches[id] = note.launch
    joined = list(_match(scorer, list(launches.values())))
    entries = [*_draws(scorer, joined), *_trees(list(notes.values()))]
    rows = [
        {"id": id, "started": launch.started, "launch": launch}
        for id, launch in launches.items()
        if before.get(id) != msgspec.json.encode(launch)
    ]
    if rows or entries:
        prepared = Saver(scorer).prepare(entries)
        with scorer.store.writing() as db:
            store.append(db, prepared)
            upsert(db, schema.launches, rows)
        scorer.refresh()
    for launch in (note.launch for note in notes.values()):
        is_done = launch.has_ended and (launch.sessions or not notes[launch.id].tree)
        if is_done or time.time() - launch.alive > _KEPT:
            box.remove(launch)


def outbox(scorer: Scorer) -> Outbox:
    return Outbox(str(scorer.store.name))


def _match(scorer: Scorer, launches: list[Launch]) -> Iterator[tuple[Launch, str]]:
    """Fills in each launch's sessions, and yields the ones that are new."""
    named = {store.ref(launch.session) for launch in launches if launch.session and not launch.sessions}
    known = {store.ref(id) for launch in launches for id in launch.sessions}
    unclaimed = _unclaimed(scorer, launches)
    cards = {card.id: card for card in scorer.scorecards(named | known | set(map(store.ref, unclaimed)))}
    logs = {id: _Log(card, unclaimed.get(id, "")) for id, card in cards.items()}
    for launch in launches:
        launch.is_ambiguous = False
        if launch.session in logs and not launch.sessions:
            launch.sessions = [launch.session]
            yield launch, launch.session
    taken = {id for launch in launches for id in launch.sessions}
    waiting = sorted((logs[id] for id in unclaimed.keys() & logs.keys() - taken), key=lambda log: log.span)
    for log in waiting:
        possible = _could_have_left(log, launches)
        # An agent holds one conversation at a time.
        free = [
            each for each in possible if not any(log.overlaps(logs[i]) for i in each.sessions if i in logs)
        ]
        if len(free) == 1 and _fits(free[0], log, logs) and not _has_rival(free[0], log, waiting, launches):
            free[0].sessions = [*free[0].sessions, log.card.id]
            yield free[0], log.card.id
        else:
            for launch in free or possible:
                launch.is_ambiguous = True


def _could_have_left(log: _Log, launches: list[Launch]) -> list[Launch]:
    """The slack counts only if no launch fits without it, or launches in a row would share their logs."""
    alike = [
        each for each in launches if each.folder == log.folder and each.harness in (None, log.card.harness)
    ]
    start = log.span[0]
    latest = start + start.is_integer()  # a time in whole seconds may have been rounded down
    exact = [each for each in alike if each.started <= latest and start <= _end(each)]
    return exact or [each for each in alike if _was_running(each, start)]


def _was_running(launch: Launch, time: float) -> bool:
    return launch.started - _SLACK <= time <= _end(launch) + _SLACK


def _end(launch: Launch) -> float:
    return launch.alive + (0 if launch.has_ended else HEARTBEAT)


def _has_rival(launch: Launch, log: _Log, waiting: list[_Log], launches: list[Launch]) -> bool:
    """The person may also have started the agent by hand, in the same folder and at the same time."""
    others = (other for other in waiting if other is not log and other.overlaps(log))
    return any(_could_have_left(other, launches) == [launch] for other in others)


def _fits(launch: Launch, log: _Log, logs: dict[str, _Log]) -> bool:
    if not (launch.sessions or launch.is_preset or launch.is_resumed):
        return True
    # A later conversation in the same process starts on a model that the process was using.
    used = [model for id in launch.sessions if id in logs for model in logs[id].card.models]
    used += [launch.assignment.model] if launch.assignment and launch.assignment.model else []
    return not (used and log.card.model) or any(names.resolves(model, log.card.model or "") for model in used)


def _unclaimed(scorer: Scorer, launches: list[Launch]) -> dict[str, str]:
    """The sessions with no draw that began while some launch ran, and the hashes of their folders."""
    cards = schema.scorecards.c
    first, last = min(each.started for each in launches), max(each.alive for each in launches)
    query = sa.select(cards.id, cards.started, cards.folder).where(
        cards.assignment.is_(None), cards.started.between(first - _SLACK, last + HEARTBEAT + _SLACK)
    )
    taken = {id for launch in launches for id in launch.sessions}
    by_project: dict[str, list[Launch]] = defaultdict(list)
    for launch in launches:
        by_project[launch.project].append(launch)
    with scorer.store.reading() as db:
        refs = [
            store.ref(id)
            for id, started, folder in db.execute(query.where(cards.folder.is_not(None)))
            if id not in taken and any(_was_running(each, started) for each in by_project[folder_key(folder)])
        ]
        # A scorecard's folder lacks its worktree suffix, and parallel agents often differ only in that.
        sessions = (family.session for ref in refs for family in store.load(db, [ref]))
        return {each.id: folder_key(each.header.folder or "") for each in sessions}


def _draws(scorer: Scorer, joined: list[tuple[Launch, str]]) -> Iterator[Entry]:
    experiments = {each.name: each for each in registry.every(scorer.store)} if joined else {}
    for launch, id in joined:
        if (draw := launch.assignment) and draw.experiment in experiments:
            yield id, definition.header(id, draw, experiments[draw.experiment].arm(draw.arm), "api")


def _trees(notes: list[Note]) -> Iterator[Entry]:
    for note in notes:
        if note.tree and note.launch.sessions:
            launch, state = note.launch, {"git": note.tree}
            yield (
                launch.sessions[-1],
                Check(key=stable_key(launch.id, "tree"), turn=2**60, via="api", state=state),
            )
