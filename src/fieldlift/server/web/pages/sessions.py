"""Stored sessions: the list, and the replay of one."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from fieldlift.board import finding
from fieldlift.board.indexing import Trouble, troubles
from fieldlift.errors import InputError, StoreError
from fieldlift.ingest import Labelled
from fieldlift.opinions import review
from fieldlift.report import listings, replay, transcript, words
from fieldlift.report.document import address
from fieldlift.server.refusal import missing
from fieldlift.server.web import render
from fieldlift.server.web.selection import Selected, Selection
from fieldlift.server.web.shapes import Shape, answers
from fieldlift.server.web.site import CurrentSite, Site
from fieldlift.session import Scorecard

router = APIRouter()

_PART = 100  # steps of a replay
_MOMENTS = 40
_PATIENCE = 1  # second that a list waits for the index


class SessionRow(Shape):
    id: str
    harness: str
    population: str
    model: str | None
    started: str | None
    replies: int
    shell_calls: int
    tokens: dict[str, int]


class ListedSession(SessionRow):
    first_prompt: str | None
    corrections: int
    complaints: int
    failed_commands: int


class SessionList(Shape):
    """`next` is what `after` takes. `behind` counts the sessions that the index has yet to take in."""

    sessions: list[ListedSession]
    next: str | None
    behind: int


class SessionEvent(Shape):
    type: str
    key: str
    time: str | None
    labels: list[str]
    cause: str | None
    labeller: str | None


class Transcript(SessionRow):
    events: list[SessionEvent]
    corrections: list[dict[str, Any]]


@dataclass(frozen=True)
class Search:
    selection: Selection
    q: str
    model: tuple[str, ...]
    experiment: tuple[str, ...]
    has: tuple[Trouble, ...]

    @property
    def wanted(self) -> finding.Query:
        return finding.Query(self.selection.filters, self.q, self.model, self.experiment, self.has)

    @property
    def query(self) -> dict[str, Any]:
        own = {"q": self.q, "model": self.model, "experiment": self.experiment, "has": self.has}
        return own | self.selection.query


async def _search(
    selection: Selected,
    model: Annotated[list[str], Query(description="Only this model.", default_factory=list)],
    experiment: Annotated[list[str], Query(description="Only this experiment.", default_factory=list)],
    has: Annotated[list[Trouble], Query(description="Only with all of these.", default_factory=list)],
    q: Annotated[str, Query(description="Words that the person typed, or the start of an id.")] = "",
) -> Search:
    return Search(selection, q, tuple(filter(None, model)), tuple(filter(None, experiment)), tuple(has))


Searched = Annotated[Search, Depends(_search)]


@router.get("/sessions", include_in_schema=False)
def listing(request: Request, site: CurrentSite, search: Searched, after: str = "") -> Response:
    _index(site)
    found, fault = None, ""
    try:
        found = finding.page(site.scorer, search.wanted, after)
    except InputError as error:  # said under the form, so that what was typed stays
        fault = str(error)
    context = {"found": found, "fault": fault, "query": search.query, "after": after, "troubles": troubles}
    choices = finding.choices(site.scorer)
    return render.page(
        request, "sessions.html", "Sessions", 400 if fault else 200, choices=choices, **context
    )


@router.get("/sessions.csv", include_in_schema=False)
def export(site: CurrentSite, search: Searched) -> Response:
    site.catch_up()
    site.watch.index()  # a file cannot say that it is incomplete
    return render.download(
        listings.csv(finding.every(site.scorer, search.wanted)), "sessions.csv", "text/csv"
    )


@router.get("/api/sessions", responses=answers(SessionList), tags=["Sessions"])
def sessions(
    site: CurrentSite,
    search: Searched,
    after: Annotated[str, Query(description="The `next` of the page before.")] = "",
    limit: Annotated[int, Query(ge=1, le=1000, description="Sessions a page.")] = 50,
) -> Response:
    """The sessions that fit a search and filters, the latest first."""
    _index(site)
    found = finding.page(site.scorer, search.wanted, after, limit)
    rows = [listings.row(row) for row in found.rows]
    return render.json({"sessions": rows, "next": found.next, "behind": found.behind})


@router.get("/api/sessions/{id:path}", responses=answers(Transcript), tags=["Sessions"])
def session(id: str, site: CurrentSite) -> Response:
    """One session with its labelled events, as `fieldlift show --json` gives it."""
    item, card = _with_card(site, id)
    return render.json(transcript.as_json(card, item))


@router.get("/sessions/{id:path}", include_in_schema=False)
def replaying(
    id: str, request: Request, site: CurrentSite, at: str = "", part: Annotated[int, Query(ge=1)] = 1
) -> Response:
    if request.headers.get("accept", "").startswith("application/json"):
        return session(id, site)
    item, card = _with_card(site, id)
    steps = replay.steps(item)
    here = replay.position(steps, at) if at else None
    parts = max(-(-len(steps) // _PART), 1)
    part = min(part, parts) if here is None else here // _PART + 1
    first = (part - 1) * _PART
    moments = [(number, step) for number, step in enumerate(steps, 1) if step.trouble]
    return render.page(
        request,
        "replay.html",
        f"Session {words.short_id(card.id)}",
        card=card,
        summary=transcript.summary(card),
        steps=list(enumerate(steps[first : first + _PART], first + 1)),
        total=len(steps),
        page=part,
        pages=parts,
        here=None if here is None else here + 1,
        is_lost=bool(at) and here is None,
        lacks_text=any(event.label for event in item.session.events),
        moments=[moment for moment in moments if moment[0] > first][:_MOMENTS],
        troubles=len(moments),
    )


@router.post("/sessions/{id:path}", include_in_schema=False)
def fix(
    id: str, site: CurrentSite, event: Annotated[str, Form()], labels: Annotated[str, Form()]
) -> Response:
    item = _one(site, id)
    key, _ = review.fix(site.scorer, item, event, labels.split(","))
    return render.onward(f"{address('sessions', item.session.id, at=key)}#e-{key}")


def _with_card(site: Site, id: str) -> tuple[Labelled, Scorecard]:
    item = _one(site, id)
    with site.scorer.store.reading() as db:
        (card,) = finding.named(db, [site.scorer.score(item)], site.scorer.config)
    return item, card


def _one(site: Site, id: str) -> Labelled:
    site.catch_up(scored=False)
    with missing():
        return site.scorer.one(id)


def _index(site: Site) -> None:
    """The list says when the index is behind."""
    site.catch_up()
    with suppress(StoreError, TimeoutError):
        site.watch.index(_PATIENCE)
