"""One name for each model, person and project, however the logs spell them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from fieldlift.config import Aliases
from fieldlift.session import Scorecard
from fieldlift.session.names import model_key, split_model


class ModelNames:
    """Two dated snapshots of one name stay two models, since they can differ as much as any."""

    def __init__(self, logged: Iterable[str], aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._dates: dict[str, set[str]] = defaultdict(set)
        self._shown: dict[str, str] = {}
        self._known: dict[str, str] = {}
        for name, date in sorted({split_model(name) for name in logged if name not in aliases}):
            self._dates[model_key(name)].update([date] if date else [])
            self._shown[model_key(name)] = name  # the last in order has dots, and no capitals

    def keep_apart(self, arms: Iterable[str]) -> None:
        """An experiment between two spellings, such as two providers, is about their difference."""
        alike: dict[str, list[str]] = defaultdict(list)
        for arm in arms:
            if arm not in self._aliases:
                alike[self(arm)].append(arm)
        self._known.update({arm: arm for same in alike.values() if len(same) > 1 for arm in same})

    def __call__(self, logged: str) -> str:
        if logged not in self._known:
            name, date = split_model(logged)
            shown = self._shown.get(model_key(name), name)
            if date and len(self._dates[model_key(name)]) > 1:
                shown = f"{shown}-{date}"
            if alias := self._aliases.get(logged) or self._aliases.get(shown):
                shown = self._shown.get(model_key(alias), alias)
            self._known[logged] = shown
        return self._known[logged]


def unify(cards: Sequence[Scorecard], aliases: Aliases) -> tuple[list[Scorecard], ModelNames]:
    """The scorecards under their proper names, with `project` filled in."""
    model = ModelNames({card.model for card in cards if card.model}, aliases.models)
    for arms in sorted({tuple(card.assignment.probabilities) for card in cards if card.assignment}):
        model.keep_apart(arms)
    # Only some agents log the remote. What they say of a folder holds for the others' sessions in it.
    remotes = dict(sorted({(card.folder, card.project) for card in cards if card.folder and card.project}))

    def renamed(card: Scorecard) -> Scorecard:
        folder = card.folder or ""
        project = aliases.projects.get(folder) or card.project or remotes.get(folder, card.folder)
        return replace(
            card,
            model=card.model and model(card.model),
            switched=card.switched and len({model(name) for name in [*card.models, card.model] if name}) > 1,
            person=card.person and aliases.people.get(card.person, card.person),
            project=project and aliases.projects.get(project, project),
        )

    return [renamed(card) for card in cards], model
