"""A simulated team's board, held against what was planted."""

from dataclasses import dataclass
from statistics import fmean

from fieldlift.board import Board
from fieldlift.report import words
from fieldlift.report.document import Section, Table
from fieldlift.simulate.team import Team
from fieldlift.stats import Effect


@dataclass(frozen=True)
class Truth:
    name: str
    planted: float
    estimated: Effect
    plain: float  # the same headline from raw rates


def truths(team: Team, board: Board) -> list[Truth]:
    """The estimated models, truly best first."""
    if not (board.lead and board.lead.ranked):
        return []
    group = board.lead.group
    weights = [board.weights[signal] for signal in group.headline]
    raw = {arm.name: fmean([arm.rates[name] or 0 for name in group.headline], weights) for arm in group.arms}
    zero, planted = fmean(raw[name] for name in group.baseline), team.truth(group.baseline)
    found = [
        Truth(arm.name, planted[arm.name], arm.net, raw[arm.name] - zero) for arm in group.arms if arm.net
    ]
    return sorted(found, key=lambda truth: -truth.planted)


def section(found: list[Truth]) -> Section:
    if not found:
        return Section()
    by_plain = sorted(found, key=lambda truth: -truth.plain)
    rows = [
        [
            truth.name,
            words.points(truth.planted),
            words.points(truth.estimated.estimate),
            words.interval(truth.estimated),
            words.points(truth.plain),
            str(by_plain.index(truth) + 1),
        ]
        for truth in found
    ]
    held = sum(truth.estimated.low <= truth.planted <= truth.estimated.high for truth in found)
    return Section(
        "Against the planted truth",
        [
            Table(["Model", "Truth", "Estimate", "95% interval", "Plain average", "Plain rank"], rows),
            f"The most critical people prefer {found[0].name}, the best model, and plain averages rank it "
            f"{by_plain.index(found[0]) + 1} of {len(found)}. The board compares each person with "
            f"themselves: {held} of its {len(found)} intervals hold the truth.",
        ],
    )
