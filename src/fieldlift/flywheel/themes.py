"""What people keep correcting, and which errors keep coming back. Every repeat counts."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Literal

from fieldlift.flywheel import keywords
from fieldlift.flywheel.encoders import Vectors
from fieldlift.flywheel.lessons import Correction, Kind, Lesson, Repair

UNKNOWN = "unknown"

_ALIKE_IN_MEANING, _ALIKE_IN_WORDS, _ALIKE_ERRORS = 0.45, 0.25, 0.45  # mean cosines
_CHANCE = 0.01  # low, since every theme is tested
_TITLE_WORDS, _TITLE_TEXTS = 4, 200
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u2e80-\ud7ff]")
# What differs between two reports of one error: paths, file names, numbers, and the shell's own name.
_PARTICULARS = re.compile(
    r"(?<!\S)[^\s/]{0,100}+/\S*|\b[\w-]{1,100}+\.[a-z]{1,4}\b|\b\d+\b|\b(?:bash|zsh|sh|eval|line|error|fatal)\b"
)


@dataclass(frozen=True)
class Share:
    sessions: int  # in which the theme came up
    of: int


@dataclass(frozen=True)
class ModelCount:
    name: str
    count: int
    sessions: int
    of: int  # sessions in which the model worked


@dataclass(frozen=True)
class Trend:
    """The later half of the sessions against the earlier."""

    direction: Literal["rising", "falling", "unclear"]
    earlier: Share
    later: Share


@dataclass(frozen=True)
class Theme:
    kind: Kind
    title: str
    lessons: list[Lesson]  # the most typical first
    sessions: int
    models: list[ModelCount]
    trend: Trend


@dataclass(frozen=True)
class Sessions:
    """Those that the lessons were drawn from, by id, whether or not they gave any."""

    models: Mapping[str, Set[str]]
    started: Mapping[str, float]

    @cached_property
    def by_model(self) -> Counter[str]:
        return Counter(model for models in self.models.values() for model in models)

    @cached_property
    def halves(self) -> tuple[set[str], set[str]]:
        middle = median(self.started.values() or [0])
        later = {id for id, time in self.started.items() if time > middle}
        return self.started.keys() - later, later


def find(lessons: Sequence[Lesson], vectors: Vectors | None, sessions: Sessions) -> list[Theme]:
    """Those in the most sessions come first. `vectors` has a row for each correction, in order."""
    corrections = [lesson for lesson in lessons if isinstance(lesson, Correction)]
    repairs = [lesson for lesson in lessons if isinstance(lesson, Repair)]
    said = [lesson.said for lesson in corrections]
    errors = [_PARTICULARS.sub(" ", lesson.gist) for lesson in repairs]
    holders = Counter(term for text in set(said) for term in set(keywords.terms(text)))

    found = []
    for group in _correction_groups(said, vectors):
        title = _title([said[place] for place in group], holders, len(said))
        found.append(_theme(title, [corrections[place] for place in group], sessions))
    # Errors repeat word for word, so they need no encoder.
    for group in _groups(errors, None, _ALIKE_ERRORS):
        title = _shared_wording([errors[place] for place in group])
        found.append(_theme(title, [repairs[place] for place in group], sessions))
    return sorted(found, key=lambda theme: (-theme.sessions, -len(theme.lessons), theme.title))


def _correction_groups(said: Sequence[str], vectors: Vectors | None) -> Iterator[list[int]]:
    """To an English encoder all texts in another script look alike, so those go by their words."""
    readable: dict[bool, list[int]] = {True: [], False: []}
    for place, text in enumerate(said):
        readable[vectors is not None and len(_OTHER_SCRIPT.findall(text)) < len(text) / 4].append(place)
    for by_meaning, places in readable.items():
        rows = vectors[places] if by_meaning and vectors is not None else None
        alike = _ALIKE_IN_MEANING if by_meaning else _ALIKE_IN_WORDS
        for group in _groups([said[place] for place in places], rows, alike):
            yield [places[member] for member in group]


def _groups(texts: Sequence[str], vectors: Vectors | None, alike: float) -> Iterator[list[int]]:
    """Of two texts or more. Equal ones are compared once, and the commonest wording leads its group."""
    from fieldlift.flywheel.clusters import clusters, word_vectors  # SciPy, which a search need not wait for

    places = defaultdict(list)
    for place, text in enumerate(texts):
        places[text].append(place)
    equals = [same for text, same in places.items() if keywords.words(text)]
    firsts = [same[0] for same in equals]
    rows = word_vectors([texts[place] for place in firsts]) if vectors is None else vectors[firsts]
    for group in clusters(rows, alike):
        ordered = sorted((equals[row] for row in group), key=len, reverse=True)
        if len(members := [place for same in ordered for place in same]) > 1:
            yield members


def _theme(title: str, lessons: list[Lesson], sessions: Sessions) -> Theme:
    ids = {lesson.session_id for lesson in lessons}
    by_model = defaultdict(list)
    for lesson in lessons:
        by_model[lesson.model or UNKNOWN].append(lesson.session_id)
    models = [
        ModelCount(name, len(own), len(set(own)), sessions.by_model[name]) for name, own in by_model.items()
    ]
    models.sort(key=lambda each: (-each.count, each.name))
    return Theme(lessons[0].kind, title, lessons, len(ids), models, _trend(ids, sessions))


def _trend(ids: set[str], sessions: Sessions) -> Trend:
    """Fisher's exact test, on sessions: one long quarrel is no trend, and nor is more work."""
    earlier, later = (Share(len(ids & half), len(half)) for half in sessions.halves)
    count, total = earlier.sessions + later.sessions, earlier.of + later.of
    if count > 2 and earlier.of and later.of:
        from scipy.stats import hypergeom

        chances = hypergeom(total, count, later.of)
        if chances.sf(later.sessions - 1) < _CHANCE / 2:
            return Trend("rising", earlier, later)
        if chances.cdf(later.sessions) < _CHANCE / 2:
            return Trend("falling", earlier, later)
    return Trend("unclear", earlier, later)


def _title(texts: Sequence[str], holders: Counter[str], total: int) -> str:
    """The words that are common here and rare elsewhere."""
    spelling: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for text in texts[:: -(-len(texts) // _TITLE_TEXTS)]:
        words = [
            word for word in keywords.words(text) if not (word.isdigit() or keywords.PLACEHOLDER.match(word))
        ]
        own = {keywords.stem(word): word for word in words}
        counts.update(own.keys())
        spelling = own | spelling
    most = max(counts.values(), default=0)
    common = [term for term, count in counts.items() if count >= max(min(most, 2), most / 4)]
    common.sort(key=lambda term: -counts[term] * math.log(2 + total / holders[term]))
    return ", ".join(spelling[term] for term in common[:_TITLE_WORDS]) or texts[0][:40]


def _shared_wording(errors: Sequence[str]) -> str:
    """The most typical error, without the words that most of the others lack."""
    bare = [
        [word.strip("'\"`():") for word in error.split()]
        for error in errors[:: -(-len(errors) // _TITLE_TEXTS)]
    ]
    counts = Counter(word for words in bare for word in {word.lower() for word in words})
    typical = list(filter(None, bare[0]))
    shared = list(dict.fromkeys(word for word in typical if counts[word.lower()] > len(bare) / 2))
    return " ".join((shared if len(shared) > 1 else typical)[:12])
