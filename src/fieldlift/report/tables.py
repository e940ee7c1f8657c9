"""Estimates and ratings from a table of the user's own."""

import math
from collections.abc import Iterator, Sequence

from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Headline, Note, Section, Table
from fieldlift.stats import Effect
from fieldlift.tables.results import Estimate, LeftOut, Pair, Ratings

_PAIRS = 15


def estimate(found: Estimate, outcome: str) -> Iterator[Section]:
    # The outcome may be in any unit, so the narrowest interval sets the decimals.
    widths = [pair.net.high - pair.net.low for pair in found.pairs if pair.net]
    digits = min(max(1 - math.floor(math.log10(min(widths))), 0), 12) if widths else 3

    def number(value: float | None, sign: str = "") -> str:
        return words.NONE if value is None else f"{value:{sign}z,.{digits}f}"

    def effect(net: Effect | None) -> list[str]:
        if net is None:
            return [words.NONE] * 2
        return [number(net.estimate, "+"), f"{number(net.low, '+')} to {number(net.high, '+')}"]

    pairs = [pair for pair in found.pairs if pair.net]
    opening: list[Block] = [Headline("Nothing can be estimated from these rows.")]
    if pairs:
        size, interval = effect((top := pairs[0]).net)
        opening = [
            Headline(f"{outcome} is {size.lstrip('+')} higher with {top.a} than with {top.b}."),
            f"The 95% interval is {interval}. {_caveat(top)}",
        ]
    lacking = [f"{arm.name} {arm.missing}." for arm in found.arms if arm.missing]
    yield Section("", [*opening, Bullets([*found.warnings, *lacking])])
    rows = [
        [
            arm.name,
            f"{arm.rows:,}",
            number(arm.raw_mean),
            number(arm.mean),
            *effect(arm.net),
        ]
        for arm in found.arms
    ]
    groups = {arm.group for arm in found.arms if arm.rank}
    note = "Net is against the baseline: the average arm, unless you name one."
    if len(groups) > 1:
        note += " These arms form separate groups; only the pairs below compare."
    columns = ["Arm", "Rows", "Raw mean", "Adjusted", "Net", "95% interval"]
    yield Section("", [Table(columns, rows), Note(note)] if rows else [])
    rows = [[arm.name, *(words.percent(each.estimate) for each in arm.pass_k[:5])] for arm in found.arms]
    if (trials := min(map(len, rows), default=0) - 1) > 1:
        columns = ["Passes every trial", *(f"k = {k + 1}" for k in range(trials))]
        yield Section("", [Table(columns, [row[: trials + 1] for row in rows])])
    if len(pairs) > 1:
        rows = [[f"{pair.a} − {pair.b}", *effect(pair.net), pair.grade] for pair in pairs[:_PAIRS]]
        more = [Note(f"--json gives all {len(pairs)} pairs.")] if len(pairs) > _PAIRS else []
        yield Section("", [Table(["Pair", "Gap", "95% interval", "Evidence"], rows, words=(0, 3)), *more])
    method = [
        f"{words.count(found.rows, 'row')}; {found.estimator}. {found.why}",
        _left_out(found.left_out, "row"),
    ]
    yield Section("Method", [Bullets(method)])


def _caveat(pair: Pair) -> str:
    if pair.net and pair.net.low <= 0:
        return "Chance could explain it."
    if pair.grade == "descriptive":
        return (
            "That is cause and effect only if arms were drawn at random, or chosen by the covariates alone."
        )
    if pair.grade == "sequential":
        return f"That names no winner. {pair.reason}"
    if not pair.winner:
        return "With this many comparisons, chance could explain it."
    return (
        pair.reason
        if pair.grade == "randomised"
        else "Something that the table does not hold could explain it."
    )


def ratings(found: Ratings) -> Iterator[Section]:
    rated = [model for model in found.models if model.rating]
    is_clear = len({model.group for model in found.models}) == 1 and rated and rated[0].rank == (1, 1)
    headline = f"{rated[0].name} is preferred to every other model." if is_clear else "No clear winner."
    yield Section("", [Headline(headline), Bullets(found.warnings)])
    groups = list(dict.fromkeys(model.group for model in found.models))
    for group in groups:
        rows = [
            [
                words.rank(model.rank),
                model.name,
                f"{model.rating.estimate:.0f}" if model.rating else words.NONE,
                f"{model.rating.low:.0f} to {model.rating.high:.0f}" if model.rating else words.NONE,
                *(f"{count:,}" for count in (model.wins, model.ties, model.losses)),
            ]
            for model in found.models
            if model.group == group
        ]
        title = "Not rated" if group is None else f"Group {group}" if len(groups) > 1 else ""
        columns = ["Rank", "Model", "Rating", "95% interval", "Wins", "Ties", "Losses"]
        yield Section(title, [Table(columns, rows, words=(1,))])
    method = (
        f"Bradley-Terry on {words.count(found.votes, 'vote')}, a tie being half a win. Ratings average 1000; "
        "a lead of 100 wins 64% of votes."
    )
    yield Section("Method", [Bullets([method, _left_out(found.left_out, "vote")])])


def _left_out(reasons: Sequence[LeftOut], noun: str) -> str:
    return words.left_out(((each.rows, each.reason) for each in reasons), noun)
