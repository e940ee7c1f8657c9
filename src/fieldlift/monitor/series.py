"""Each model's figures over time, and the latest alerts."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from fieldlift.board.cards import Cards
from fieldlift.ingest import Scorer
from fieldlift.monitor import alerts, figures
from fieldlift.session import Population, Scorecard
from fieldlift.stats.table import DAY
from fieldlift.store import scorecards

_STEPS = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY, 2 * DAY, 7 * DAY, 14 * DAY, 28 * DAY)
_MONDAY = 4 * DAY  # the epoch's first
_POINTS = 31
_MODELS = 30
_LEAST_SESSIONS, _MOST_SESSIONS = 200, 10_000
_ALERTS = 20  # of each kind


@dataclass(frozen=True)
class Series:
    name: str
    sessions: int
    figures: dict[str, float | None]  # over the whole span
    series: dict[str, Sequence[float | None]]  # each figure, and `sessions`, at each time


@dataclass(frozen=True)
class Overview:
    population: Population | None
    first: float  # when the first session started
    last: float
    step: int  # seconds
    times: list[float]  # when each step starts
    total: Series
    models: list[Series]  # the busiest first
    undated: int  # sessions that have no time, and so are left out
    ahead: int  # sessions that start after now, and so are not watched yet
    alerts: list[alerts.Alert]  # the latest first


def overview(scorer: Scorer, cards: Cards | None = None, *, whole: bool = False) -> Overview:
    """Of these sessions of one population, else of the store's latest, at a cost that is bounded.

    Unless `whole`, it covers their last 30 days, or longer where those hold few sessions.
    """
    cards = Cards.of(_latest(scorer)) if cards is None else cards
    order = np.flatnonzero(cards.dated)
    order = order[np.argsort(cards.started[order], kind="stable")]
    undated, started = len(cards) - len(order), cards.started[order]
    ahead = int((started > time.time()).sum())
    if not whole and len(order) > _LEAST_SESSIONS:
        last = min(started[-1], max(time.time(), started[len(order) // 2]))  # one clock may be wrong
        kept = (started >= min(last - 30 * DAY, started[-_LEAST_SESSIONS])) & (started <= last)
        order, started = order[kept], started[kept]
    dated = cards[order]

    span = np.ptp(started) if dated else 0
    least = span / (_POINTS - 1)
    step = next((step for step in _STEPS if step >= least), DAY * int(least / DAY + 1))
    slots = ((started - _MONDAY) // step).astype(int)
    times = np.arange(slots[0], slots[-1] + 1) if dated else slots
    parts = figures.parts(dated, scorer.config)

    def series(name: str, rows: np.ndarray) -> Series:
        steps = [rows & (slots == slot) for slot in times]
        values = {key: [figures.ratio(part, each) for each in steps] for key, part in parts.items()}
        overall = {key: figures.ratio(part, rows) for key, part in parts.items()}
        return Series(name, int(rows.sum()), overall, {"sessions": [int(s.sum()) for s in steps], **values})

    names = np.array(figures.models(dated, scorer.config, _MODELS), dtype=object)
    with scorer.store.reading() as db:
        raised = [alert for kind in get_args(alerts.Kind) for alert in alerts.recent(db, _ALERTS, kind)]
    return Overview(
        population=cards.population.at(0) if cards else None,
        first=float(started[0]) if dated else 0,
        last=float(started[-1]) if dated else 0,
        step=step,
        times=(times * step + _MONDAY).tolist(),
        total=series("All models", np.ones(len(dated), bool)),
        models=sorted((series(n, names == n) for n in set(names)), key=lambda s: (-s.sessions, s.name)),
        undated=undated,
        ahead=ahead,
        alerts=sorted(raised, key=lambda alert: -alert.time),
    )


def _latest(scorer: Scorer) -> list[Scorecard]:
    with scorer.store.reading() as db:
        found = (scorecards.latest(db, name, 0, time.time(), _MOST_SESSIONS) for name in get_args(Population))
        return next(filter(None, found), [])
