"""One name for each model, person and project, however the logs spell them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from fieldlift.board.cards import Cards
from fieldlift.config import Aliases
from fieldlift.ingest import Scorer
from fieldlift.session import Scorecard
from fieldlift.session.names import model_key, split_model
from fieldlift.store import names as store_names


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


def model_names(cards: Cards, aliases: Aliases) -> ModelNames:
    names = ModelNames(filter(None, cards.model.distinct()), aliases.models)
    for arms in sorted({tuple(dict(each.probabilities)) for each in cards.scheme.distinct() if each}):
        names.keep_apart(arms)
    return names


def renamed(cards: Cards, aliases: Aliases) -> tuple[Cards, ModelNames]:
    """The sessions under their proper names, with `project` filled in."""
    model, places = model_names(cards, aliases), cards.folder.beside(cards.project)
    # Only some agents log the remote. What they say of a folder holds for the others' sessions in it.
    remotes = dict(sorted((folder, project) for folder, project in places.distinct() if folder and project))

    def project(place: tuple[str | None, str | None]) -> str | None:
        folder, logged = place
        name = aliases.projects.get(folder or "") or logged or remotes.get(folder or "", folder)
        return name and aliases.projects.get(name, name)

    def switched(used: tuple[bool, tuple[str | None, tuple[str, ...]]]) -> bool:
        as_logged, (first, every) = used
        return as_logged and len({model(name) for name in (*every, first) if name}) > 1

    proper = replace(
        cards,
        model=cards.model.map(lambda name: name and model(name)),
        switched=cards.switched.beside(cards.model.beside(cards.models)).map(switched),
        person=cards.person.map(lambda name: name and aliases.people.get(name, name)),
        project=places.map(project),
    )
    return proper, model


def as_listed(scorer: Scorer, card: Scorecard) -> Scorecard:
    """Under the names that it has among all the store's sessions, with no need of the search index."""
    with scorer.store.reading() as db:
        others = [structs.replace(card, model=model) for model in store_names.models(db)]
        if card.folder:
            others += [structs.replace(card, project=each) for each in store_names.projects(db, card.folder)]
    return unify([card, *others], scorer.config.aliases)[0][0]


def unify(cards: Sequence[Scorecard], aliases: Aliases) -> tuple[list[Scorecard], ModelNames]:
    """As `renamed`, for a few whole scorecards."""
    proper, model = renamed(Cards.of(cards), aliases)
    return list(proper.named(cards)), model
