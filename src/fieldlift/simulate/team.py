"""A team whose most critical people prefer the best model, which is what misleads a plain average."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import msgspec

from fieldlift.simulate import script
from fieldlift.stats.table import DAY

Step = dict[str, Any]

_START = 1_767_571_200  # Monday 2026-01-05

# An event's usual chance, how far the most critical person moves it, and how far a unit of lift does.
# The last column is such that the four headline signals move by the lift on average.
_CHANCES = {
    "confirm": (0.12, -0.06, 0.8),
    "praise": (0.10, -0.06, 0.6),
    "complaint": (0.17, 0.12, -0.6),
    "correction": (0.28, 0.18, -1.6),
}
_BROKEN = (0.08, 0.04, -0.4)
_RETRY = 0.85
_MOST_LIFT = 0.06  # beyond it, a chance would leave the range from 0 to 1


@dataclass(frozen=True)
class Model:
    name: str
    lift: float  # its effect on the headline, as a fraction
    cost: float = 0.05  # dollars an exchange


@dataclass(frozen=True)
class Team:
    """`taste` is how strongly critical people prefer better models. A randomised team has no choice."""

    models: Sequence[Model] = (
        Model("aurora-2", 0.051, 0.21),
        Model("aurora-1", 0.009, 0.12),
        Model("basalt", -0.02, 0.16),
        Model("cirrus-mini", -0.04, 0.03),
    )
    people: int = 24
    sessions: int = 2000
    days: int = 56
    taste: float = 2.5
    randomised: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if any(abs(model.lift) > _MOST_LIFT for model in self.models):
            raise ValueError(f"A lift must lie within ±{_MOST_LIFT}.")

    def truth(self, baseline: Sequence[str] = ()) -> dict[str, float]:
        """Each model's net improvement on the equal mean of the baseline, or of all."""
        zero = fmean(model.lift for model in self.models if not baseline or model.name in baseline)
        return {model.name: model.lift - zero for model in self.models}

    def write(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.Encoder().encode_lines(self.steps()))
        return path

    def steps(self) -> Iterator[Step]:
        random = Random(self.seed)
        for number in range(self.sessions):
            person = random.randrange(self.people)
            critical = 2 * (person + 0.5) / self.people - 1
            taste = 0 if self.randomised else self.taste * critical / _MOST_LIFT
            (model,) = random.choices(self.models, [math.exp(taste * each.lift) for each in self.models])
            time = _START + random.randrange(self.days) * DAY + random.randrange(8 * 3600, 18 * 3600)
            first, *rest = _session(random, model, critical, time)
            first |= self._facts(person, model) | {"user_input": random.choice(script.OPENERS)}
            for turn, step in enumerate([first, *rest]):
                yield {"session_id": f"simulated-{self.seed}-{number:05}", "turn": turn, **step}

    def _facts(self, person: int, model: Model) -> Step:
        facts: Step = {
            "population": "simulated",
            "harness": "simulator",
            "model": model.name,
            "user_id": f"person-{person + 1}",
            "project": script.PROJECTS[person % len(script.PROJECTS)],
        }
        if self.randomised:
            chances = {each.name: 1 / len(self.models) for each in self.models}
            facts["assignment"] = {"experiment": "simulated", "probabilities": chances}
        return facts


def _session(random: Random, model: Model, critical: float, time: int) -> Iterator[Step]:
    def chance(usual: float, by_person: float, by_model: float) -> float:
        return usual + by_person * critical + by_model * model.lift

    said = {kind: chance(*terms) for kind, terms in _CHANCES.items()}
    said["none"] = 1 - sum(said.values())
    replies = int(random.expovariate(1 / 5))
    for exchange in range(replies + 1):
        is_trying = True
        while is_trying:
            time += random.randrange(20, 120)
            is_broken = random.random() < chance(*_BROKEN)
            command, code, output = random.choice(script.BROKEN if is_broken else script.WORKING)
            execution = {"exit_code": code, "stdout": output}
            yield {"timestamp": time, "model_output": {"command": command}, "execution": execution}
            is_trying = is_broken and random.random() < _RETRY
        time += random.randrange(5, 40)
        cost = round(model.cost * random.uniform(0.5, 1.5), 4)
        answer = {"timestamp": time, "model_output": random.choice(script.ANSWERS), "usage": {"cost": cost}}
        if exchange < replies:
            (kind,) = random.choices(list(said), list(said.values()))
            answer["user_feedback"] = random.choice(script.REPLIES[kind])
        yield answer
