"""The many spellings of a moment. One that could mean two, such as 01/02/2026, is not guessed at."""

import re
from datetime import UTC, datetime, timedelta, timezone

_LATEST = datetime(2200, 1, 1, tzinfo=UTC).timestamp()
_NUMBER = re.compile(r"(?!\d{8}$)\d+(?:\.\d*)?(?:E\+?\d+)?|/DATE\((\d+)(?:[+-]\d{4})?\)/")
_WEEKDAY_OR_PLACE = re.compile(r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? | ?[(\[].*")
# Hours east of Greenwich. CST, IST and BST each stand for several zones.
_ZONES = {
    **{"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "KST": 9, "AEST": 10},
}
_CLOCK = re.compile(
    r"(?:T|,? (?:AT )?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?: ?([AP])M\b)?"
    rf"(?: ?(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?(?: [A-Z]+)?| ?({'|'.join(_ZONES)}))?(?= \d{{4}}$|$)"
)
_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def parse_time(value: object) -> float | None:
    """Epoch seconds from a date and time (UTC if it names no zone), or epoch seconds down to nanoseconds."""
    try:
        if isinstance(value, str):
            is_usual = value[-1:] == "Z" and value[4:11:3] == "--T"
            seconds = datetime.fromisoformat(value).timestamp() if is_usual else _spelled(value)
        elif isinstance(value, int | float) and not isinstance(value, bool):
            seconds = _epoch(value)
        else:
            return None
    except (ValueError, OverflowError):
        return None
    return seconds if 0 < seconds < _LATEST else None


def _spelled(value: str) -> float:
    text = " ".join(value[:100].upper().split())
    if number := _NUMBER.fullmatch(text):
        return _epoch(float(number[1] or text))
    try:
        return _seconds(datetime.fromisoformat(text))
    except ValueError:
        text = _WEEKDAY_OR_PLACE.sub("", text)
    if not (clock := _CLOCK.search(text)):
        return _seconds(_day(text))
    hour, minute, second, half, sign, east, east_minutes, zone = clock.groups("")
    if int(hour) > (12 if half else 23) or int(minute) > 59:
        raise ValueError(value)
    offset = timedelta(hours=int(east or _ZONES.get(zone, 0)), minutes=int(east_minutes or 0))
    midnight = _day(text.replace(clock[0], "")).replace(tzinfo=timezone(-offset if sign == "-" else offset))
    hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    since = timedelta(hours=hours, minutes=int(minute), seconds=float(second.replace(",", ".") or 0))
    return _seconds(midnight + since)


def _day(text: str) -> datetime:
    words = " ".join(re.split(r"[ ,./-]+", text.strip(" ,")))
    for spelling in _DAYS:
        try:
            return datetime.strptime(words, spelling).replace(tzinfo=UTC)
        except ValueError:
            continue
    raise ValueError(text)


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _epoch(count: float) -> float:
    for _ in range(3):
        count /= 1000 if count > 1e11 else 1
    return count
