"""A shift in words, as an alert."""

from datetime import UTC, datetime

import numpy as np

from fieldlift.monitor.alerts import Alert
from fieldlift.monitor.figures import Form
from fieldlift.monitor.search import Finding
from fieldlift.monitor.stream import Scope, Stream
from fieldlift.session import stable_key

_SESSIONS = 20


def alert(found: Finding, stream: Stream, now: float) -> Alert:
    symptom, scope, first = found.symptom, found.scope, stream.cards[found.rows[0]]
    where = f" with {_named(scope)}" if scope.part else ""
    which = "" if first.population == "interactive" else f"{first.population} "
    text = (
        f"{symptom.title} {'rose' if symptom.worse > 0 else 'fell'} "
        f"from {format_figure(found.before, symptom.form)} to {format_figure(found.after, symptom.form)} "
        f"in {len(found.rows):,} {which}sessions{where}, "
        f"starting about {format_time(first.started or 0)} UTC. {_why(found)}"
    )
    events, exposure = (part[found.rows] for part in stream.parts[symptom.key])
    excess = symptom.worse * (events - found.before * exposure)
    worst = [row for row in np.argsort(-excess, kind="stable")[:_SESSIONS] if excess[row] > 0]
    details = {
        "figure": symptom.key,
        "population": first.population,
        "since": first.started,
        "before": found.before,
        "after": found.after,
        "sessions": len(found.rows),
        "cause": _cause(scope, found),
        "alternatives": [_cause(rival, found) for rival in found.rivals],
    }
    ids = [stream.cards[found.rows[row]].id for row in worst]
    return Alert(stable_key("shift", first.id), "shift", now, text, ids, details)


def format_figure(value: float, form: Form) -> str:
    if form == "seconds":
        return f"{value:.1f}s" if value < 10 else f"{value:.0f}s" if value < 120 else f"{value / 60:.0f}m"
    return f"{value:.1%}" if form == "share" else f"{value:.2f}"


def format_time(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"


def _why(found: Finding) -> str:
    if found.scope.part:
        new = ", which was new then" if found.is_new else ""
        likelier = f"The likelier cause is {_named(found.scope)}{new}."
    elif found.sole_model:
        likelier = (
            f"All or nearly all sessions used the model {found.sole_model[:100]}, "
            "so the data cannot tell whether the cause is that model or the environment."
        )
    else:
        likelier = "The likelier cause is the environment, since it shows across all models."
    rivals = " or ".join(_named(rival) for rival in found.rivals[:3])
    return f"{likelier} The data do not rule out {rivals}." if rivals else likelier


def _named(scope: Scope) -> str:
    if not scope.part:
        return "the environment"
    return f"the {'prompt version' if scope.part == 'prompt' else scope.part[:100]} {scope.name[:100]}"


def _cause(scope: Scope, found: Finding) -> dict[str, str | None]:
    if scope.part:
        return {"kind": scope.part, "name": scope.name}
    return {"kind": "model_or_environment" if found.sole_model else "environment", "name": found.sole_model}
