"""Lessons, their themes, and the lines drafted from them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from msgspec import to_builtins

from fieldlift.flywheel.lessons import Correction, Lesson, distinct
from fieldlift.flywheel.library import Found, Grouped
from fieldlift.flywheel.passages import short_paths
from fieldlift.flywheel.suggestions import Suggestion
from fieldlift.flywheel.themes import Theme, Trend
from fieldlift.report import words
from fieldlift.report.data import Json
from fieldlift.report.document import Block, Bullets, Command, Note, Section, address

Show = Callable[[str], str]  # from a session's id to the command that shows it

NO_LESSONS = (
    "There are no lessons here. They come from corrections, and from failed commands that were fixed, in "
    "sessions whose text was kept. Run `fieldlift ingest`, or loosen the filters."
)
NO_MATCH = "No lesson fits. Try other words, or loosen the filters."
NO_SUGGESTIONS = (
    "No line to suggest yet. It takes the same instruction in two sessions, one that was given as a rule, "
    "or a command that had to change."
)
LEGEND = (
    "Counts are not adjusted for the work that each model was given, so they rank nothing. "
    "A trend holds the later half of the sessions against the earlier."
)

_RESULTS = {"landed": "landed", "repeated": "had to be repeated", "gave_up": "the person gave up"}
_EXAMPLES = 3
_WIDTH = 76


def keywords_only(reason: str) -> str:
    return f"Using keywords only. {reason}"


def outcome(lesson: Lesson) -> str:
    if isinstance(lesson, Correction):
        return _RESULTS.get(lesson.result, "")
    return "fixed" if lesson.passed else "got further" if lesson.retry_key else "not run again"


def origin(lesson: Lesson) -> str:
    project = (lesson.project or "").rpartition("/")[2]
    return " · ".join(filter(None, [lesson.model, project, words.day(lesson.time) if lesson.time else ""]))


def source(lesson: Lesson) -> str:
    """The address of its turn, in the web app."""
    return f"{address('sessions', lesson.session_id, at=lesson.key)}#e-{lesson.key}"


def parts(lesson: Lesson) -> list[tuple[str, str]]:
    """Its texts in the order in which they happened, each with a name."""
    if isinstance(lesson, Correction):
        named = [("Asked", lesson.asked), ("Agent", lesson.did), ("Said", lesson.said), ("Then", lesson.then)]
    else:
        named = [("Failed", lesson.command), ("Error", lesson.error), *(("Fix", each) for each in lesson.fix)]
    return [(name, text) for name, text in named if text]


def examples(lessons: Sequence[Lesson]) -> list[Lesson]:
    """The most typical few, from different sessions where there are enough."""
    pool = list(distinct(lessons[:100]))
    firsts = {lesson.session_id: lesson for lesson in reversed(pool)}
    pool.sort(key=lambda lesson: firsts[lesson.session_id] is not lesson)
    worded: dict[str, Lesson] = {}
    for lesson in pool:
        worded.setdefault(gist(lesson), lesson)
    return list(worded.values())[:_EXAMPLES]


def gist(lesson: Lesson) -> str:
    if isinstance(lesson, Correction):
        return f"“{words.excerpt(lesson.said, 2 * _WIDTH - 12)}”"
    lines = lesson.gist, f"Fix: {lesson.fix[-1]}"
    return "\n".join(
        words.excerpt(line if len(line) <= _WIDTH else short_paths(line), _WIDTH) for line in lines
    )


def size(theme: Theme) -> str:
    return f"{words.count(len(theme.lessons), theme.kind)} in {words.count(theme.sessions, 'session')}"


def trend(change: Trend) -> str:
    if not (change.earlier.of and change.later.of):
        return "No trend without dates."
    before, after = (words.percent(half.sessions / half.of) for half in (change.earlier, change.later))
    direction = "No clear trend" if change.direction == "unclear" else change.direction.capitalize()
    return f"{direction}: {before} of earlier sessions, {after} of later ones."


def summary(grouped: Grouped) -> str:
    total, inside = len(grouped.entries), sum(len(theme.lessons) for theme in grouped.themes)
    if not total:
        return NO_LESSONS
    if not inside:
        return f"Nothing has come up twice among {words.count(total, 'lesson')}. Search finds each of them."
    return f"{inside:,} of {total:,} lessons fall into {words.count(len(grouped.themes), 'theme')}."


def lesson_json(lesson: Lesson) -> Json:
    return {"session_id": lesson.session_id, "text": lesson.text, **to_builtins(lesson)}


def hits_json(found: Found) -> list[Json]:
    return [lesson_json(hit.lesson) | {"score": hit.score} for hit in found.hits]


def themes_json(grouped: Grouped, most: int) -> Json:
    themes = [
        {
            "kind": theme.kind,
            "title": theme.title,
            "count": len(theme.lessons),
            "sessions": theme.sessions,
            "models": [asdict(model) for model in theme.models],
            "trend": asdict(theme.trend),
            "examples": [lesson_json(lesson) for lesson in examples(theme.lessons)],
        }
        for theme in grouped.themes[:most]
    ]
    return {"lessons": len(grouped.entries), "themes": themes, "fallback": grouped.fallback}


def suggestions_json(suggestions: Sequence[Suggestion]) -> list[Json]:
    return [
        {
            "number": number,
            "line": each.line,
            "count": len(each.evidence),
            "sessions": each.sessions,
            "evidence": [lesson_json(lesson) for lesson in examples(each.evidence)],
        }
        for number, each in enumerate(suggestions, 1)
    ]


def hit_sections(found: Found, show: Show) -> Iterator[Section]:
    if not found.hits:
        yield Section("", [NO_MATCH if found.lessons else NO_LESSONS])
    for number, hit in enumerate(found.hits, 1):
        lesson = hit.lesson
        lines = [
            f"{name:<7}{words.excerpt(text, (_WIDTH - 4) * (3 if name == 'Said' else 1))}"
            for name, text in parts(lesson)
            if name != "Asked"
        ]
        title = ", ".join(filter(None, [f"{number}. {lesson.kind.capitalize()}", outcome(lesson)]))
        yield Section(
            title,
            [Note(f"{origin(lesson)} · score {hit.score:.2f}"), *lines, Command(show(lesson.session_id))],
        )


def theme_sections(grouped: Grouped, most: int, show: Show) -> Iterator[Section]:
    yield Section("", [summary(grouped)])
    for number, theme in enumerate(grouped.themes[:most], 1):
        models = [f"{each.name} ×{each.count:,}" for each in theme.models]
        blocks: list[Block] = [f"{size(theme)}: {words.listed(models, 5)}.", Note(trend(theme.trend))]
        yield Section(f"{number}. {theme.title}", [*blocks, *_evidence(theme.lessons, show)])
    if grouped.themes:
        more = f"--limit {len(grouped.themes)} shows them all. " * (len(grouped.themes) > most)
        yield Section("", [Note(more + LEGEND)])


def suggestion_section(number: int, suggestion: Suggestion, show: Show, *, is_there: bool) -> Section:
    lessons = words.count(len(suggestion.evidence), suggestion.evidence[0].kind)
    basis = f"From {lessons} in {words.count(suggestion.sessions, 'session')}." + " Already added." * is_there
    return Section(f"{number}. {suggestion.line}", [Note(basis), *_evidence(suggestion.evidence, show)])


def accepted(added: Sequence[str], file: Path, experiment: str | None) -> Section:
    blocks: list[Block] = [f"Added to {file}:", Bullets(added)] if added else [f"{file} has them already."]
    if experiment:
        return Section("", [*blocks, "To find out whether they help, make them an arm:", Command(experiment)])
    advice = (
        "To test lines in an experiment first, accept them with --to lessons.md. An arm's file needs a plain "
        "name, and must be one that agents do not read on their own."
    )
    return Section("", [*blocks, Note(advice)])


def _evidence(lessons: Sequence[Lesson], show: Show) -> list[Block]:
    shown = examples(lessons)
    return [Bullets([gist(lesson) for lesson in shown]), Command(show(shown[0].session_id))]
