"""Whose fault a failed task was: whatever had to change before it passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb
from typing import Literal

from fieldlift.errors import InputError
from fieldlift.evals.results import Results
from fieldlift.evals.runs import PROMPT, changed_settings
from fieldlift.session import VERDICTS
from fieldlift.store.evals import Run

Cause = Literal["model", "prompt", "environment", "chance", "mixed", "unsolved", "untested"]

_SURROUNDINGS = VERDICTS.index("environment")


@dataclass(frozen=True)
class Blame:
    task: str
    causes: tuple[Cause, ...]  # several, if either of two changes is enough
    is_sure: bool  # chance would seldom split the passes so
    scores: Sequence[tuple[int, int]]  # each run's passes and scored trials


def blame(failed: Results, replays: Sequence[Results]) -> Iterator[Blame]:
    """For each task that the first run did not always pass."""
    if not any(_has(replay, failed, task) for replay in replays for task in failed.run.tasks):
        raise InputError(f"No other run has a task of {failed.run.id} as it was. Run the same tasks again.")
    for task in failed.run.tasks:
        if any(trial.task == task and not trial.passed for trial in failed.trials):
            scores = [
                (run.passes(task), len(run.scored.get(task, ()))) if _has(run, failed, task) else (0, 0)
                for run in (failed, *replays)
            ]
            yield Blame(task, *_causes(task, failed, replays, scores), scores)


def change(old: Run, new: Run) -> Cause:
    """What differs between two runs. Any other setting, such as the image or a budget, is the environment."""
    names = set(changed_settings(old.settings, new.settings))
    differs: dict[Cause, object] = {
        "model": old.model != new.model,
        "prompt": PROMPT in names,
        "environment": names - {PROMPT},
    }
    found = [cause for cause, does in differs.items() if does]
    return "mixed" if found[1:] else found[0] if found else "chance"


def _has(run: Results, other: Results, task: str) -> bool:
    return task in run.run.tasks and run.run.tasks[task].digest == other.run.tasks[task].digest


def _causes(
    task: str, failed: Results, replays: Sequence[Results], scores: Sequence[tuple[int, int]]
) -> tuple[tuple[Cause, ...], bool]:
    (passes, trials), *others = scores
    if passes == trials:  # so what went wrong had no score
        errors = {trial.error for trial in failed.trials if trial.task == task}
        return (("environment",), True) if errors & {"setup", "sandbox"} else (("untested",), False)
    fixed_by: dict[Cause, bool] = {}
    for replay, (won, tried) in zip(replays, others, strict=True):
        if won:
            cause = change(failed.run, replay.run)
            # Fisher's exact test: how often chance puts every pass into the replay.
            fixed_by[cause] = fixed_by.get(cause, False) or 20 * comb(tried, won) <= comb(tried + trials, won)
    if passes or "chance" in fixed_by:
        return ("chance",), False
    if single := [cause for cause in fixed_by if cause != "mixed"]:
        return tuple(single), all(fixed_by[cause] for cause in single)
    if fixed_by:
        return ("mixed",), False
    if all(_met_outage(run, task) for run in (failed, *replays) if _has(run, failed, task)):
        return ("environment",), False
    return ("unsolved" if any(tried for _, tried in others) else "untested",), False


def _met_outage(run: Results, task: str) -> bool:
    """Whether in each trial a command failed for its surroundings, such as a network that was down."""
    cards = [run.cards.get(trial.session) for trial in run.scored.get(task, ())]
    return all(card and _SURROUNDINGS in card.call_marks for card in cards)
