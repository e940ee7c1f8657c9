"""From a cohort to the columns that the estimators take."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fieldlift import stats
from fieldlift.board.cards import Cards, Scheme
from fieldlift.board.cohort import Cohort
from fieldlift.board.columns import Coded
from fieldlift.board.harnesses import PARTNER, Links
from fieldlift.errors import InputError
from fieldlift.stats.arrays import small_ints
from fieldlift.stats.sample import Floats, Labels, Numbers

JOIN = "+"  # between the parts of an arm that sets several components, as in "alpha-2+v2"


def levels(cards: Cards, component: str) -> Coded[str | None]:
    if component == "model":
        return cards.model
    if component == "harness":
        return Coded(cards.harness.codes, cards.harness.values)
    return cards.components.map(lambda logged: dict(logged).get(component))


def components(cards: Cards) -> list[str]:
    """What these sessions can be compared by."""
    return ["model", "harness", *cards.component_names()]


def check_logged(cards: Cards, by: Sequence[str]) -> None:
    known = components(cards)
    for component in by:
        if cards and component not in known:
            raise InputError(f"No session logs the component '{component}'. Choose from: {', '.join(known)}.")


def links(cards: Cards, by: str) -> Links:
    """`by` is "model" or "harness"."""
    return Links(levels(cards, by), levels(cards, PARTNER[by]))


def sample(cohort: Cohort, by: str, signals: Sequence[stats.Signal]) -> stats.Sample:
    """Only what was known before the model acted is a covariate."""
    cards = cohort.cards
    numeric: dict[str, Numbers] = {"first-prompt length": cards.opener_length.map(math.log1p).array(float)}
    categorical: dict[str, Labels] = {"opener": cards.opener.array(), "category": cards.category.array()}
    if by in PARTNER:
        categorical[PARTNER[by]] = links(cards, by).covariate().array()
    else:
        categorical |= {other: levels(cards, other).array() for other in PARTNER}
    logged = cards.covariates.totals()
    worded = {name for name, text in logged if text is not None}
    for name in sorted({name for name, _ in logged}):
        title = f"logged {name}" if name in numeric or name in categorical else name
        if name in worded:
            categorical[title] = _words(cards, name)
        else:
            numeric[title] = _numbers(cards, name)
    return stats.Sample(
        arm=levels(cards, by).array(),
        signals=[_compacted(signal) for signal in signals],
        person=cards.person.array(),
        project=cards.project.array(),
        start=cards.started,
        numeric=numeric,
        categorical=dict(sorted(categorical.items())),
        task=cards.task.array() if any(cards.task.distinct()) else None,
        assignment=assignments(cohort, by),
    )


def assignments(cohort: Cohort, by: str) -> list[stats.Assignment | None]:
    """Sessions that were drawn alike share one object."""
    shared = _schemes(cohort, by)
    drawn = shared.beside(cohort.cards.draw)
    each = [replace(scheme, draw=draw) if scheme and draw else scheme for scheme, draw in drawn.values]
    return list(Coded(drawn.codes, each))


def _schemes(cohort: Cohort, by: str) -> Coded[stats.Assignment | None]:
    """Each session's draw, as chances of this treatment's arms. A draw of something else counts as none."""
    present = set(levels(cohort.cards, by).distinct())

    @cache
    def arm(logged: str) -> str:
        parts = [cohort.model_name(p) if by == "model" else p for p in (logged, *logged.split(JOIN)) if p]
        return next((part for part in parts if part in present), logged)

    def marginal(scheme: Scheme) -> stats.Assignment | None:
        chances: dict[str, float] = defaultdict(float)
        for logged, chance in scheme.probabilities:
            chances[arm(logged)] += chance
        varies = len(chances) > 1 or len(scheme.probabilities) == 1
        is_of_these = varies and present & chances.keys()
        return stats.Assignment(scheme.experiment, dict(chances), scheme.unit) if is_of_these else None

    logged = cohort.cards.scheme
    return Coded(logged.codes, [marginal(scheme) if scheme else None for scheme in logged.values])


def _numbers(cards: Cards, name: str) -> Floats:
    is_number = (name, None).__eq__
    return np.where(cards.covariates.has(is_number), cards.covariates.sum(is_number), np.nan)


def _words(cards: Cards, name: str) -> Labels:
    """Where some sessions log a word, the others' numbers count as words too."""
    words = cards.covariates.name(lambda key: key[0] == name).map(lambda key: key and key[1]).array()
    numbers = _numbers(cards, name)
    known = ~np.isnan(numbers)
    words[known] = Coded.of(numbers[known]).map(str).array()
    return words


def _compacted(signal: stats.Signal) -> stats.Signal:
    """A board keeps its sample, so the counts are held in a small type."""
    columns = {name: getattr(signal, name) for name in ("numerator", "denominator", "against")}
    small: dict[str, Any] = {name: small_ints(each) for name, each in columns.items() if each is not None}
    return replace(signal, **small)
