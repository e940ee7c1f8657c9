"""What is known about a model apart from the logs: a bundled table, overridden by the config."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

import msgspec
from msgspec.structs import asdict

from fieldlift.config import ModelFacts
from fieldlift.session.names import plain_key
from fieldlift.signals import prices


def facts_of(model: str, own: Mapping[str, ModelFacts]) -> ModelFacts:
    key = plain_key(model)
    sources = [
        prices.listing(model),
        _bundled().get(key),
        *(own[name] for name in own if plain_key(name) == key),
    ]
    known = {
        name: value
        for source in sources
        if source
        for name, value in asdict(source).items()
        if value is not None
    }
    return ModelFacts(**known)


@cache
def _bundled() -> dict[str, ModelFacts]:
    table = tomllib.loads(files(__package__).joinpath("models.toml").read_text(encoding="utf-8"))
    return {plain_key(name): msgspec.convert(facts, ModelFacts) for name, facts in table.items()}
