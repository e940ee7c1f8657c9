"""The sessions that a request selects, and an account of the rest."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from fieldlift.board.facts import facts_of
from fieldlift.board.naming import ModelNames, unify
from fieldlift.board.request import Filters
from fieldlift.config import Config
from fieldlift.errors import InputError
from fieldlift.session import Population, Scorecard
from fieldlift.stats import Exclusion

Test = Callable[[Scorecard], object]


@dataclass(frozen=True)
class Cohort:
    cards: list[Scorecard]
    left_out: list[Exclusion]
    population: Population | None
    model_name: ModelNames
    spellings: dict[str, list[str]]  # models that were logged under several names

    def keep(self, test: Test, otherwise: str) -> "Cohort":
        kept = [card for card in self.cards if test(card)]
        dropped = [Exclusion(len(self.cards) - len(kept), otherwise)] if len(kept) < len(self.cards) else []
        return replace(self, cards=kept, left_out=self.left_out + dropped)


def select(scorecards: Iterable[Scorecard], filters: Filters, config: Config) -> Cohort:
    """The sessions that pass the filters, of every population unless the filters name one."""
    logged = list(scorecards)
    cards, model_name = unify(logged, config.aliases)
    spellings: dict[str, list[str]] = {}
    for name in sorted({card.model for card in logged if card.model}):
        spellings.setdefault(model_name(name), []).append(name)
    several = {name: names for name, names in spellings.items() if len(names) > 1}
    cohort = Cohort(cards, [], filters.population, model_name, several)

    for test, otherwise in _tests(cards, filters, config):
        cohort = cohort.keep(test, otherwise)
    return cohort


def one_population(cohort: Cohort) -> Cohort:
    """People's replies and a benchmark's rewards are not on one scale, so a board ranks one population."""
    sizes = Counter(card.population for card in cohort.cards)
    chosen = (
        "interactive" if "interactive" in sizes else max(sorted(sizes), key=sizes.__getitem__, default=None)
    )
    others = [
        Exclusion(size, f"were {name}, not {chosen}")
        for name, size in sorted(sizes.items())
        if name != chosen
    ]
    cards = [card for card in cohort.cards if card.population == chosen]
    return replace(
        cohort, cards=cards, left_out=cohort.left_out + others, population=chosen or cohort.population
    )


def _tests(cards: Sequence[Scorecard], filters: Filters, config: Config) -> Iterable[tuple[Test, str]]:
    if filters.population:
        yield lambda card: card.population == filters.population, f"were not {filters.population}"
    if filters.since or filters.until:
        since, until = filters.since or 0, filters.until or float("inf")
        if since >= until:
            raise InputError("--since is later than --until, so no session fits. Swap them.")
        yield lambda card: card.started, "had no time, so the dates could not place them"
        yield lambda card: since <= (card.started or 0) < until, "started outside the dates asked for"
    if filters.people:
        people = _matching(
            "person", [config.aliases.people.get(n, n) for n in filters.people], cards, filters.exact
        )
        yield lambda card: card.person in people, "were other people's"
    if filters.projects:
        projects = _matching(
            "project", [config.aliases.projects.get(n, n) for n in filters.projects], cards, filters.exact
        )
        yield lambda card: card.project in projects, "were in other projects"
    if filters.harnesses:
        harnesses = _matching("harness", filters.harnesses, cards)
        yield lambda card: card.harness in harnesses, "ran in other harnesses"
    if filters.categories:
        categories = _matching("category", filters.categories, cards)
        yield lambda card: card.category in categories, "were of other categories"
    if filters.open_weights:
        models = {card.model for card in cards if card.model}
        is_open = {model: facts_of(model, config.models).open_weights for model in models}
        yield lambda card: is_open.get(card.model or "") is not False, "used models with closed weights"
        yield lambda card: is_open.get(card.model or ""), "used models not known to have open weights"


def _matching(field: str, wanted: Sequence[str], cards: Sequence[Scorecard], exact: bool = False) -> set[str]:
    """The values that were asked for, exactly or else loosely. A project also goes by its last part."""
    values: dict[str, set[str]] = {}
    for value, folder in {
        (getattr(card, field), card.folder if field == "project" else None) for card in cards
    }:
        if value:
            values.setdefault(value, set()).update(_loose(name) for name in (value, folder) if name)
    found = set()
    for name in wanted:
        tail = _loose(name)
        loosely = {
            value
            for value, spellings in values.items()
            if tail in spellings or (field == "project" and any(s.endswith(f"/{tail}") for s in spellings))
        }
        if not loosely and cards:
            known = ", ".join(sorted(values)[:12]) + (", ..." if len(values) > 12 else "")
            raise InputError(f"No session has the {field} '{name}'. The store has: {known or 'none'}.")
        if exact and name not in values and len(loosely) > 1:
            raise InputError(
                f"The {field} '{name}' could be {' or '.join(sorted(loosely))}. Name it in full."
            )
        found |= {name} if name in values else loosely
    return found


def _loose(name: str) -> str:
    return name.lower().replace("\\", "/").replace("-", "_").rstrip("/")
