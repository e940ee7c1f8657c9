"""Searching lessons, and their themes."""

import logging
import threading
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response

from fieldlift.errors import FieldliftError
from fieldlift.flywheel.lessons import Kind
from fieldlift.flywheel.library import Library, Wanted
from fieldlift.ingest import Scorer
from fieldlift.report import lessons as report
from fieldlift.server.web import render
from fieldlift.server.web.selection import Selected
from fieldlift.server.web.shapes import Shape, answers
from fieldlift.server.web.site import CurrentSite

router = APIRouter(tags=["Lessons"])

_PATIENCE = 2  # seconds for which a request waits for lessons or their index
log = logging.getLogger(__name__)


class Lesson(Shape):
    session_id: str
    key: str
    kind: Kind
    model: str
    time: float | None
    project: str | None
    text: str


class Hit(Lesson):
    score: float


class Answer(Shape):
    lessons: int
    fallback: str | None
    updating: bool


class Hits(Answer):
    hits: list[Hit]


class Share(Shape):
    sessions: int
    of: int


class ModelCount(Share):
    name: str
    count: int


class Trend(Shape):
    direction: Literal["rising", "falling", "unclear"]
    earlier: Share
    later: Share


class Theme(Shape):
    kind: Kind
    title: str
    count: int
    sessions: int
    models: list[ModelCount]
    trend: Trend
    examples: list[Lesson]


class Themes(Answer):
    themes: list[Theme]


class Updater:
    """Updates the library in the background, so that a page answers meanwhile with what there is."""

    def __init__(self, scorer: Scorer) -> None:
        self.library = Library(scorer, self._tell, patience=_PATIENCE)
        self.news = ""
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None

    @property
    def updating(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def catch_up(self) -> None:
        with self._starting:
            if self._thread is None or not self.updating:
                self.news = ""
                self._thread = threading.Thread(target=self._update, name="lessons", daemon=True)
                self._thread.start()
            thread = self._thread
        thread.join(_PATIENCE)

    def _update(self) -> None:
        with suppress(FieldliftError):  # a store that takes no writes is still worth searching
            self.library.collect()
        with suppress(FieldliftError):  # the request meets the same fault, and names it
            self.library.index()

    def _tell(self, news: str) -> None:
        self.news = news
        log.warning("%s", news)


async def _updater(request: Request, site: CurrentSite) -> Updater:
    """Made on the event loop, and so only once."""
    if not hasattr(request.app.state, "lessons"):
        request.app.state.lessons = Updater(site.scorer)
    updater: Updater = request.app.state.lessons
    return updater


def _current(site: CurrentSite, updater: Annotated[Updater, Depends(_updater)]) -> Updater:
    site.catch_up()
    updater.catch_up()
    return updater


async def _wanted(
    selection: Selected,
    kind: Annotated[Kind | Literal[""], Query(description="Only this kind of lesson.")] = "",
    model: Annotated[str, Query(description="Only this model's mistakes.")] = "",
) -> Wanted:
    return Wanted(selection.filters, kind or None, model or None)


Current = Annotated[Updater, Depends(_current)]
Narrowed = Annotated[Wanted, Depends(_wanted)]
Limit = Annotated[int, Query(ge=1, le=200, description="At most this many.")]


@router.get("/lessons", include_in_schema=False)
def page(
    request: Request, updater: Current, wanted: Narrowed, selection: Selected, q: str = "", limit: Limit = 20
) -> Response:
    library, updating = updater.library, updater.updating
    answer = library.search(q, wanted, limit) if q.strip() else library.themes(wanted)
    return render.page(
        request,
        "lessons.html",
        "Lessons",
        report=report,
        q=q.strip(),
        answer=answer,
        limit=limit,
        wanted=wanted,
        selection=selection,
        models=library.models(),
        updating=updating,
        news=updater.news,
    )


@router.get("/api/lessons", responses=answers(Hits))
def search(
    updater: Current,
    wanted: Narrowed,
    q: Annotated[str, Query(description="What to look for. Without it, the newest lessons.")] = "",
    limit: Limit = 20,
) -> Response:
    """Corrections and repairs that fit a query, by meaning and by keywords."""
    updating = updater.updating
    found = updater.library.search(q, wanted, limit)
    state = {"lessons": found.lessons, "fallback": found.fallback, "updating": updating}
    return render.json({"hits": report.hits_json(found), **state})


@router.get("/api/themes", responses=answers(Themes))
def themes(updater: Current, wanted: Narrowed, limit: Limit = 20) -> Response:
    """What people keep correcting, and which errors keep coming back."""
    updating = updater.updating
    return render.json(report.themes_json(updater.library.themes(wanted), limit) | {"updating": updating})
