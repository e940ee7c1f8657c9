"""Searching and filtering sessions, under the names that the board gives them.

`filtered` decides which sessions fit. A page reads only its own: it asks `filtered` about one specimen for
each logged name, and then asks the index for the sessions with the names that passed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import msgspec
import sqlalchemy as sa

from fieldlift import signals
from fieldlift.board import cohort
from fieldlift.board.cards import Cards
from fieldlift.board.indexing import Trouble, in_trouble, term, words
from fieldlift.board.naming import unify
from fieldlift.board.request import Filters
from fieldlift.config import Config
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.session import Scorecard, Session
from fieldlift.store import ref, roots, scorecards, search
from fieldlift.store.search import Facet, Place

_IDS = 50  # the start of more ids than this tells none apart
_WORDS = 50
_CHOICES = 200
_FIRST = -(2**63)
_CURSOR = re.compile(r"(-?\d{1,18})_(-?\d{1,19})")


@dataclass(frozen=True)
class Query:
    filters: Filters = field(default_factory=Filters)
    text: str = ""
    models: tuple[str, ...] = ()
    experiments: tuple[str, ...] = ()
    has: tuple[Trouble, ...] = ()


@dataclass(frozen=True)
class Row:
    card: Scorecard
    prompt: str  # the start of the first one; empty where no text was kept


@dataclass(frozen=True)
class Page:
    rows: list[Row]
    next: str | None  # what `after` takes, if there are more
    behind: int  # sessions that the index has yet to take in


def filtered(logged: Cards, query: Query, config: Config) -> Cards:
    """Those that pass every filter, under their proper names. The search is left to `matching`."""
    chosen = cohort.select(logged, query.filters, config)
    cards = chosen.cards
    if query.models:
        known = set(map(chosen.model_name, filter(None, logged.model.distinct())))
        asked = [name if name in known else chosen.model_name(name) for name in query.models]
        cards = cards[cards.model.where(_known("model", asked, known).__contains__)]
    if query.experiments:
        known = {scheme.experiment for scheme in logged.scheme.distinct() if scheme}
        experiments = _known("experiment", query.experiments, known)
        cards = cards[cards.scheme.where(lambda scheme: scheme and scheme.experiment in experiments)]
    for trouble in query.has:
        cards = cards[in_trouble(cards, trouble)]
    return cards


def matching(scorer: Scorer, text: str) -> set[int]:
    """Every indexed session that a search finds."""
    with scorer.store.reading() as db:
        return {place.session for place in _searched(db, text, [])}


def page(scorer: Scorer, query: Query, after: str = "", size: int = 50) -> Page:
    """The latest sessions that fit, or those after an earlier page."""
    filters, config = query.filters, scorer.config
    cohort.select(Cards.of([]), filters, config)  # refuses dates in the wrong order
    ends = [_place(after)] if after else []
    ends += [Place(search.milliseconds(filters.until), _FIRST)] if filters.until else []
    since = max(search.milliseconds(filters.since or 0), 1) if filters.since or filters.until else None
    with scorer.store.reading() as db:
        groups = search.paired(list(_groups(db, query, config)))
        groups += [{term("has", name)} for name in query.has]
        found = _searched(db, query.text, groups, before=min(ends, default=None), since=since, most=size + 1)
        refs = [place.session for place in found[:size]]
        cards = {ref(card.id): card for card in named(db, list(scorecards.read(db, refs)), config)}
        prompts = search.prompts(db, refs)
        rows = [Row(cards[each], prompts.get(each, "")) for each in refs if each in cards]
        return Page(rows, "{}_{}".format(*found[size - 1]) if len(found) > size else None, search.behind(db))


def every(scorer: Scorer, query: Query) -> Iterator[Row]:
    after: str | None = ""
    while after is not None:
        found = page(scorer, query, after, 2000)
        yield from found.rows
        after = found.next


def choices(scorer: Scorer) -> dict[str, list[str]]:
    """The names to offer for each filter. Where there are hundreds, they are only some."""
    with scorer.store.reading() as db:

        def names(kind: str) -> set[str | None]:
            cards = _models(db) if kind == "model" else _specimens(search.facets(db, kind, most=_CHOICES))
            if kind == "experiment":
                return {card.assignment.experiment for card in cards if card.assignment}
            return {getattr(card, kind) for card in unify(cards, scorer.config.aliases)[0]}

        kinds = ("model", "experiment", "project", "person", "harness", "category", "population")
        return {kind: sorted(filter(None, names(kind)), key=str.casefold) for kind in kinds}


def named(db: sa.Connection, cards: Sequence[Scorecard], config: Config) -> list[Scorecard]:
    """Under the names that they have among all the store's sessions."""
    folders = {term("project", card.folder) for card in cards if card.folder}
    others = [*_models(db), *_specimens(search.facets(db, "project", subjects=folders))]
    return unify([*cards, *others], config.aliases)[0][: len(cards)]


def _groups(db: sa.Connection, query: Query, config: Config) -> Iterator[set[int]]:
    """For each filter on a name, the terms of which a session must have one."""
    asked = query.filters
    parts = {
        "model": Query(Filters(open_weights=asked.open_weights), models=query.models),
        "experiment": Query(experiments=query.experiments),
        "project": Query(Filters(projects=asked.projects)),
        "person": Query(Filters(people=asked.people)),
        "harness": Query(Filters(harnesses=asked.harnesses)),
        "category": Query(Filters(categories=asked.categories)),
        "population": Query(Filters(population=asked.population)),
    }
    for kind, part in parts.items():
        if part != Query():
            specimens = _models(db) if kind == "model" else _specimens(search.facets(db, kind))
            yield set(map(int, filtered(Cards.of(specimens), part, config).ids()))


def _searched(db: sa.Connection, text: str, groups: Sequence[Collection[int]], **span: Any) -> list[Place]:
    """Sessions with all the words, and those whose ids start with the text."""
    if not (text := text.strip()):
        return search.places(db, groups, **span)
    if len(asked := words(text)) > _WORDS:
        raise InputError(f"That search has {len(asked):,} words. Give at most {_WORDS}.")
    found = search.places(db, [*groups, *({term("word", word)} for word in asked)], **span) if asked else []
    ids = scorecards.starting(db, text, _IDS + 1)
    if owners := set(roots(db, [ref(text), *(ids if len(ids) <= _IDS else ())]).values()):
        found += search.places(db, groups, among=owners, **span)
    return sorted(set(found), reverse=True)


def _models(db: sa.Connection) -> list[Scorecard]:
    """With the experiments, whose arms can keep two spellings of a model apart."""
    return _specimens([*search.facets(db, "model"), *search.facets(db, "experiment")])


def _specimens(facets: Iterable[Facet]) -> list[Scorecard]:
    """Scorecards that hold one facet each, and have its term as their id."""
    return msgspec.convert(
        [_blank() | each.fields | {"id": str(each.term)} for each in facets], list[Scorecard]
    )


@cache
def _blank() -> dict[str, Any]:
    return msgspec.structs.asdict(signals.score(Session.of("", []), {}, {}, {}))


def _known(kind: str, asked: Sequence[str], known: set[str]) -> set[str]:
    for name in asked:
        if name not in known:
            raise cohort.unknown_name(kind, name, known)
    return set(asked)


def _place(cursor: str) -> Place:
    parts = _CURSOR.fullmatch(cursor)
    if not (parts and _FIRST <= int(parts[2]) < -_FIRST):
        raise InputError("`after` is not what an earlier page gave as `next`. Leave it out to start again.")
    return Place(int(parts[1]), int(parts[2]))
