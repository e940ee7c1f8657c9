import threading
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fieldlift import evals
from fieldlift.agent.threads import in_threads
from fieldlift.cli import eval_harvest, eval_run, options, output, sources, spot_checking
from fieldlift.cli.keys import keyboard
from fieldlift.cli.sandboxing import Sandboxing
from fieldlift.errors import InputError
from fieldlift.evals import proving, results, runs, spot_checks
from fieldlift.evals.blame import blame
from fieldlift.evals.gate import MARGIN, between
from fieldlift.report import blame as blaming
from fieldlift.report import evals as report
from fieldlift.report import gate, gate_files
from fieldlift.store import evals as stored

app = typer.Typer(no_args_is_help=True, help="Run models on tasks, and gate a new one against the old.")
app.command("run")(options.ungrouped(eval_run.command))
app.command("harvest")(options.ungrouped(eval_harvest.command))

_RUN = "A run's id, or a model's name for its latest run."
_SHOWN = 20  # tasks in each list of the terminal


def _file(name: str, help: str) -> object:
    return Option(name, metavar="FILE", help=help, readable=False, rich_help_panel="Reports")


@app.command()
def compare(
    baseline: Annotated[str, Argument(metavar="BASELINE_RUN", help=_RUN)],
    candidate: Annotated[str, Argument(metavar="CANDIDATE_RUN", help="Likewise.")],
    margin: Annotated[
        float, Option("--margin", metavar="POINTS", help="The drop in pass rate that must be ruled out.")
    ] = MARGIN,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 when inconclusive, too.")] = False,
    markdown: Annotated[Path | None, _file("--markdown", "For a pull request.")] = None,
    html: Annotated[Path | None, _file("--html", "One self-contained page.")] = None,
    junit: Annotated[Path | None, _file("--junit", "For a CI server.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Say whether the candidate passes fewer tasks. A regression exits with 1.

    Example: `fieldlift eval compare old new --strict --junit gate.xml`
    """
    with sources.source(store) as source:
        found = between(source.scorer, baseline, candidate, margin)
    shared = gate.sections(found, "fieldlift show {}".format)  # with no path of this machine
    for path, write in (
        (markdown, partial(gate_files.markdown, shared)),
        (html, partial(gate_files.html, shared)),
        (junit, partial(gate_files.junit, found, strict=strict)),
    ):
        if path:
            output.write_page(path, write())
    if as_json:
        output.json(gate.as_json(found))
    else:
        output.draw(gate.sections(found, source.show_command, _SHOWN))
    raise typer.Exit(int(found.fails(strict=strict)))


@app.command("blame")
def whose_fault(
    failed: Annotated[str, Argument(metavar="RUN", help=_RUN)],
    replays: Annotated[
        list[str],
        Argument(metavar="REPLAY...", help="Runs of its tasks with another model, prompt or sandbox."),
    ],
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Say whether the model, the prompt or the environment made each task fail.

    Example: `fieldlift eval blame old-1a2b3c new old-4d5e6f`
    """
    with sources.source(store) as source:
        scorer = source.scorer
        chosen = [results.results(scorer, runs.find(scorer.store, name)) for name in (failed, *replays)]
    if len({each.run.id for each in chosen}) < len(chosen):
        raise InputError("Two names stand for the same run. Give ids, from `fieldlift eval show`.")
    found = list(blame(chosen[0], chosen[1:]))
    if as_json:
        output.json(blaming.as_json(chosen, found))
    else:
        output.draw(blaming.sections(chosen, found))


@app.command()
def show(
    run: Annotated[str | None, Argument(metavar="[RUN]", help=_RUN)] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """List the runs, or say why each trial of one did not pass.

    Example: `fieldlift eval show qwen3`
    """
    with sources.source(store) as source:
        scorer = source.scorer
        with scorer.store.reading() as db:
            chosen = [runs.find(scorer.store, run)] if run else stored.runs(db)
        found = [results.results(scorer, each) for each in chosen]
        problems = results.problems(scorer, found[0].trials) if run else {}
    if as_json:
        output.json(report.as_json(found[0], problems) if run else list(map(report.totals, found)))
    elif run:
        output.draw(report.sections(found, problems, None))
    else:
        output.draw(report.listing(found))


@app.command()
def review(
    names: Annotated[list[str], Argument(metavar="RUN...", help=f"{_RUN} Several are mixed.")],
    count: Annotated[int, Option("--count", metavar="N", min=1, help="Trials to check.")] = 10,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Spot-check trials, blind to the model and the score. Your verdict replaces that score.

    With `--json` it only lists the queue.

    Example: `fieldlift eval review old new --count 20`
    """
    with sources.source(store) as source:
        scorer = source.scorer
        chosen = {run.id: run for run in (runs.find(scorer.store, name) for name in names)}.values()

        def trials() -> list[stored.Trial]:
            return [trial for run in chosen for trial in results.results(scorer, run).trials]

        queue = list(islice(spot_checks.readable(scorer, trials()), count))
        if not as_json:
            with keyboard() as press, suppress(KeyboardInterrupt):
                spot_checking.sit(scorer, queue, press)
        reviewed = [trial for trial in trials() if trial.reviewed is not None]
    if as_json:
        output.json(report.review_json([trial for trial, _ in queue], reviewed))
    else:
        output.draw(report.review(reviewed, was_empty=not queue))


@app.command()
@options.ungrouped
def check(
    name: eval_run.Tasks,
    sandboxing: Sandboxing,
    only: eval_run.Only = None,
    concurrency: eval_run.Concurrency = 4,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Test the tasks, with no model: each solution must pass, and doing nothing must fail.

    Example: `fieldlift eval check tasks.yaml`
    """
    tasks = evals.task_set(name, options.listed(only), eval_run.name_drafts)
    open_sandbox, flaws = eval_run.opener(sandboxing, tasks), {}

    def prove(task: evals.Task) -> tuple[str, list[str]]:
        return task.id, list(proving.flaws(task, open_sandbox, sandboxing.timeout))

    with output.progress() as progress:
        for id, found in in_threads(prove, tasks, concurrency, threading.Event()):
            flaws[id] = found
            progress("Testing tasks", len(flaws), len(tasks))
    if as_json:
        output.json(report.check_json(tasks, flaws))
    else:
        output.draw(report.check(tasks, flaws))
    raise typer.Exit(int(any(flaws.values())))
