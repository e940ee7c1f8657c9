"""What tokens cost at API list prices. An unknown price stays unknown."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from fieldlift.config import ModelFacts, Price
from fieldlift.session import Usage
from fieldlift.session.names import plain_key, split_model

_DAY = 86_400


def cost(usages: Iterable[Usage], model: str | None, own_prices: Mapping[str, Price]) -> float | None:
    """Dollars: as logged, else at the person's own price, else at the list price of that day."""
    costs = [
        usage.cost if usage.cost is not None else _priced(usage, usage.model or model or "", own_prices)
        for usage in usages
        # Some gateways report no tokens for any request, which says nothing of its cost.
        if usage.cost is not None or usage.input or usage.output or usage.cache_read or usage.cache_write
    ]
    return None if not costs or None in costs else sum(filter(None, costs))


def listing(model: str) -> ModelFacts | None:
    """The price and context window that the bundled price table gives for a model."""
    if not (listed := _listed(model, 0)):
        return None
    return ModelFacts(
        price=Price(*_filled(*(_at_context(rate, 0) for rate in listed[0]))[:4]), context=listed[1]
    )


def _priced(usage: Usage, model: str, own_prices: Mapping[str, Price]) -> float | None:
    if own_prices and (own := own_prices.get(plain_key(model))):
        return _at_rates(usage, *_filled(own.input, own.output, own.cache_read, own.cache_write, None))
    # A total says nothing of the size of any one request.
    context = 0 if usage.is_total else usage.input + usage.cache_read + usage.cache_write
    for start, rates in _tiers(model, int(usage.time or 0) // _DAY):
        if context > start:
            return _at_rates(usage, *rates)
    return None


def _at_rates(usage: Usage, fresh: float, output: float, read: float, write: float, hour: float) -> float:
    kept = usage.cache_write_hour if usage.cache_write_hour < usage.cache_write else usage.cache_write
    plain = usage.input * fresh + usage.output * output + usage.cache_read * read
    return (plain + (usage.cache_write - kept) * write + kept * hour) / 1e6


@lru_cache(maxsize=4096)
def _tiers(model: str, day: int) -> list[tuple[int, tuple[float, ...]]]:
    """The rates past each size of context, the largest first. Empty if the model is not listed."""
    if not (listed := _listed(model, day)):
        return []
    starts = {-1} | {tier.start for rate in listed[0] for tier in getattr(rate, "tiers", ())}
    return [
        (start, _filled(*(_at_context(rate, start + 1) for rate in listed[0])))
        for start in sorted(starts, reverse=True)
    ]


def _filled(*rates: float | None) -> tuple[float, ...]:
    fresh, output, read, write, hour = rates
    write = fresh if write is None else write
    return tuple(r or 0.0 for r in (fresh, output, fresh if read is None else read, write, hour or write))


def _at_context(rate: Any, context: int) -> float | None:
    """Past a tier's start, its price holds for the whole request."""
    if hasattr(rate, "tiers"):
        rate = next((tier.price for tier in reversed(rate.tiers) if context > tier.start), rate.base)
    return None if rate is None else float(rate)


@lru_cache(maxsize=4096)
def _listed(model: str, day: int) -> tuple[tuple[Any, ...], int | None] | None:
    """A model's five rates on a day (0 for the latest), and its context window."""
    # The library takes half a millisecond a request, so it is asked only for the day's rates.
    import genai_prices

    noon = datetime.fromtimestamp((day + 0.5) * _DAY, UTC) if day else datetime(2100, 1, 1, 12, tzinfo=UTC)
    for name in dict.fromkeys((model, split_model(model)[0])):
        try:
            found = genai_prices.calc_price(genai_prices.Usage(), name, genai_request_timestamp=noon)
        except LookupError:
            continue
        kinds = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
        rates = tuple(getattr(found.model_price, f"{kind}_mtok", None) for kind in kinds)
        return (rates, found.model.context_window) if rates[0] is not None else None
    return None
