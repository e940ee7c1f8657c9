"""The gate's decision and its grounds."""

from collections.abc import Callable
from typing import Any

from msgspec import to_builtins

from fieldlift.evals import Comparison
from fieldlift.evals.gate import Measure, Score
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Command, Headline, Link, Note, Section, Table, address
from fieldlift.stats import Effect

Shown = Callable[[float], str]


def _dollars(value: float, sign: str = "") -> str:
    return f"{value:{sign}z.{4 if abs(value) < 1 else 2}f}"


def _share(value: float) -> str:
    return f"{value:z.0%}"


# A title, how a value is shown, and how a change is.
_MEASURES: dict[str, tuple[str, Shown, Shown]] = {
    "pass_rate": ("Pass rate", _share, words.points),
    "commands": ("Commands ok", _share, words.points),
    "steering": ("Steering", _share, words.points),
    "steps": ("Steps", "{:z.1f}".format, "{:+z.1f}".format),
    "cost": ("Cost, $", _dollars, lambda value: _dollars(value, "+")),
}


def as_json(found: Comparison) -> dict[str, Any]:
    document: dict[str, Any] = to_builtins(found)
    document["tasks"] = len(document.pop("pairs"))
    return document | {"flipped": to_builtins(found.flipped), "summary": summary(found)}


def headline(found: Comparison) -> str:
    old, new = _names(found)
    return {
        "regression": f"Regression: {new} passes fewer tasks than {old}.",
        "no_regression": f"No regression: {new} is less than {_margin(found)} behind {old}, if at all.",
        "inconclusive": f"Inconclusive: too little evidence to clear or fail {new}.",
    }[found.decision]


def summary(found: Comparison) -> str:
    if not found.pairs:
        return "No task has a score in both runs. Fix the gaps below, and resume the runs."
    if not any(pair.passes for pair in found.pairs):
        return "Neither run passed a task, so no drop could show. `fieldlift eval show RUN` says why."
    worse, better = (sum(sign * pair.change > 0 for pair in found.pairs) for sign in (-1, 1))
    text = f"Of {words.count(len(found.pairs), 'task')}, {worse:,} got worse and {better:,} got better. "
    if found.gaps:
        text += f"Scores are missing for {words.count(len(found.gaps), 'task')}. "
    if found.decision == "regression":
        chance = "under 0.1%" if found.p_value < 0.001 else f"{found.p_value:.1%}"
        return text + f"Between equal models, the chance of such a drop is {chance}."
    text += "With those counted against the candidate, the" if found.gaps else "The"
    if found.worst_drop > 0:
        text += f" evidence allows a drop of up to {found.worst_drop * 100:.1f} points"
    else:
        text += " evidence rules out any drop"
    text += f"; the margin is {words.size(found.margin)}."
    return f"{text} {_remedy(found)}" if found.decision == "inconclusive" else text


def _remedy(found: Comparison) -> str:
    needed, repeats = found.tasks_needed, min(found.baseline.repeats, found.candidate.repeats)
    if needed and needed <= len(found.pairs) + sum(not gap.compared for gap in found.gaps):
        return "Filling the gaps below could settle it: resume each run on the same tasks."
    text = f"At these rates it would take about {needed:,} tasks." if needed else "It would take more tasks."
    return text + " More --repeats help where tasks flip by chance." * bool(found.flipped and repeats < 3)


def sections(found: Comparison, show: Callable[[str], str], most: int | None = None) -> list[Section]:
    """`show` gives the command that shows a session, and `most` cuts the lists of tasks short."""
    runs = f"Baseline {found.baseline.run_id}, candidate {found.candidate.run_id}."
    verdict: list[Block] = [Headline(headline(found)), summary(found), Bullets(found.warnings), Note(runs)]
    flipped: list[Block] = []
    if pairs := found.flipped:
        rows = [
            [pair.task, _linked(pair.baseline), _linked(pair.candidate), pair.candidate.session]
            for pair in pairs[:most]
        ]
        flipped = [Table(["Task", "Baseline", "Candidate", "Candidate's session"], rows), *_more(pairs, most)]
        flipped.append(Command(show(pairs[0].candidate.session)))
    gaps = [[gap.task, gap.why + ", so compared in part" * gap.compared] for gap in found.gaps[:most]]
    return [
        Section("", [block for block in verdict if block != Bullets([])]),
        Section("Means over tasks, with 95% intervals", _measures(found)),
        Section("Tasks that flipped", flipped),
        Section("Gaps", [Table(["Task", "Why"], gaps, (0, 1)), *_more(found.gaps, most)] if gaps else []),
    ]


def score(of: Score) -> str:
    return f"{of.passed} of {of.trials}" if of.trials > 1 else "passed" if of.passed else "failed"


def _linked(of: Score) -> Link:
    return Link(score(of), address("sessions", of.session))


def _measures(found: Comparison) -> list[Block]:
    rows = [row for name, each in found.measures.items() if each for row in _rows(name, each)]
    note = "Changes in rates are in points. The decision is one-sided, so its bound is tighter than these."
    return [Table(["", "Tasks", "Baseline", "Candidate", "Change"], rows), Note(note)] if rows else []


def _rows(name: str, measure: Measure) -> list[list[str]]:
    title, value, change = _MEASURES[name]
    cells: list[tuple[Effect, Shown]] = [
        (measure.baseline, value),
        (measure.candidate, value),
        (measure.change, change),
    ]
    return [
        [title, f"{measure.tasks:,}", *(shown(effect.estimate) for effect, shown in cells)],
        ["(interval)", "", *(f"{shown(effect.low)} to {shown(effect.high)}" for effect, shown in cells)],
    ]


def _more(items: list[Any], most: int | None) -> list[Block]:
    hidden = len(items) - len(items[:most])
    return [Note(f"And {hidden:,} more, which --json, --markdown and --html list.")] if hidden else []


def _names(found: Comparison) -> tuple[str, str]:
    old, new = found.baseline, found.candidate
    return (old.model, new.model) if old.model != new.model else (old.run_id, new.run_id)


def _margin(found: Comparison) -> str:
    return f"{words.size(found.margin)} points"
