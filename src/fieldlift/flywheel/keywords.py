"""Comparing texts by their words. A query has no syntax: it is only words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence, Set
from functools import lru_cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fieldlift.redact import placeholders

Scores = NDArray[np.float64]

PLACEHOLDER = re.compile(placeholders.PLACEHOLDER.pattern.decode())

_SATURATION, _LENGTH = 1.2, 0.75  # BM25's k1 and b

_WORD = re.compile(r"[\u2e80-\u2fff\u3040-\ud7ff]+|[^\W_\u2e80-\ud7ff]{1,40}")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n|\.{2,}")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|(?<!s)s|e|ly)$")
_FILLER = """
    a about again all also am an and any are as at be been but by can could d did do does doing don doesn didn
    dont for from had has have he her here him his how i if im in into is isn it its just let like ll m me my
    no not now of oh ok okay on or our please re s she should so some t than that the their them then there
    these they think this those to too up us ve was we were what when where which who why will with would
    wrong yeah yes you your
"""
_STOP = frozenset(_FILLER.split())


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text)]


def anonymous(text: str) -> str:
    """With each placeholder cut to its kind. Its letters mean nothing, and differ with the machine's key."""
    return PLACEHOLDER.sub(lambda match: match[0].rsplit("-", 1)[0].removeprefix("masked-"), text)


def parted(text: str) -> str:
    """With a space between the words of a name in camel case."""
    return _HUMP.sub(" ", unicodedata.normalize("NFKC", text))


def words(text: str) -> list[str]:
    """The words that carry meaning, in lower case.

    A placeholder is one word. A script without spaces gives each pair of characters.
    """
    found = PLACEHOLDER.findall(text)
    for word in _WORD.findall(parted(PLACEHOLDER.sub(" ", text)).casefold()):
        if word >= "\u2e80":
            found += [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
        elif word not in _STOP:
            found.append(word)
    return found


def is_plain(word: str) -> bool:
    """Whether one of `words` may mean something on its own, unlike a number, a hash or a placeholder."""
    return word.isalpha() and 1 < len(word) <= 20 and word < "\u2e80"


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    return _ENDING.sub("", word)


def terms(text: str) -> list[str]:
    return [stem(word) for word in words(text)]


class Bags:
    """The words of many texts, weighted as in BM25. A bag is a text's `words`, with a space between them."""

    def __init__(self, bags: Sequence[str]) -> None:
        counted = [Counter(bag.split()) for bag in bags]
        self.vocabulary = list(dict.fromkeys(chain(*counted)))
        columns = {word: column for column, word in enumerate(self.vocabulary)}
        # A sparse matrix, with a row for each bag and a column for each word.
        self._total = len(bags)
        self._rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in counted])
        self._columns = np.fromiter(map(columns.get, chain(*counted)), int)
        counts = np.fromiter(chain(*(bag.values() for bag in counted)), float)
        sizes = np.array([bag.total() for bag in counted])[self._rows] * len(bags) / (counts.sum() or 1)
        self._weights = counts / (counts + _SATURATION * (1 - _LENGTH + _LENGTH * sizes))

    def same(self, query: Sequence[str]) -> Scores:
        """A row for each word of the query, with 1 for each word of the vocabulary that has its stem."""
        stems = np.array([stem(word) for word in self.vocabulary], str)
        return np.array(np.array([stem(word) for word in query], str)[:, None] == stems, float)

    def scores(self, likeness: Scores) -> Scores:
        """BM25, as a share of the most that the query could score. Each word counts its best match in a bag.

        `likeness` is as `same` gives it, but may hold anything from 0 to 1.
        """
        total, most = np.zeros(self._total), 0.0
        for row in likeness:
            alike = row[self._columns]
            holders = (self._best(alike) ** 3).sum()  # faint matches hardly make a word common
            rarity = np.log1p((self._total - holders + 0.5) / (holders + 0.5))
            total += rarity * self._best(alike * self._weights)
            most += rarity
        return total / (most or 1)

    def _best(self, values: Scores) -> Scores:
        best = np.zeros(self._total)
        np.maximum.at(best, self._rows, values)
        return best


def overlap(some: Set[str], others: Set[str]) -> float:
    """The share of all their terms that two texts have in common."""
    return len(some & others) / (len(some | others) or 1)
