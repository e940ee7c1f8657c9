"""The board that an address asks for, as a page and its JSON route both read it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any

from fastapi import Depends, Query

from fieldlift.board import Filters, Request
from fieldlift.board.evidence import Evidence
from fieldlift.board.questions import Question, resolve
from fieldlift.report.profile import Profile
from fieldlift.server.refusal import missing
from fieldlift.server.web.pages.board.cache import BoardCache, CachedBoard
from fieldlift.server.web.selection import Selected, Selection
from fieldlift.server.web.site import CurrentSite, Site
from fieldlift.store import scorecards


@dataclass(frozen=True)
class Reading:
    """One request's filters, and the board that they select."""

    site: Site
    cache: BoardCache
    selection: Selection
    by: str
    unscored: int  # transcripts whose latest changes are not on the board yet

    @cached_property
    def cached(self) -> CachedBoard:
        return self.cache.get(Request(self.selection.filters, (self.by,)))

    @property
    def query(self) -> dict[str, Any]:
        return self.selection.query | {"by": "" if self.by == "model" else self.by}

    @property
    def choices(self) -> dict[str, list[str]]:
        return self.cache.get(Request(Filters(population=self.selection.population))).ledger.choices

    def profile(self, given: str) -> Profile:
        cached = self.cached
        with missing():
            name = resolve(cached.board, given)
        return cached.parts.get(("profile", name), lambda: Profile(cached.ledger, self.site.scorer, name))

    def evidence(self, question: Question) -> Evidence:
        return self.cached.parts.get(question, lambda: self.cached.ledger.evidence(question))


@lru_cache(maxsize=1)
def _cache(site: Site) -> BoardCache:
    return BoardCache(site.scorer)


async def _current_cache(site: CurrentSite) -> BoardCache:
    """On the event loop, so that the first requests cannot each make a cache."""
    return _cache(site)


def _reading(
    site: CurrentSite,
    cache: Annotated[BoardCache, Depends(_current_cache)],
    selection: Selected,
    by: Annotated[str, Query(description="Compare by model, harness or any logged component.")] = "model",
) -> Reading:
    site.catch_up()
    with site.scorer.store.reading() as db:
        unscored = len(scorecards.stale(db))
    return Reading(site, cache, selection, by or "model", unscored)


async def _question(
    measure: Annotated[
        str, Query(description="net, a signal, cost, time, a count or a companion.")
    ] = "sessions",
    model: Annotated[str, Query(description="Whose number. By default, the whole board's.")] = "",
    group: Annotated[str, Query(description="The ranking or experiment, if it is in several.")] = "",
    versus: Annotated[str, Query(description="Give the effect against this model.")] = "",
    period: Annotated[str, Query(description="Only these days, as in 2026-03-02/2026-03-08.")] = "",
) -> Question:
    return Question(measure, model or None, group or None, versus or None, period or None)


Read = Annotated[Reading, Depends(_reading)]
Asked = Annotated[Question, Depends(_question)]
Page = Annotated[int, Query(ge=1, description="Of the sessions, 20 to a page.")]
