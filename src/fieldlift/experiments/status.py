"""Where an experiment stands: each arm's sessions, each candidate's test, and what they call for."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import fmean
from typing import Literal

from fieldlift import stats
from fieldlift.board import measures, pace
from fieldlift.board.cards import Cards
from fieldlift.board.naming import unify
from fieldlift.errors import InputError
from fieldlift.experiments.definition import Experiment
from fieldlift.experiments.outcomes import Outcome, outcomes
from fieldlift.ingest import Scorer

Decision = Literal["promote", "hold", "rollback"]

NO_ERRORS = "no_api_errors"

_MOST_SWITCHED = 0.25  # of an arm's sessions
_ROUNDING = 1e-4
_LOOKS = 12


@dataclass(frozen=True)
class Tally:
    name: str
    assigned: int  # draws: sessions, or launches however many logs each left
    sessions: int
    scored: int  # the draws that are old enough to count
    no_log: int
    ambiguous: int
    switched: int
    incomplete: int
    rescued: int  # moved to the fallback or handed to a person
    late: int  # under way before the draw


@dataclass(frozen=True)
class Look:
    """What the test said of a candidate, given only the sessions that were drawn by some time."""

    time: float | None
    candidate: str
    sessions: int
    net: stats.Effect


@dataclass(frozen=True)
class Status:
    experiment: Experiment
    arms: list[Tally]
    tests: dict[str, stats.Canary]  # by candidate
    in_stage: int  # the candidates' scored sessions under the present weights
    unplaced: int
    diluted: dict[str, float]  # the arms whose sessions too often used another model, and how often
    pace: float | None  # sessions a day
    history: Sequence[Look] = ()  # the earliest first
    counted: dict[str, dict[str, list[Outcome]]] = field(default_factory=dict)  # behind each arm's tally

    def behind(self, arms: Sequence[str], count: str) -> list[Outcome]:
        """What a number in these arms' tallies counts, the latest first."""
        if not all(count in self.counted.get(arm, {}) for arm in arms):
            raise InputError("The experiment has no such arm or count. Follow a number on its page.")
        found = [each for arm in set(arms) for each in self.counted[arm][count]]
        return sorted(found, key=lambda each: (-(each.assignment.time or 0), each.card.id))

    @property
    def running(self) -> dict[str, stats.Canary]:
        """The candidates that get sessions, or all of them if none does."""
        return {
            name: test for name, test in self.tests.items() if name in self.experiment.weights
        } or self.tests

    @property
    def candidate(self) -> str:
        """The one that the decision is about: the furthest on the way to promotion."""
        if (ending := self.experiment.ending) and ending.action == "promote":
            return next(iter(ending.weights))

        def standing(name: str) -> tuple[int, float]:
            test = self.tests[name]
            estimate = test.net.estimate if test.net else -math.inf
            return ("rollback", "hold", "promote").index(test.decision), estimate

        return max(self.running, key=standing)

    @property
    def decision(self) -> Decision:
        if ending := self.experiment.ending:
            return "promote" if ending.action == "promote" else "rollback"
        return self.tests[self.candidate].decision

    @property
    def is_paused(self) -> bool:
        """Whether a person's weights give the candidate no sessions."""
        return not self.experiment.ending and self.candidate not in self.experiment.weights

    @property
    def waiting(self) -> int:
        """The draws that are too young to be scored."""
        return sum(arm.assigned - arm.scored for arm in self.arms)

    @property
    def remaining(self) -> int | None:
        """About how many sessions are still to start before a decision, beyond those that are waiting."""
        needed = self.tests[self.candidate].remaining if self.decision == "hold" else 0
        return needed and max(needed - self.waiting, 0)


def status(scorer: Scorer, experiment: Experiment, *, history: bool = False) -> Status:
    found, unplaced = outcomes(scorer, experiment, time.time())
    due = [outcome for outcome in found if outcome.is_due]
    control, tests = experiment.arms[0].name, _tests(experiment, due)
    switched = _switched(scorer, found)
    diluted = _diluted(experiment, due, switched)
    for name, test in tests.items():
        # Arms that ran the same model look alike, and that is just what a promotion asks for.
        if test.decision == "promote" and {name, control} & diluted.keys():
            tests[name] = replace(test, decision="hold", remaining=None)
    draws = [outcome.assignment for outcome in due]
    counted = {
        arm.name: _counted([each for each in found if each.assignment.arm == arm.name], switched)
        for arm in experiment.arms
    }
    return Status(
        experiment,
        [Tally(arm, **{name: len(each) for name, each in own.items()}) for arm, own in counted.items()],
        tests,
        sum(draw.arm != control and _are_alike(draw.probabilities, experiment.weights) for draw in draws),
        unplaced,
        diluted,
        pace.sessions_a_day([outcome.card.started for outcome in found]),
        _history(experiment, due) if history else (),
        counted,
    )


