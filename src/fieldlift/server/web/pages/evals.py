"""Eval runs, and the gate's comparison of two."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from fieldlift import store
from fieldlift.evals import Results, results, runs
from fieldlift.evals.gate import MARGIN, between
from fieldlift.report import evals as report
from fieldlift.report import gate
from fieldlift.server.refusal import missing
from fieldlift.server.web import render
from fieldlift.server.web.shapes import Shape, answers
from fieldlift.server.web.site import CurrentSite, Site
from fieldlift.stats.gate import Decision

router = APIRouter(tags=["Evals"])

Named = Annotated[str, Query(description="A run's id, or a model's name for its latest run.")]
Margin = Annotated[float, Query(description="The drop in pass rate that must be ruled out, in points.")]


class Totals(Shape):
    run_id: str
    model: str
    tasks: int
    passed: int
    failed: int
    errors: int


class Runs(Shape):
    runs: list[Totals]


class Trial(Shape):
    task: str
    session_id: str
    passed: bool | None
    problems: list[str]


class Run(Totals):
    trials: list[Trial]


class Score(Shape):
    passed: int
    trials: int
    session: str


class Flip(Shape):
    task: str
    baseline: Score
    candidate: Score


class Gate(Shape):
    decision: Decision
    summary: str
    flipped: list[Flip]


@router.get("/evals", include_in_schema=False)
def listing(request: Request, site: CurrentSite) -> Response:
    found = _every(site)
    return render.page(
        request,
        "evals.html",
        "Evals",
        ids=[each.run.id for each in found],
        runs=report.table(found),
        margin=MARGIN,
        options=site.options,
    )


@router.get("/evals/compare", include_in_schema=False)
def comparison(
    request: Request, site: CurrentSite, baseline: Named, candidate: Named, margin: Margin = MARGIN
) -> Response:
    site.catch_up()
    found = between(site.scorer, baseline, candidate, margin)
    return render.document(request, "Two eval runs", gate.sections(found, render.session_link))


@router.get("/evals/{name:path}", include_in_schema=False)
def one(name: str, request: Request, site: CurrentSite) -> Response:
    found, problems = _one(site, name)
    return render.document(
        request, found.run.id, [*report.sections([found], problems, None), report.passes(found)]
    )


@router.get("/api/evals", responses=answers(Runs))
def eval_runs(site: CurrentSite) -> Response:
    """Every eval run, the latest first."""
    return render.json({"runs": list(map(report.totals, _every(site)))})


@router.get("/api/evals/compare", responses=answers(Gate))
def compare_runs(site: CurrentSite, baseline: Named, candidate: Named, margin: Margin = MARGIN) -> Response:
    """The gate's decision, and the tasks that flipped."""
    site.catch_up()
    return render.json(gate.as_json(between(site.scorer, baseline, candidate, margin)))


@router.get("/api/evals/{name:path}", responses=answers(Run))
def eval_run(name: str, site: CurrentSite) -> Response:
    """One run, with why each trial did not pass."""
    return render.json(report.as_json(*_one(site, name)))


def _every(site: Site) -> list[Results]:
    site.catch_up()
    with site.scorer.store.reading() as db:
        stored = store.evals.runs(db)
    return [results.results(site.scorer, run) for run in stored]


def _one(site: Site, name: str) -> tuple[Results, report.Problems]:
    site.catch_up()
    with missing():
        found = results.results(site.scorer, runs.find(site.scorer.store, name))
    return found, results.problems(site.scorer, found.trials)
