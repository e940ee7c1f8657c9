"""The arena."""

import asyncio
import time
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, NonNegativeInt
from starlette.concurrency import run_in_threadpool

from fieldlift.arena import brief
from fieldlift.arena.brief import Brief
from fieldlift.arena.hall import Hall, recall
from fieldlift.arena.match import Match
from fieldlift.arena.ratings import ratings
from fieldlift.arena.seat import Action
from fieldlift.arena.views import State, View
from fieldlift.errors import InputError
from fieldlift.report import tables
from fieldlift.server import bodies
from fieldlift.server.refusal import RefusalError
from fieldlift.server.web import render
from fieldlift.server.web.shapes import Effect, Shape, answers
from fieldlift.server.web.site import CurrentSite, Site
from fieldlift.store.votes import Vote

T = TypeVar("T")

router = APIRouter(tags=["Arena"])

_MATCH = "/api/arena/matches/{id}"
# Seconds. A poll is short, since a shutdown waits for it, and a burst of tokens makes one answer.
_POLL, _BEAT = 3, 0.06


class ArenaRating(Shape):
    name: str
    rating: Effect | None = Field(description="Bradley-Terry points, which average 1000.")
    rank: tuple[int, int] | None
    wins: int
    ties: int
    losses: int


class Arena(Shape):
    experiment: str | None = Field(description="Null while the arena is off.")
    live: list[str] = Field(description="The open matches.")
    votes: int
    models: list[ArenaRating]


class ArenaEntry(Shape):
    kind: str = Field(description="person, model, command, output, note or fault.")
    text: str


class ArenaFile(Shape):
    number: int
    name: str
    size: int
    altered: bool = Field(description="A model's name is hidden in this copy.")


class ArenaSide(Shape):
    state: State
    entries: list[ArenaEntry]
    draft: str = Field(description="The reply that is coming in.")
    files: list[ArenaFile]
    model: str | None = Field(description="Null until the match is over.")
    session: str | None


class ArenaMatch(Shape):
    id: str
    version: int
    sides: list[ArenaSide]
    can_vote: bool
    ending: str | None = Field(description="answered, voted, left, idle, shutdown or lost.")
    vote: Vote | None


class Move(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    side: Literal["a", "b"] = "a"
    text: str = ""


class Ballot(msgspec.Struct, forbid_unknown_fields=True):
    vote: Vote


def _takes(body: type) -> dict[str, Any]:
    """The body is read by hand, within the server's limit on size."""
    (schema,) = msgspec.json.schema(body)["$defs"].values()
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@router.get("/arena", include_in_schema=False)
def front(request: Request, site: CurrentSite) -> Response:
    found = ratings(site.scorer)
    sections = list(tables.ratings(found)) if found.models else []
    return render.page(
        request, "arena.html", "Arena", hall=site.arena, ratings=sections, limits=brief, options=site.options
    )


@router.get("/arena/{id}", include_in_schema=False)
def playing(id: str, request: Request, site: CurrentSite) -> Response:
    return render.page(request, "arena_match.html", "Arena", match=_view(site, id))


@router.get("/api/arena", responses=answers(Arena))
def standings(site: CurrentSite) -> Response:
    """The ratings from the battles' votes, and the open matches."""
    live = [match.record.id for match in site.arena.live()] if site.arena else []
    own = {"experiment": site.arena and site.arena.experiment, "live": live}
    return render.json(own | msgspec.to_builtins(ratings(site.scorer)))


@router.post("/api/arena/matches", responses=answers(ArenaMatch), openapi_extra=_takes(Brief))
async def start(request: Request, site: CurrentSite) -> Response:
    """Starts a match."""
    match = await run_in_threadpool(_hall(site).start, await _body(request, Brief))
    return render.json(match.view())


@router.get(_MATCH, responses=answers(ArenaMatch))
async def look(
    id: str,
    site: CurrentSite,
    skip: Annotated[
        list[NonNegativeInt],
        Query(description="For each side, the entries to leave out while it is live.", default_factory=list),
    ],
    after: Annotated[int, Query(description="Wait a few seconds for a later version than this.")] = 0,
) -> Response:
    """A match as it stands."""
    match = await run_in_threadpool(site.arena.find, id) if site.arena and after else None
    deadline = time.monotonic() + _POLL
    while match and not match.is_over and time.monotonic() < deadline:
        await asyncio.sleep(_BEAT)
        if match.pulse.version != after:
            break
    return render.json(await run_in_threadpool(_view, site, id, *skip))


@router.post(f"{_MATCH}/moves", responses=answers(ArenaMatch), openapi_extra=_takes(Move))
async def steer(id: str, request: Request, site: CurrentSite) -> Response:
    """Confirms or corrects a side's plan, interrupts it, replies, or says whether it completed the task."""
    move, match = await _body(request, Move), await run_in_threadpool(_held, site, id)
    await run_in_threadpool(match.act, move.side, move.action, move.text)
    return render.json(await run_in_threadpool(match.view))


@router.post(f"{_MATCH}/vote", responses=answers(ArenaMatch), openapi_extra=_takes(Ballot))
async def vote(id: str, request: Request, site: CurrentSite) -> Response:
    """Votes on a battle, which ends it."""
    ballot, match = await _body(request, Ballot), await run_in_threadpool(_held, site, id)
    await run_in_threadpool(match.vote, ballot.vote)
    return render.json(await run_in_threadpool(match.view))


@router.post(f"{_MATCH}/end", responses=answers(ArenaMatch))
def end(id: str, site: CurrentSite) -> Response:
    """Ends a match with no answer or vote."""
    (match := _held(site, id)).end("left")
    return render.json(match.view())


@router.get("/arena/{id}/{side}/{number}", include_in_schema=False)
def result(id: str, side: str, number: int, site: CurrentSite) -> Response:
    if not (made := _held(site, id).file(side, number)):
        raise RefusalError(404, "That side has no such file. Look at the match again.")
    return render.download(made.content, made.name.rpartition("/")[2])


def _hall(site: Site) -> Hall:
    if not site.arena:
        raise RefusalError(404, "The arena is off. Serve with --arena EXPERIMENT --upstream URL.")
    return site.arena


def _held(site: Site, id: str) -> Match:
    if not (match := site.arena and site.arena.find(id)):
        raise RefusalError(410, f"{_view(site, id).note} Its files are no longer kept.")
    return match


def _view(site: Site, id: str, *skip: int) -> View:
    match = site.arena.find(id) if site.arena else None
    if not (view := match.view(skip) if match else recall(site.scorer.store, id)):
        raise RefusalError(404, "There is no such match, or it was forgotten. Start one in the arena.")
    return view


async def _body(request: Request, shape: type[T]) -> T:
    if "x-csrf-token" not in request.headers:  # so the check has read the body, as a form
        raise InputError("The arena takes no forms. Send JSON, with the token in X-CSRF-Token.")
    try:
        return msgspec.json.decode((await bodies.read(request))[0], type=shape)
    except ValueError as error:
        raise InputError(f"The request cannot be used: {error}. /api gives its fields.") from None
