"""The queue of trials for a person to check. Their verdict replaces that of the rules and the judge."""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fieldlift.evals import results, rubric
from fieldlift.ingest import Scorer
from fieldlift.opinions.blinding import hide, own_names
from fieldlift.session import Check, Prompt, Session, stable_key
from fieldlift.store import Store, append, evals
from fieldlift.store.evals import Trial


def queue(trials: Sequence[Trial]) -> list[Trial]:
    """Those that a judge scored come first. Otherwise the order is random, and the same each time."""
    waiting = [trial for trial in trials if trial.scored is not None and trial.reviewed is None]
    return sorted(waiting, key=lambda trial: (not trial.judged, stable_key(trial.session)))


def readable(scorer: Scorer, trials: Sequence[Trial]) -> Iterator[tuple[Trial, Session]]:
    """The queue without the trials that were forgotten or kept without text. Each is read when it is due."""
    for trial in queue(trials):
        session = results.sessions(scorer, [trial]).get(trial.session)
        if session and any(prompt.text for prompt in session.each(Prompt)):
            yield trial, session


def lines(session: Session) -> list[tuple[str, str]]:
    """What the person reads: who said what, and the rubric. A command can name its author too."""
    asked = results.findings(session).get("rubric")
    names = own_names(session)
    said = [(who, text if who == "user" else hide(text, names)) for who, text in rubric.lines(session)]
    return [*said, *([("rubric", asked)] if asked else [])]


def record(store: Store, trial: Trial, *, passed: bool) -> None:
    now = time.time()
    check = Check(key=stable_key(trial.session, "review", now), time=now, via="api", passed=passed)
    with store.writing() as db:
        append(db, [(trial.session, check)])
        evals.save(db, replace(trial, reviewed=passed))
