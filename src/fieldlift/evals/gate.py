"""Compares two runs task by task. Repeats of a task are averaged first, since they are not independent."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from fieldlift.board import measures
from fieldlift.board.cards import Cards
from fieldlift.config import BoardSettings
from fieldlift.errors import InputError
from fieldlift.evals.results import Results, results
from fieldlift.evals.runs import changed_settings, find
from fieldlift.ingest import Scorer
from fieldlift.stats import Effect
from fieldlift.stats.gate import Decision, bounded_mean, rule

MARGIN = 10  # points

ByTask = Mapping[str, float]


@dataclass(frozen=True)
class Side:
    run_id: str
    model: str
    repeats: int


@dataclass(frozen=True)
class Measure:
    """Means over the tasks that have it in both runs."""

    tasks: int
    baseline: Effect
    candidate: Effect
    change: Effect


@dataclass(frozen=True)
class Score:
    passed: int
    trials: int
    session: str  # of a trial that failed, if one did


@dataclass(frozen=True)
class Paired:
    task: str
    baseline: Score
    candidate: Score

    @property
    def passes(self) -> int:
        return self.baseline.passed + self.candidate.passed

    @property
    def change(self) -> float:
        return self.candidate.passed / self.candidate.trials - self.baseline.passed / self.baseline.trials


@dataclass(frozen=True)
class Gap:
    """A task that lacks some or all of its scores."""

    task: str
    why: str
    compared: bool  # on the trials that it has


@dataclass(frozen=True)
class Comparison:
    decision: Decision
    margin: float
    baseline: Side
    candidate: Side
    p_value: float
    worst_drop: float
    tasks_needed: int | None
    measures: dict[str, Measure | None]
    pairs: list[Paired]
    gaps: list[Gap]
    warnings: list[str]

    @property
    def flipped(self) -> list[Paired]:
        """The largest drop first."""
        return sorted((pair for pair in self.pairs if pair.change), key=lambda pair: pair.change)

    def fails(self, *, strict: bool) -> bool:
        return self.decision == "regression" or (strict and self.decision == "inconclusive")


def between(scorer: Scorer, baseline: str, candidate: str, points: float) -> Comparison:
    """Of two runs, each named by its id or its model. The margin is in percentage points."""
    if not 1 <= points <= 50:
        raise InputError(f"The margin is {points:g}. Give percentage points from 1 to 50: 5, not 0.05.")
    old, new = (results(scorer, find(scorer.store, name)) for name in (baseline, candidate))
    if old.run.id == new.run.id and {baseline, candidate} != {old.run.id}:
        raise InputError(f"Both names stand for {old.run.id}. Give two ids, from `fieldlift eval show`.")
    return compare(old, new, points / 100, scorer.config.board)


def compare(old: Results, new: Results, margin: float, settings: BoardSettings) -> Comparison:
    if not old.run.tasks.keys() & new.run.tasks.keys():
        raise InputError(f"{old.run.id} and {new.run.id} have no task in common. Run both on the same tasks.")
    every = old.run.tasks | new.run.tasks
    scored = old.scored.keys() & new.scored.keys()
    tasks = [task for task in every if task in scored and old.run.tasks[task] == new.run.tasks[task]]
    pairs = [Paired(task, _score(old, task), _score(new, task)) for task in tasks]
    # Where nothing passes, the tasks or the endpoint are likely broken, and that must not clear a model.
    changes = [pair.change for pair in pairs] if any(pair.passes for pair in pairs) else []
    ruling = rule(changes, [_worst(old, new, task) for task in every], margin)

    def measure(of: Callable[[Results], ByTask], among: list[str], most: float | None = 1) -> Measure | None:
        return _measure(of(old), of(new), among, most)

    found = {
        "pass_rate": measure(_pass_rates, tasks),
        "commands": measure(lambda side: _reliability(side, settings), tasks),
        "steering": measure(_pass_rates, [task for task in tasks if every[task].steered]),
        "steps": measure(_steps, tasks, None),
        "cost": measure(_costs, tasks, None),
    }
    gaps = [
        Gap(task, "; ".join(reasons), compared=task in tasks)
        for task in every
        if (reasons := list(_reasons(old, new, task)))
    ]
    baseline, candidate = (Side(side.run.id, side.run.model, side.run.repeats) for side in (old, new))
    return Comparison(
        ruling.decision,
        margin,
        baseline,
        candidate,
        ruling.p_value,
        ruling.worst_drop,
        ruling.tasks_needed,
        found,
        pairs,
        gaps,
        list(_warnings(old, new, found)),
    )


def _score(side: Results, task: str) -> Score:
    trials = side.scored[task]
    return Score(side.passes(task), len(trials), min(trials, key=lambda trial: bool(trial.passed)).session)


def _worst(old: Results, new: Results, task: str) -> float:
    """The change, had the baseline passed and the candidate failed wherever a score is missing."""
    is_changed = task in old.run.tasks and old.run.tasks[task] != new.run.tasks.get(task)
    failures = len(old.scored.get(task, ())) - old.passes(task)
    baseline_at_best = 1 - failures / old.run.repeats
    candidate_at_worst = 0 if is_changed else new.passes(task) / new.run.repeats
    return candidate_at_worst - baseline_at_best


def _reasons(old: Results, new: Results, task: str) -> Iterator[str]:
    if task in old.run.tasks and task in new.run.tasks and old.run.tasks[task] != new.run.tasks[task]:
        yield "changed between the runs"
        return
    for name, side in (("baseline", old), ("candidate", new)):
        if task not in side.run.tasks:
            yield f"missing from the {name}"
        elif len(side.scored.get(task, ())) < side.run.repeats:
            culprits = sorted({trial.error for trial in side.trials if trial.task == task and trial.error})
            yield f"{' and '.join(culprits)} error in the {name}" if culprits else f"unfinished in the {name}"


def _measure(old: ByTask, new: ByTask, among: list[str], most: float | None) -> Measure | None:
    """Where nothing bounds the values, the largest that was seen stands in for a bound."""
    pairs = [(old[task], new[task]) for task in among if task in old and task in new]
    if not pairs or not (most := most or max(map(max, pairs))):
        return None
    before, after = zip(*pairs, strict=True)
    change = bounded_mean([later - earlier for earlier, later in pairs], -most, most)
    return Measure(len(pairs), bounded_mean(before, 0, most), bounded_mean(after, 0, most), change)


def _pass_rates(side: Results) -> ByTask:
    return {task: side.passes(task) / len(trials) for task, trials in side.scored.items()}


def _steps(side: Results) -> ByTask:
    return {task: fmean(trial.steps for trial in trials) for task, trials in side.scored.items()}


def _costs(side: Results) -> ByTask:
    costs = defaultdict(list)
    for task, trials in side.scored.items():
        for trial in trials:
            if (card := side.cards.get(trial.session)) and card.cost is not None:
                costs[task].append(card.cost)
    return {task: fmean(each) for task, each in costs.items()}


def _reliability(side: Results, settings: BoardSettings) -> ByTask:
    """The board's `bash` signal, task by task."""
    kept = [trial for trials in side.scored.values() for trial in trials if trial.session in side.cards]
    signals = measures.signals(
        Cards.of([side.cards[trial.session] for trial in kept]), settings, defaultdict(float)
    )
    bash = next(signal for signal in signals if signal.name == "bash")
    worked: dict[str, float] = defaultdict(float)
    ran: dict[str, float] = defaultdict(float)
    counts, totals = (np.asarray(column).tolist() for column in (bash.numerator, bash.denominator))
    for trial, count, total in zip(kept, counts, totals, strict=True):
        worked[trial.task] += count
        ran[trial.task] += total
    return {task: worked[task] / total for task, total in ran.items() if total}


def _warnings(old: Results, new: Results, found: Mapping[str, Measure | None]) -> Iterator[str]:
    if old.run.id == new.run.id:
        yield "This compares a run with itself."
    if differing := changed_settings(old.run.settings, new.run.settings):
        yield f"The baseline had other settings ({'; '.join(differing.values())}), which could explain a gap."
    if found["pass_rate"] and new.passed and not old.passed:
        yield "The baseline passed nothing, so no drop could show."
    for name, worse, text in (
        ("commands", -1, "More of the candidate's commands fail"),
        ("steering", -1, "The candidate follows fewer corrections"),
        ("steps", 1, "The candidate takes more steps"),
        ("cost", 1, "The candidate costs more"),
    ):
        if (measure := found[name]) and min(worse * measure.change.low, worse * measure.change.high) > 0:
            yield f"{text}. The decision rests on the pass rate alone."
