"""Experiments, on the screen and as JSON."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

from msgspec import to_builtins

from fieldlift import stats
from fieldlift.board.indexing import troubles
from fieldlift.experiments import reasons
from fieldlift.experiments.definition import Change, Experiment
from fieldlift.experiments.rollout import called_for, format_weights
from fieldlift.experiments.status import Status
from fieldlift.monitor.wording import format_time
from fieldlift.report import words
from fieldlift.report.data import Json, moment
from fieldlift.report.document import (
    Block,
    Bullets,
    Command,
    Figure,
    Headline,
    Link,
    Note,
    Section,
    Table,
    address,
)

_LOG_LINES = 8
_PAGE = 50
_DOUBTS = {
    "no_log": "No log",
    "ambiguous": "Ambiguous",
    "switched": "Switched",
    "incomplete": "Incomplete",
    "rescued": "Rescued",
    "late": "Late",
}


def definition_json(experiment: Experiment) -> Json:
    rules = experiment.rules
    return {
        "name": experiment.name,
        "unit": experiment.unit,
        "control": experiment.arms[0].name,
        "arms": [
            {
                "name": arm.name,
                "model": arm.model,
                "components": arm.components,
                "weight": experiment.weights.get(arm.name, 0.0),
            }
            for arm in experiment.arms
        ],
        "margin": rules.margin,
        "score_after": rules.score_after,
        "cost_limit": rules.cost_limit,
        "stages": rules.stages,
        "labeller": experiment.labeller,
        "ended": experiment.ending is not None,
        "log": [_change_json(change) for change in experiment.log],
    }


def status_json(status: Status) -> Json:
    document, due = definition_json(status.experiment), called_for(status)
    return document | {
        "decision": status.decision,
        "candidate": status.candidate,
        "reason": reasons.reason(status),
        "remaining": status.remaining,
        "waiting": status.waiting,
        "next": due and _change_json(due),
        "arms": [arm | asdict(tally) for arm, tally in zip(document["arms"], status.arms, strict=True)],
        "candidates": [{"name": name} | to_builtins(test) for name, test in status.tests.items()],
        "warnings": _warnings(status),
        "history": [to_builtins(look) | {"time": moment(look.time)} for look in status.history],
    }


def status_sections(
    status: Status, options: Sequence[str] = (), figures: Mapping[str, Figure] = {}
) -> Iterator[Section]:
    """`options` are what a command needs to see the same store, and `figures` go by candidate."""
    experiment = status.experiment
    opening: list[Block] = [Headline(headline(status)), summary(status)]
    if warnings := _warnings(status):
        opening.append(Bullets(warnings))
    yield Section("", opening)
    yield Section("Arms", _arms(status))
    for name, test in status.tests.items():
        figure = [figures[name]] if name in figures else []
        yield Section(f"{name} against {experiment.arms[0].name}", [*figure, *_test(test, experiment, name)])
    if not any(arm.assigned for arm in status.arms):
        yield how_to_start(experiment, options)
    elif due := called_for(status):
        command = ["fieldlift", "experiment", "status", experiment.name, "--apply", *options]
        advice = f"To give new sessions {format_weights(due.weights)}:"
        yield Section("What to do next", [advice, Command(shlex.join(command))])
    yield Section("Log", [Bullets([_log_line(change) for change in experiment.log[-_LOG_LINES:]])])


def counted(status: Status, arms: Sequence[str], count: str, page: int) -> Section:
    """A page of the draws behind one number."""
    experiment, found = status.experiment, status.behind(arms, count)
    rows = [
        [
            Link(words.short_id(card.id), address("sessions", card.id)) if card.id else "(no log)",
            draw.arm or "",
            card.model or words.NONE,
            words.day(draw.time) if draw.time else words.NONE,
            *(f"{times:,}" for times in troubles(card).values()),
        ]
        for draw, card in ((each.assignment, each.card) for each in found[(page - 1) * _PAGE : page * _PAGE])
    ]
    columns = ["Session", "Arm", "Model", "Drawn", "Corrections", "Complaints", "Failed commands"]
    older = address("experiments", experiment.name, arm=arms, count=count, page=page + 1)
    return Section(
        "",
        [
            Headline(f"{words.listed(arms)} · {_DOUBTS.get(count, count.title())}: {len(found):,}"),
            Link(f"Back to {experiment.name}", address("experiments", experiment.name)),
            *([Table(columns, rows, words=(0, 1, 2))] if rows else []),
            *([Link("Older", older)] if len(found) > page * _PAGE else []),
        ],
    )


def how_to_start(experiment: Experiment, options: Sequence[str]) -> Section:
    launch = ["fieldlift", "launch", experiment.name, *options, "--", "claude"]
    serve = ["fieldlift", "serve", "--experiment", experiment.name, *options, "--upstream", "URL"]
    return Section(
        "How to give it sessions",
        [
            "Start your agent through the launcher (or codex, gemini, opencode, a command with {model}):",
            Command(shlex.join(launch)),
            "Or point an agent's base URL at the gateway:",
            Command(shlex.join(serve)),
        ],
    )


def listing(experiments: Sequence[Experiment]) -> Section:
    if not experiments:
        return Section("", ["There are no experiments. Start one with `fieldlift experiment create`."])
    rows = [
        [
            Link(each.name, address("experiments", each.name)),
            words.day(each.log[0].time),
            _state(each),
            format_weights(each.weights),
        ]
        for each in experiments
    ]
    return Section("", [Table(["Name", "Started", "State", "New sessions get"], rows, words=(0, 2, 3))])


def _state(experiment: Experiment) -> str:
    ending = experiment.ending
    return "running" if not ending else "promoted" if ending.action == "promote" else "rolled back"


def headline(status: Status) -> str:
    name = status.experiment.name
    if status.experiment.ending:
        return f"{name}: {status.candidate} was {_state(status.experiment)}"
    verb = {"promote": f"promote {status.candidate}", "hold": "hold", "rollback": "roll back"}
    return f"{name}: {verb[status.decision]}"


def summary(status: Status) -> str:
    return " ".join([reasons.reason(status), *_outlook(status)])


def _outlook(status: Status) -> Iterator[str]:
    if status.decision != "hold":
        return
    if status.waiting:
        wait = words.duration(status.experiment.rules.score_after).replace(".0h", "h")
        yield f"{words.count(status.waiting, 'session')} will be scored {wait} after starting."
    if status.remaining:
        days = f", or {words.span(status.remaining / status.pace)} at this pace" if status.pace else ""
        yield f"A decision needs about {status.remaining:,} more sessions{days}; a large gap shows sooner."
    elif status.remaining == 0:
        yield "Those should be enough for a decision."


def _warnings(status: Status) -> list[str]:
    found = []
    if status.unplaced:
        what = "name this experiment, but no arm of it or no probability for their arm, and are left out."
        found.append(words.sessions_that(status.unplaced, what))
    if status.is_paused and status.decision == "promote":
        found.append(
            f"{status.candidate} is paused, so the rules leave it alone. "
            "`fieldlift experiment promote` gives it every new session."
        )
    for name, share in status.diluted.items():
        found.append(
            f"{words.percent(share)} of {name}'s sessions used another model, which makes the arms look "
            "alike and blocks a promotion. Check that the agent gets its arm. If the logs only spell the "
            "model differently, join the names under [aliases.models]."
        )
    return found


def _arms(status: Status) -> list[Block]:
    weights = status.experiment.weights
    shown = [field for field in _DOUBTS if any(getattr(arm, field) for arm in status.arms)]
    rows = [
        [
            arm.name + " (control)" * (position == 0),
            words.percent(weights.get(arm.name, 0)),
            *(
                Link(f"{getattr(arm, field):,}", _behind(status.experiment, [arm.name], field))
                for field in ("assigned", "scored", *shown)
            ),
        ]
        for position, arm in enumerate(status.arms)
    ]
    table = Table(["Arm", "Weight", "Assigned", "Scored", *(_DOUBTS[field] for field in shown)], rows)
    return [table, *([Note("All of these count for the arm that was drawn.")] if shown else [])]


def _behind(experiment: Experiment, arms: Sequence[str], count: str) -> str:
    return address("experiments", experiment.name, arm=arms, count=count)


def _test(test: stats.Canary, experiment: Experiment, candidate: str) -> list[Block]:
    if not test.net:
        return []
    rows = [["Headline", words.points(test.net.estimate), words.interval(test.net), ""]]
    for guard in test.guardrails:
        if not (effect := guard.effect):
            continue
        if guard.name == "cost":
            sizes = [f"×{effect.estimate:.2f}", f"×{effect.low:.2f} to ×{effect.high:.2f}"]
        else:
            sizes = [words.points(effect.estimate), words.interval(effect)]
        title = reasons.GUARDRAILS.get(guard.name, guard.name)
        rows.append([title[0].upper() + title[1:], *sizes, guard.state])
    scored = _behind(experiment, [experiment.arms[0].name, candidate], "scored")
    rows = [[title, Link(size, scored), Link(bounds, scored), state] for title, size, bounds, state in rows]
    shares = "match" if test.ratio_ok else "do not match"
    parts = words.listed([words.SIGNAL_TITLES[name].lower() for name in test.signals])
    return [
        Table(["", "Points", "Bounds", "Guardrail"], rows, words=(0, 3)),
        Note(
            f"The headline averages {parts}, over {words.count(test.sessions, 'session')}. The bounds hold "
            f"however often you look. The arms' shares {shares} their weights, by {experiment.unit}."
        ),
    ]


def _log_line(change: Change) -> str:
    return f"{format_time(change.time)} UTC: {change.reason} {format_weights(change.weights)}."


def _change_json(change: Change) -> Json:
    fields = {"action": change.action, "by": change.by, "reason": change.reason, "weights": change.weights}
    return {"time": moment(change.time)} | fields
