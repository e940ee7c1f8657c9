"""A shift that is known. Until it ends, sessions are compared only with others since its onset.

So it raises nothing more, nor does what follows from it, while a further shift still can.
"""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from fieldlift.monitor.search import LEAST_PAST, STEP, Finding
from fieldlift.monitor.stream import SYMPTOMS, Scope, Stream
from fieldlift.stats import shifts
from fieldlift.stats.sample import Ints, Mask
from fieldlift.stats.table import DAY

_CALM = np.array([100, 150, 200, 300, 500, 800])  # stretches that can show a recovery, in sessions
_RECOVERED = 6  # evidence
_RECURS = 3
_LONGEST_PHASE = {7 * DAY: 2.5 * DAY, DAY: 0.6 * DAY}  # of a weekly and a daily cycle


class Episode(msgspec.Struct):
    population: str
    symptom: str
    scope: Scope
    before: float
    onset: float
    seen: float  # the last session that showed it, when it was found
    end: float | None = None
    limit: float | None = None  # of one that was put down to a cycle, and so must not outlast it


def regimes(stream: Stream, episodes: Sequence[Episode]) -> list[Ints]:
    """The stream's rows, split by the latest episode that each falls in."""
    regime = np.zeros(len(stream.started), dtype=np.intp)
    for number, episode in enumerate(episodes, 1):
        end = min(episode.end or np.inf, episode.limit or np.inf)
        regime[(stream.started >= episode.onset) & (stream.started < end)] = number
    return [np.flatnonzero(regime == number) for number in np.unique(regime)]


def ending(stream: Stream, episode: Episode) -> float | None:
    """When the rate went back to what it was, or the model or component went out of use."""
    rows = np.flatnonzero((stream.started >= episode.onset) & (stream.started < (episode.limit or np.inf)))
    inside = stream.within(episode.scope)[rows]
    if not inside.any():
        return None
    present = np.flatnonzero(inside)
    gaps = np.diff(present, append=len(rows) - 1)
    gone = present[gaps > max(_CALM[0], 20 * np.median(gaps))] + 1
    places = [place for place in (*gone[:1], _recovery(stream, episode, rows, inside)) if place]
    return float(stream.started[rows[min(places)]]) if places else None


def _recovery(stream: Stream, episode: Episode, rows: Ints, inside: Mask) -> int | None:
    symptom = SYMPTOMS[episode.symptom]
    start, length = shifts.pairs(np.arange(STEP, len(rows), STEP), _CALM)
    start, stop = start[start + length <= len(rows)], (start + length)[start + length <= len(rows)]
    counts = shifts.running(stream.counts(symptom, rows) * inside)
    fall = shifts.against(counts[:, stop] - counts[:, start], counts[:, start])
    evidence = -symptom.worse * fall.evidence[0]

    raw = shifts.running(np.array(stream.parts[symptom.key])[:, rows] * inside)
    calm, bad = (
        symptom.worse * (events / np.maximum(exposure, 1) - episode.before)
        for events, exposure in (raw[:, stop] - raw[:, start], raw[:, start])
    )
    recovered = (evidence > _RECOVERED) & (calm < np.minimum(bad / 4, episode.before / 4 + bad / 50))
    if not recovered.any():
        return None
    earliest = recovered & (start < stop[recovered].min())
    return int(start[np.where(earliest, evidence, 0).argmax()])


def is_rebound(found: Finding, stream: Stream, known: Sequence[Episode]) -> bool:
    """Whether a figure only went back to where it was before an episode, as times do after an outage."""
    onset = stream.started[found.rows[0]]
    current = [each for each in known if not each.limit and each.onset < onset < (each.end or np.inf)]
    if not current:
        return False
    earlier = np.flatnonzero((stream.started < current[-1].onset) & stream.within(found.scope))
    return len(earlier) >= LEAST_PAST and _is_alike(found, found.before, stream.rate(found.symptom, earlier))


def cycle_end(found: Finding, stream: Stream, read: Callable[[float, float], Stream]) -> float | None:
    """When it should be over, if the same came at the same hours in two of the last three weeks or days.

    For a weekend once is enough, if there was only one before.
    """
    times, symptom = stream.started[found.rows], found.symptom
    is_weekend = np.mean((times // DAY + 3) % 7 > 4) > 0.7
    for period, least in ((7 * DAY, 1 if is_weekend else 2), (DAY, 2)):
        changes, evidence = [], 0.0
        for lag in (period, 2 * period, 3 * period) if times[-1] - times[0] < _LONGEST_PHASE[period] else ():
            earlier = read(times[0] - lag, times[-1] - lag)
            rows = np.flatnonzero(earlier.within(found.scope))
            split = int(np.searchsorted(earlier.started[rows], times[0] - lag))
            before, after = earlier.rate(symptom, rows[:split]), earlier.rate(symptom, rows[split:])
            if before is not None and after is not None:
                sums = shifts.running(earlier.counts(symptom, rows))
                change = shifts.against(sums[:, [-1]] - sums[:, [split]], sums[:, [split]])
                evidence += symptom.worse * change.evidence[0, 0]
                changes.append(_is_alike(found, before, after))
        if evidence > _RECURS and sum(changes) >= max(least, (len(changes) + 1) / 2):
            return float(times[0] + _LONGEST_PHASE[period])
    return None


def _is_alike(found: Finding, before: float, after: float | None) -> bool:
    """Whether a change goes at least halfway to the one found."""
    worse = found.symptom.worse
    return after is not None and worse * (after - before * found.factor ** (worse / 2)) > 0
