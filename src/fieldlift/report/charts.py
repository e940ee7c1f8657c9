"""The board's charts, as SVG that needs no script and no network."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import vl_convert

from fieldlift.board import Board, Entry
from fieldlift.board.treatment import level
from fieldlift.report import words
from fieldlift.report.document import Figure, inert

_WIDTH = 600
_SIGNED = "datum.value ? format(datum.value, '+') : '0'"
_INK, _MUTED, _ACCENT = "#1c2330", "#8a93a3", "#2457c5"
_MOST_PEOPLE = 12
_DAY = 86_400
# Told apart also with the common kinds of colour blindness. Each comes with a shape of its own.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6f4e9c", "#777777"]
_SHAPES = [
    "circle",
    "square",
    "diamond",
    "triangle-up",
    "cross",
    "triangle-down",
    "triangle-right",
    "triangle-left",
]


def figures(board: Board, *, real_names: bool) -> dict[str, Figure]:
    if board.lead is None:
        return {}
    estimated = [entry for entry in board.lead.ranked if entry.arm.net]
    charts = {
        "intervals": _intervals(estimated) if estimated else _raw_rates(board),
        "cost": _cost(estimated) if estimated else _raw_cost(board.lead.entries),
        "timeline": _timeline(board, real_names),
    }
    return {name: figure for name, figure in charts.items() if figure}


def _figure(chart: Any, caption: str) -> Figure:
    styled = (
        chart.configure(font="system-ui, Arial, sans-serif", background="white", padding=12)
        .configure_view(stroke=None)
        .configure_axis(
            labelFontSize=12,
            titleFontSize=12,
            titleFontWeight="normal",
            titlePadding=10,
            labelColor=_INK,
            titleColor=_INK,
            gridColor="#eceef2",
            domain=False,
            ticks=False,
            labelPadding=8,
            labelLimit=280,
            labelFlush=False,
        )
        .configure_legend(labelFontSize=12, labelLimit=220, title=None)
    )
    return Figure(vl_convert.vegalite_to_svg(styled.to_dict(), allowed_base_urls=[]), caption)


def _chart(rows: Sequence[Mapping[str, Any]]) -> Any:
    values = [
        {key: inert(cell) if isinstance(cell, str) else cell for key, cell in row.items()} for row in rows
    ]
    return alt.Chart({"values": values})


def _effect_row(entry: Entry) -> dict[str, Any]:
    net = entry.arm.net
    assert net
    effect = {"net": net.estimate * 100, "low": net.low * 100, "high": net.high * 100}
    return effect | {
        "name": entry.name,
        "label": entry.label,
        "cost": entry.cost,
        "frontier": entry.on_frontier,
    }


def _intervals(entries: Sequence[Entry]) -> Figure:
    base = _chart([_effect_row(entry) for entry in entries]).encode(y=alt.Y("label:N", sort=None, title=None))
    x = alt.X(
        "low:Q", title="Net improvement, in percentage points", axis=alt.Axis(labelExpr=_SIGNED, tickCount=8)
    )
    chart = alt.layer(
        _chart([{"zero": 0}]).mark_rule(color=_MUTED, strokeDash=[4, 3]).encode(x="zero:Q"),
        base.mark_rule(color=_ACCENT, strokeWidth=2.5).encode(x=x, x2="high:Q"),
        base.mark_point(color=_ACCENT, filled=True, size=110, opacity=1).encode(x="net:Q"),
    ).properties(width=_WIDTH, height=36 * len(entries))
    return _figure(chart, "Each estimate with its 95% interval. The dashed line is the baseline.")


def _raw_rates(board: Board) -> Figure | None:
    """With no estimate, the rough interval of a raw rate at least shows how little is known."""
    for signal in ("on_course", "bash", "verified"):
        rows = [
            {"label": name, "rate": rate.estimate, "low": rate.low, "high": rate.high}
            for name, rate in board.raw_intervals(signal).items()
        ]
        if rows:
            break
    else:
        return None
    title = f"{words.SIGNAL_TITLES[signal]}, raw rate"
    base = _chart(rows).encode(y=alt.Y("label:N", sort=None, title=None))
    x = alt.X("low:Q", title=title, axis=alt.Axis(format="%", tickCount=5), scale=alt.Scale(domain=[0, 1]))
    chart = alt.layer(
        base.mark_rule(color=_MUTED, strokeWidth=2.5).encode(x=x, x2="high:Q"),
        base.mark_point(color=_INK, filled=True, size=80, opacity=1).encode(x="rate:Q"),
    ).properties(width=_WIDTH, height=28 * len(rows))
    return _figure(
        chart,
        "Raw rates with 95% intervals for chance alone. People and tasks differ too, so this ranks nothing.",
    )


def _cost(entries: Sequence[Entry]) -> Figure | None:
    rows = [_effect_row(entry) for entry in entries if entry.cost is not None]
    if not rows:
        return None
    x = _cost_axis(rows)
    base, y = (
        _chart(rows).encode(x=x),
        alt.Y("low:Q", title="Net improvement, in points", axis=alt.Axis(labelExpr=_SIGNED)),
    )
    frontier = _chart([row for row in rows if row["frontier"]]).encode(x=x, y="net:Q")
    chart = alt.layer(
        base.mark_rule(color=_MUTED).encode(y=y, y2="high:Q"),
        frontier.mark_line(color=_ACCENT, strokeDash=[5, 4]),
        base.mark_point(color=_MUTED, fill="white", size=90, opacity=1).encode(y="net:Q"),
        frontier.mark_point(color=_ACCENT, filled=True, size=110, opacity=1),
        base.mark_text(align="left", dx=10, dy=9, fontSize=12, color=_INK).encode(y="net:Q", text="name:N"),
    ).properties(width=_WIDTH + 60, height=280)
    return _figure(chart, "Bars are 95% intervals. Filled points are on the frontier.")


def _raw_cost(entries: Sequence[Entry]) -> Figure | None:
    rows = [{"name": entry.name, "cost": entry.cost} for entry in entries if entry.cost is not None]
    if len(rows) < 2:
        return None
    chart = (
        _chart(rows)
        .mark_bar(color=_MUTED, size=14)
        .encode(x=_cost_axis(rows), y=alt.Y("name:N", sort="-x", title=None))
        .properties(width=_WIDTH, height=26 * len(rows))
    )
    return _figure(
        chart, "Cost alone: there is no net improvement to set it against yet, and the tasks differed."
    )


def _cost_axis(rows: Sequence[Mapping[str, Any]]) -> Any:
    scale = alt.Scale(domain=[0, 1.2 * max(row["cost"] for row in rows) or 1])
    return alt.X(
        "cost:Q", title="Mean cost of a session", axis=alt.Axis(format="$.2f", tickCount=6), scale=scale
    )


def _timeline(board: Board, real_names: bool) -> Figure | None:
    cards = [card for card in board.cohort.cards if card.started]
    if not cards or not board.window:
        return None
    busiest = sorted(
        Counter(card.person for card in cards).items(), key=lambda item: (-item[1], item[0] or "")
    )
    known = [person for person, _ in busiest[:_MOST_PEOPLE] if person]
    people: dict[str | None, str] = {
        person: person if real_names else f"Person {number}" for number, person in enumerate(known, start=1)
    }
    people[None] = "Unknown"
    used = [name or "" for name, _ in Counter(level(card, board.by) for card in cards).most_common()]
    named = sorted(used if len(used) <= len(_COLOURS) else used[: len(_COLOURS) - 1])
    legend = [*named, "others"][: len(used)]
    period = _DAY * max(1, round((board.window[1] - board.window[0]) / _DAY / 60))
    cells = Counter(
        (
            people.get(card.person, "Everyone else"),
            level(card, board.by),
            (card.started or 0) // period * period,
        )
        for card in cards
    )
    rows = [
        {
            "person": person,
            "arm": arm if arm in named else "others",
            "time": time * 1000,
            "sessions": sessions,
        }
        for (person, arm, time), sessions in cells.items()
    ]
    order = [inert(name) for name in (*people.values(), "Everyone else")]
    domain = list(map(inert, legend))
    chart = (
        _chart(rows)
        .mark_point(filled=True, opacity=0.85)
        .encode(
            x=alt.X(
                "time:T", title=None, scale=alt.Scale(type="utc", padding=16), axis=alt.Axis(tickCount=7)
            ),
            y=alt.Y("person:N", sort=order, title=None, axis=alt.Axis(grid=True, tickBand="extent")),
            yOffset=alt.YOffset("arm:N", scale=alt.Scale(domain=domain, paddingOuter=1)),
            color=alt.Color("arm:N", scale=alt.Scale(domain=domain, range=_COLOURS)),
            shape=alt.Shape("arm:N", scale=alt.Scale(domain=domain, range=_SHAPES)),
            size=alt.Size("sessions:Q", scale=alt.Scale(range=[45, 120], zero=False), legend=None),
        )
        .properties(width=_WIDTH, height=max(42 * len({row["person"] for row in rows}), 80))
    )
    return _figure(chart, "A fair comparison needs the same people to use two in the same weeks.")
