"""Looking at an experiment and changing it, with the launcher's own notes kept in step."""

from collections.abc import Callable

from fieldlift.experiments import registry, rollout
from fieldlift.experiments.definition import Change, Experiment
from fieldlift.experiments.status import Status
from fieldlift.ingest import Scorer
from fieldlift.launcher import joins


def look(scorer: Scorer, name: str, *, history: bool = False) -> Status:
    """The status, once the logs that its launches left are read."""
    registry.find(scorer.store, name)
    joins.collect(scorer, name)
    return rollout.look(scorer, name, history=history)


def apply(scorer: Scorer, status: Status) -> Change | None:
    """Does what the rules call for, if anything."""
    if made := rollout.act(scorer, status):
        joins.outbox(scorer).keep(registry.find(scorer.store, status.experiment.name))
    return made


def change(scorer: Scorer, name: str, decide: Callable[[Experiment], Change]) -> Experiment:
    experiment = registry.update(scorer.store, name, decide)
    joins.outbox(scorer).keep(experiment)
    return experiment
