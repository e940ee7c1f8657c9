"""The sessions that a request selects, and an account of the rest."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldlift.board.cards import Cards
from fieldlift.board.columns import Coded
from fieldlift.board.facts import facts_of
from fieldlift.board.naming import ModelNames, renamed
from fieldlift.board.request import Filters
from fieldlift.config import Config
from fieldlift.errors import InputError
from fieldlift.session import Population
from fieldlift.stats import Exclusion
from fieldlift.stats.sample import Mask


@dataclass(frozen=True)
class Cohort:
    cards: Cards
    left_out: list[Exclusion]
    population: Population | None
    model_name: ModelNames
    spellings: dict[str, list[str]]  # models that were logged under several names

    def keep(self, *tests: tuple[Mask | Sequence[bool], str]) -> "Cohort":
        """A test is the rows that pass, and what the others were. Each is counted for the first it fails."""
        kept, left_out = np.ones(len(self.cards), bool), list(self.left_out)
        for passing, otherwise in tests:
            if (failing := kept & ~np.asarray(passing, bool)).any():
                left_out.append(Exclusion(int(failing.sum()), otherwise))
                kept &= ~failing
        return self if kept.all() else replace(self, cards=self.cards[kept], left_out=left_out)


def select(logged: Cards, filters: Filters, config: Config) -> Cohort:
    """The sessions that pass the filters, of every population unless the filters name one."""
    cards, model_name = renamed(logged, config.aliases)
    spellings: dict[str, list[str]] = {}
    for name in sorted(filter(None, logged.model.distinct())):
        spellings.setdefault(model_name(name), []).append(name)
    several = {name: names for name, names in spellings.items() if len(names) > 1}
    return Cohort(cards, [], filters.population, model_name, several).keep(*_tests(cards, filters, config))


def one_population(cohort: Cohort) -> Cohort:
    """People's replies and a benchmark's rewards are not on one scale, so a board ranks one population."""
    column = cohort.cards.population
    sizes = column.sizes()
    chosen = (
        "interactive" if "interactive" in sizes else max(sorted(sizes), key=sizes.__getitem__, default=None)
    )
    others = [(column.where(n.__ne__), f"were {n}, not {chosen}") for n in sorted(sizes) if n != chosen]
    return replace(cohort.keep(*others), population=chosen or cohort.population)


def _tests(cards: Cards, filters: Filters, config: Config) -> Iterable[tuple[Mask, str]]:
    if filters.population:
        yield cards.population.where(filters.population.__eq__), f"were not {filters.population}"
    if filters.since or filters.until:
        since, until = filters.since or 0, filters.until or float("inf")
        if since >= until:
            raise InputError("--since is later than --until, so no session fits. Swap them.")
        yield cards.dated, "had no time, so the dates could not place them"
        yield (since <= cards.started) & (cards.started < until), "started outside the dates asked for"
    if filters.people:
        people = [config.aliases.people.get(name, name) for name in filters.people]
        yield _matching("person", people, cards, filters.exact), "were other people's"
    if filters.projects:
        projects = [config.aliases.projects.get(name, name) for name in filters.projects]
        yield _matching("project", projects, cards, filters.exact), "were in other projects"
    if filters.harnesses:
        yield _matching("harness", filters.harnesses, cards), "ran in other harnesses"
    if filters.categories:
        yield _matching("category", filters.categories, cards), "were of other categories"
    if filters.open_weights:
        is_open = cards.model.map(lambda name: facts_of(name, config.models).open_weights if name else None)
        yield is_open.where(lambda known: known is not False), "used models with closed weights"
        yield is_open.where(bool), "used models not known to have open weights"


def _matching(field: str, wanted: Sequence[str], cards: Cards, exact: bool = False) -> Mask:
    """The rows with a value that was asked for, exactly or loosely. A project also goes by its last part."""
    column: Coded[str | None] = getattr(cards, field)
    values: dict[str, set[str]] = {}
    for value, folder in column.beside(cards.folder if field == "project" else column).distinct():
        if value:
            values.setdefault(value, set()).update(_loose(name) for name in (value, folder) if name)
    found: set[str] = set()
    for name in wanted:
        tail = _loose(name)
        loosely = {
            value
            for value, spellings in values.items()
            if tail in spellings or (field == "project" and any(s.endswith(f"/{tail}") for s in spellings))
        }
        if not loosely and cards:
            raise unknown_name(field, name, values)
        if exact and name not in values and len(loosely) > 1:
            raise InputError(
                f"The {field} '{name}' could be {' or '.join(sorted(loosely))}. Name it in full."
            )
        found |= {name} if name in values else loosely
    return column.where(found.__contains__)


def unknown_name(kind: str, name: str, known: Collection[str]) -> InputError:
    some = ", ".join(sorted(known)[:12]) + (", ..." if len(known) > 12 else "")
    return InputError(f"No session has the {kind} '{name}'. The store has: {some or 'none'}.")


def _loose(name: str) -> str:
    return name.lower().replace("\\", "/").replace("-", "_").rstrip("/")
