"""Changes to an experiment's weights, by a person or by its rules. Each one is logged."""

import time
from collections.abc import Mapping, Sequence

from fieldlift.errors import InputError
from fieldlift.experiments import reasons, registry
from fieldlift.experiments.definition import Change, Experiment
from fieldlift.experiments.design import shares, staged, weighted
from fieldlift.experiments.outcomes import labeller
from fieldlift.experiments.status import Status, status
from fieldlift.ingest import Scorer
from fieldlift.monitor.alerts import Alert, raise_alert
from fieldlift.session import stable_key
from fieldlift.stats import Canary


def look(scorer: Scorer, name: str, *, history: bool = False) -> Status:
    """The status. A release with a new labeller has scored every session again, and the log says so."""
    experiment, current = registry.find(scorer.store, name), labeller(scorer)

    def relabelled(latest: Experiment) -> Change | None:
        reason = f"Every session is now scored by {current}, in place of {latest.labeller}."
        change = Change(time.time(), "relabel", "rule", reason, latest.weights, current)
        return change if latest.labeller != current else None

    if experiment.labeller != current:
        experiment = registry.update(scorer.store, name, relabelled)
    return status(scorer, experiment, history=history)


def called_for(status: Status) -> Change | None:
    """What the rules would do now."""
    experiment, now = status.experiment, time.time()
    control, weights = experiment.arms[0].name, experiment.weights
    if experiment.ending or (status.is_paused and status.decision == "promote"):
        return None
    if status.decision != "hold":
        chosen = status.candidate if status.decision == "promote" else control
        return Change(now, status.decision, "rule", reasons.reason(status), {chosen: 1.0})
    for name, test in status.running.items():
        if test.decision == "rollback" and name in weights:
            rest = _without(weights, name, control)
            return Change(now, "drop", "rule", reasons.of_test(experiment, name, test), rest)
    share = 1 - weights.get(control, 0)
    next_stage = next((stage for stage in experiment.rules.stages if stage > share + 1e-9), None)
    is_done = len(weights) > 1 and status.in_stage >= experiment.rules.stage_sessions
    if next_stage and is_done and not status.diluted and all(map(_is_calm, status.running.values())):
        reason = f"{status.in_stage:,} sessions of this stage were scored, with no sign of harm."
        return Change(now, "advance", "rule", reason, staged(weights, control, next_stage))
    return None


def act(scorer: Scorer, status: Status) -> Change | None:
    """Does what the rules call for, unless someone changed the experiment since that status."""
    change, seen = called_for(status), status.experiment
    if change is None:
        return None
    after = registry.update(scorer.store, seen.name, lambda latest: change if latest == seen else None)
    if after.log[-1] != change:
        return None
    text = f"Experiment {seen.name}: {change.reason} New sessions now get {format_weights(change.weights)}."
    details = {"experiment": seen.name, "action": change.action, "weights": change.weights}
    with scorer.store.writing() as db:
        raise_alert(
            db, Alert(stable_key(seen.salt, len(after.log)), "decision", change.time, text, [], details)
        )
    return change


def reweighted(experiment: Experiment, specs: Sequence[str]) -> Change:
    given = dict(map(weighted, specs))
    names = [arm.name for arm in experiment.arms]
    if given.keys() != set(names) or len(given) < len(specs):
        example = " ".join(f"--arm {name}=1" for name in names)
        raise InputError(f"Give each arm a weight once, and 0 to pause one: {example}")
    return Change(
        time.time(), "weights", "person", "Set by hand.", shares({name: given[name] for name in names})
    )


def promoted(experiment: Experiment, candidate: str | None) -> Change:
    names = [arm.name for arm in experiment.arms[1:]]
    if (candidate or names[0]) not in names or (not candidate and len(names) > 1):
        raise InputError(f"Say which candidate to promote with --arm: {', '.join(names)}.")
    return Change(time.time(), "promote", "person", "Promoted by hand.", {candidate or names[0]: 1.0})


def rolled_back(experiment: Experiment) -> Change:
    return Change(time.time(), "rollback", "person", "Rolled back by hand.", {experiment.arms[0].name: 1.0})


def format_weights(weights: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {share * 100:.3g}%" for name, share in weights.items())


def _is_calm(test: Canary) -> bool:
    """Whether nothing but its cost is in doubt."""
    doubtful = {each.name for each in test.guardrails if each.state == "doubtful"}
    return test.cause in ("undecided", "cost") and doubtful <= {"cost"}


def _without(weights: Mapping[str, float], dropped: str, control: str) -> dict[str, float]:
    """The control takes its share, so that no other candidate gets more than was agreed."""
    rest = {name: share for name, share in weights.items() if name != dropped}
    return rest | {control: weights.get(control, 0) + weights[dropped]}
