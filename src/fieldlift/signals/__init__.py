"""From a session to its labels, and from those to its scorecard."""

from fieldlift.signals.labelling import Labelling, Labels, turns
from fieldlift.signals.scoring import VERSION, overruled, preload, score

__all__ = ["VERSION", "Labelling", "Labels", "overruled", "preload", "score", "turns"]
