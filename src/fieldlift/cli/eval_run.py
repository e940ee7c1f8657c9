"""`fieldlift eval run`."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fieldlift import locations
from fieldlift.agent import Journal, Pricing
from fieldlift.cli import calling, options, output, sources
from fieldlift.cli.sandboxing import Sandboxing
from fieldlift.errors import InputError
from fieldlift.evals import Task, TrialRunner, held_out, playing, results, runs, task_set
from fieldlift.evals.stage import Opener
from fieldlift.ingest.workers import ClusterError, Workers, at_scheduler, hired
from fieldlift.llm import KEY_VARIABLES, Endpoint, EndpointError
from fieldlift.report import evals as report
from fieldlift.report import words
from fieldlift.report.document import Block, Command, Section
from fieldlift.sandbox import open_sandbox
from fieldlift.session import stable_key
from fieldlift.store import Store
from fieldlift.store.evals import Run

_SHOWN = 8  # failures, and errors
_INTERRUPTED = 130

Tasks = Annotated[
    str,
    Argument(metavar="TASKS", help="JSON Lines, YAML, a folder of YAML, or `starter` for the shipped tasks."),
]
Only = Annotated[list[str] | None, Option("--only", metavar="NAME", help="Just this task or category.")]
Concurrency = Annotated[int, Option("--concurrency", metavar="N", min=1, max=256, help="Tasks at once.")]


@dataclass(frozen=True)
class Judging:
    judge: Annotated[
        str | None, Option("--judge", metavar="MODEL", help="Grades the rubrics.", rich_help_panel="Judge")
    ] = None
    judge_url: Annotated[
        str | None,
        Option(
            "--judge-url",
            metavar="URL",
            help="Its endpoint, if another. FIELDLIFT_JUDGE_API_KEY then holds the key.",
            rich_help_panel="Judge",
        ),
    ] = None

    def endpoint(self, base_url: str) -> Endpoint | None:
        # A key that was meant for one endpoint is never sent to another.
        keys = KEY_VARIABLES if self.judge_url in (None, base_url) else ("FIELDLIFT_JUDGE_API_KEY",)
        return Endpoint(self.judge, self.judge_url or base_url, key_variables=keys) if self.judge else None


def command(
    name: Tasks,
    base_url: calling.BaseUrl,
    budgeting: calling.Budgeting,
    judging: Judging,
    sandboxing: Sandboxing,
    models: Annotated[
        list[str] | None, Option("--model", metavar="MODEL", help="Repeat it for a run of each.")
    ] = None,
    repeats: Annotated[int, Option("--repeats", metavar="N", min=1, max=1000, help="Of each task.")] = 1,
    concurrency: Concurrency = 4,
    only: Only = None,
    prompt: Annotated[
        Path | None,
        Option("--prompt", metavar="FILE", help="Said before each instruction, like an AGENTS.md."),
    ] = None,
    resume: Annotated[
        list[str] | None, Option("--resume", metavar="RUN", help="Go on with this run, and retry its errors.")
    ] = None,
    scheduler: options.Scheduler = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Run models on a set of tasks, and score them.

    Example: `fieldlift eval run starter --model old --model new --base-url http://localhost:8000/v1`
    """
    if not (options.listed(models) or options.listed(resume)):
        raise InputError("Name a model with --model, or a run to go on with by --resume.")
    tasks, budget = task_set(name, options.listed(only), name_drafts), budgeting.budget()
    if not judging.judge and (graded := next((task.id for task in tasks if task.rubric), None)):
        raise InputError(f"The task '{graded}' has a rubric. Name a model to grade it with --judge MODEL.")
    timeout, guidance = sandboxing.settings.timeout, _read_prompt(prompt) if prompt else ""
    settings = {
        "--max-steps": budget.steps,
        "--max-time": f"{budget.seconds:g}s",
        "--max-cost": budget.cost,
        "--retries": budget.retries,
        "--judge": judging.judge,
        runs.PROMPT: stable_key(guidance)[:8] if guidance else None,
        **sandboxing.conditions,
    }
    with sources.opened(store) as source, ExitStack() as stack:
        scorer = source.scorer
        chosen = _runs(scorer.store, options.listed(models), options.listed(resume), tasks, repeats, settings)
        pricing = Pricing(scorer.config)
        if budget.cost is not None:
            for run in chosen:
                pricing.require(run.model, "--max-cost")
        connect = partial(Endpoint, base_url=base_url, timeout=budget.request_seconds)
        served = [(run, stack.enter_context(connect(run.model))) for run in chosen]
        judge = judging.endpoint(base_url)
        workers = stack.enter_context(hired(at_scheduler(scheduler), concurrency))
        open_one = opener(sandboxing, tasks, workers)
        local = playing.LocalPlayer(budget, pricing, open_one, timeout, guidance)
        player = playing.RemotePlayer(workers, local, connect) if workers.are_remote else local
        runner = TrialRunner(Journal(scorer), player, judge and stack.enter_context(judge))
        sources.say_what_is_kept(scorer.store)
        held_out.hold(scorer.store, held_out.marks(tasks))
        misuse = _run_trials(runner, served, tasks, concurrency)
        found = [results.results(scorer, run) for run in chosen]
        problems = results.problems(scorer, [trial for each in found for trial in each.trials])
    if as_json:
        documents = [report.as_json(each, problems) for each in found]
        output.json(documents[0] if len(documents) == 1 else {"runs": documents})
    else:
        output.draw([*report.sections(found, problems, _SHOWN), Section("Next", _next(chosen, store))])
    if misuse:
        raise misuse
    if any(each.errors for each in found):
        output.warning(f"Some trials have no score. To retry them, run this again with {_resuming(chosen)}")


