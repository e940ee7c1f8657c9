"""Which sessions a board is about, and how it is to be estimated."""

from dataclasses import dataclass

from fieldlift.config import Preset
from fieldlift.session import Population
from fieldlift.stats import Estimator


@dataclass(frozen=True)
class Filters:
    since: float | None = None  # seconds since the epoch
    until: float | None = None  # the first instant that is left out
    projects: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    harnesses: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    population: Population | None = None
    open_weights: bool = False
    exact: bool = False  # a name that fits several people or projects is an error


@dataclass(frozen=True)
class Request:
    filters: Filters = Filters()
    by: tuple[str, ...] = ("model",)  # the treatment: model, harness or logged components
    estimator: Estimator = "auto"
    preset: Preset | None = None
    half_life: float | None = None  # days
    budget: float | None = None  # dollars a session
    explain: bool = False  # also run the slow checks
