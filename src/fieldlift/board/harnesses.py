"""How far a model's effect can be told apart from that of the harness that it ran in."""

from collections import defaultdict
from collections.abc import Iterable

from fieldlift.board.columns import Coded

PARTNER = {"model": "harness", "harness": "model"}

_LINK = 10  # sessions of a model in a harness, for that to tell the two apart


class Links:
    """A model that ran in several harnesses links them, and linked harnesses can be adjusted for.

    Each linked set has an anchor: the main harness of its busiest model. The gap between two anchors cannot
    be told from that between their models. On a board of harnesses, the two change places.
    """

    def __init__(self, arms: Coded[str | None], partners: Coded[str | None]) -> None:
        sizes = arms.beside(partners).sizes()
        used: dict[str | None, set[str | None]] = defaultdict(set)
        for (arm, partner), size in sizes.items():
            if size >= _LINK:
                used[arm].add(partner)
        main: dict[str | None, str | None] = {}
        for (arm, partner), _ in sizes.most_common():
            main.setdefault(arm, partner)
        anchors: dict[str | None, str | None] = {}
        for partner in main.values():
            if partner not in anchors:
                anchors |= dict.fromkeys(_reached(partner, list(used.values())), partner)
        self._partners = partners
        self._anchors = {arm: anchors[partner] for arm, partner in main.items()}

    def covariate(self) -> Coded[str | None]:
        """Each session's partner, with all the anchors as one, since their gaps belong to the arms."""
        merged = dict.fromkeys(self._anchors.values(), next(iter(self._anchors.values()), None))
        return self._partners.map(lambda partner: merged.get(partner, partner))

    def are_unlinked(self, arms: Iterable[str]) -> bool:
        """Whether a gap between some of these arms could be their partners' doing."""
        return len({self._anchors[arm] for arm in arms if arm in self._anchors}) > 1


def _reached(start: str | None, links: list[set[str | None]]) -> set[str | None]:
    reached = {start}
    while more := {partner for link in links if link & reached for partner in link} - reached:
        reached |= more
    return reached