def _tests(experiment: Experiment, due: Sequence[Outcome]) -> dict[str, stats.Canary]:
    control, *candidates = (arm.name for arm in experiment.arms)
    cards, rules = [outcome.card for outcome in due], experiment.rules
    sample = stats.Sample(
        arm=[outcome.assignment.arm for outcome in due],
        signals=measures.signals(Cards.of(cards), rules.signals, measures.weights(rules.signals, None)),
        person=[card.person for card in cards],
        start=[outcome.assignment.time for outcome in due],
        assignment=_assignments(due),
    )
    clean = [not any(name.startswith("cause:api_error") for name in card.counts) for card in cards]
    return {
        candidate: stats.canary(
            sample,
            control,
            candidate,
            margin=rules.margin,
            guardrails=[stats.Signal(NO_ERRORS, clean, unit="session")],
            cost=[card.cost for card in cards],
            cost_limit=rules.cost_limit,
            candidates=len(candidates),
        )
        for candidate in candidates
    }


def _history(experiment: Experiment, due: Sequence[Outcome]) -> list[Look]:
    ordered = sorted(due, key=lambda outcome: outcome.assignment.time or 0)
    sizes = sorted({len(ordered) * look // _LOOKS for look in range(1, _LOOKS + 1)} - {0})
    return [
        Look(ordered[size - 1].assignment.time, name, test.sessions, test.net)
        for size in sizes
        for name, test in _tests(experiment, ordered[:size]).items()
        if test.net and test.cause != "too_few"
    ]


def _are_alike(logged: Mapping[str, float], weights: Mapping[str, float]) -> bool:
    """An agent that draws for itself logs its probabilities rounded."""
    return all(abs(logged.get(arm, 0) - weights.get(arm, 0)) < _ROUNDING for arm in {*logged, *weights})


def _switched(scorer: Scorer, found: Sequence[Outcome]) -> set[str]:
    """The sessions that also used another model, once the aliases in the config are applied."""
    cards, _ = unify([outcome.card for outcome in found if outcome.card.id], scorer.config.aliases)
    return {card.id for card in cards if card.switched}


def _diluted(experiment: Experiment, due: Sequence[Outcome], switched: set[str]) -> dict[str, float]:
    if len({arm.model for arm in experiment.arms}) == 1:
        return {}
    switches: dict[str, list[bool]] = defaultdict(list)
    for outcome in due:
        if outcome.card.id:
            switches[outcome.assignment.arm or ""].append(outcome.card.id in switched)
    shares = {arm: fmean(each) for arm, each in switches.items() if sum(each) > 2}
    return {arm: share for arm, share in shares.items() if share > _MOST_SWITCHED}


def _assignments(due: Sequence[Outcome]) -> list[stats.Assignment]:
    @cache
    def period(chances: tuple[tuple[str, float], ...], unit: Literal["session", "user"]) -> stats.Assignment:
        return stats.Assignment("experiment", dict(chances), unit)

    draws = (outcome.assignment for outcome in due)
    return [replace(period(tuple(each.probabilities.items()), each.unit), draw=each.draw) for each in draws]


def _counted(found: Sequence[Outcome], switched: set[str]) -> dict[str, list[Outcome]]:
    """What each of a tally's numbers counts."""
    # A launch is one draw, whatever it left; and a resumed one is none.
    draws = {
        each.launch.id if each.launch else each.card.id: each
        for each in found
        if not (each.launch and each.launch.is_resumed)
    }.values()
    logged = [each for each in found if each.card.id]
    launches = [(each, each.launch) for each in draws if each.launch]
    unlogged = [each for each, launch in launches if not (launch.sessions or launch.is_ambiguous)]
    empty = [
        each
        for each in logged
        if each.card.started is None and not each.card.tool_calls + each.card.human_turns
    ]
    return {
        "assigned": list(draws),
        "sessions": logged,
        "scored": [each for each in draws if each.is_due],
        "no_log": unlogged + empty,
        "ambiguous": [each for each, launch in launches if launch.is_ambiguous],
        "switched": [each for each in logged if each.card.id in switched],
        "incomplete": [each for each in logged if "gap" in each.card.counts],
        "rescued": [each for each in logged if each.card.counts.keys() & {"handover", "fallback"}],
        "late": [each for each in found if each.assignment.is_late],
    }
