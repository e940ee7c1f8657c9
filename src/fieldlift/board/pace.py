"""What an experiment would take, at this person's own rates and traffic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldlift import stats
from fieldlift.stats.sample import Numbers
from fieldlift.stats.table import DAY

GAPS = (0.10, 0.05, 0.02)

_RECENT = 56 * DAY


@dataclass(frozen=True)
class Need:
    gap: float
    sessions: int
    days: float | None


def sessions_a_day(started: Numbers) -> float | None:
    """Over the last eight weeks of the logs."""
    starts = np.asarray(started, float)
    starts = starts[np.abs(starts) > 0]
    if len(starts) < 2:
        return None
    last = starts.max()
    span = min(last - starts.min() + DAY, _RECENT)
    return float((starts > last - span).sum() / (span / DAY))


def needs(
    sample: stats.Sample, pace: float | None, gaps: Sequence[float] = GAPS, power: float = 0.8
) -> list[Need]:
    bare = stats.Sample(sample.arm, sample.signals)  # the rest would be checked, and not used
    sizes = [stats.sessions_needed(bare, gap, power=power) for gap in gaps]
    return [Need(gap, size, size / pace if pace else None) for gap, size in zip(gaps, sizes, strict=True)]
