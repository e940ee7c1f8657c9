"""The pages. What they make of a board is kept with it, since charts are slow to draw."""

from collections.abc import Iterable
from typing import Any, get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from fieldlift.errors import InputError
from fieldlift.report import evidence, leaderboard, links, method
from fieldlift.report.comparison import Comparison
from fieldlift.report.document import Section
from fieldlift.server.web import render
from fieldlift.server.web.pages.board.reading import Asked, Page, Read, Reading
from fieldlift.session import Population

router = APIRouter(include_in_schema=False)


def _page(
    request: Request, reading: Reading, name: str, title: str, status: int = 200, **more: Any
) -> Response:
    def with_filters(*sections: Section) -> Iterable[Section]:
        return links.keeping(reading.query, sections)

    shared = {"reading": reading, "query": reading.query, "with_filters": with_filters}
    return render.page(
        request, f"board/{name}.html", title, status, populations=get_args(Population), **shared, **more
    )


@router.get("/")
def front(request: Request, reading: Read) -> Response:
    try:
        board = reading.cached.board
    except InputError as error:  # shown under the form, where it can be mended
        return _page(request, reading, "front", "Leaderboard", 400, board=None, problem=str(error))
    if board.lead is None:
        problem = method.left_out(board) if board.left_out else ""
        return _page(request, reading, "front", "Leaderboard", board=None, problem=problem)

    def sections() -> list[Section]:
        from fieldlift.report.charts import figures

        view = leaderboard.View(
            render.session_link, figures=figures(board, real_names=True), options=reading.site.options
        )
        return [leaderboard.opening(board), *leaderboard.overview(board, view)]

    def whole() -> bytes:
        """It has no form that changes anything, so it holds nothing of one visitor's."""
        drawn = reading.cached.parts.get("front", sections)
        return bytes(_page(request, reading, "front", "Leaderboard", board=board, sections=drawn).body)

    body = reading.cached.parts.get(("front", reading.selection, reading.unscored), whole)
    return HTMLResponse(body, headers=render.HEADERS)


@router.get("/models/{name:path}")
def model(name: str, request: Request, reading: Read) -> Response:
    from fieldlift.report.charts.evidence import over_time

    profile = reading.profile(name)

    def trends() -> list[tuple[Section, Section]]:
        return [
            (Section(evidence.title(each.question), [figure]), evidence.over_time(each))
            for each in profile.trends.values()
            if (figure := over_time(each))
        ]

    drawn = reading.cached.parts.get(("trends", profile.name), trends)
    return _page(request, reading, "model", profile.name, profile=profile, trends=drawn)


@router.get("/compare")
def compare(request: Request, reading: Read, a: str = "", b: str = "") -> Response:
    from fieldlift.report.charts.ranking import differences

    board = reading.cached.board
    if not a and len(board.entries) > 1:
        a = next(name for name in board.entries if name != b)
        b = b or next(name for name in board.entries if name != a)
    form: dict[str, Any] = {"board": board, "a": a, "b": b}
    try:
        if not a:
            raise InputError(f"A comparison needs two {board.by}s. Read more logs, or loosen the filters.")
        comparison = Comparison(board, a, b)
    except InputError as error:
        return _page(request, reading, "compare", "Compare", 400 if a else 200, problem=str(error), **form)
    pair = comparison.pair
    drawn = reading.cached.parts.get(
        ("compare", pair.a, pair.b), lambda: list(comparison.sections(differences(pair)))
    )
    form |= {"a": pair.a, "b": pair.b}
    return _page(request, reading, "compare", f"{pair.a} against {pair.b}", sections=drawn, **form)


@router.get("/evidence")
def behind(request: Request, reading: Read, question: Asked, page: Page = 1) -> Response:
    found = reading.evidence(question)
    more: dict[str, Any] = {
        "found": found,
        "shares": found.page(reading.site.scorer, page),
        "page": page,
        "report": evidence,
    }
    return _page(request, reading, "evidence", evidence.title(question), asked=vars(question), **more)
