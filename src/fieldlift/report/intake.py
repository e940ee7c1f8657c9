"""What an ingest read, and what it could not."""

from collections import defaultdict
from collections.abc import Iterator

from fieldlift.ingest import Report
from fieldlift.report import words

_NAMED = 20  # files with one fault, or faults in lines; the JSON names them all


def summary(report: Report) -> str:
    skipped = [
        words.count(number, noun)
        for number, noun in ((len(report.skipped_files), "file"), (report.skipped_lines, "line"))
        if number
    ]
    changed = f", {report.changed_sessions:,} new or changed" * (report.changed_sessions < report.sessions)
    found = f"Read {words.count(report.files, 'file')}: {words.count(report.sessions, 'session')}{changed}."
    return f"{found} Skipped {words.listed(skipped)}." if skipped else found


def troubles(report: Report) -> Iterator[str]:
    files = defaultdict(list)
    for path, reason in report.skipped_files.items():
        files[reason].append(path)
    for reason, paths in files.items():
        yield from (f"Skipped {path}: {reason}" for path in paths[:_NAMED])
        if more := len(paths[_NAMED:]):
            yield f"Skipped {more:,} more for the same reason; `fieldlift ingest --json` names them."

    problems = [
        (path, problem)
        for path, outcome in report.outcomes.items()
        for problem in outcome.problems
        if outcome.sessions
    ]
    for path, problem in problems[:_NAMED]:
        where = ", ".join(map(str, problem.lines)) + ", ..." * (problem.count > len(problem.lines))
        done = "Skipped" if problem.skipped else "Read"
        yield f"{done} {words.count(problem.count, 'line')} ({where}) of {path}: {problem.reason}"
    if more := len(problems[_NAMED:]):
        yield f"There are {more:,} more faults in lines; `fieldlift ingest --json` names them."
    yield from report.warnings


def what_is_kept(store: str, with_text: bool) -> str:
    kept = "transcripts, with keys and passwords masked," if with_text else "counts and labels, but no text,"
    choice = " `--no-text` keeps only counts, and" if with_text else ""
    return (
        f"fieldlift keeps these sessions' {kept} in {store}\n"
        f"Nothing leaves this machine.{choice} `fieldlift forget` removes sessions."
    )
