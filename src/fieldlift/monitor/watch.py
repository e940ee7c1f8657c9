"""Looks for real shifts for the worse, and raises one alert for each."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import sqlalchemy as sa

from fieldlift.ingest import Scorer
from fieldlift.monitor import episodes, wording
from fieldlift.monitor.alerts import Alert, raise_alert
from fieldlift.monitor.episodes import Episode
from fieldlift.monitor.search import LEAST_PAST, Finding, Search
from fieldlift.monitor.stream import Stream
from fieldlift.session import Scorecard
from fieldlift.stats.table import DAY
from fieldlift.store import schema, scorecards
from fieldlift.store.database import upsert

# Benchmarks are left out: each run has other tasks, so its rates say nothing about the last one's.
POPULATIONS = ("interactive", "headless", "simulated")

_SETTING = "watched"
_HORIZON = 90 * DAY
_PAST = 2500  # sessions read before those that are new
_STRIDE = 3000  # new sessions taken at a time
_AGAIN = 300  # sessions that are looked at again, since they may have grown
_LEAST_MONTHLY = 3000  # a quieter store gets fewer false alerts, not a lower bar
_LONGEST_SETTLING = 3600
_SURE, _ENOUGH = 0.97, 150  # an alert waits for its cause to be this likely, or for this many sessions
_QUIET, _SEVERE = 3600, 5  # but not once sessions stop coming, nor for a shift by this factor


class _Progress(msgspec.Struct):
    """Every session that had started by `until` has been looked at. There were `sessions` of them."""

    until: float = 0
    sessions: int = 0
    episodes: list[Episode] = []


def check(scorer: Scorer, now: float | None = None) -> list[Alert]:
    """The alerts that are new. It reads the scorecards as they stand, so refresh them first."""
    now = time.time() if now is None else float(now)
    saved = scorer.store.setting(_SETTING)
    progress = msgspec.json.decode(saved or "{}", type=_Progress)
    with scorer.store.reading() as db:
        last = scorecards.last_start(db, now)
        late = scorecards.count(db, 0, progress.until) - progress.sessions
        # Sessions that were stored late could be anywhere. Go back in proportion to their number.
        since = scorecards.last_start(db, progress.until, 20 * late) if late > 0 else progress.until
        fresh = scorecards.starts(db, max(since, last - _HORIZON), now)
    checks = [_PopulationCheck(scorer, name, progress.episodes, now) for name in POPULATIONS if name in fresh]
    if not checks:
        return []
    alerts = [alert for each in checks for alert in each.over(fresh[each.population])]

    progress.until = min(last, *(each.until for each in checks))
    progress.episodes = [each for each in progress.episodes if each.onset > last - _HORIZON]
    with scorer.store.writing() as db:
        if db.scalar(sa.select(schema.settings.c.value).where(schema.settings.c.name == _SETTING)) != saved:
            return []  # another process checked meanwhile, and has raised what there was
        progress.sessions = scorecards.count(db, 0, progress.until)
        upsert(db, schema.settings, [{"name": _SETTING, "value": msgspec.json.encode(progress).decode()}])
        return [alert for alert in alerts if raise_alert(db, alert)]


@dataclass
class _PopulationCheck:
    scorer: Scorer
    population: str
    episodes: list[Episode]  # of every population; new ones are added
    now: float
    until: float = np.inf  # where the next check must take up

    def over(self, starts: Sequence[float]) -> Iterator[Alert]:
        for first in range(0, len(starts), _STRIDE):
            taken = starts[first : first + _STRIDE]
            with self.scorer.store.reading() as db:
                cards = scorecards.latest(
                    db, self.population, taken[0] - _HORIZON, taken[-1], _PAST + len(taken)
                )
                monthly = max(scorecards.count(db, taken[-1] - 30 * DAY, taken[-1]), _LEAST_MONTHLY)
            settled = _settled(cards, self.now)
            self.until = np.inf if len(settled) == len(cards) else (cards[len(settled)].started or 0) - 1e-3
            if len(settled) > LEAST_PAST:
                stream = Stream(settled, self.scorer.config)
                since = min(int(np.searchsorted(stream.started, taken[0])), len(settled)) - _AGAIN
                more = taken[-1] < starts[-1] or self.now - stream.started[-1] < _QUIET
                yield from self._alerts(stream, since, monthly, more)

    def _alerts(self, stream: Stream, since: int, monthly: int, more_will_come: bool) -> Iterator[Alert]:
        while found := self._next(stream, since, monthly):
            onset, seen, alarm = stream.started[[*found.rows[[0, -1]], found.alarm]].tolist()
            unsure = found.chance < _SURE and len(stream.started) - found.rows[0] < _ENOUGH
            if unsure and more_will_come and found.factor < _SEVERE:
                self.until = min(self.until, alarm - 1e-3)
                return
            is_rebound = episodes.is_rebound(found, stream, self._known)
            limit = episodes.cycle_end(found, stream, self._around)
            what = self.population, found.symptom.key, found.scope, found.before
            self.episodes.append(Episode(*what, onset, max(seen, alarm), limit=limit))
            if not (is_rebound or limit):
                yield wording.alert(found, stream, self.now)

    @property
    def _known(self) -> list[Episode]:
        return [episode for episode in self.episodes if episode.population == self.population]

    def _next(self, stream: Stream, since: int, monthly: int) -> Finding | None:
        known = self._known
        for episode in known:
            episode.end = episode.end or episodes.ending(stream, episode)
        floor = np.searchsorted(stream.started, max((episode.seen for episode in known), default=0), "right")
        findings = [
            Search(stream, rows, int((rows < floor).sum())).first(int((rows < since).sum()), monthly)
            for rows in episodes.regimes(stream, known)
            if len(rows) > LEAST_PAST and rows[-1] >= max(floor, since)
        ]
        return min(filter(None, findings), key=lambda found: found.alarm, default=None)

    def _around(self, start: float, stop: float) -> Stream:
        with self.scorer.store.reading() as db:
            before = scorecards.latest(db, self.population, start - 4 * DAY, start - 1e-3, 1000)
            during = scorecards.latest(db, self.population, start, stop, 1000)
        return Stream(before + during, self.scorer.config)


def _settled(cards: Sequence[Scorecard], now: float) -> Sequence[Scorecard]:
    """Those as old as most sessions get. Taking the finished ones instead would favour the short."""
    older = cards[: len(cards) // 2 + 1]
    lengths = [(card.ended or 0) - (card.started or 0) for card in older] or [0]
    wait = min(float(np.quantile(lengths, 0.9)), _LONGEST_SETTLING)
    return [card for card in cards if (card.started or 0) <= now - wait]
