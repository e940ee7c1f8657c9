"""Puts placeholders into decoded JSON, where a field's name can say that its value is secret."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from fieldlift.redact import named
from fieldlift.redact.placeholders import PLACEHOLDER, key, placeholder
from fieldlift.redact.text import mask, own_patterns, redacted_with

_HEADERS = ("cookie", "set-cookie", "authorization", "proxy-authorization")
_PHONE = re.compile(r"(?i)(?:phone|mobile|^tel)(?:_?number)?$")
_PHONE_NUMBER = re.compile(r"\+?[\d ().-]{7,20}")
_SHORTEST_CARD = 10**12


def mask_data(data: Any) -> Any:
    """Masks every string and field name, and the whole value of a field with a secret's name."""
    return _hidden(data, mask, is_leaving=False)


def redacted_data(data: Any) -> Any:
    """As `mask_data`, with all that `redacted` hides. A number that is hidden becomes a string."""
    return _hidden(data, partial(redacted_with, patterns=own_patterns()), is_leaving=True)


def _hidden(data: Any, hide: Callable[[str], str], is_leaving: bool, name: str | None = None) -> Any:
    """`name` is that of the field or flag which holds the data, if it says something about it."""
    if isinstance(data, str):
        return _by_name(name, data, hide, is_leaving) if name else hide(data)
    if isinstance(data, dict):
        hidden = {}
        for field, value in data.items():
            is_plain, telling = _field(field)
            if field == "value":  # a setting may be a pair, as in {"name": "DB_PASSWORD", "value": ...}
                telling = _field(str(data.get("name")))[1] or name
            shown = field if is_plain and not is_leaving else _hidden(field, hide, is_leaving)
            hidden[shown] = _hidden(value, hide, is_leaving, telling)
        return hidden
    if isinstance(data, (list, tuple)):
        items, flag = [], None
        for item in data:
            items.append(_hidden(item, hide, is_leaving, flag or name))
            flag = _field(item)[1] if isinstance(item, str) and item.startswith("--") else None
        return items
    if type(data) in (int, float) and (name or (is_leaving and data >= _SHORTEST_CARD)):
        number = str(data).removesuffix(".0")
        shown = _hidden(number, hide, is_leaving, name if name and _sort(name) != "key" else None)
        return data if shown == number else shown
    return data


@lru_cache(maxsize=1024)  # tools have few names for their arguments
def _field(name: Any) -> tuple[bool, str | None]:
    """Whether a field's name holds no credential, and the name if it says something about the value."""
    if not isinstance(name, str):
        return True, None
    return mask(name) == name, name if _sort(name) or _PHONE.search(name[-20:]) else None


def _sort(name: str) -> named.Sort | None:
    return "key" if name.lower() in _HEADERS else named.sort_of(name[-64:].encode(errors="replace"))


def _by_name(name: str, text: str, hide: Callable[[str], str], is_leaving: bool) -> str:
    data, sort = text.encode("utf-8", "surrogatepass"), _sort(name)
    if sort is None and is_leaving and _PHONE_NUMBER.fullmatch(text):
        return placeholder("phone", data, key())
    # In "Bearer KEY", the key keeps the placeholder that it has everywhere else.
    if sort and named.is_secret(sort, data) and not PLACEHOLDER.search(mask(text).encode(errors="replace")):
        return placeholder("secret", data, key())
    return hide(text)
