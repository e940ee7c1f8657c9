"""What a harvest added to a set, and what is left for a person to do."""

import shlex
from typing import Any

from fieldlift.evals.tasks import Task, several
from fieldlift.flywheel.harvest.gathering import Harvest
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Command, Headline, Note, Section

_SHOWN = 5  # drafts


def as_json(harvest: Harvest) -> dict[str, Any]:
    tasks = harvest.folder.tasks

    def told(task: Task) -> dict[str, Any]:
        return {
            "task": task.id,
            "session_id": task.source and task.source.session,
            "category": task.category,
            "todo": several(task.todo),
            "remark": harvest.remarks.get(task.id),
        }

    return {
        "version": harvest.version,
        "ready": sum(not task.todo for task in tasks),
        "drafts": sum(bool(task.todo) for task in tasks),
        "added": list(map(told, harvest.added)),
        "redrafted": list(map(told, harvest.redrafted)),
        "sessions_left_out": dict(harvest.passed_over.most_common()),
    }


def sections(harvest: Harvest, options: list[str]) -> list[Section]:
    """`options` are what another command needs to use the same store."""
    tasks, folder = harvest.folder.tasks, str(harvest.folder.path)
    fresh, ready = [*harvest.added, *harvest.redrafted], sum(not task.todo for task in tasks)
    again = f", and drafted {len(harvest.redrafted):,} again" if harvest.redrafted else ""
    version = f" (version {harvest.version})" if harvest.version else ""
    summary: list[Block] = [
        Headline(f"Added {words.count(len(harvest.added), 'task')}{again}."),
        f"{folder} has {ready:,} ready to run{version} and {words.count(len(tasks) - ready, 'draft')}.",
    ]
    proved = [f"{task.id}. {harvest.remarks.get(task.id, '')}".rstrip() for task in fresh if not task.todo]
    left = [words.sessions_that(count, why) for why, count in harvest.passed_over.most_common()]
    models = ["--model", "OLD", "--model", "NEW", "--base-url", "URL"]
    commands = [["check", folder], ["run", folder, *models, *options]] if ready else []
    return [
        Section("", summary),
        Section("Proved in the sandbox", [Bullets(proved)] if proved else []),
        Section("For you to complete", _to_complete([task for task in fresh if task.todo])),
        Section("Left out", [Bullets(left)] if left else []),
        Section("Next", [Command(shlex.join(["fieldlift", "eval", *each])) for each in commands]),
    ]


def _to_complete(drafts: list[Task]) -> list[Block]:
    if not drafts:
        return []
    shown = sorted(drafts, key=lambda task: len(task.todo))[:_SHOWN]
    blocks: list[Block] = [Bullets([f"{task.id}: {' '.join(task.todo)}" for task in shown])]
    if len(drafts) > _SHOWN:
        blocks.append(Note(f"And {len(drafts) - _SHOWN:,} more."))
    advice = "No run takes a draft. Do what its `todo` lists, remove that field, and run `eval check`."
    return [*blocks, Note(advice)]
