"""Knows a session or an instruction that an eval set holds. A model must not be trained on its own test."""

import re
from collections.abc import Callable, Iterable, Iterator

from fieldlift.agent.transcript import HARNESS
from fieldlift.board.cards import Cards
from fieldlift.evals.tasks import Task
from fieldlift.redact import redacted
from fieldlift.stats.sample import Mask
from fieldlift.store import Store, evals, held_out, load, ref


def trials(cards: Cards) -> Mask:
    return cards.harness.where(HARNESS.__eq__) & cards.population.where("benchmark".__eq__)


def session_mark(id: str) -> int:
    return ref(f"session {id}")


def instruction_mark(text: str) -> int:
    """Blind to case, spacing and punctuation."""
    words = re.findall(r"\w+", text.casefold())
    return ref(f"instruction {' '.join(words) or text}")


def either(mark: Callable[[str], int], *texts: str) -> set[int]:
    """The marks of stored texts, as they are and as a harvested task has them."""
    return {mark(each) for text in texts for each in (text, redacted(text))}


def marks(tasks: Iterable[Task]) -> Iterator[int]:
    for task in tasks:
        yield instruction_mark(task.instruction)
        if task.source:
            yield session_mark(task.source.session)


def hold(store: Store, found: Iterable[int]) -> None:
    with store.writing() as db:
        held_out.add(db, found)


def all_marks(store: Store) -> set[int]:
    """Of every task that was harvested from this store, or run on it."""
    with store.reading() as db:
        found = held_out.read(db)
        # Runs by earlier versions left no marks, but their sessions open with the instruction.
        trials = [trial for run in evals.runs(db) for trial in evals.trials(db, run)]
        for session in {trial.digest: trial.session for trial in trials}.values():
            for family in load(db, [ref(session)]):
                if (opener := family.session.opener) and opener.text:
                    found.add(instruction_mark(opener.text))
    return found
