"""The same JSON as the commands print, and the board for a spreadsheet."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from fieldlift.report import data, evidence
from fieldlift.report.comparison import Comparison
from fieldlift.server.web import render
from fieldlift.server.web.pages.board.reading import Asked, Page, Read, Reading
from fieldlift.server.web.shapes import Effect, Shape, answers
from fieldlift.stats.results import Grade

router = APIRouter(tags=["Leaderboard"])


class Scored(Shape):
    """`unscored` counts the transcripts whose latest changes are not in this answer yet."""

    unscored: int


class RankedModel(Shape):
    name: str
    group: str
    sessions: int
    rank: list[int] | None
    net: Effect | None
    rates: dict[str, float | None]
    signals: dict[str, Effect | None]
    cost: float | None
    seconds: float | None
    companions: dict[str, float | None]


class ModelPair(Shape):
    a: str
    b: str
    grade: Grade
    net: Effect | None
    winner: str | None
    signals: dict[str, Effect | None]
    verdict: str


class Leaderboard(Scored):
    verdict: str
    winner: str | None
    sessions: int
    estimator: str
    warnings: list[str]
    models: list[RankedModel]
    pairs: list[ModelPair]


class Compared(ModelPair, Scored):
    warnings: list[str]


class Part(Shape):
    numerator: float
    denominator: float


class TrendPeriod(Part):
    period: str
    value: float


class FailureCause(Shape):
    kind: str
    cause: str | None
    count: int
    sessions: int


class ModelProfile(RankedModel, Scored):
    trends: dict[str, list[TrendPeriod]]
    failures: list[FailureCause]
    pairs: list[ModelPair]
    predecessor: ModelPair | None


class CountedTurn(Shape):
    key: str
    kind: str
    text: str
    labels: list[str]
    numerator: float | None
    denominator: float | None


class CountedSession(Part):
    id: str
    used: bool
    turns: list[CountedTurn]


class Evidence(Part, Scored):
    measure: str
    model: str | None
    how: Literal["ratio", "sum", "median", "estimate"]
    value: float | None
    effect: Effect | None
    trend: list[TrendPeriod]
    total: int
    page: int
    pages: int
    sessions: list[CountedSession]


def _answer(reading: Reading, body: data.Json) -> Response:
    return render.json(body | {"unscored": reading.unscored})


@router.get("/api/board", responses=answers(Leaderboard))
def board(reading: Read) -> Response:
    """The verdict, every model and every pair, as `fieldlift board --json` gives them."""
    return _answer(reading, reading.cached.parts.get("json", lambda: data.board(reading.cached.board)))


@router.get("/api/board.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def board_csv(reading: Read) -> Response:
    """A row for each model in each ranking, for a spreadsheet."""
    return render.download(data.csv([reading.cached.board]), "board.csv", "text/csv")


@router.get("/api/models/{name:path}", responses=answers(ModelProfile))
def model(name: str, reading: Read) -> Response:
    """One model's row of the board, with its trends, its failures and its gain on its predecessor."""
    return _answer(reading, reading.profile(name).json())


@router.get("/api/compare", responses=answers(Compared))
def compare(
    reading: Read,
    a: Annotated[str, Query(description="A model, in any spelling.")],
    b: Annotated[str, Query(description="Another. By default, the predecessor of the first.")] = "",
) -> Response:
    """Two models, signal by signal. Effects are a minus b."""
    return _answer(reading, Comparison(reading.cached.board, a, b).json())


@router.get("/api/evidence", responses=answers(Evidence))
def behind(reading: Read, question: Asked, page: Page = 1) -> Response:
    """The sessions and turns behind one number, each with what it added."""
    found = reading.evidence(question)
    return _answer(reading, evidence.as_json(found, found.page(reading.site.scorer, page), page))
