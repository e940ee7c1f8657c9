"""An experiment's sessions, each scored as it stood a fixed time after its draw, finished or not."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec.structs import replace

from fieldlift import signals, store
from fieldlift.experiments import registry
from fieldlift.experiments.definition import DEFAULT, Arm, Experiment
from fieldlift.experiments.launches import Launch
from fieldlift.ingest import Labelled, Scorer
from fieldlift.session import Assignment, Event, Notice, Response, Scorecard, Session, ToolCall, Usage, names
from fieldlift.signals import shell
from fieldlift.store import Family, schema


@dataclass(frozen=True)
class Outcome:
    """One session, or one launch that left none."""

    assignment: Assignment  # with this experiment's names for the arms, and a time if there is any
    card: Scorecard
    is_due: bool
    launch: Launch | None = None


def labeller(scorer: Scorer) -> str:
    return f"{scorer.labelling.feedback.name} {shell.NAME}"


def outcomes(scorer: Scorer, experiment: Experiment, now: float) -> tuple[list[Outcome], int]:
    """The outcomes, and how many sessions were left out for naming no arm, or no probability for theirs."""
    table = schema.scorecards
    with scorer.store.reading() as db:
        named = table.c.assignment["experiment"].as_string() == experiment.name
        refs = list(db.scalars(sa.select(table.c.session).where(named)))
        launches = [each for each in registry.launches(db) if each.assignment]
    launch_of = {id: launch for launch in launches[::-1] for id in launch.sessions}
    found = []
    for card in scorer.scorecards(refs):
        if assignment := _placed(card, experiment):
            deadline = (assignment.time or 0) + experiment.rules.score_after
            # With no time to go by, or no wait at all, a session counts as it stands.
            cut = deadline if assignment.time and experiment.rules.score_after else float("inf")
            scored = _as_of(scorer, card, cut) if deadline <= now else card
            found.append(Outcome(assignment, scored, deadline <= now, launch_of.get(card.id)))
    return [*found, *_without_logs(experiment, launches, now)], len(refs) - len(found)


def _without_logs(experiment: Experiment, launches: list[Launch], now: float) -> Iterator[Outcome]:
    """An arm that keeps the agent from starting leaves no logs, and must not look the better for it."""
    nothing = signals.score(Session.of("", []), {}, {}, {})
    for launch in launches:
        draw = launch.assignment
        if draw and draw.experiment == experiment.name and not (launch.sessions or launch.is_resumed):
            yield Outcome(draw, nothing, launch.started + experiment.rules.score_after <= now, launch)


def _placed(card: Scorecard, experiment: Experiment) -> Assignment | None:
    """An agent that drew for itself may spell the arms in its own way, and name no arm but its model."""
    logged = card.assignment
    if logged is None or (logged.time and experiment.arm(logged.arm)):
        return logged
    arms = experiment.arms
    chances = {_spelt(name, arms): chance for name, chance in logged.probabilities.items()}
    fitting = [arm.name for arm in arms if _ran_on(card, arm)]
    named = _spelt(logged.arm or card.model or "", arms)
    arm = named if experiment.arm(named) else fitting[0] if len(fitting) == 1 else None
    if not (arm and 0 < chances.get(arm, 0) <= 1):
        return None
    return replace(logged, arm=arm, probabilities=chances, time=card.started)


def _ran_on(card: Scorecard, arm: Arm) -> bool:
    has_model = not arm.model or names.resolves(arm.model, card.model or "")
    return has_model and all(card.components.get(name, DEFAULT) == to for name, to in arm.components.items())


def _spelt(name: str, arms: list[Arm]) -> str:
    alike = [arm.name for arm in arms if names.plain_key(arm.name) == names.plain_key(name)]
    return alike[0] if len(alike) == 1 else name


def _as_of(scorer: Scorer, card: Scorecard, deadline: float) -> Scorecard:
    """By the local labeller alone: a judge or a review that covers only some sessions could tilt the test."""
    is_late = bool(card.assignment and card.assignment.is_late)
    if (card.ended or 0) <= deadline and not is_late and not card.counts.keys() & {"judged", "reviewed"}:
        return card
    with scorer.store.reading() as db:
        sessions = [family.session for family in store.load(db, [store.ref(card.id)])]
    if not sessions:  # forgotten just now
        return card
    events = [event for event in sessions[0].events if (event.time or 0) <= deadline]
    if is_late:
        events = _since_the_draw(events, (card.assignment and card.assignment.time) or 0)
    session = Session(card.id, sessions[0].header, tuple(events))
    return scorer.score(Labelled(Family(session, {}), scorer.labelling.label(session), {}))


def _since_the_draw(events: list[Event], drawn: float) -> list[Event]:
    """Without the history that a conversation brought with it, whose work names no model."""
    for position, event in enumerate(events):
        is_own = isinstance(event, Response | ToolCall) and event.model
        if (is_own or isinstance(event, Notice | Usage)) and (event.time or 0) >= drawn:
            return events[position:]
    return []
