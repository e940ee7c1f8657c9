"""How the choice of arm moves with the calendar."""

import numpy as np

from fieldlift.stats.arrays import combine, crosstab
from fieldlift.stats.sample import Floats, Ints, Mask
from fieldlift.stats.table import Table

_RUN, _MAX_RUNS = 50, 12  # Informative sessions in a run of days, and the most runs.
_CLEAR = 20  # The chi-squared from which the sharpest change is more than chance.


def sharpest_change(start: Floats, chosen: Mask) -> tuple[float, float]:
    """The time that best parts the chosen rows from the rest, and the share of that choice it explains."""
    order = np.argsort(start, kind="stable")
    start, chosen, before = start[order], chosen[order], np.arange(1, len(start))
    excess = np.cumsum(chosen - chosen.mean())[:-1] * (np.diff(start) > 0)
    explained = excess**2 / (before * (len(start) - before)) / chosen.var()
    return float(start[explained.argmax()]), float(explained.max())


def calendar_runs(table: Table) -> Ints | None:
    """Runs of days with equal traffic, if every contrast keeps half of its information inside them."""
    runs = min(int(table.informative.sum()) // _RUN, _MAX_RUNS)
    if runs < 2 or not table.dated:
        return None
    dates = np.searchsorted(np.quantile(table.day, np.linspace(0, 1, runs + 1)[1:-1]), table.day)
    # A new default comes in at one moment, often with other changes, so a run must end there too.
    order = np.argsort(table.start, kind="stable")
    start, arm = table.start[order], combine(table.arm)[order]
    changes = (sharpest_change(start, arm == each) for each in range(arm.max() + 1))
    moment, explained = max(changes, key=lambda change: change[1])
    dates = combine(dates, ((table.start > moment) & (explained * len(table) > _CLEAR)).astype(np.intp))
    counts = crosstab(dates, combine(table.arm)).toarray()
    scaled = counts / np.sqrt(np.outer(counts.sum(axis=1), counts.sum(axis=0)))
    # After the first, these are the canonical correlations between dates and arms.
    correlations = np.linalg.svd(scaled, compute_uv=False)[1:]
    return dates if correlations.max(initial=0) ** 2 <= 0.5 else None
