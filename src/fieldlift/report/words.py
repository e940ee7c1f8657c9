"""Numbers and names as people read them."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it would load SciPy, which an ingest does not need
    from fieldlift.stats import Effect

NONE = "–"
NO_SESSIONS = "There are no sessions here. Run `fieldlift ingest`, or loosen the filters."

SIGNAL_TITLES = {
    "confirmed": "Confirmed",
    "praise": "Praise",
    "on_course": "On course",
    "bash": "Bash",
    "verified": "Verified",
    "steerability": "Steerable",
}

_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


def points(value: float | None) -> str:
    return NONE if value is None else f"{value * 100:+z.1f}"


def size(value: float) -> str:
    """A gap in points, without its sign."""
    return f"{abs(value) * 100:.1f}".removesuffix(".0")


def interval(effect: "Effect | None") -> str:
    return NONE if effect is None else f"{points(effect.low)} to {points(effect.high)}"


def with_margin(effect: "Effect | None") -> str:
    if effect is None:
        return NONE
    margin = (effect.high - effect.low) * 50
    return f"{points(effect.estimate)} ±{margin:.{0 if margin >= 9.95 else 1}f}"


def percent(value: float | None) -> str:
    """Rare and near-certain events keep a decimal, so that neither reads as never or always."""
    if value is None:
        return NONE
    return f"{value:z.1%}" if 0 < min(abs(value), 1 - abs(value)) < 0.1 else f"{value:z.0%}"


def dollars(value: float | None) -> str:
    if value is None:
        return NONE
    if 0 < value < 0.001:
        return "<$0.001"
    return f"${value:,.{3 if 0 < value < 0.1 else 2 if value < 100 else 0}f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    if seconds < 90:
        return f"{seconds:.0f}s"
    return f"{seconds / 60:.0f}m" if seconds < 5400 else f"{seconds / 3600:.1f}h"


def span(days: float | None) -> str:
    if days is None:
        return NONE
    for unit, length, least in (("year", 365, 730), ("month", 30.4, 90), ("week", 7, 21)):
        if days >= least:
            return count(round(days / length), unit)
    return count(max(round(days), 1), "day")


def day(time: float | None) -> str:
    return NONE if time is None else f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"


def count(number: int, noun: str, several: str = "") -> str:
    return f"{number:,} {noun if number == 1 else several or plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")


def sessions_that(number: int, reason: str, noun: str = "session") -> str:
    """A count and a reason worded for several, such as "were headless"."""
    if number == 1:
        reason = re.sub(r"^were\b", "was", reason).replace(" their ", " its ")
    return f"{count(number, noun)} {reason}"


def left_out(reasons: Iterable[tuple[int, str]], noun: str = "session") -> str:
    counted = [sessions_that(number, reason, noun) for number, reason in reasons]
    return f"Left out: {'; '.join(counted) or 'nothing'}."


def listed(names: Sequence[str], most: int = 6) -> str:
    shown = list(names) if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def rank(ranks: tuple[int, int] | None) -> str:
    return NONE if ranks is None else "–".join(map(str, dict.fromkeys(ranks)))


def short_id(id: str) -> str:
    """Enough of a UUID to find it again: a time-ordered one is told apart only after its first 12 digits."""
    if not _UUID.fullmatch(id):
        return id
    return id[:18] if id[14] == "7" else id[:8]


def excerpt(text: str, width: int) -> str:
    line = " ".join(text[: 20 * width].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"
