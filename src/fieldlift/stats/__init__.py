"""The mathematics: columns and a seed in, frozen records out, and no I/O. docs/method.md has the formulas.

`analyse` takes a `Sample` and returns an `Analysis`. `sessions_needed` and `smallest_gap` size an experiment.
"""

from fieldlift.stats.analysis import analyse
from fieldlift.stats.planning import sessions_needed, smallest_gap
from fieldlift.stats.results import (
    Analysis,
    Arm,
    Balance,
    Counts,
    Diagnostics,
    Effect,
    Estimator,
    Exclusion,
    Grade,
    Group,
    Pair,
)
from fieldlift.stats.sample import Assignment, Review, Sample, Signal

__all__ = [
    "Analysis",
    "Arm",
    "Assignment",
    "Balance",
    "Counts",
    "Diagnostics",
    "Effect",
    "Estimator",
    "Exclusion",
    "Grade",
    "Group",
    "Pair",
    "Review",
    "Sample",
    "Signal",
    "analyse",
    "sessions_needed",
    "smallest_gap",
]
