"""Figures over time, alerts, and the sessions that wait for a person."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from fieldlift.monitor import alerts, series
from fieldlift.monitor.wording import format_time
from fieldlift.report import monitoring as report
from fieldlift.server.web import render
from fieldlift.server.web.shapes import Shape, answers
from fieldlift.server.web.site import CurrentSite

router = APIRouter(tags=["Monitoring"])


class Series(Shape):
    name: str
    sessions: int
    figures: dict[str, float | None]
    series: dict[str, list[float | None]]


class Alert(Shape):
    kind: alerts.Kind
    time: float
    text: str
    sessions: list[str]


class Overview(Shape):
    times: list[float]
    total: Series
    models: list[Series]
    alerts: list[Alert]


@router.get("/monitoring", include_in_schema=False)
def overview(request: Request, site: CurrentSite) -> Response:
    from fieldlift.report.charts.monitoring import figures

    site.catch_up()
    view = series.overview(site.scorer)
    return render.page(
        request,
        "monitoring.html",
        "Monitoring",
        view=view,
        report=report,
        figures=figures(view),
        format_time=format_time,
        options=site.options,
    )


@router.post("/monitoring/resolve", include_in_schema=False)
def resolve(site: CurrentSite, session: Annotated[str, Form()]) -> Response:
    alerts.resolve(site.scorer.store, session)
    return render.onward("/monitoring")


@router.get("/api/monitoring", responses=answers(Overview))
def monitoring(site: CurrentSite) -> Response:
    """Each model's figures over time, and the open alerts. Times are seconds since the epoch."""
    site.catch_up()
    return render.json(report.as_json(series.overview(site.scorer)))
