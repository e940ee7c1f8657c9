"""Several components of an agent, such as its model and its prompt, estimated together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from fieldlift.stats.analysis import assemble, pools, prepare
from fieldlift.stats.boards import Options
from fieldlift.stats.results import Analysis
from fieldlift.stats.sample import Assignment, Labels, Sample


@dataclass(frozen=True)
class Component:
    """Each session's level of one component, and the logged randomisation of that component alone."""

    levels: Labels
    assignment: Sequence[Assignment | None] | None = None


def analyse_components(
    sample: Sample, components: Mapping[str, Component], *, half_life: float | None = None, seed: int = 0
) -> dict[str, Analysis]:
    """Each component's effect with the other randomised ones held fixed, and one 5% for all their winners.

    The components take the place of the sample's `arm` and `assignment`. One that was not randomised is
    never held fixed, since it may have been chosen in reaction to the others.
    """
    fixed = {
        name: [level if drawn else None for level, drawn in zip(each.levels, each.assignment, strict=False)]
        for name, each in components.items()
        if each.assignment is not None
    }
    result = {}
    for name, each in components.items():
        others = {other: levels for other, levels in fixed.items() if other != name}
        categorical = {key: column for key, column in {**sample.categorical, **others}.items() if key != name}
        one = replace(
            sample, arm=each.levels, assignment=each.assignment, propensity=None, categorical=categorical
        )
        table = prepare(one, half_life)
        result[name] = assemble(
            table, pools(table, "auto", together=True), Options(None, seed, len(components))
        )
    return result
