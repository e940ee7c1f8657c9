"""The mathematics: columns and a seed in, frozen records out, and no I/O.

analyse(sample, estimator="auto", *, baseline=None, seed=0) -> Analysis
sessions_needed(sample, gap) -> int        # for a 50:50 experiment, both arms together, 80% power
smallest_gap(sample, sessions) -> float    # its inverse
"""

from fieldlift.stats.results import Analysis, Arm, Effect, Estimator, Exclusion, Grade, Group, Pair
from fieldlift.stats.sample import Assignment, Sample, Signal

__all__ = [
    "Analysis",
    "Arm",
    "Assignment",
    "Effect",
    "Estimator",
    "Exclusion",
    "Grade",
    "Group",
    "Pair",
    "Sample",
    "Signal",
]