def _run_trials(
    runner: TrialRunner, served: Sequence[tuple[Run, Endpoint]], tasks: Sequence[Task], concurrency: int
) -> EndpointError | None:
    """Shows their progress, and says how to go on if they are cut short."""
    again = _resuming([run for run, _ in served])
    output.notice(f"If this is interrupted, run it again with {again}")
    with output.progress() as progress:
        try:
            misuse = runs.run_trials(runner, served, tasks, concurrency, progress)
        except KeyboardInterrupt:
            output.warning(f"Interrupted. Finished trials are kept: run it again with {again}")
            raise typer.Exit(_INTERRUPTED) from None
        except ClusterError as error:
            raise ClusterError(f"{error} To keep the finished trials, add {again}") from None
        runner.journal.scorer.refresh(progress)
    return misuse


def _resuming(chosen: Sequence[Run]) -> str:
    return " ".join(f"--resume {run.id}" for run in chosen)


def _read_prompt(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(f"{path} cannot be read: {reason}. Give --prompt a text file.") from None
    if not text:
        raise InputError(f"{path} is empty. Write the prompt there, or leave out --prompt.")
    return text


def name_drafts(drafts: Sequence[Task]) -> None:
    ids = words.listed([task.id for task in drafts], 4)
    output.warning(f"Left out {words.count(len(drafts), 'draft')} with a `todo`: {ids}.")


def opener(sandboxing: Sandboxing, tasks: Sequence[Task], workers: Workers | None = None) -> Opener:
    """Tries one sandbox first, so that a machine with none says so before any model is paid."""
    if sandboxing.policy == "ask":
        raise InputError("Nobody is asked during an eval. Give --policy block or allow.")
    open_one = partial(open_sandbox, sandboxing.settings, sandboxing.queue)
    if any(task.needs_sandbox for task in tasks):
        for limit in (workers or Workers()).each(playing.unenforced, [open_one]):
            output.notice(limit)
    return open_one


def _runs(
    store: Store,
    models: Sequence[str],
    resume: Sequence[str],
    tasks: list[Task],
    repeats: int,
    settings: dict[str, Any],
) -> list[Run]:
    old = {run.id: run for run in (runs.find(store, name) for name in resume)}.values()
    if old and (strangers := set(models) - {run.model for run in old}):
        raise InputError(f"No run that is being resumed is of {strangers.pop()}. Give it a run of its own.")
    going_on = [runs.resumed(run, tasks, repeats, settings) for run in old]
    return going_on or [runs.new_run(model, tasks, repeats, settings) for model in models]


def _next(chosen: Sequence[Run], store: str | None) -> list[Block]:
    first, *others = (run.id for run in chosen)
    commands = [["show", first], *(["compare", first, other] for other in others)]
    return [
        Command(
            shlex.join(["fieldlift", "eval", *parts, *(["--store", locations.shown(store)] if store else [])])
        )
        for parts in commands
    ]
