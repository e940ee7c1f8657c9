"""Days, times and ages, as people type them."""

import re
import time
from datetime import UTC, datetime

from fieldlift.errors import InputError
from fieldlift.stats.table import DAY

_AGE = re.compile(r"(\d{1,5}) ?(|d|days?|w|weeks?|months?|y|years?)")
_DAYS = {"": 1, "d": 1, "w": 7, "m": 30, "y": 365}


def moment(text: str | None, option: str, *, end_of_day: bool = False) -> float | None:
    """Seconds since the epoch, from a day, a time or an age."""
    if text is None:
        return None
    if age := _AGE.fullmatch(text.strip().lower()):
        return time.time() - int(age[1]) * _DAYS[age[2][:1]] * DAY
    try:
        parsed = datetime.fromisoformat(text.strip())
        seconds = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError:
        raise InputError(
            f"{option} is '{text}'. Give a day such as 2026-03-01, or an age such as 30d."
        ) from None
    return seconds + DAY * (end_of_day and len(text.strip()) <= len("2026-03-01"))
