"""A plain share with its interval."""

import math

from fieldlift.stats.results import Effect

_Z = 1.959964


def proportion(successes: float, trials: float) -> Effect:
    """Wilson's interval, which keeps its width when the share is 0 or 1."""
    share, extra = successes / trials, _Z**2 / trials
    centre = (share + extra / 2) / (1 + extra)
    margin = math.sqrt(extra * share * (1 - share) + extra**2 / 4) / (1 + extra)
    return Effect(share, max(min(centre - margin, share), 0), min(max(centre + margin, share), 1))
