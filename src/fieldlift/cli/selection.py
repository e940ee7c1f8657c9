"""The options that choose sessions, and those that choose how they are compared."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

from fieldlift.board import Filters, Request
from fieldlift.board.dates import moment
from fieldlift.cli import options
from fieldlift.config import Preset
from fieldlift.session import Population

PresetOption = Annotated[
    Preset | None, Option("--preset", help="Weights for a kind of work.", rich_help_panel="Method")
]


def filter_option(name: str, metavar: str | None, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel="Filters")


@dataclass(frozen=True)
class Selection:
    since: Annotated[
        str | None, filter_option("--since", "WHEN", "From a day (2026-03-01, UTC) or an age (30d).")
    ] = None
    until: Annotated[str | None, filter_option("--until", "WHEN", "Up to and including a day.")] = None
    project: Annotated[
        list[str] | None, filter_option("--project", "NAME", "Only this project. Repeat for more.")
    ] = None
    person: Annotated[list[str] | None, filter_option("--person", "NAME", "Only this person.")] = None
    harness: Annotated[
        list[str] | None, filter_option("--harness", "NAME", "Only this agent program, such as codex.")
    ] = None
    category: Annotated[
        list[str] | None,
        filter_option("--category", "NAME", "coding, work, chat, or one of your own."),
    ] = None
    population: Annotated[
        Population | None, filter_option("--population", None, "Only this kind of session.")
    ] = None
    open_weights: Annotated[bool, filter_option("--open-weights", None, "Only models with open weights.")] = (
        False
    )

    @property
    def filters(self) -> Filters:
        return Filters(
            since=moment(self.since, "--since"),
            until=moment(self.until, "--until", end_of_day=True),
            projects=tuple(self.project or ()),
            people=tuple(self.person or ()),
            harnesses=tuple(self.harness or ()),
            categories=tuple(self.category or ()),
            population=self.population,
            open_weights=self.open_weights,
        )


@dataclass(frozen=True)
class Method:
    by: Annotated[
        list[str] | None,
        Option(
            "--by",
            metavar="COMPONENT",
            help="model (the default), harness, effort or any logged component. Repeat for several.",
            rich_help_panel="Method",
        ),
    ] = None
    estimator: options.Estimator = "auto"
    preset: PresetOption = None
    half_life: options.HalfLife = None

    def request(self, selection: Selection) -> Request:
        return Request(
            filters=selection.filters,
            by=options.listed(self.by) or ("model",),
            estimator=self.estimator,
            preset=self.preset,
            half_life=self.half_life,
        )
