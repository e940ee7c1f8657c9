"""The JSON documents. Their fields are public: add to them, and rename or remove nothing."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from typing import Any

from msgspec import to_builtins

from fieldlift import stats
from fieldlift.board import SIGNALS, Board, Entry, Standing, companions
from fieldlift.report import spreadsheet
from fieldlift.report.verdict import pair_sentence, recommendation, verdict
from fieldlift.session import Scorecard

Json = dict[str, Any]

_COLUMNS = [
    *("name", "by", "group", "estimator", "sessions", "rank_best", "rank_worst"),
    *("net", "net_low", "net_high", "cost", "seconds"),
    *(f"{name}_{part}" for name in SIGNALS for part in ("rate", "effect", "low", "high")),
    *companions.BY_KEY,
]


def moment(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat().replace("+00:00", "Z")


def session(card: Scorecard) -> Json:
    return {
        "id": card.id,
        "harness": card.harness,
        "population": card.population,
        "model": card.model,
        "models": card.models,
        "person": card.person,
        "project": card.project,
        "category": card.category,
        "started": moment(card.started),
        "forked_from": card.forked_from,
        "switched": card.switched,
        "experiment": card.assignment and card.assignment.experiment,
        "arm": card.assignment and (card.assignment.arm or card.model),
        "human_turns": card.human_turns,
        "tool_calls": card.tool_calls,
        "shell_calls": card.shell_calls,
        "replies": len(card.reply_marks),
        "verified": card.verified,
        "tokens": {
            "input": card.input_tokens,
            "output": card.output_tokens,
            "cache_read": card.cache_read_tokens,
            "cache_write": card.cache_write_tokens,
        },
        "cost": card.cost,
        "seconds": card.seconds,
    }


def pair(found: stats.Pair) -> Json:
    return {
        "a": found.a,
        "b": found.b,
        "grade": found.grade,
        "net": to_builtins(found.net),
        "winner": found.winner,
        "signals": to_builtins(dict(found.signals)),
        "reason": found.reason,
        "verdict": pair_sentence(found),
    }


def boards(built: Sequence[Board]) -> Json:
    """The first component's board. With several components, each one's is under `components`."""
    several = {"components": {each.by: board(each) for each in built}} if len(built) > 1 else {}
    return board(built[0]) | several


def board(built: Board) -> Json:
    lead, advised = built.lead, recommendation(built)
    checks = {"placebo": built.placebo, "permutation": built.permutation} if built.request.explain else {}
    return {
        "verdict": " ".join(verdict(built)),
        "winner": built.winner,
        "by": built.by,
        "sessions": len(built.cohort.cards),
        "population": built.cohort.population,
        "window": built.window and dict(zip(("start", "end"), map(moment, built.window), strict=True)),
        "estimator": lead.group.estimator if lead else "descriptive",
        "warnings": list(built.warnings),
        "models": [model(standing, entry) for standing, entry in built.entries.values()],
        "pairs": [pair(found) for found in built.pairs],
        "groups": [_group(standing) for standing in built.standings],
        "left_out": to_builtins(built.left_out),
        "smallest_gap": built.smallest_gap,
        "sessions_needed": to_builtins(built.needs),
        "recommendation": advised and {"name": advised[0], "verdict": advised[1]},
        **to_builtins(checks),
    }


def model(standing: Standing, entry: Entry) -> Json:
    arm = entry.arm
    fields = {
        "name": arm.name,
        "label": entry.label,
        "group": standing.group.name,
        "sessions": arm.sessions,
        "rank": arm.rank,
        "net": arm.net,
        "rates": dict(arm.rates),
        "signals": dict(arm.signals),
        "missing": arm.missing,
        "cost": entry.cost,
        "seconds": entry.seconds,
        "on_frontier": entry.on_frontier,
        "companions": companions.rates(entry.totals),
        "counterfactual": dict(arm.counts),
        "pass_k": arm.pass_k,
        "facts": entry.facts,
    }
    return dict(to_builtins(fields))


def csv(built: Sequence[Board]) -> bytes:
    """A row for each model in each ranking."""
    rows = [
        _flat(each, standing, entry)
        for each in built
        for standing in each.standings
        for entry in standing.entries
    ]
    return spreadsheet.csv(_COLUMNS, rows)


def _flat(built: Board, standing: Standing, entry: Entry) -> list[spreadsheet.Cell]:
    def bounds(effect: stats.Effect | None) -> Sequence[float | None]:
        return astuple(effect) if effect else [None] * 3

    arm, group = entry.arm, standing.group
    return [
        *(arm.name, built.by, group.name, group.estimator, arm.sessions),
        *(arm.rank or (None, None)),
        *(*bounds(arm.net), entry.cost, entry.seconds),
        *(cell for name in SIGNALS for cell in (arm.rates.get(name), *bounds(arm.signals.get(name)))),
        *companions.rates(entry.totals).values(),
    ]


def _group(standing: Standing) -> Json:
    group = standing.group
    return {
        "name": group.name,
        "kind": group.kind,
        "estimator": group.estimator,
        "why": group.why,
        "baseline": list(group.baseline),
        "headline": list(group.headline),
        "warnings": list(group.warnings),
        "diagnostics": to_builtins(group.diagnostics),
        "models": [model(standing, entry) for entry in standing.entries],
        "pairs": [pair(found) | {"overturned_by": found.overturned_by} for found in group.pairs],
    }
