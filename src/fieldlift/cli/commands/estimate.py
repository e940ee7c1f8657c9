from typing import Annotated, Any

from msgspec import to_builtins
from typer import Option

from fieldlift.cli import options, output
from fieldlift.report import tables
from fieldlift.tables.cells import Decimal
from fieldlift.tables.effects import estimate


def _column(name: str, help: str) -> Any:
    return Option(name, metavar="COLUMN", help=help, rich_help_panel="Columns")


def command(
    table: options.TableFile,
    treatment: Annotated[str, _column("--treatment", "The arm that each row got, such as its model.")],
    outcome: Annotated[str, _column("--outcome", "A number, or yes and no.")],
    covariates: Annotated[
        list[str] | None, _column("--covariates", "Known beforehand; commas between.")
    ] = None,
    cluster: Annotated[str | None, _column("--cluster", "Rows that are not independent share it.")] = None,
    propensity: Annotated[str | None, _column("--propensity", "The logged chance of the row's arm.")] = None,
    denominator: Annotated[str | None, _column("--denominator", "Makes the outcome a ratio of sums.")] = None,
    person: Annotated[str | None, _column("--person", "Who chose the arm, for `within`.")] = None,
    time: Annotated[str | None, _column("--time", "When, as in 2026-03-01 09:30.")] = None,
    task: Annotated[str | None, _column("--task", "The task that several arms ran, for `paired`.")] = None,
    estimator: options.Estimator = "auto",
    baseline: Annotated[
        list[str] | None,
        Option("--baseline", metavar="ARM", help="Measure against it.", rich_help_panel="Method"),
    ] = None,
    half_life: options.HalfLife = None,
    decimal: Annotated[
        Decimal | None, Option("--decimal", help="The decimal mark, where it is unclear.")
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Estimate effects from a table of your own.

    Example: `fieldlift estimate runs.csv --treatment model --outcome passed --covariates difficulty`
    """
    found = estimate(
        table,
        treatment=treatment,
        outcome=outcome,
        covariates=options.listed(covariates),
        cluster=cluster,
        propensity=propensity,
        estimator=estimator,
        denominator=denominator,
        person=person,
        time=time,
        task=task,
        baseline=baseline or (),
        half_life=half_life,
        decimal=decimal,
    )
    if as_json:
        output.json(to_builtins(found))
    else:
        output.draw(tables.estimate(found, outcome))
