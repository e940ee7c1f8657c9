"""How one number on a board is named: its measure, its model, its ranking and its days."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from fieldlift import stats
from fieldlift.board.companions import BY_KEY, Companion
from fieldlift.board.failures import CAUSE
from fieldlift.board.measures import SIGNALS
from fieldlift.board.records import Board, Entry, Standing
from fieldlift.errors import InputError
from fieldlift.session.names import plain_key
from fieldlift.stats.table import DAY

Kind = Literal["net", "signal", "cost", "time", "count", "companion"]

_KINDS: dict[str, Kind] = {
    "net": "net",
    **dict.fromkeys(SIGNALS, "signal"),
    "cost": "cost",
    "time": "time",
    **dict.fromkeys(("sessions", "replies", "shell_calls"), "count"),
    **dict.fromkeys(BY_KEY, "companion"),
}
_SUCCESSES = {"on_course", "bash", "verified", "steerability", "clean_start", "corrections_landed"}
_SUCCESSES |= {"shell_success", "first_attempt", "recovery", "last_check_passed", "state_reached"}
_MOST_PERIODS = 26
_MONDAY = 4  # days from the epoch to its first


@dataclass(frozen=True)
class Span:
    """Whole days in UTC, each given by its first second."""

    first: float
    last: float

    def __str__(self) -> str:
        return "/".join(f"{datetime.fromtimestamp(day, UTC):%Y-%m-%d}" for day in (self.first, self.last))


def periods(start: float, end: float) -> list[Span]:
    """Days, else as few whole weeks at a time as keep a trend readable."""
    first, last = int(start // DAY), int(end // DAY)
    days = 1 if last - first < 14 else 7 * math.ceil((last - first + 1) / 7 / _MOST_PERIODS)
    first -= (first - _MONDAY) % min(days, 7)
    return [Span(day * DAY, (day + days - 1) * DAY) for day in range(first, last + 1, days)]


@dataclass(frozen=True)
class Question:
    measure: str
    model: str | None = None  # or level of the board's component; None is the whole board
    group: str | None = None  # by default, the first ranking that has the model
    versus: str | None = None  # the effect is against this model, instead of the baseline
    period: str | None = None  # the first and the last day, with a slash between them

    def __post_init__(self) -> None:
        if self.measure not in _KINDS and not self.measure.startswith(CAUSE):
            raise InputError(
                f"There is no measure '{self.measure}'. Choose from: {', '.join(_KINDS)}, "
                f"or a failure such as {CAUSE}command_error/path."
            )
        if not self.model and (self.kind == "net" or self.group or self.versus):
            raise InputError("That number belongs to one model. Name the model too.")

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.measure, "count")

    @property
    def companion(self) -> Companion | None:
        return BY_KEY.get(self.measure)

    @property
    def counts(self) -> tuple[str, str]:
        """The names of its numerator and denominator among the companions' totals."""
        item = self.companion
        return (item.numerator, item.denominator) if item else (self.measure, "")

    @property
    def is_share(self) -> bool:
        item = self.companion
        return item.form == "share" if item else self.kind == "signal" and self.measure != "praise"

    @property
    def counts_successes(self) -> bool:
        """If so, it is the misses that are worth reading."""
        return self.measure in _SUCCESSES

    @property
    def span(self) -> Span | None:
        if not self.period:
            return None
        with suppress(ValueError):
            first, last = (date.fromisoformat(day) - date(1970, 1, 1) for day in self.period.split("/"))
            if first <= last:
                return Span(first.total_seconds(), last.total_seconds())
        raise InputError(
            f"The period is '{self.period}'. Give its first and last day, as in 2026-03-02/2026-03-08."
        )

    def place(self, board: Board) -> tuple[Standing | None, Entry | None, stats.Pair | None]:
        """The ranking and the entry that the number belongs to, and the pair if it has two sides."""
        if not self.model:
            return None, None, None
        name, other = resolve(board, self.model), self.versus and resolve(board, self.versus)
        places = [(s, entry) for s in board.standings for entry in s.entries if entry.name == name]
        if self.group:
            named = {place[0].group.name: place for place in places}
            if not (chosen := (named | {group_key(place[0]): place for place in places}).get(self.group)):
                raise InputError(f"{name} is in no ranking '{self.group}'. Choose from: {', '.join(named)}.")
            places = [chosen]
        if not other:
            return *places[0], None
        for standing, entry in places:
            for pair in standing.group.pairs:
                if other != name and {pair.a, pair.b} == {name, other}:
                    return standing, entry, pair if pair.a == name else pair.reversed()
        return *places[0], board.pair(name, other)


def group_key(standing: Standing) -> str:
    """An experiment may have any name, even that of another ranking."""
    group = standing.group
    return f"experiment:{group.name}" if group.kind == "experiment" else group.name


def resolve(board: Board, given: str) -> str:
    """Any spelling of a name will do."""
    names = list(board.entries)
    spelled = board.cohort.model_name(given) if board.by == "model" else given
    close = [name for name in names if plain_key(name) == plain_key(spelled)]
    for candidate in (given, spelled, *(close if len(close) == 1 else ())):
        if candidate in names:
            return candidate
    if not names:
        raise InputError("This board has no sessions. Ingest some logs, or drop a filter such as --since.")
    raise InputError(f"No session on this board used '{given}'. Choose from: {', '.join(sorted(names))}.")
