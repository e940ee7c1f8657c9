"""An episode as a task, with every string redacted and a note of what a person must complete."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from fieldlift.evals.tasks import Source, Step, Task
from fieldlift.flywheel import deeds
from fieldlift.flywheel.harvest.checks import Candidate, candidates
from fieldlift.flywheel.harvest.episodes import Episode
from fieldlift.flywheel.harvest.replay import Replay
from fieldlift.flywheel.harvest.repository import Repository, Snapshot
from fieldlift.flywheel.harvest.services import uses_services, with_services
from fieldlift.redact import redacted, redacted_data
from fieldlift.session import Scorecard, ToolCall, stable_key
from fieldlift.signals import shell

_LONGEST_SETUP = 10  # steps, beyond which earlier work is no use without the files that it changed
_GIT = "git init -q && git add -A && git -c user.name=fieldlift commit -qm start || true"
_LACKS_FILES = "The log lacks files. Harvest again with --repo, or add them under `files`."
_LACKS_MORE = "Uncommitted files or dependencies may be missing. Add `files` or `setup`, or try --image."
_UNSEEN = re.compile(
    r"\[(?:image|picture|pasted|attach)[^\]]{0,80}\]|<image|https?://(?!localhost|127\.)", re.I
)


@dataclass(frozen=True)
class Draft:
    """The same task with each check that might serve, the best first."""

    versions: Sequence[Task]
    snapshot: Snapshot | None
    mistake: Sequence[str | Step]  # the work that the person corrected last
    advice: str  # on what is likely missing, should the proof fail
    asked: Sequence[str]  # the messages of the instruction, as they are stored


def draft(episode: Episode, card: Scorecard, repositories: Sequence[Repository]) -> Draft:
    session, replay = episode.outcomes.session, Replay(episode.outcomes)
    earlier, snapshot = episode.earlier_calls, _snapshot(episode, repositories)
    setup = list(replay.steps(c for c in earlier if not (snapshot and c.time and c.time <= snapshot.time)))
    if not snapshot and len(setup) > _LONGEST_SETUP:
        setup, earlier = [], []
    # An earlier command need not work here. If it mattered, the proof shows that.
    setup = [f"{step}\ntrue" if isinstance(step, str) else step for step in setup]
    instruction = replay.text(episode.instruction)
    task = Task(
        id=f"{_slug(instruction)}-{stable_key(session.id)[:6]}",
        instruction=instruction,
        category=card.category,
        setup=(_GIT, *setup) if snapshot else tuple(setup),
        shell=bool(episode.calls) or None,
        corrections=tuple(replace(each, text=replay.text(each.text)) for each in episode.script()),
        source=Source(
            session=session.id,
            model=card.model,
            project=card.project,
            branch=session.header.branch,
            commit=snapshot.commit if snapshot else session.header.commit,
        ),
    )

    if has_services := uses_services(episode):
        task = with_services(task, episode)

    def version(candidate: Candidate | None) -> Task:
        calls = _up_to(episode, candidate)
        files = {} if snapshot else replay.files([*earlier, *calls])
        whole = _checked(replace(task, files=files), episode, candidate, list(replay.steps(calls)))
        todo = [*_gaps(episode, whole), *whole.todo]
        if episode.calls and not (snapshot or files or candidate or has_services):
            todo.append(_LACKS_FILES)
        return _redacted(replace(whole, todo=tuple(todo)))

    last = {event.key for event in episode.exchanges[-1].work}
    mistake = replay.steps(call for call in episode.calls if episode.is_corrected and call.key not in last)
    versions = [version(candidate) for candidate in candidates(episode, replay)] or [version(None)]
    tried = _redacted(replace(task, solution=tuple(mistake))).solution
    return Draft(versions, snapshot, tuple(tried), _advice(episode, snapshot), episode.asked)


def _snapshot(episode: Episode, repositories: Sequence[Repository]) -> Snapshot | None:
    """The files as they were when the work began, from the first repository that has them."""
    header, labels = episode.outcomes.session.header, episode.outcomes.labels
    has_moved = any(
        "commit" in labels[call.key].traits for call in episode.earlier_calls if call.key in labels
    )
    began = episode.exchanges[0].work[0].time
    return next(
        filter(None, (each.snapshot(header, began, has_moved=has_moved) for each in repositories)), None
    )


def _up_to(episode: Episode, candidate: Candidate | None) -> list[ToolCall]:
    """What follows the last passing check is tidying up, which may even remove the test."""
    if not (candidate and candidate.run.call in episode.exchanges[-1].work):
        return episode.calls
    call = candidate.run.call
    if "check" in candidate.run.traits:
        does_more = deeds.changes(call)
    else:  # a script is the check, and what ran beside it may be the fix, as in `chmod +x a.sh && ./a.sh`
        steps = shell.steps(call.command or "")
        does_more = any(deeds.writes(step) for step in steps if step.role is not shell.Role.SCRIPT)
    before = list(takewhile(lambda each: each is not call, episode.calls))
    return [*before, call] if does_more else before


def _checked(task: Task, episode: Episode, candidate: Candidate | None, changes: list[str | Step]) -> Task:
    """Gives the task its check and solution, or a `todo` for whichever is missing."""
    if task.checks:
        return task
    solution = tuple(changes) if episode.is_solved else ()
    if candidate is None:
        rubric = "The final result does what the user asked, and follows each of their later messages."
        todo = "The session has no check to use. Add `checks`, or make the `rubric` say what is right."
        return replace(task, rubric=rubric, solution=solution, todo=(todo, *task.todo))
    task = replace(task, checks=(candidate.rule,), solution=solution)
    if candidate.answer and candidate.premise:
        return replace(
            task, setup=(*task.setup, candidate.premise), solution=(Step(answer=candidate.answer),)
        )
    if not episode.is_solved:
        return replace(
            task, todo=("The session never solved this. Confirm the check, and add a `solution`.",)
        )
    if not solution:
        return replace(task, todo=("The session changed no file that the log shows. Add a `solution`.",))
    return task


def _gaps(episode: Episode, task: Task) -> list[str]:
    """What the messages take for granted, which another model could not know."""
    found = []
    if not episode.stands_alone:
        found.append("The `instruction` came in mid-session. Add what it takes for granted.")
    if any(map(_UNSEEN.search, (task.instruction, *(each.text for each in task.corrections)))):
        found.append(
            "A message has a link or attachment that the model cannot open. Add what it needs of it."
        )
    return found


def _advice(episode: Episode, snapshot: Snapshot | None) -> str:
    edits = [edit for call in episode.calls for edit in deeds.edits(call)]
    advice = [] if snapshot else [_LACKS_FILES]
    if any(deeds.CUT in (text or "") for edit in edits for text in (edit.old, edit.new)):
        advice.append(f"A long edit was stored in part. Complete the `solution` where it has {deeds.CUT}.")
    return " ".join(advice) or _LACKS_MORE


def _redacted(task: Task) -> Task:
    return msgspec.convert(redacted_data(msgspec.json.decode(msgspec.json.encode(task))), Task)


def _slug(instruction: str) -> str:
    words = re.findall(r"[a-z]{2,20}", redacted(instruction)[:200].lower())
    return "-".join(words[:4])[:32].strip("-") or "task"
