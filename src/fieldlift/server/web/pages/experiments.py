"""Experiments: where each stands, and promoting or rolling back."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from fieldlift.experiments import registry, rollout
from fieldlift.experiments.definition import Change, Experiment
from fieldlift.experiments.status import Decision, Status
from fieldlift.launcher import steering
from fieldlift.report import experiments as report
from fieldlift.report.document import address
from fieldlift.server.refusal import RefusalError, missing
from fieldlift.server.web import render
from fieldlift.server.web.shapes import Effect, Shape, answers
from fieldlift.server.web.site import CurrentSite, Site

router = APIRouter(tags=["Experiments"])

_CHANGED = "The experiment changed after that page was loaded. Look at it again first."

Arms = Annotated[list[str], Query(description="List this arm's sessions.", default_factory=list)]
Count = Annotated[str, Query(description="Which of them: assigned, scored, switched and so on.")]


class Arm(Shape):
    name: str
    model: str | None
    weight: float


class Definition(Shape):
    name: str
    control: str
    arms: list[Arm]
    ended: bool


class Experiments(Shape):
    experiments: list[Definition]


class Candidate(Shape):
    name: str
    decision: Decision
    net: Effect | None


class Look(Shape):
    time: str | None
    candidate: str
    sessions: int
    net: Effect


class Standing(Definition):
    decision: Decision
    reason: str
    remaining: int | None
    candidates: list[Candidate]
    history: list[Look]
    counted: list[str | None]  # the sessions that were asked for; null is a launch that left no log


@router.get("/experiments", include_in_schema=False)
def listing(request: Request, site: CurrentSite) -> Response:
    site.catch_up()
    latest = registry.every(site.scorer.store)[::-1]
    running = [steering.look(site.scorer, each.name) for each in latest if not each.ending]
    return render.page(
        request,
        "experiments.html",
        "Experiments",
        running=[(status, report.headline(status), report.summary(status)) for status in running],
        every=report.listing(latest) if latest else None,
        options=site.options,
    )


@router.get("/experiments/{name:path}", include_in_schema=False)
def one(
    name: str,
    request: Request,
    site: CurrentSite,
    arm: Arms,
    count: Count = "assigned",
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    from fieldlift.report.charts.rollout import bands

    status = _status(site, name, history=not arm)
    if arm:
        return render.document(request, name, [report.counted(status, arm, count, page)])
    opening, *sections = report.status_sections(status, site.options, bands(status))
    due = rollout.called_for(status)
    return render.page(
        request,
        "experiment.html",
        name,
        standing=status,
        opening=opening,
        sections=sections,
        advice=due and rollout.format_weights(due.weights),
    )


@router.post("/experiments", include_in_schema=False)
def steer(
    site: CurrentSite,
    name: Annotated[str, Form()],
    action: Annotated[Literal["promote", "rollback", "apply"], Form()],
    seen: Annotated[int, Form()],  # the length of the log that the person saw
    arm: Annotated[str | None, Form()] = None,
) -> Response:
    def check_unchanged(experiment: Experiment) -> None:
        if len(experiment.log) != seen:
            raise RefusalError(409, _CHANGED)

    def decide(experiment: Experiment) -> Change:
        check_unchanged(experiment)
        return rollout.promoted(experiment, arm) if action == "promote" else rollout.rolled_back(experiment)

    if action == "apply":
        status = steering.look(site.scorer, name)
        check_unchanged(status.experiment)
        if status.decision != "hold":  # the button offered new weights, and not an end
            raise RefusalError(409, _CHANGED)
        steering.apply(site.scorer, status)
    else:
        steering.change(site.scorer, name, decide)
    return render.onward(address("experiments", name))


@router.get("/api/experiments", responses=answers(Experiments))
def experiments(site: CurrentSite) -> Response:
    """Every experiment, as `fieldlift experiment list` gives them."""
    return render.json({"experiments": list(map(report.definition_json, registry.every(site.scorer.store)))})


@router.get("/api/experiments/{name:path}", responses=answers(Standing))
def experiment(name: str, site: CurrentSite, arm: Arms, count: Count = "assigned") -> Response:
    """The decision, the sessions still needed, and the bounds over time."""
    status = _status(site, name)
    ids = [each.card.id or None for each in status.behind(arm, count)]
    return render.json(report.status_json(status) | {"counted": ids})


def _status(site: Site, name: str, *, history: bool = True) -> Status:
    site.catch_up()
    with missing():
        return steering.look(site.scorer, name, history=history)
