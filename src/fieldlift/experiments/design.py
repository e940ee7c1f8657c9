"""From what a person typed to an experiment, with every mistake named."""

import math
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from fieldlift.board.treatment import JOIN
from fieldlift.errors import InputError
from fieldlift.experiments.definition import DEFAULT, Arm, Change, Experiment, Rules, Unit
from fieldlift.session.names import model_key

_NAME = re.compile(r"\w[\w.-]{0,63}")
_COMPONENT = re.compile(r"([a-z][a-z0-9_]{0,31}):(.+)", re.S)
_KNOWN = ("prompt:", "effort:", "temperature:")
_RESERVED = ("model", "harness", "session")
_LONGEST_PROMPT = 100_000  # bytes; it must fit on a command line
_EXAMPLE = "as in --arm alpha-2=70 --arm beta-1=30"


def design(name: str, specs: Sequence[str], unit: Unit, rules: Rules, labeller: str) -> Experiment:
    if not _NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name an experiment. Use letters, digits, dots and dashes.")
    if len(specs) < 2:
        raise InputError(f"An experiment needs two arms or more, the control first, {_EXAMPLE}.")
    _check(rules)
    parsed = [weighted(spec) for spec in specs]
    arms = _named([_arm(text) for text, _ in parsed])
    if not all(weight for _, weight in parsed):
        raise InputError(f"Every arm needs a weight above 0 at the start, {_EXAMPLE}.")
    weights = shares({arm.name: weight for arm, (_, weight) in zip(arms, parsed, strict=True)})
    if rules.stages:
        weights = staged(weights, arms[0].name, rules.stages[0])
    start = Change(time.time(), "start", "person", "Created.", weights, labeller)
    return Experiment(name, secrets.token_hex(16), unit, arms, rules, [start])


def weighted(spec: str) -> tuple[str, float]:
    """`ARM=WEIGHT`, where the weight may be left out."""
    text, equals, number = spec.rpartition("=")
    if not equals:
        return spec.strip(), 1.0
    try:
        weight = float(number.removesuffix("%"))
    except ValueError:
        weight = math.nan
    if not (weight == 0 or 1e-9 <= weight <= 1e9):
        raise InputError(f"The weight in '{spec}' is not a number of 0 or more. Give one {_EXAMPLE}.")
    return text.strip(), weight


def shares(weights: Mapping[str, float]) -> dict[str, float]:
    if not (total := sum(weights.values())):
        raise InputError("Every weight is 0, so no session would have an arm. Give one a weight.")
    return {name: weight / total for name, weight in weights.items() if weight}


def staged(weights: Mapping[str, float], control: str, share: float) -> dict[str, float]:
    """Weights that give the candidates this share together, in their present proportions."""
    candidates = shares({name: weight for name, weight in weights.items() if name != control})
    return {control: 1 - share} | {name: share * part for name, part in candidates.items()}


def _check(rules: Rules) -> None:
    if not 0 <= rules.margin <= 0.5:
        raise InputError("--margin is in points, from 0 to 50. The default is 2.")
    if rules.cost_limit is not None and not rules.cost_limit > 0:
        raise InputError("--cost-limit is a multiple of the control's cost, such as 1.5. Give inf for none.")
    if rules.stages != sorted(set(rules.stages)) or not all(0 < share < 1 for share in rules.stages):
        raise InputError("--stages takes rising percentages between 0 and 100, such as 5,25,50.")


def _arm(text: str) -> Arm:
    """`MODEL`, `MODEL+NAME:VALUE...`, or components alone."""
    model, *parts = (JOIN + text if text.startswith(_KNOWN) else text).split(JOIN)
    if not text or not text.isprintable() or len(model) > 200 or model.startswith("-"):
        raise InputError(f"{text!r} cannot be an arm. Name a model, {_EXAMPLE}.")
    components: dict[str, str] = {}
    prompt = None
    for part in parts:
        if not (found := _COMPONENT.fullmatch(part)) or found[1] in (*components, *_RESERVED):
            raise InputError(
                f"'{part}' in the arm '{text}' is not a component. Write each once as NAME:VALUE, "
                "as in alpha-2+effort:high or alpha-2+prompt:v2.md."
            )
        name, level = found.groups()
        if name == "prompt" and level != DEFAULT:
            level, prompt = Path(level).stem, _prompt(Path(level).expanduser())
        elif name == "temperature" and not re.fullmatch(rf"\d(\.\d+)?|{DEFAULT}", level):
            raise InputError(f"The temperature in the arm '{text}' is not a number, such as 0.2.")
        components[name] = level
    return Arm("", model or None, components, prompt)


def _prompt(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"The prompt {path} cannot be read: {reason}. Name a text file.") from None
    if not text or "\0" in text or len(text.encode()) > _LONGEST_PROMPT:
        raise InputError(f"The prompt {path} must hold text, and at most {_LONGEST_PROMPT // 1000} KB of it.")
    return text


def _named(arms: list[Arm]) -> list[Arm]:
    """Every arm gets a level of every component, and its name lists them, as the board expects."""
    if len({arm.model is None for arm in arms}) > 1:
        raise InputError("Either every arm names a model or none does. Write the control as prompt:default.")
    used = dict.fromkeys(name for arm in arms for name in arm.components)
    named = []
    for arm in arms:
        levels = {name: arm.components.get(name, DEFAULT) for name in used}
        named.append(
            replace(arm, name=JOIN.join(filter(None, [arm.model, *levels.values()])), components=levels)
        )
    keys = [model_key(arm.name) for arm in named]
    if twin := next((arm.name for arm in named if keys.count(model_key(arm.name)) > 1), None):
        raise InputError(f"Two arms are both '{twin}'. Make them differ, or give prompt files other names.")
    return named
