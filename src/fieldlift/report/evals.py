"""Eval runs: how each went and why its trials did not pass; spot checks; and the flaws of tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

from fieldlift.evals import Results, Task
from fieldlift.report import data, words
from fieldlift.report.document import Block, Bullets, Headline, Link, Note, Section, Table, address
from fieldlift.store.evals import Trial

Problems = Mapping[str, list[str]]  # by session
Flaws = Mapping[str, list[str]]  # by task


def totals(found: Results) -> dict[str, Any]:
    run = found.run
    return {
        "run_id": run.id,
        "model": run.model,
        "started": data.moment(run.started),
        "tasks": len(run.tasks),
        "repeats": run.repeats,
        "passed": found.passed,
        "failed": found.failed,
        "errors": found.errors,
        "cost": found.cost,
    }


def as_json(found: Results, problems: Problems) -> dict[str, Any]:
    return totals(found) | {
        "trials": [trial_json(each, problems.get(each.session, [])) for each in found.trials]
    }


def trial_json(trial: Trial, problems: list[str]) -> dict[str, Any]:
    return {
        "task": trial.task,
        "repeat": trial.repeat + 1,
        "session_id": trial.session,
        "passed": trial.passed,
        "error": trial.error,
        "stop": trial.stop,
        "steps": trial.steps,
        "reviewed": trial.reviewed is not None,
        "problems": problems,
    }


def table(runs: Sequence[Results]) -> Table:
    rows = [
        [
            Link(found.run.id, address("evals", found.run.id)),
            words.day(found.run.started),
            f"{len(found.run.tasks):,}" + f" × {found.run.repeats}" * (found.run.repeats > 1),
            *(
                Link(f"{count:,}", address("evals", found.run.id))
                for count in (found.passed, found.failed, found.errors)
            ),
            words.dollars(found.cost),
        ]
        for found in runs
    ]
    return Table(["Run", "Day", "Tasks", "Passed", "Failed", "Errors", "Cost"], rows)


def listing(runs: Sequence[Results]) -> list[Section]:
    return [Section("", [table(runs) if runs else "There are no runs. Try `fieldlift eval run -h`."])]


def sections(runs: Sequence[Results], problems: Problems, most: int | None) -> list[Section]:
    """`most` cuts each list of trials short."""
    found = [Section("", [*(Headline(_headline(run)) for run in runs), table(runs)])]
    for run in runs:
        failures = [trial for trial in run.trials if trial.passed is False]
        errors = [trial for trial in run.trials if trial.passed is None]
        unrun = run.planned - len(run.trials)
        never: list[Block] = [f"{words.count(unrun, 'trial')} never ran."] if unrun else []
        found += [
            Section(f"Failed by {run.run.model}", _listed(failures, problems, most)),
            Section(
                f"Errors, which do not count against {run.run.model}", _listed(errors, problems, most) + never
            ),
        ]
    return found


def passes(found: Results) -> Section:
    items = [Link(each.task, address("sessions", each.session)) for each in found.trials if each.passed]
    return Section(f"Passed by {found.run.model}", [Bullets(items)] if items else [])


def review_json(queue: Sequence[Trial], reviewed: Sequence[Trial]) -> dict[str, Any]:
    return {
        "queue": [{"run_id": trial.run, "task": trial.task, "session_id": trial.session} for trial in queue],
        "reviewed": len(reviewed),
        "overruled": len(_overruled(reviewed)),
    }


def review(reviewed: Sequence[Trial], *, was_empty: bool) -> list[Section]:
    changed = [
        f"{trial.task} ({trial.session}) now {'passes' if trial.passed else 'fails'}."
        for trial in _overruled(reviewed)
    ]
    blocks: list[Block] = ["No trial with text is left to check."] if was_empty else []
    blocks.append(f"You have checked {words.count(len(reviewed), 'trial')}, and overruled {len(changed):,}.")
    return [Section("", [*blocks, Bullets(changed)])]


def check_json(tasks: Sequence[Task], flaws: Flaws) -> dict[str, Any]:
    return {
        "tasks": len(tasks),
        "flawed": [{"task": task.id, "problems": flaws[task.id]} for task in tasks if flaws[task.id]],
        "without_solution": _without_solution(tasks),
    }


def check(tasks: Sequence[Task], flaws: Flaws) -> list[Section]:
    flawed, untried = sum(map(bool, flaws.values())), _without_solution(tasks)
    blocks: list[Block] = [
        Headline(f"{flawed or 'None'} of {words.count(len(tasks), 'task')} showed a flaw."),
        Bullets([f"{task.id}: {problem}" for task in tasks for problem in flaws[task.id]]),
        Note(f"With no solution to try: {words.listed(untried)}." if untried else "Each has a solution."),
    ]
    return [Section("", blocks)]


def _overruled(reviewed: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in reviewed if trial.reviewed != trial.scored]


def _without_solution(tasks: Sequence[Task]) -> list[str]:
    return [task.id for task in tasks if not task.solution]


def _headline(found: Results) -> str:
    scored = found.passed + found.failed
    if not scored:
        return f"{found.run.model} has no score."
    trials = words.count(
        scored, "scored " * bool(found.errors) + ("trial" if found.run.repeats > 1 else "task")
    )
    return f"{found.run.model} passed {found.passed:,} of {trials} ({words.percent(found.passed / scored)})."


def _listed(trials: Sequence[Trial], problems: Problems, most: int | None) -> list[Block]:
    items = []
    for trial in trials[:most]:
        why = ["A person failed it."] if trial.reviewed is False else problems.get(trial.session, [])
        stop = [f"Stopped by {trial.stop}"] * (trial.stop not in (None, "done"))
        text = " · ".join(stop + why[: 1 if most else None]) or trial.error or "failed"
        line = f"{trial.task} ({trial.session}): {words.excerpt(text, 160 if most else 1000)}"
        items.append(Link(line, address("sessions", trial.session)))
    more: list[Block] = [Note(f"And {len(trials) - len(items):,} more.")] if len(items) < len(trials) else []
    return [Bullets(items), *more] if items else []
