"""A session's business tools, as scripted ones that answer as they did then."""

from collections import defaultdict

from msgspec.structs import replace

from fieldlift.agent.tools import SHELL
from fieldlift.evals.tasks import Reply, Rule, ScriptedTool, Step, Task
from fieldlift.flywheel import deeds
from fieldlift.flywheel.harvest.episodes import Episode

_PROSE = 3  # words, beyond which no other model would write the same argument


def uses_services(episode: Episode) -> bool:
    """Whether it called tools, and none for the shell or for files."""
    calls = episode.outcomes.session.calls.values()
    return bool(episode.calls) and not any(
        c.command is not None or deeds.path_of(c) or deeds.edits(c) for c in calls
    )


def with_services(task: Task, episode: Episode) -> Task:
    """Gives the task the session's tools. If it ended well, the check asks for the last call that worked."""
    outcomes, uses, steps = episode.outcomes, defaultdict(list), []
    for call in episode.calls:
        name, given = deeds.signature(call)
        if (result := outcomes.session.results.get(call.key)) and name != SHELL:
            failed = outcomes.failed(call)
            uses[name].append(
                (given, Reply(body=result.output, status=400 if failed else 200, when=_without_prose(given)))
            )
            if not failed:
                steps.append(Step(tool=name, arguments=given))
    tools = [
        ScriptedTool(
            name=name,
            parameters=deeds.parameters([given for given, _ in used]),
            # The first reply that fits is given, so the most exact go first, and of those the latest.
            replies=tuple(sorted((reply for _, reply in used[::-1]), key=lambda reply: -len(reply.when))),
        )
        for name, used in uses.items()
    ]
    todo = "The tools answer only the calls that the session made. Add `replies`"
    task = replace(task, shell=None, tools=tuple(tools), todo=(f"{todo}.",))
    if not (steps and episode.is_solved):
        return task
    rule = Rule(tool=steps[-1].tool, arguments=_without_prose(steps[-1].arguments), status=200)
    return replace(task, checks=(rule,), solution=tuple(steps), todo=(f"{todo}, and confirm the check.",))


def _without_prose(arguments: dict[str, object]) -> dict[str, object]:
    return {name: v for name, v in arguments.items() if not (isinstance(v, str) and len(v.split()) > _PROSE)}
