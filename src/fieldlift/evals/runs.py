"""Starts and resumes runs, and works through their trials."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from fieldlift.agent.threads import in_threads
from fieldlift.errors import InputError
from fieldlift.evals.rubric import JudgeError
from fieldlift.evals.tasks import Task
from fieldlift.evals.trial import TrialRunner
from fieldlift.ingest import Progress
from fieldlift.llm import Endpoint, EndpointError
from fieldlift.store import Store, evals
from fieldlift.store.evals import Run, TaskFacts, Trial

PROMPT = "--prompt"  # among a run's settings
_MISUSES = 3  # after which an endpoint that has served no trial is given up
_JUDGE = "the judge"  # which no run's id can be


def new_run(model: str, tasks: Sequence[Task], repeats: int, settings: dict[str, Any]) -> Run:
    name = re.sub(r"[^a-z0-9.]+", "-", model.rpartition("/")[2].lower())[:24].strip("-.") or "run"
    return Run(f"{name}-{secrets.token_hex(3)}", time.time(), model, repeats, settings, _facts(tasks))


def resumed(run: Run, tasks: Sequence[Task], repeats: int, settings: dict[str, Any]) -> Run:
    """A task that has changed is done again. None is dropped, and no score is mixed with unlike ones."""
    if differing := changed_settings(run.settings, settings):
        said = "; ".join(differing.values())
        raise InputError(f"The run {run.id} had other settings ({said}). Give the same, or start afresh.")
    facts = _facts(tasks)
    if not facts.keys() & run.tasks.keys():
        raise InputError(f"The run {run.id} has none of these tasks. Name its task file, or start a new run.")
    return replace(run, repeats=max(run.repeats, repeats), tasks=run.tasks | facts)


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """The settings that differ, each with a phrase that says how.

    One that an earlier release did not record counts as unchanged. But such a release had no `--prompt`.
    """
    old, new = ({PROMPT: None, **each} for each in (old, new))
    return {
        name: f"{name} {_shown(old[name])}, not {_shown(new[name])}"
        for name in old
        if name in new and old[name] != new[name]
    }


def find(store: Store, name: str) -> Run:
    """The run with this id, else this model's latest."""
    with store.reading() as db:
        runs = evals.runs(db)
    if found := [run for run in runs if run.id == name] or [run for run in runs if run.model == name]:
        return found[0]
    raise InputError(f"This store has no run or model '{name}'. `fieldlift eval show` lists the runs.")


def run_trials(
    runner: TrialRunner,
    runs: Sequence[tuple[Run, Endpoint]],
    tasks: Sequence[Task],
    concurrency: int,
    progress: Progress,
) -> EndpointError | None:
    """Does each trial that has no score yet. Returns the error of an endpoint that seems wrongly named."""
    with runner.journal.scorer.store.writing() as db:
        for run, _ in runs:
            evals.save(db, run)
        trials = [trial for run, _ in runs for trial in evals.trials(db, run)]
    scored = {(trial.run, trial.task, trial.repeat) for trial in trials if trial.passed is not None}
    # In this order the models meet the same conditions, and a run that stops early is still paired.
    jobs = [
        (run, endpoint, task, repeat)
        for repeat in range(max(run.repeats for run, _ in runs))
        for task in tasks
        for run, endpoint in runs
        if repeat < run.repeats and (run.id, task.id, repeat) not in scored
    ]
    misuses = _Misuses()

    def attempt(job: tuple[Run, Endpoint, Task, int]) -> None:
        misuses.note(*runner.attempt(*job))

    hopeful = (job for job in jobs if misuses.allow(job[0], job[2]))
    progress("Running tasks", 0, len(jobs))
    for done, _ in enumerate(in_threads(attempt, hopeful, concurrency, runner.stopping), 1):
        progress("Running tasks", done, len(jobs))
    served = misuses.served | {run for run, _, _ in scored}
    return next((error for run, error in misuses.errors.items() if run not in served), None)


class _Misuses:
    """Notices a model or a judge whose address, key or name seems wrong, so that little is spent on it."""

    def __init__(self) -> None:
        self.errors: dict[str, EndpointError] = {}  # each run's last
        self.served: set[str] = set()
        self._counts: Counter[str] = Counter()

    def note(self, trial: Trial, error: Exception | None) -> None:
        cause = error.__cause__ if isinstance(error, JudgeError) else error
        if error is None:
            self.served |= {trial.run, _JUDGE} if trial.judged else {trial.run}
        elif isinstance(cause, EndpointError) and cause.is_misuse:
            if isinstance(error, JudgeError):
                self._counts[_JUDGE] += 1
            else:
                self._counts[trial.run] += 1
                self.errors[trial.run] = cause

    def allow(self, run: Run, task: Task) -> bool:
        needed = (run.id, _JUDGE) if task.rubric else (run.id,)
        return all(each in self.served or self._counts[each] < _MISUSES for each in needed)


def _shown(setting: object) -> str:
    return "none" if setting is None else str(setting)


def _facts(tasks: Sequence[Task]) -> dict[str, TaskFacts]:
    return {task.id: TaskFacts(task.digest, bool(task.corrections)) for task in tasks}
