"""One number on a board: how it adds up, how its effect differs from it, and its sessions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import to_builtins

from fieldlift.board.evidence import PAGE, Evidence, Period, Share
from fieldlift.board.failures import CAUSE, kind_and_cause
from fieldlift.board.gaps import Gap
from fieldlift.board.questions import Question
from fieldlift.board.turns import Turn
from fieldlift.report import advice, data, method, words
from fieldlift.report.advice import ShowCommand
from fieldlift.report.companions import formatted
from fieldlift.report.document import Block, Bullets, Command, Headline, Note, Section, Table
from fieldlift.report.links import to_evidence

_TITLES = words.SIGNAL_TITLES | {
    "net": "Net improvement",
    "cost": "Cost a session",
    "time": "Working time",
    "sessions": "Sessions",
    "replies": "Replies",
    "shell_calls": "Commands",
}
# What a denominator counts, by signal or by its name among the companions' totals.
_UNITS = {
    name: unit
    for unit, names in {
        "replies": "confirmed praise on_course",
        "commands": "bash calls shell_calls",
        "sessions": "cost sessions attended trended",
        "checked sessions": "verified checked state_checked",
        "corrections": "steerability corrections_known corrections_settled",
        "tasks": "tasks_timed",
        "runs of errors": "spells",
        "recoveries": "recoveries_timed",
    }.items()
    for name in names.split()
}
_SHOWN = 3  # turns of a session, in the terminal


def title(question: Question) -> str:
    if question.measure.startswith(CAUSE):
        return advice.failure_name(*kind_and_cause(question.measure))
    return question.companion.title if question.companion else _TITLES[question.measure]


def shown(question: Question, value: float | None) -> str:
    """As the board shows it."""
    if question.companion:
        return formatted(question.companion, value)
    forms = {"net": words.points, "signal": words.percent, "cost": words.dollars, "time": words.duration}
    return forms[question.kind](value) if question.kind in forms else f"{value or 0:,.0f}"


def part(found: Evidence, numerator: float, denominator: float) -> str:
    """What some sessions add to the number."""
    question = found.question
    if found.how == "estimate":
        return "used" if numerator else "not used"
    if question.kind in ("cost", "time", "count"):
        return shown(question, numerator)
    return f"{numerator:,.0f} / {denominator:,.0f}"


def turn_part(turn: Turn) -> str:
    amounts = (turn.numerator, turn.denominator)
    return " / ".join(f"{amount:,.0f}" for amount in amounts if amount is not None)


def turn_text(turn: Turn, width: int) -> str:
    wordless = "(interrupted or refused)" if "stopped" in turn.labels else "(no text)"
    return words.excerpt(turn.text, width) or wordless


def summary(found: Evidence) -> Iterator[Section]:
    question, effect = found.question, found.effect
    number = shown(question, found.value)
    if effect:
        gap = f"{words.points(effect.estimate)} points" + (f" against {found.pair.b}" if found.pair else "")
        number = gap if found.how == "estimate" else f"{number} raw, {gap} adjusted"
    whose = found.entry.name if found.entry else "Whole board"
    blocks: list[Block] = [Headline(f"{whose} · {title(question)}: {number}"), _sum(found)]
    adjustment, notes = list(_adjustment(found)), filter(None, [" ".join(_scope(found))])
    yield Section("", [*blocks, *(() if effect else adjustment), *map(Note, notes)])
    yield Section("How the effect differs from the raw rate", adjustment if effect else [])


def _sum(found: Evidence) -> str:
    question, sessions = found.question, words.count(len(found.rows), "session")
    if not len(found.rows):
        return "No session here adds anything to it."
    if found.how == "estimate":
        return f"The estimate uses {found.numerator:,.0f} of its {sessions}."
    if found.how == "median":
        return f"The median of {sessions}."
    if found.how == "sum":
        return f"{sessions}." if question.measure == "sessions" else f"{found.numerator:,.0f} in {sessions}."
    counted = question.counts[1] or question.measure
    unit = _UNITS.get(counted, counted.replace("_", " "))
    top = f"${found.numerator:,.4f}" if question.kind == "cost" else f"{found.numerator:,.0f}"
    where = "" if unit.endswith("sessions") else f", in {sessions}"
    return f"{top} ÷ {found.denominator:,.0f} {unit} = {shown(question, found.value)}{where}."


def _scope(found: Evidence) -> Iterator[str]:
    question, (replies, calls) = found.question, found.board.caps
    if meaning := method.MEANINGS.get(question.measure):
        yield meaning
    if question.kind == "signal" and question.measure != "verified":
        cap = f"{calls} commands with a known result" if question.measure == "bash" else f"{replies} replies"
        yield f"Only each session's first {cap} count."
    elif question.kind in ("companion", "count"):
        yield "Whole sessions, not adjusted."
    if found.standing and found.standing.group.kind == "experiment":
        yield f"From {found.standing.place}."
    if question.span:
        yield f"Only sessions that started from {str(question.span).replace('/', ' to ')}."
    if found.idle:
        yield f"Not listed: {words.count(found.idle, 'session')} with nothing to count."


def _adjustment(found: Evidence) -> Iterator[Block]:
    question, standing, entry = found.question, found.standing, found.entry
    if not (standing and entry) or question.kind not in ("net", "signal") or question.period:
        return
    if not found.effect:
        lack = found.pair.reason if found.pair and not found.pair.net else entry.arm.missing
        why = lack if found.pair else lack and f"{entry.name} {lack}."
        yield f"No adjusted effect is estimated here, so the raw rate ranks nothing. {why or ''}".strip()
        return
    group, other = standing.group, found.pair.b if found.pair else "the baseline"
    rows = [_gap(found, gap) for gap in found.gaps]
    rival = found.pair.b if found.pair else "Baseline"
    yield Table(["Signal", "Weight", "Raw", rival, "Raw gap", "Effect", "95% interval"], rows)
    mixed_in = (
        "the luck of the draw, and any change in the odds over time"
        if group.kind == "experiment"
        else "who used it, when and for what"
    )
    used = "all" if entry.arm.used == entry.arm.sessions else f"{entry.arm.used:,}"
    items = [
        f"The raw gap is {entry.name}'s rate minus {other}'s. It mixes what the {found.board.by} did with "
        f"{mixed_in}.",
        f"The effect is estimated, so the sessions below do not add up to it. {group.why}",
        f"It uses {used} of {entry.name}'s {words.count(entry.arm.sessions, 'session')}.",
    ]
    if group.excluded:
        reasons = (words.sessions_that(each.sessions, each.reason) for each in group.excluded)
        items[-1] += f" Left out of this ranking: {'; '.join(reasons)}."
    if found.how == "estimate":
        items.append("Net improvement is the weighted mean of the effects above it.")
    if {gap.measure for gap in found.gaps} & set(group.corrected):
        items.append("The effect is corrected for the labeller's errors, from your review.")
    baseline = f"The baseline is the equal mean of {words.listed(group.baseline, 12)}."
    yield Bullets([*items, f"Evidence: {found.pair.grade}. {found.pair.reason}" if found.pair else baseline])


def _gap(found: Evidence, gap: Gap) -> list[str]:
    own, rival = replace(found.question, measure=gap.measure), words.percent(gap.rival)
    if found.pair:
        rival = to_evidence(rival, replace(own, model=found.pair.b, versus=found.pair.a))
    # A mean of unlike rates says nothing, though the gap between two such means does.
    raw = (
        ["", "", ""]
        if gap.weight is None
        else [f"{gap.weight:g}", to_evidence(words.percent(gap.rate), own), rival]
    )
    return [
        title(own),
        *raw,
        words.points(None if gap.rate is None or gap.rival is None else gap.rate - gap.rival),
        to_evidence(words.points(gap.effect.estimate if gap.effect else None), own),
        words.interval(gap.effect),
    ]


def over_time(found: Evidence) -> Section:
    def row(period: Period) -> list[str]:
        question = replace(found.question, period=str(period.span), versus=None)
        cells = [shown(question, period.value), f"{period.denominator:,.0f}"][: 1 + (found.how != "sum")]
        return [words.day(period.span.first), *(to_evidence(cell, question) for cell in cells)]

    columns = ["From", title(found.question), "Out of"][: 2 + (found.how != "sum")]
    return Section("Over time", [Table(columns, list(map(row, found.trend)))] if len(found.trend) > 1 else [])


def place(found: Evidence, page: int) -> str:
    first, last = (page - 1) * PAGE + 1, min(page * PAGE, len(found.rows))
    order = "most misses" if found.question.counts_successes else "largest part"
    order = "newest" if found.question.measure in ("net", "sessions") else order
    return f"Sessions {first:,} to {last:,} of {len(found.rows):,}, the {order} first"


def sessions(found: Evidence, shares: Sequence[Share], page: int, show: ShowCommand) -> Section:
    blocks: list[Block] = []
    for share in shares:
        card, telling = share.card, [turn for turn in share.turns if turn.telling]
        blocks.append(
            f"{part(found, share.numerator, share.denominator)}  {card.model}, {words.day(card.started)}"
        )
        lines = [
            f"{', '.join(turn.labels).replace('_', ' ') or turn.kind}: {turn_text(turn, 52)}"
            for turn in telling[:_SHOWN]
        ]
        blocks += [Bullets(lines + [f"and {len(telling) - _SHOWN:,} more"] * (len(telling) > _SHOWN))]
        blocks.append(Command(show(card.id)))
    if page < found.pages:
        blocks.append(Note(f"For the next sessions, add `--page {page + 1}`."))
    return Section(place(found, page), blocks)


def as_json(found: Evidence, shares: Sequence[Share], page: int) -> data.Json:
    return {
        "measure": found.question.measure,
        "model": found.entry and found.entry.name,
        "group": found.standing and found.standing.group.name,
        "versus": found.pair and found.pair.b,
        "how": found.how,
        "value": found.value,
        "numerator": found.numerator,
        "denominator": found.denominator,
        "effect": to_builtins(found.effect),
        "trend": trend_json(found),
        "total": len(found.rows),
        "page": page,
        "pages": found.pages,
        "sessions": [
            {
                "id": share.card.id,
                "model": share.card.model,
                "started": data.moment(share.card.started),
                "numerator": share.numerator,
                "denominator": share.denominator,
                "used": share.used,
                "turns": to_builtins(share.turns),
            }
            for share in shares
        ],
    }


def trend_json(found: Evidence) -> list[data.Json]:
    return [
        {"period": str(p.span), "value": p.value, "numerator": p.numerator, "denominator": p.denominator}
        for p in found.trend
    ]
