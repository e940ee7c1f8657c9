"""The figures of each model, for Prometheus."""

import time
from collections.abc import Iterator
from typing import get_args

import numpy as np
from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from fieldlift.board.cards import Cards
from fieldlift.ingest import Scorer
from fieldlift.monitor import figures
from fieldlift.redact import redacted
from fieldlift.session import Population
from fieldlift.stats.table import DAY
from fieldlift.store import scorecards

_SESSIONS = 1000  # of a population, so that a scrape costs the same on any store
_MODELS = 20
_LONGEST_NAME = 100
_UNITS = {"share": "_ratio", "number": "", "seconds": "_seconds"}


def families(scorer: Scorer) -> Iterator[Metric]:
    """Gauges over the 24 hours up to the latest session. Without data a figure is absent, never 0."""
    with scorer.store.reading() as db:
        last = scorecards.last_start(db, time.time())
        populations = {
            name: Cards.of(scorecards.latest(db, name, last - DAY, last, _SESSIONS))
            for name in get_args(Population)
        }
    sessions = _gauge("recent_sessions", "The sessions that the other figures cover")
    newest = _gauge("last_session_timestamp_seconds", "When the latest session started")
    gauges = {each.key: _gauge(each.key + _UNITS[each.form], each.meaning) for each in figures.FIGURES}
    for population, cards in populations.items():
        parts = figures.parts(cards, scorer.config)
        names = figures.models(cards, scorer.config, _MODELS)
        shown = {name: _label(name) for name in set(names)}
        models = np.array([shown[name] for name in names], dtype=object)
        for model in sorted(set(models)):
            rows, labels = models == model, [model, population]
            sessions.add_metric(labels, int(rows.sum()))
            newest.add_metric(labels, float(cards.started[rows][-1]))
            for key, gauge in gauges.items():
                if (value := figures.ratio(parts[key], rows)) is not None:
                    gauge.add_metric(labels, value)
    yield from (sessions, newest, *gauges.values())


def _gauge(name: str, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"fieldlift_{name}", f"{meaning}.", labels=["model", "population"])


def _label(model: str) -> str:
    """The client library escapes quotes and backslashes, but lets most control characters through."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in redacted(model)[:_LONGEST_NAME])
