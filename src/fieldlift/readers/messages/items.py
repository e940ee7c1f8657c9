"""A request and its reply, in terms that every API shares."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]

UNIQUE_ID = 12  # characters; a shorter call id, such as "call_0", may come again


@dataclass(frozen=True, slots=True)
class Said:
    role: Literal["user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: Any


@dataclass(frozen=True, slots=True)
class Result:
    id: str  # of the call
    text: str
    error: bool | None = None  # None where the API has no such flag


Item = Said | Call | Result


@dataclass(frozen=True, slots=True)
class Tokens:
    """`input` leaves cached tokens out."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0
    cost: float | None = None


@dataclass(frozen=True, slots=True)
class Request:
    items: list[Item]
    model: str | None = None
    system: str = ""
    has_tools: bool = False
    after: str | None = None  # the reply that it continues, if it leaves the history out


@dataclass(frozen=True, slots=True)
class Reply:
    items: list[Item] = field(default_factory=list)
    id: str | None = None
    model: str | None = None
    tokens: Tokens | None = None
    error: str | None = None


def is_output(item: Item) -> bool:
    return isinstance(item, Call) or (isinstance(item, Said) and item.role == "assistant")


# Compatible servers bend every schema, so each field is taken only if it has the expected type.


def objects(value: object) -> Iterator[Json]:
    return (each for each in (value if isinstance(value, list) else ()) if isinstance(each, dict))


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def amount(value: Any) -> float | None:
    """A positive number, also from a string. Producers write 0 for a cost that they do not know."""
    try:
        return found if value and 0 < (found := float(value)) < 1e12 else None
    except (ValueError, TypeError, OverflowError):
        return None


def number(value: object) -> int:
    return int(amount(value) or 0)


def error_of(body: Json) -> str | None:
    error = body.get("error")
    if isinstance(error, dict):
        kind = string(error.get("type")) or string(error.get("code"))
        return ": ".join(filter(None, (kind, string(error.get("message"))))) or "error"
    return string(error) or None


def with_reasoning(input: int, output: int, reasoning: int, total: object) -> int:
    """The output with its reasoning. Some servers, such as xAI's, count that apart, as the total shows."""
    return output + reasoning if number(total) == input + output + reasoning else output


def openai_tokens(usage: Json, input: str, output: str) -> Tokens | None:
    """OpenAI counts cached tokens inside the input."""
    if not (usage.get(input) or usage.get(output)):
        return None
    details = mapping(usage.get(f"{input}_details"))
    read = number(details.get("cached_tokens"))
    written = number(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
    sent, received = number(usage.get(input)), number(usage.get(output))
    reasoning = number(mapping(usage.get(f"{output}_details")).get("reasoning_tokens"))
    return Tokens(
        max(sent - read - written, 0),
        with_reasoning(sent, received, reasoning, usage.get("total_tokens")),
        read,
        written,
        cost=amount(usage.get("cost")),
    )
