"""Outcomes that go missing more often with one arm, which undoes what randomising gained."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldlift.stats.arrays import total
from fieldlift.stats.results import Pair
from fieldlift.stats.table import Table

_Z = 3.0
# Models always differ a little in how many replies they draw, and the worst case of that is far-fetched.
TOLERATED = {"reply": 0.2, "session": 0.0, "value": 0.0}


@dataclass(frozen=True)
class _Attrition:
    """`bias` is how much of the headline's gap the missing outcomes could explain at worst."""

    bias: float
    lost: float  # the share of the fuller arm that the other lacks
    finding: str
    of_replies: bool

    def undoes(self, gap: float, reach: float) -> bool:
        """Trimming also leaves fewer sessions, so the interval is stretched."""
        return gap - self.bias <= reach / (1 - self.lost)


def allow_for_attrition(
    pairs: Sequence[Pair], table: Table, headline: Sequence[str]
) -> tuple[list[Pair], list[str]]:
    """The pairs, without the winners that missing outcomes could explain, and warnings of uneven outcomes."""
    counts, checked, warnings = _Counts(table, headline), [], []
    for pair in pairs:
        if uneven := counts.between(pair.a, pair.b):
            if pair.winner and pair.net and uneven.undoes(pair.net.estimate, pair.reach):
                reason = f"{uneven.finding}; the missing ones could explain the gap."
                pair = replace(pair, winner=None, reason=reason)
            if not uneven.of_replies:  # Those have a warning of their own among the diagnostics.
                warnings.append(f"{uneven.finding}.")
        checked.append(pair)
    return checked, warnings


class _Counts:
    """By arm, how many sessions have each of the headline's signals, and its raw rate."""

    def __init__(self, table: Table, headline: Sequence[str]) -> None:
        k = len(table.arms)
        self._arms, self._sessions = table.arms, np.bincount(table.arm, minlength=k)
        outcomes = [outcome for outcome in table.outcomes if outcome.name in headline]
        self._weight = sum(outcome.weight for outcome in outcomes)
        self._signals = [
            (
                o,
                np.bincount(table.arm[o.w > 0], minlength=k),
                total(table.arm, o.y, k),
                total(table.arm, o.w, k),
            )
            for o in outcomes
            if o.unit in TOLERATED
        ]

    def between(self, leader: str, other: str) -> _Attrition | None:
        found = list(self._uneven(self._arms.index(leader), self._arms.index(other)))
        return replace(found[-1], bias=sum(each.bias for each in found)) if found else None

    def _uneven(self, a: int, b: int) -> Iterator[_Attrition]:
        sessions = self._sessions[[a, b]]
        for outcome, seen, y, w in self._signals:
            shares, pooled = seen[[a, b]] / sessions, seen[[a, b]].sum() / sessions.sum()
            lost = 1 - shares.min() / shares.max()
            noise = math.sqrt(pooled * (1 - pooled) * (1 / sessions).sum())
            if lost <= TOLERATED[outcome.unit] or np.ptp(shares) <= _Z * noise:
                continue
            # Lee's bound: the fuller arm loses the same share of its sessions, all of one kind.
            fuller = (a, b)[int(shares.argmax())]
            rate = y[fuller] / w[fuller]
            good = rate + 1 if rate < 0 else rate
            trimmed = 1 - good if fuller == b else good
            bound = min(trimmed, (1 - trimmed) * lost / (1 - lost))
            is_rate = outcome.unit != "value" or bool(np.isin(outcome.y, (0, 1)).all())
            what = "a reply" if outcome.unit == "reply" else f"a value for {outcome.name}"
            yield _Attrition(
                (bound if is_rate else 0) * outcome.weight / self._weight,
                lost,
                f"{shares[0]:.0%} of the sessions of {self._arms[a]} have {what}, and {shares[1]:.0%} "
                f"of those of {self._arms[b]}",
                outcome.unit == "reply",
            )
