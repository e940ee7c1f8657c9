import math
from collections.abc import Callable
from typing import Annotated

import typer
from typer import Argument, Option

from fieldlift.cli import options, output, sources
from fieldlift.cli.durations import seconds
from fieldlift.errors import InputError
from fieldlift.experiments import registry, rollout
from fieldlift.experiments.definition import Change, Experiment, Rules, Unit
from fieldlift.experiments.design import design
from fieldlift.experiments.outcomes import labeller
from fieldlift.launcher import joins, steering
from fieldlift.report import experiments as report
from fieldlift.report.document import Block, Headline, Note, Section

app = typer.Typer(no_args_is_help=True, help="Start a randomised experiment, and decide on a rollout.")

Name = Annotated[str, Argument(metavar="NAME", help="The experiment.")]

_CANARY = "Canary"


@app.command()
def create(
    name: Name,
    arm: Annotated[
        list[str] | None,
        Option(
            "--arm",
            metavar="MODEL=WEIGHT",
            help="Once for each arm, the control first. Add components as in opus+effort:high+prompt:v2.md.",
        ),
    ] = None,
    unit: Annotated[Unit, Option("--unit", help="What is randomised.")] = "session",
    stages: Annotated[
        str | None,
        Option(
            "--stages", metavar="5,25,50", help="Ramp up through these percentages.", rich_help_panel=_CANARY
        ),
    ] = None,
    margin: Annotated[
        float,
        Option("--margin", metavar="POINTS", help="How much worse is acceptable.", rich_help_panel=_CANARY),
    ] = 2,
    cost_limit: Annotated[
        float,
        Option(
            "--cost-limit",
            metavar="TIMES",
            help="The most that a session may cost beside the control's, or inf.",
            rich_help_panel=_CANARY,
        ),
    ] = 1.5,
    score_after: Annotated[
        str,
        Option("--score-after", metavar="TIME", help="When each session is scored.", rich_help_panel=_CANARY),
    ] = "24h",
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Start an experiment. Its rules, and the weights of the signals, are fixed from here on.

    Example: `fieldlift experiment create trial --arm sonnet=1 --arm opus=1`
    """
    with sources.opened(store) as source:
        scorer, wait = source.scorer, seconds(score_after, "--score-after")
        limit = None if cost_limit == math.inf else cost_limit
        rules = Rules(margin / 100, wait, limit, _shares(stages), signals=scorer.config.board)
        experiment = design(name, arm or [], unit, rules, labeller(scorer))
        registry.add(scorer.store, experiment)
        joins.outbox(scorer).keep(experiment)
    if as_json:
        return output.json(report.definition_json(experiment))
    limited = f"or if it costs over {cost_limit:g} times as much" if limit else "whatever it costs"
    control, weights = experiment.arms[0].name, rollout.format_weights(experiment.weights)
    opening: list[Block] = [
        Headline(f"Started {name}"),
        f"New {unit}s get {weights}. The control is {control}.",
        Note(f"`fieldlift experiment status` will say to roll a candidate back if it is worse, {limited}."),
    ]
    return output.draw([Section("", opening), report.how_to_start(experiment, source.options)])


@app.command()
def status(
    name: Name,
    apply: Annotated[
        bool, Option("--apply", help="Also promote, roll back or go to the next stage, if that is due.")
    ] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Say whether to promote, hold or roll back, why, and how many sessions remain.

    Example: `fieldlift experiment status trial`
    """
    with sources.source(store) as source:
        found = steering.look(source.scorer, name, history=as_json)
        if apply and steering.apply(source.scorer, found):
            found = rollout.look(source.scorer, name, history=as_json)
    if as_json:
        output.json(report.status_json(found))
    else:
        output.draw(report.status_sections(found, source.options))


@app.command("list")
def every(store: options.Store = None, as_json: options.Json = False) -> None:
    """List the experiments.

    Example: `fieldlift experiment list`
    """
    with sources.source(store) as source:
        found = registry.every(source.scorer.store)
    if as_json:
        output.json([report.definition_json(experiment) for experiment in found])
    else:
        output.draw([report.listing(found)])


@app.command()
def weights(
    name: Name,
    arm: Annotated[
        list[str] | None, Option("--arm", metavar="ARM=WEIGHT", help="Once for each arm. 0 pauses one.")
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Change the weights. That opens a new period, and moves no session that has begun.

    Example: `fieldlift experiment weights trial --arm sonnet=20 --arm opus=80`
    """
    _change(name, lambda experiment: rollout.reweighted(experiment, arm or []), store, as_json)


@app.command()
def promote(
    name: Name,
    arm: Annotated[str | None, Option("--arm", metavar="ARM", help="Which, if there are several.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Give every new session the candidate, whatever the test says.

    Example: `fieldlift experiment promote trial`
    """
    _change(name, lambda experiment: rollout.promoted(experiment, arm), store, as_json)


@app.command()
def rollback(name: Name, store: options.Store = None, as_json: options.Json = False) -> None:
    """Give every new session the control, whatever the test says.

    Example: `fieldlift experiment rollback trial`
    """
    _change(name, rollout.rolled_back, store, as_json)


def _change(name: str, change: Callable[[Experiment], Change], store: str | None, as_json: bool) -> None:
    with sources.source(store) as source:
        experiment = steering.change(source.scorer, name, change)
    if as_json:
        output.json(report.definition_json(experiment))
    else:
        shares = rollout.format_weights(experiment.weights)
        output.say(f"New sessions get {shares}. Those that have begun keep their arm.")


def _shares(stages: str | None) -> list[float]:
    try:
        return [float(part.strip().removesuffix("%")) / 100 for part in stages.split(",")] if stages else []
    except ValueError:
        raise InputError(f"--stages is '{stages}'. Give rising percentages, such as 5,25,50.") from None
