"""What an experiment would take, at this person's own rates and traffic."""

from collections.abc import Sequence
from dataclasses import dataclass

from fieldlift import stats
from fieldlift.session import Scorecard

GAPS = (0.10, 0.05, 0.02)

_DAY = 86_400
_RECENT = 56 * _DAY


@dataclass(frozen=True)
class Need:
    gap: float
    sessions: int
    days: float | None


def sessions_a_day(cards: Sequence[Scorecard]) -> float | None:
    """Over the last eight weeks of the logs."""
    starts = [card.started for card in cards if card.started]
    if len(starts) < 2:
        return None
    last = max(starts)
    span = min(last - min(starts) + _DAY, _RECENT)
    return sum(start > last - span for start in starts) / (span / _DAY)


def needs(
    sample: stats.Sample, pace: float | None, gaps: Sequence[float] = GAPS, power: float = 0.8
) -> list[Need]:
    sizes = [stats.sessions_needed(sample, gap, power=power) for gap in gaps]
    return [Need(gap, size, size / pace if pace else None) for gap, size in zip(gaps, sizes, strict=True)]
