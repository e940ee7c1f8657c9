"""Ranks lessons for a query, by meaning and keywords together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fieldlift.flywheel import keywords
from fieldlift.flywheel.collection import Entry
from fieldlift.flywheel.encoders import Vectors
from fieldlift.flywheel.index import Index
from fieldlift.flywheel.keywords import Bags, Scores
from fieldlift.flywheel.lessons import Correction, Lesson

_KEYWORDS = 0.4  # their share of a score
_LONGEST_QUERY = 60  # keywords
_UNRELATED = 0.15  # a cosine below this is no match, unless a word matches too
_UNLIKE = 0.75  # the share of all words that are taken to have nothing in common with a given one
_TWINS = 0.85  # the share of their words that near-duplicates have in common


@dataclass(frozen=True)
class Hit:
    lesson: Lesson
    score: float  # from 0 to 1


def indexed(entries: Sequence[Entry]) -> list[str]:
    """The texts that a search looks up in the index: every passage, and every plain word on its own."""
    words = {word for entry in entries for word in entry.bag.split()}
    passages = [passage for entry in entries for view in entry.views for passage in view]
    return [*passages, *sorted(filter(keywords.is_plain, words))]


def best(query: str, entries: Sequence[Entry], index: Index | None, most: int) -> list[Hit]:
    """The best matches, without near-duplicates. With no index, only keywords count."""
    words = list(dict.fromkeys(keywords.words(query)))[:_LONGEST_QUERY]
    bags = Bags([entry.bag for entry in entries])
    same = bags.same(words)
    scores = bags.scores(same)
    if words:
        matches = scores > 0
    else:  # the query is empty, or all its words are too common to be keywords
        matches = np.array([query.casefold() in entry.lesson.text.casefold() for entry in entries], bool)
    if index:
        closeness = _closeness(query, entries, index)
        matches |= closeness >= _UNRELATED
        likeness = np.maximum(same, _likeness(words, bags.vocabulary, index))
        scores = _KEYWORDS * bags.scores(likeness) + (1 - _KEYWORDS) * closeness
    ranked = [place for place in np.argsort(-scores, kind="stable") if matches[place]]
    hits = (Hit(entries[place].lesson, round(float(scores[place]), 4)) for place in ranked)
    return list(islice(_without_twins(hits), most))


def _closeness(query: str, entries: Sequence[Entry], index: Index) -> Vectors:
    """For each lesson, the mean over its views of the query's cosine with the view's closest passage."""
    views = [view for entry in entries for view in entry.views]
    cosines = index.cosines(query, [passage for view in views for passage in view])
    closest = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, views[:-1])]))
    return np.asarray(closest.reshape(len(entries), -1).mean(axis=1).clip(0, 1))


def _likeness(words: Sequence[str], vocabulary: Sequence[str], index: Index) -> Scores:
    """How alike in meaning each of the words is to each of the vocabulary, from 0 to 1."""
    likeness = np.zeros((len(words), len(vocabulary)))
    asked, known = _plain(words), _plain(vocabulary)
    if asked and known:
        cosines = np.inner(index.encoder.encode([*asked.values()]), index.vectors([*known.values()]))
        # Encoders differ in the cosine that they give to unrelated words.
        floor = np.quantile(cosines, _UNLIKE, axis=1, keepdims=True)
        likeness[np.ix_([*asked], [*known])] = (cosines - floor) / (1 - floor).clip(0.01)
    return likeness.clip(0, 1)


def _plain(words: Sequence[str]) -> dict[int, str]:
    return {place: word for place, word in enumerate(words) if keywords.is_plain(word)}


def _without_twins(hits: Iterable[Hit]) -> Iterator[Hit]:
    seen: set[frozenset[str]] = set()
    for hit in hits:
        lesson = hit.lesson
        text = lesson.said if isinstance(lesson, Correction) else "\n".join([lesson.gist, *lesson.fix])
        own = frozenset(re.findall(r"\w+", text.casefold()))
        if own not in seen and all(keywords.overlap(own, other) < _TWINS for other in seen):
            seen.add(own)
            yield hit
