"""The options that choose sessions, and those that choose how they are compared."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from typer import Option

from fieldlift.board import Filters, Request
from fieldlift.cli import options
from fieldlift.config import Preset
from fieldlift.errors import InputError
from fieldlift.session import Population

_DAY = 86_400
_AGE = re.compile(r"(\d{1,5}) ?(|d|days?|w|weeks?|months?|y|years?)")
_DAYS = {"": 1, "d": 1, "w": 7, "m": 30, "y": 365}


PresetOption = Annotated[
    Preset | None, Option("--preset", help="Weights for a kind of work.", rich_help_panel="Method")
]


def _filter(*names: str, metavar: str | None = None, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="Filters")


@dataclass(frozen=True)
class Selection:
    since: Annotated[
        str | None, _filter("--since", metavar="WHEN", help="From a day (2026-03-01, UTC) or an age (30d).")
    ] = None
    until: Annotated[str | None, _filter("--until", metavar="WHEN", help="Up to and including a day.")] = None
    project: Annotated[
        list[str] | None, _filter("--project", metavar="NAME", help="Only this project. Repeat for more.")
    ] = None
    person: Annotated[list[str] | None, _filter("--person", metavar="NAME", help="Only this person.")] = None
    harness: Annotated[
        list[str] | None, _filter("--harness", metavar="NAME", help="Only this agent program, such as codex.")
    ] = None
    category: Annotated[
        list[str] | None,
        _filter("--category", metavar="NAME", help="coding, work, chat, or one of your own."),
    ] = None
    population: Annotated[Population | None, _filter("--population", help="Only this kind of session.")] = (
        None
    )
    open_weights: Annotated[bool, _filter("--open-weights", help="Only models with open weights.")] = False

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


def moment(text: str | None, option: str, *, end_of_day: bool = False) -> float | None:
    """Seconds since the epoch, from a day, a time or an age."""
    if text is None:
        return None
    if age := _AGE.fullmatch(text.strip().lower()):
        return time.time() - int(age[1]) * _DAYS[age[2][:1]] * _DAY
    try:
        parsed = datetime.fromisoformat(text.strip())
        seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError:
        raise InputError(
            f"{option} is '{text}'. Give a day such as 2026-03-01, or an age such as 30d."
        ) from None
    return seconds + _DAY * (end_of_day and len(text.strip()) <= len("2026-03-01"))
