"""Alerts, and each model's figures over time."""

from collections.abc import Callable, Sequence
from typing import Any

from fieldlift.monitor.alerts import Alert
from fieldlift.monitor.figures import FIGURES, OTHER, UNKNOWN, Form
from fieldlift.monitor.search import LEAST_PAST
from fieldlift.monitor.series import Overview, Series
from fieldlift.monitor.wording import format_figure, format_time
from fieldlift.report import words
from fieldlift.report.document import Block, Command, Link, Note, Section, Table, address
from fieldlift.stats.table import DAY

_BARS = "▁▂▃▄▅▆▇█"
_TRENDS, _TREND_SESSIONS = 4, 20  # the models that get a trend of their own, and the sessions that takes
_ALERTS = 5
KINDS = {
    "handover": "Waiting for a person",
    "shift": "Shifts",
    "decision": "Rollout decisions",
    "fallback": "Fallbacks",
}
_COLUMNS = {
    "shell_success": "Shell success",
    "confirmation": "Confirmed",
    "corrections_per_session": "Corrections",
    "completion_time": "Time",
    "errors_per_session": "Errors",
    "latency": "Latency",
}


def sections(view: Overview, show_command: Callable[[str], str]) -> list[Section]:
    """`show_command` gives the line that leads to a session, from its id."""
    alerts = [
        _alerts(title, [alert for alert in view.alerts if alert.kind == kind], show_command)
        for kind, title in KINDS.items()
    ]
    notes = [Note(line) for line in unwatched(view)]
    if not view.models:
        return [*alerts, Section("", notes or [words.NO_SESSIONS])]
    busy = [model for model in view.models if model.sessions >= _TREND_SESSIONS][:_TRENDS]
    trends = [_trend(each) for each in (view.models if len(view.models) == 1 else [view.total, *busy])]
    key = (
        f"A bar is {step(view.step)}, drawn between the row's low and high; a dot means no data. "
        "The figures are raw: `fieldlift board` compares models fairly."
    )
    return [*alerts, calm(view), by_model(view), *trends, Section("", [Note(key), *notes])]


def unwatched(view: Overview) -> list[str]:
    reasons = {
        "had no time, so cannot be followed": view.undated,
        "started later than this machine's clock (a wrong zone?), so cannot be watched yet": view.ahead,
    }
    return [f"{words.sessions_that(count, reason)}." for reason, count in reasons.items() if count]


def as_json(view: Overview) -> dict[str, Any]:
    return {
        "population": view.population,
        "step": view.step,
        "times": view.times,
        "total": view.total,
        "models": view.models,
        "alerts": view.alerts,
    }


def _alerts(title: str, alerts: Sequence[Alert], show_command: Callable[[str], str]) -> Section:
    blocks: list[Block] = []
    for alert in alerts[:_ALERTS]:
        blocks.append(f"{format_time(alert.time)} UTC: {alert.text}")
        blocks += [Command(show_command(id)) for id in alert.sessions[:3]]
    if len(alerts) > _ALERTS:
        blocks.append(Note(f"These are the latest {_ALERTS}. `fieldlift monitor --json` has more."))
    return Section(title, blocks)


def calm(view: Overview) -> Section:
    if any(alert.kind == "shift" for alert in view.alerts):
        return Section()
    if view.population == "benchmark":
        return Section("Shifts", ["Benchmark runs are not watched for shifts, since their tasks differ."])
    if view.total.sessions < 2 * LEAST_PAST:
        return Section("Shifts", [f"None found, but it takes about {2 * LEAST_PAST} sessions to see one."])
    return Section("Shifts", ["None found."])


def by_model(view: Overview) -> Section:
    forms = {figure.key: figure.form for figure in FIGURES}
    rows = [
        [words.excerpt(model.name, 60), _linked(f"{model.sessions:,}", view, model)]
        + [_linked(_value(model.figures[key], forms[key]), view, model) for key in _COLUMNS]
        for model in view.models
    ]
    when = words.day if view.step >= DAY else format_time
    title = words.count(view.total.sessions, f"{view.population} session")
    return Section(
        f"{title}, {when(view.first)} to {when(view.last)} UTC",
        [
            Table(["Model", "Sessions", *_COLUMNS.values()], rows),
            Note("Corrections, the agent's working time and errors are for a session."),
        ],
    )


def _linked(text: str, view: Overview, model: Series) -> str:
    """No filter gives the sessions of a row that is not one model's."""
    if text == words.NONE or model.name in (OTHER, UNKNOWN):
        return text
    span = {"since": format_time(view.first), "until": format_time(view.last + 60)}
    return Link(text, address("sessions", model=model.name, population=view.population, **span))


def _trend(each: Series) -> Section:
    rows = []
    for title, key, form in (("Sessions", "sessions", None), *((f.title, f.key, f.form) for f in FIGURES)):
        if known := [value for value in each.series[key] if value is not None]:
            ends = (_value(value, form) for value in (min(known), max(known), known[-1]))
            rows.append([title, _sparkline(each.series[key], min(known), max(known)), *ends])
    return Section(words.excerpt(each.name, 60), [Table(["", "Trend", "Low", "High", "Last"], rows, (0, 1))])


def _sparkline(values: Sequence[float | None], low: float, high: float) -> str:
    scale = (len(_BARS) - 1) / (high - low) if high > low else 0
    return "".join("·" if value is None else _BARS[round((value - low) * scale)] for value in values)


def _value(value: float | None, form: Form | None) -> str:
    return words.NONE if value is None else format_figure(value, form) if form else f"{value:,}"


def step(seconds: int) -> str:
    unit, length = next(each for each in (("day", DAY), ("hour", 3600), ("minute", 60)) if seconds >= each[1])
    return words.count(seconds // length, unit)
