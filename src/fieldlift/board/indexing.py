"""What the search index holds of each session, and bringing it up to date. No ingest waits for this."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np

from fieldlift.board.cards import Cards
from fieldlift.ingest import Progress, silent
from fieldlift.session import FAILED, VERDICTS, Mark, Prompt, Scorecard
from fieldlift.stats.sample import Mask
from fieldlift.store import Family, Store, ref, scorecards, search
from fieldlift.store.loading import fetch
from fieldlift.store.search import Entry, Facet

Trouble = Literal["correction", "complaint", "failed_command"]

_BATCH = 250
_PROMPT = 300  # characters of the first prompt that a list keeps
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese and Korean
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")


def troubles(card: Scorecard) -> dict[Trouble, int]:
    """How often each happened in the whole session."""
    return {
        "correction": sum(bool(mark & Mark.CORRECTION.value) for mark in card.reply_marks),
        "complaint": sum(bool(mark & Mark.COMPLAINT.value) for mark in card.reply_marks),
        "failed_command": sum(card.call_marks.count(VERDICTS.index(verdict)) for verdict in FAILED),
    }


def in_trouble(cards: Cards, trouble: Trouble) -> Mask:
    """The rows for which `troubles` counts any."""
    if trouble == "failed_command":
        return np.asarray(sum(cards.call_marks.being(VERDICTS.index(verdict)) for verdict in FAILED)) > 0
    return cards.reply_marks.having(Mark[trouble.upper()]) > 0


def words(text: str) -> set[str]:
    """In any case. Where a script has no spaces, each letter and each pair of letters is a word."""
    found: set[str] = set()
    for match in _WORD.finditer(unicodedata.normalize("NFKC", text).casefold()):
        if run := match[1]:
            found.update(run, map(str.__add__, run, run[1:]))
        else:
            found.add(match[0])
    return found


@lru_cache(maxsize=2**14)
def term(kind: str, name: str) -> int:
    return ref(f"{kind}:{name}")


def catch_up(store: Store, progress: Progress = silent, stop: Callable[[], bool] = lambda: False) -> None:
    """Lists the sessions that were scored since the last time, the latest first."""
    with store.reading() as db:
        waiting = search.behind(db)
    # Only as many as wait now, so that it ends even while sessions pour in.
    for done in range(0, waiting, _BATCH):
        if stop():
            return
        progress("Indexing sessions", done, waiting)
        with store.reading() as db:
            refs = search.unlisted(db, _BATCH)
            cards = {card.id: card for card in scorecards.read(db, refs)}
            families = fetch(db, refs)
        entries = []
        while families:  # one transcript in memory at a time
            family = families.pop().unpack()
            if card := cards.get(family.session.id):
                entries.append(_entry(card, family))
        with store.writing() as db:
            search.save(db, entries)


def _entry(card: Scorecard, family: Family) -> Entry:
    session = family.session
    typed = [prompt.text for prompt in session.each(Prompt) if prompt.kind != "task" or not prompt.agent]
    terms = {term("word", word) for word in words("\n".join([card.id, *typed]))}
    terms.update(term("has", name) for name, count in troubles(card).items() if count)
    first = session.opener.text if session.opener else next(iter(typed), "")
    prompt = " ".join(first[: 20 * _PROMPT].split())
    if len(prompt) > _PROMPT:  # between words, since half an address would escape redaction
        prompt = f"{prompt[:_PROMPT].rsplit(' ', 1)[0]}…"
    return Entry(card, prompt, terms, list(_facets(card)), family.stale.keys())


def _facets(card: Scorecard) -> Iterator[Facet]:
    """Each holds all that the board needs to name one thing, and to filter by it."""
    for kind in ("model", "person", "harness", "category", "population"):
        if name := getattr(card, kind):
            yield _facet(kind, name, {kind: name})
    if card.folder or card.project:
        yield _facet("project", card.folder or "", {"folder": card.folder, "project": card.project})
    if draw := card.assignment:
        arms = {"experiment": draw.experiment, "probabilities": dict.fromkeys(draw.probabilities, 0)}
        yield _facet("experiment", draw.experiment, {"assignment": arms})


def _facet(kind: str, subject: str, fields: dict[str, Any]) -> Facet:
    return Facet(term(kind, msgspec.json.encode(fields).decode()), kind, term(kind, subject), fields)
