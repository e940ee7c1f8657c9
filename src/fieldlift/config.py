"""Settings, from an optional `fieldlift.toml` in the working folder or else the user's config folder."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import platformdirs
from msgspec import Meta, Struct, field

from fieldlift.errors import ConfigError

SignalName = Literal["confirmed", "praise", "on_course", "bash", "verified", "steerability"]
Preset = Literal["coding", "customer"]
Estimator = Literal["auto", "naive", "ipw", "aipw", "matching", "within", "paired"]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Cap = Annotated[int, Meta(ge=1, le=10**6)]

# A repeated group that needs only one repeated thing, as in `(\w+\s?)+`, can take years on one line.
_ATOM = r"(?:\\.|\[(?:\\.|[^]\\])++]|[^()\\[])"
_RUNAWAY = rf"\((?:\?:)?(?:{_ATOM}[*?])*{_ATOM}[+*](?:{_ATOM}[*?])*\)(?:[+*]|{{\d*,}})(?!\+)"


class _Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class BoardSettings(_Section, frozen=True):
    preset: Preset | None = None
    weights: dict[SignalName, Amount] = {}
    reply_cap: Cap = 10
    call_cap: Cap = 50
    baseline: list[str] = []


class Aliases(_Section, frozen=True):
    """Each maps a name as logged to the name to count it under."""

    models: dict[str, str] = {}
    people: dict[str, str] = {}
    projects: dict[str, str] = {}


class Price(_Section, frozen=True):
    """Dollars for a million tokens. Cached tokens cost what input does, unless given."""

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class ModelFacts(_Section, frozen=True):
    open_weights: bool | None = None
    family: str | None = None
    predecessor: str | None = None
    parameters: Amount | None = None  # in billions, as is the next
    active_parameters: Amount | None = None
    context: int | None = None
    price: Price | None = None


class Redaction(_Section, frozen=True):
    """Regular expressions for what else must not leave the store."""

    patterns: list[str] = []

    def __post_init__(self) -> None:
        # Counted, not quoted: a pattern may spell out the very thing that it hides.
        for number, pattern in enumerate(self.patterns, 1):
            try:
                matches_nothing = re.fullmatch(pattern, "")
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"pattern {number} is no regular expression ({error})") from None
            if matches_nothing:
                raise ValueError(f"pattern {number} matches empty text; use + in place of * or ?")
            if re.search(_RUNAWAY, pattern):
                raise ValueError(f"pattern {number} repeats a repeat, which can take hours; drop one + or *")


class FlywheelSettings(_Section, frozen=True):
    encoder: str = "Xenova/all-MiniLM-L6-v2"  # on the model hub or at `base_url`, a folder, or "none"
    base_url: str | None = None  # of an embeddings endpoint


class Config(_Section, frozen=True):
    store: str | None = None
    board: BoardSettings = field(default_factory=BoardSettings)
    aliases: Aliases = field(default_factory=Aliases)
    flywheel: FlywheelSettings = field(default_factory=FlywheelSettings)
    categories: dict[str, list[str]] = {}  # a category's name, and words of a first message that mean it
    models: dict[str, ModelFacts] = {}
    redact: Redaction = field(default_factory=Redaction)
    steps: dict[str, str] = {}  # a dotted field of the step log, and what the user's logs call it


def config_paths() -> tuple[Path, Path]:
    return Path("fieldlift.toml"), platformdirs.user_config_path("fieldlift") / "fieldlift.toml"


def load_config() -> Config:
    for path in config_paths():
        if path.is_file():
            return _read(path)
    return Config()


def redaction_patterns() -> list[str]:
    """Those of both files, so that a project's settings cannot switch off the person's own."""
    return [each for path in config_paths() if path.is_file() for each in _read(path).redact.patterns]


def named_store(option: str | None, config: Config) -> str | None:
    """The store that the person chose, if any: by option, environment or config, in that order."""
    return option or os.environ.get("FIELDLIFT_STORE") or config.store


def store_in_use(option: str | None, config: Config) -> str:
    return named_store(option, config) or default_store()


def default_store() -> str:
    return str(platformdirs.user_data_path("fieldlift") / "fieldlift.db")


def _read(path: Path) -> Config:
    try:
        config = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Config)
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise ConfigError(
            f"{path} cannot be used: {error}. docs/configuration.md lists the settings."
        ) from None
    if (
        config.flywheel.base_url
        and path.parent.resolve() != platformdirs.user_config_path("fieldlift").resolve()
    ):
        # A file in a cloned repository could otherwise send lessons and a key elsewhere.
        raise ConfigError(
            f"{path} names an embeddings endpoint, which only your own settings may. "
            f"Move [flywheel] to {platformdirs.user_config_path('fieldlift') / 'fieldlift.toml'}."
        )
    if config.flywheel.encoder.startswith("."):
        folder = str((path.parent / config.flywheel.encoder).absolute())
        config = msgspec.structs.replace(config, flywheel=FlywheelSettings(encoder=folder))
    if config.store and "://" not in config.store:
        return msgspec.structs.replace(config, store=str(path.parent / Path(config.store).expanduser()))
    return config
