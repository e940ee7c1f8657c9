"""Other names for the fields of a step: those in the user's settings, and the titles of columns."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from typing import Any

from msgspec import inspect

from fieldlift.errors import ConfigError
from fieldlift.readers.base import decoded
from fieldlift.readers.steps.fields import FIELDS, Step

Place = tuple[str, ...]  # the way to a field inside a step

# Fields that other formats with a `session_id` do not have
_OUR_OWN = frozenset({"user_input", "model_output", "execution", "user_feedback", "verified", "assignment"})

# Columns may leave out the parent's name where nothing else could be meant.
_FLAT = {
    **{name: ("model_output", name) for name in ("plan", "command", "text")},
    **{name: ("execution", name) for name in ("exit_code", "duration_ms", "stdout", "stderr")},
    **{f"{name}_tokens": ("usage", name) for name in ("input", "output", "cache_read", "cache_write")},
    **{name: ("usage", name) for name in ("cache_read", "cache_write", "cost")},
    **{name: ("assignment", name) for name in ("experiment", "unit", "probabilities", "arm", "draw")},
}
_KEYED = (("components",), ("covariates",), ("assignment", "probabilities"))  # the user names their keys


class Names:
    def __init__(self, fields: Mapping[str, str]) -> None:
        self.mapped: dict[Place, str] = {}
        for ours, theirs in fields.items():
            if not (place := field(ours)):
                raise ConfigError(
                    f"[steps] in fieldlift.toml has '{ours}', which is no field of the step log. Write "
                    'our name on the left and yours on the right, as in session_id = "conversation".'
                )
            self.mapped[place] = theirs

    def places(self, title: str) -> list[Place]:
        """The fields that a column holds."""
        mapped = [place for place, theirs in self.mapped.items() if plain(theirs) == plain(title)]
        return mapped or list(filter(None, [field(title) or _FLAT.get(plain(title))]))

    def renamed(self, record: dict[str, Any]) -> dict[str, Any]:
        """The record under our names. What it has under ours already is left as it is."""
        found = {place: _find(record, theirs) for place, theirs in self.mapped.items()}
        found = {place: value for place, value in found.items() if value is not None}
        if not found:
            return record
        used = {self.mapped[place] for place in found}
        used |= {name for theirs in self.mapped.values() for name in (theirs, theirs.split(".")[0])} - FIELDS
        step = {name: value for name, value in record.items() if name not in used}
        for place, value in sorted(found.items(), key=lambda item: len(item[0])):
            put(step, place, value)
        return step


def is_step(fields: Collection[str], *, has_others: bool) -> bool:
    """Whether a record or a table with these fields, and perhaps unknown ones, is a step log's."""
    return "session_id" in fields and not (has_others and _OUR_OWN.isdisjoint(fields))


def plain(title: str) -> str:
    """Equal for `Exit code`, `exitCode` and `exit_code`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", title))).casefold()


def put(step: dict[str, Any], place: Place, value: object) -> None:
    name, *rest = place
    if rest:
        held = step.get(name)
        # A bare string stands for the model's text, or for a tool's name.
        short = {"name" if name == "tool" else "text": held} if isinstance(held, str) else {}
        step[name] = dict(held) if isinstance(held, dict) else short
        put(step[name], tuple(rest), value)
    else:
        step[name] = value


@cache
def kinds(place: Place) -> set[type[inspect.Type]]:
    """The kinds of value that a field takes."""
    known = _types()
    options = known[place] if place in known else _options(known[place[:-1]][0].value_type)
    return {type(option) for option in options}


@cache
def _types() -> dict[Place, list[Any]]:
    return dict(_walk(inspect.type_info(Step), ()))


def _walk(struct: Any, parent: Place) -> Iterator[tuple[Place, list[Any]]]:
    for each in struct.fields:
        place, options = (*parent, each.name), _options(each.type)
        yield place, options
        for option in options:
            if isinstance(option, inspect.StructType):
                yield from _walk(option, place)


def _options(type: Any) -> list[Any]:
    return list(type.types) if isinstance(type, inspect.UnionType) else [type]


def field(title: str) -> Place | None:
    """The field that one of our own names means, with dots or underscores."""
    for parent in _KEYED:
        if keyed := re.fullmatch(rf"{'[._]'.join(parent)}[._](.+)", title.strip(), re.I):
            return *parent, keyed[1]
    return _by_title().get(plain(title))


@cache
def _by_title() -> dict[str, Place]:
    return {"_".join(place): place for place in _types()}


def _find(value: Any, name: str) -> Any:
    """What a dotted name leads to, through objects, lists and JSON inside a string."""
    holder = decoded(value)
    if isinstance(holder, dict) and name in holder:
        return holder[name]
    first, _, rest = name.partition(".")
    if isinstance(holder, list) and first.isdecimal() and int(first) < len(holder):
        return _find(holder[int(first)], rest) if rest else holder[int(first)]
    return _find(holder.get(first), rest) if isinstance(holder, dict) and rest else None
