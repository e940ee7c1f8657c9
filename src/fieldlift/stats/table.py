"""The sample as checked integer codes, which remembers the rows that it drops and why."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fieldlift.errors import InputError
from fieldlift.stats.arrays import MISSING, combine, crosstab, encode, numbers
from fieldlift.stats.eligibility import MIN_SESSIONS
from fieldlift.stats.outcome import Outcome, read_signal
from fieldlift.stats.sample import Assignment, Floats, Ints, Labels, Mask, Sample

DAY = 86_400
_FIRST_MONDAY = 20_241  # 2025-06-02, in days since 1970.
_RARE = 0.2  # Of the sessions with a shell call.
_COLUMNS = (
    "row",
    "arm",
    "person",
    "project",
    "start",
    "task",
    "scheme",
    "draw",
    "chance",
    "cell",
    "cluster",
    "decay",
)


@dataclass(frozen=True)
class Table:
    """`row` is the position in the sample, `scheme` indexes `schemes`, and `chance` is that of the own arm.

    Arms are compared inside a `cell`, errors are clustered by `cluster`, and `decay` weights by age.
    `clustered` and `logged` say that the sample gave its own clusters and propensities.
    `calls_count` makes a shell call enough for a session to be informative.
    """

    arms: Sequence[str]
    schemes: Sequence[Assignment]
    outcomes: Sequence[Outcome]
    numeric: Mapping[str, Floats]
    categorical: Mapping[str, Ints]
    row: Ints
    arm: Ints
    person: Ints
    project: Ints
    start: Floats
    task: Ints
    scheme: Ints
    draw: Ints
    chance: Floats
    cell: Ints
    cluster: Ints
    decay: Floats
    clustered: bool
    logged: bool
    companions: Sequence[Outcome] = ()
    calls_count: bool = False
    dropped: tuple[tuple[Ints, str], ...] = ()

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Mask) -> "Table":
        if rows.all():
            return self
        index = np.flatnonzero(rows)
        columns: dict[str, Any] = {name: _taken(getattr(self, name), index) for name in _COLUMNS}
        return replace(
            self,
            outcomes=[outcome.take(index) for outcome in self.outcomes],
            companions=[outcome.take(index) for outcome in self.companions],
            numeric={name: column[index] for name, column in self.numeric.items()},
            categorical={name: column[index] for name, column in self.categorical.items()},
            **columns,
        )

    def drop(self, rows: Mask, reason: str) -> "Table":
        if not rows.any():
            return self
        return replace(self.take(~rows), dropped=(*self.dropped, (self.arm[rows], reason)))

    def clustered_by(self, *columns: Ints) -> "Table":
        """A cluster that the caller gave stands."""
        return self if self.clustered else replace(self, cluster=combine(*columns))

    @property
    def mixed_clusters(self) -> float:
        """The share of rows in a cluster that the caller gave and that holds two or more arms."""
        if not self.clustered or not len(self):
            return 0.0
        return float((np.diff(crosstab(self.cluster, self.arm).indptr) > 1)[self.cluster].mean())

    @property
    def dated(self) -> bool:
        return not np.isnan(self.start).any()

    @property
    def day(self) -> Ints:
        return (np.nan_to_num(self.start) // DAY).astype(np.intp)

    @property
    def fortnight(self) -> Ints:
        return (self.day - _FIRST_MONDAY) // 14

    @property
    def informative(self) -> Mask:
        """The rows with a reply or a checked outcome; or a shell call, if calls count or are all there is."""
        calls, judged = self._evidence()
        return calls | judged if self.calls_count or not judged.any() else judged

    def rests_on_calls(self) -> bool:
        """Whether replies and checked outcomes are both rare and too few to compare any two arms."""
        calls, judged = self._evidence()
        well_judged = np.count_nonzero(np.bincount(self.arm[judged]) >= MIN_SESSIONS)
        return bool(well_judged < 2 and judged.sum() < _RARE * calls.sum())

    def _evidence(self) -> tuple[Mask, Mask]:
        """The rows with a shell call, and those with any other signal of the headline."""
        calls, judged = np.zeros((2, len(self)), np.bool_)
        for outcome in self.outcomes:
            if outcome.weight:
                (calls if outcome.unit == "call" else judged)[outcome.w > 0] = True
        return calls, judged


def _constant(value: float, n: int) -> NDArray[Any]:
    """A column that takes no memory."""
    return np.broadcast_to(value, n)


def _taken(column: NDArray[Any], index: Ints) -> NDArray[Any]:
    return column[: len(index)] if column.strides == (0,) else column[index]


def read(sample: Sample) -> Table:
    n = len(sample.arm)
    _check(sample, n)

    def codes(column: Labels | None) -> Ints:
        found = None if column is None else encode(column)
        return found[0] if found and found[1] else _constant(MISSING, n)

    scheme, schemes = _read_assignments(sample.assignment, n)
    draws = (
        [each.draw if each else None for each in sample.assignment]
        if schemes and sample.assignment is not None
        else None
    )
    arm, arms = encode(sample.arm, ordered=True)
    # An arm that an experiment offered and nobody got still belongs on its board.
    arms += sorted({name for each in schemes for name in each.probabilities} - set(arms))
    blank = _constant(np.nan, n)
    table = Table(
        arms=arms,
        schemes=schemes,
        outcomes=[read_signal(signal) for signal in sample.signals],
        numeric={name: numbers(column, f"The covariate {name!r}") for name, column in sample.numeric.items()},
        categorical={name: encode(column, ordered=True)[0] for name, column in sample.categorical.items()},
        row=np.arange(n),
        arm=arm,
        person=codes(sample.person),
        project=codes(sample.project),
        start=blank if sample.start is None else numbers(sample.start, "The start time"),
        task=codes(sample.task),
        scheme=scheme,
        draw=codes(draws),
        chance=blank if sample.propensity is None else numbers(sample.propensity, "The propensity"),
        cell=_constant(0, n),
        cluster=codes(sample.cluster),
        decay=_constant(1.0, n),
        clustered=sample.cluster is not None,
        logged=sample.propensity is not None,
        companions=[read_signal(replace(signal, weight=0)) for signal in sample.companions],
    )
    if (np.abs(table.start) > 1e11).any():
        raise InputError("A start time lies thousands of years away. Give times in seconds since 1970.")
    return table.drop(arm == MISSING, "named no model or treatment")


def _check(sample: Sample, n: int) -> None:
    signals = [*sample.signals, *sample.companions]
    names = [signal.name for signal in signals]
    if len(set(names)) < len(names):
        raise InputError(f"Two signals share a name among {', '.join(names)}. Give each its own.")
    if not any(signal.weight for signal in sample.signals):
        raise InputError("No signal has a weight above 0, so there is no headline. Give one a weight.")
    fields = ("person", "project", "start", "task", "assignment", "propensity", "cluster")
    columns: list[tuple[str, Sized | None]] = [(name, getattr(sample, name)) for name in fields]
    columns += [*sample.numeric.items(), *sample.categorical.items()]
    columns += [(s.name, column) for s in signals for column in (s.numerator, s.denominator, s.against)]
    for name, column in columns:
        if column is not None and len(column) != n:
            raise InputError(
                f"{name!r} has {len(column)} values for {n} sessions. Give one for each session."
            )


def _read_assignments(column: Sequence[Assignment | None] | None, n: int) -> tuple[Ints, list[Assignment]]:
    if column is None:
        return _constant(MISSING, n), []
    column = list(column)
    seen: dict[object, tuple[int, Assignment]] = {}
    code = {id(None): MISSING}
    for address, each in dict(zip(map(id, column), column, strict=True)).items():
        if each is not None:
            key = each.experiment, each.unit, frozenset(each.probabilities.items())
            code[address] = seen.setdefault(key, (len(seen), each))[0]
    if not seen:
        return _constant(MISSING, n), []
    codes = np.fromiter(map(code.__getitem__, map(id, column)), np.intp, n)
    return codes, [each for _, each in seen.values()]
