"""One population's sessions in order of time, as the arrays that the search for shifts works on."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from fieldlift.board.cards import Cards
from fieldlift.config import Config
from fieldlift.monitor import figures
from fieldlift.session import Scorecard
from fieldlift.stats import shifts
from fieldlift.stats.sample import Floats, Ints, Mask
from fieldlift.stats.table import DAY

# Bounds on the work of a check. The rarest of each count together.
_MODELS, _COMPONENTS, _VALUES, _CELLS = 12, 6, 8, 48


@dataclass(frozen=True)
class Symptom:
    key: str
    title: str
    form: figures.Form
    caution: float  # multiplies the evidence it needs. Shell failures get most of the false alerts allowed.
    worse: int = 1  # or -1, where a fall is bad
    drift: float = 0.07  # the relative change that comes and goes by itself


SYMPTOMS = {
    symptom.key: symptom
    for symptom in (
        Symptom("shell_failure", "Shell failures", "share", 1),
        Symptom("command_error", "Command errors", "share", 1.5),
        Symptom("environment_failure", "Environment failures", "share", 1.5),
        Symptom("errors_per_session", "Errors a session", "number", 1.7),
        Symptom("corrections_per_session", "Corrections a session", "number", 1.7),
        Symptom("confirmation", "The confirmation rate", "share", 1.7, worse=-1),
        Symptom("latency", "Latency", "seconds", 1.8, drift=0.09),
        Symptom("completion_time", "Completion time", "seconds", 1.8, drift=0.09),
    )
}


class Scope(msgspec.Struct, frozen=True):
    """The sessions that a cause would touch: those of one model or one component's value, or else all."""

    part: str = ""
    name: str = ""


class Stream:
    def __init__(self, cards: Sequence[Scorecard], config: Config) -> None:
        self.cards = cards
        self.started = np.array([card.started for card in cards], dtype=float)
        self.person = _coded(card.person or row for row, card in enumerate(cards))
        table = Cards.of(cards)
        self.parts = _parts(table, config)

        columns = {"model": figures.models(table, config, _MODELS), **_components(cards)}
        setups = list(zip(*columns.values(), strict=True))
        common = dict(Counter(setups).most_common(_CELLS))
        setups = [s if s in common else (s[0], *[figures.OTHER] * (len(s) - 1)) for s in setups]
        cells = list(dict.fromkeys(setups))
        self.cell = _coded(setups)
        self.model_of_cell = _coded(setup[0] for setup in cells)

        members = {Scope(): [True] * len(cells)}
        for index, part in enumerate(columns):
            for name in sorted({setup[index] for setup in cells} - {figures.OTHER, figures.UNKNOWN}):
                members[Scope(part, name)] = [setup[index] == name for setup in cells]
        self.scopes = list(members)
        self.sets: Mask = np.array(list(members.values()), dtype=bool)  # scopes × cells

    def within(self, scope: Scope) -> Mask:
        if scope not in self.scopes:
            return np.zeros(len(self.cards), bool)
        found: Mask = self.sets[self.scopes.index(scope)][self.cell]
        return found

    def rate(self, symptom: Symptom, rows: Ints) -> float | None:
        return figures.ratio(self.parts[symptom.key], rows)

    def counts(self, symptom: Symptom, rows: Ints) -> Floats:
        events, exposure = (part[rows] for part in self.parts[symptom.key])
        day = (self.started[rows] // DAY).astype(np.intp)
        model = self.model_of_cell[self.cell[rows]]
        return shifts.standardised(events, exposure, model, self.person[rows], day - day.min())


def _parts(cards: Cards, config: Config) -> figures.Parts:
    parts = figures.parts(cards, config)
    (worked, judged), (_, calls) = parts["shell_success"], parts["environment_failure"]
    waited, answers = parts["latency"]
    return parts | {
        "shell_failure": (calls - worked, calls),
        "command_error": (judged - worked, judged),
        # Each session's mean, so that the number of answers adds no noise.
        "latency": (waited / np.maximum(answers, 1), np.minimum(answers, 1)),
    }


def _components(cards: Sequence[Scorecard]) -> dict[str, list[str]]:
    used = Counter(name for card in cards for name in card.components if name != "model")
    names = sorted(used, key=lambda name: (name != "prompt", -used[name], name))[:_COMPONENTS]
    columns = {"harness": [card.harness for card in cards]}
    columns |= {name: [card.components.get(name, figures.UNKNOWN) for card in cards] for name in names}
    return {name: figures.commonest(values, _VALUES) for name, values in columns.items()}


def _coded(values: Iterable[Hashable]) -> Ints:
    codes: dict[Hashable, int] = {}
    return np.array([codes.setdefault(value, len(codes)) for value in values], dtype=np.intp)
