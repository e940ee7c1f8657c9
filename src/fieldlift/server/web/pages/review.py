"""The blind random sample of replies, and the spot checks of eval trials.

An id can name its model, so until a person has answered, these pages speak of a session only by a hash.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from msgspec import to_builtins

from fieldlift import store
from fieldlift.errors import InputError
from fieldlift.evals import spot_checks
from fieldlift.opinions import review
from fieldlift.opinions.accuracy import Accuracy, accuracy
from fieldlift.report import labels as report
from fieldlift.report.document import address
from fieldlift.server.refusal import RefusalError
from fieldlift.server.web import render
from fieldlift.server.web.shapes import Effect, Shape, answers
from fieldlift.server.web.site import CurrentSite, Site
from fieldlift.session import stable_key
from fieldlift.store.evals import Trial

router = APIRouter()

_SITTINGS = 32  # kept at a time
_GONE = "That is no longer waiting for review, so nothing changed. Open /review to go on."

Count = Annotated[int, Query(ge=0, le=10**6)]


class LabelScore(Shape):
    replies: int
    precision: float | None
    recall: float | None
    f1: float | None


class ReviewedModel(Shape):
    name: str | None
    reviewed: int
    replies: int
    agreement: Effect | None


class LabellerAccuracy(Shape):
    reviewed: int
    agreement: Effect | None
    labels: dict[str, LabelScore]
    models: list[ReviewedModel]


@dataclass(frozen=True)
class Sitting:
    """One draw, kept so that the models stay shuffled together and an answer need not read every session."""

    key: str
    places: Sequence[tuple[str, int]]
    before: Accuracy


@router.get("/review", include_in_schema=False)
def replies(request: Request, site: CurrentSite, sitting: str = "", done: Count = 0) -> Response:
    drawn = _sitting(request, site, sitting)
    done = done if drawn.key == sitting else 0
    if drawn.places and done >= len(drawn.places):
        return render.onward("/review/accuracy")
    try:
        reply = review.reply_at(site.scorer, *drawn.places[done]) if drawn.places else None
    except InputError:  # forgotten since the draw
        return render.onward("/review")
    return render.page(
        request,
        "review.html",
        "Review",
        sitting=drawn.key,
        done=done,
        total=len(drawn.places),
        reply=reply,
        place=stable_key(*drawn.places[done]) if reply else "",
        meanings=report.MEANINGS,
        sections=list(report.accuracy(drawn.before, blind=True)) if drawn.before.reviewed else [],
    )


@router.post("/review", include_in_schema=False)
def answer(
    request: Request,
    site: CurrentSite,
    place: Annotated[str, Form()],
    labels: Annotated[
        list[Literal["confirm", "praise", "complaint", "correction"]], Form(default_factory=list)
    ],
    sitting: Annotated[str, Form()] = "",
) -> Response:
    drawn = _sitting(request, site, sitting)
    places = [stable_key(*each) for each in drawn.places]
    if place not in places:
        raise RefusalError(409, _GONE)
    number = places.index(place)
    review.record(site.scorer, review.reply_at(site.scorer, *drawn.places[number]), labels)
    # After a restart the draw is a new one, and going on from this place in it would skip replies.
    return render.onward(
        address("review", sitting=sitting, done=number + 1) if drawn.key == sitting else "/review"
    )


@router.get("/review/accuracy", include_in_schema=False)
def results(request: Request, site: CurrentSite) -> Response:
    found = _accuracy(site)
    sections = list(report.accuracy(found)) if found.reviewed else []
    return render.page(request, "review_accuracy.html", "The labeller's accuracy", sections=sections)


@router.get("/api/review", responses=answers(LabellerAccuracy), tags=["Review"])
def measured(site: CurrentSite) -> Response:
    """How often the labeller agrees with people, in the blind random sample alone."""
    return render.json(to_builtins(_accuracy(site)))


@router.get("/review/trials", include_in_schema=False)
def trials(request: Request, site: CurrentSite, skipped: Count = 0) -> Response:
    every = _trials(site)
    trial, session = next(islice(spot_checks.readable(site.scorer, every), skipped, None), (None, None))
    return render.page(
        request,
        "review_trials.html",
        "Spot checks",
        task=trial and trial.task,
        place=trial and stable_key(trial.session),
        lines=spot_checks.lines(session) if session else [],
        skipped=skipped,
        checked=sum(each.reviewed is not None for each in every),
        overruled=sum(each.reviewed not in (None, each.scored) for each in every),
    )


@router.post("/review/trials", include_in_schema=False)
def check(
    site: CurrentSite,
    place: Annotated[str, Form()],
    passed: Annotated[bool, Form()],
    skipped: Annotated[int, Form(ge=0)] = 0,
) -> Response:
    trial = next(
        (each for each in spot_checks.queue(_trials(site)) if stable_key(each.session) == place), None
    )
    if trial is None:
        raise RefusalError(409, _GONE)
    spot_checks.record(site.scorer.store, trial, passed=passed)
    return render.onward(address("review", "trials", skipped=skipped))


def _sitting(request: Request, site: Site, key: str) -> Sitting:
    """The one with this key, else a new draw."""
    kept: dict[str, Sitting] = getattr(request.app.state, "sittings", {})
    if key in kept:
        return kept[key]
    site.catch_up()
    cards, cap = review.pool(site.scorer), site.scorer.config.board.reply_cap
    places = review.draw(cards, cap, review.PER_MODEL)
    drawn = Sitting(stable_key(places), places, accuracy(cards, cap))
    request.app.state.sittings = dict(list(kept.items())[-_SITTINGS:]) | {drawn.key: drawn}
    return drawn


def _accuracy(site: Site) -> Accuracy:
    site.catch_up()
    return accuracy(review.pool(site.scorer), site.scorer.config.board.reply_cap)


def _trials(site: Site) -> list[Trial]:
    with site.scorer.store.reading() as db:
        return [trial for run in store.evals.runs(db) for trial in store.evals.trials(db, run)]
