"""What the Python API returns. These fields are public: add to them, and rename or remove nothing."""

from dataclasses import dataclass

from fieldlift.stats import Effect, Grade, Rating


@dataclass(frozen=True)
class LeftOut:
    rows: int
    reason: str


@dataclass(frozen=True)
class Arm:
    """One value of the treatment. With no estimate, `missing` says what it lacks."""

    name: str
    rows: int
    group: str  # arms compare only inside their group
    raw_mean: float | None
    mean: float | None  # the mean outcome, had every row got this arm
    net: Effect | None  # against the baseline
    rank: tuple[int, int] | None  # the best and worst that simultaneous intervals allow
    missing: str | None
    pass_k: tuple[Effect, ...]  # on paired tasks, the chance of passing 1, 2, ... trials in a row


@dataclass(frozen=True)
class Pair:
    """`a` minus `b`."""

    a: str
    b: str
    net: Effect | None
    p_value: float | None
    grade: Grade
    winner: str | None
    reason: str


@dataclass(frozen=True)
class Estimate:
    estimator: str
    why: str
    rows: int
    arms: tuple[Arm, ...]  # highest first
    pairs: tuple[Pair, ...]
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class Ratings:
    votes: int  # those used
    models: tuple[Rating, ...]  # best first
    left_out: tuple[LeftOut, ...]
    warnings: tuple[str, ...]
