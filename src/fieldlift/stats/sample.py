"""What goes in: one row a session, held as columns of equal length (lists or arrays)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

Numbers = Sequence[float | None] | NDArray[Any]
"""A numeric column. None and NaN mean missing."""

Labels = Sequence[str | None] | NDArray[Any]
"""A column of names. None, NaN and the empty string mean missing."""

Unit = Literal["reply", "call", "session", "value"]


@dataclass(frozen=True)
class Review:
    """A random sample of replies that a person labelled too, one entry for each, agreements included.

    rows: the position in the sample of the reply's session. Give only replies inside the signal's cap.
    difference: what the reply adds to the signal by the person's labels, minus that by the machine's.
    probability: the chance that the reply had of being drawn for review.
    """

    rows: Sequence[int] | NDArray[Any]
    difference: Numbers
    probability: Numbers


@dataclass(frozen=True)
class Signal:
    """An outcome, as a ratio of sums: (numerator − against) / denominator. Higher is better.

    `unit` is what the denominator counts: "reply" (also for corrections), "call", "session" (a yes or no
    for the whole session) or "value" (any number, such as dollars). Except for "value", the numerator and
    `against` are counts between 0 and the denominator. A row with a denominator of 0, or a missing
    numerator, says nothing about this signal. Without a denominator every row counts once.

    For `praise`, the numerator is the praise and `against` the complaints.
    A signal with a weight of 0 is estimated but stays out of the headline.
    Pass a table's outcome as a "value": one that holds only 0 and 1 is treated as a yes or no.
    With a `review`, effects and intervals are corrected for the labeller's errors.
    """

    name: str
    numerator: Numbers
    denominator: Numbers | None = None
    unit: Unit = "value"
    weight: float = 1.0
    against: Numbers | None = None
    review: Review | None = None


@dataclass(frozen=True)
class Assignment:
    """A logged randomisation. Rows may share one object, which is the fastest way to pass many.

    Rows with the same `draw` were randomised together, and count as one unit. Without one, the unit is the
    row, or for "user" its person.
    """

    experiment: str
    probabilities: Mapping[str, float]
    unit: Literal["session", "user"] = "session"
    draw: str | None = None


@dataclass(frozen=True)
class Sample:
    """The sessions to compare. Only `arm` and `signals` are required.

    arm: the treatment, usually the model. Rows without one are left out and counted.
    person: rows without one are a single unknown person, whose pairs are at most `sequential`.
    start: seconds since 1970 in UTC.
    numeric, categorical: covariates by name, known before the model acted. Give them on the scale to
        adjust on, such as log(1 + first-prompt length). Missing values get an indicator of their own.
    task: rows whose task was run by two or more arms are compared in pairs.
    assignment: None for a row that was not randomised.
    propensity: for a table, each row's logged probability of the arm that it got. With two arms, a
        column that holds the probability of one of them throughout is recognised too.
    cluster: overrides the unit by which errors are clustered.
    companions: further outcomes, estimated in the same way but given only in `Pair.companions`. Their
        weights are ignored, and they play no part in which sessions count.
    """

    arm: Labels
    signals: Sequence[Signal]
    person: Labels | None = None
    project: Labels | None = None
    start: Numbers | None = None
    numeric: Mapping[str, Numbers] = field(default_factory=dict)
    categorical: Mapping[str, Labels] = field(default_factory=dict)
    task: Labels | None = None
    assignment: Sequence[Assignment | None] | None = None
    propensity: Numbers | None = None
    cluster: Labels | None = None
    companions: Sequence[Signal] = ()
