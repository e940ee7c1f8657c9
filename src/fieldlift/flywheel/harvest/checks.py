"""What told the session that its work was right, as checks that a task can use."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldlift.evals.tasks import Match, Rule
from fieldlift.flywheel import deeds
from fieldlift.flywheel.harvest.episodes import Episode
from fieldlift.flywheel.harvest.replay import Replay
from fieldlift.signals import shell
from fieldlift.signals.runs import Run
from fieldlift.signals.shell import Role

if TYPE_CHECKING:
    from tree_sitter import Node

_OUTPUT, _ANSWER = 300, 40  # the most characters that a solution can be expected to match exactly
_PREPARES = {"cd", "export", "source", "."}
_SHOWS_DATA = {"cat", "head", "tail", "wc", "grep", "jq", "sort", "cut", "awk", "sed", "diff", "cmp", "test"}
_TESTS = re.compile(r"test|spec|jest", re.I)


@dataclass(frozen=True)
class Candidate:
    """A check, and the run of the session that passed it."""

    rule: Rule
    run: Run
    answer: str | None = None
    premise: str | None = None  # a command that fails unless the task's files give that answer


def candidates(episode: Episode, replay: Replay) -> list[Candidate]:
    """The checks that the episode offers, the best first: one that had failed, then a test, then the last."""
    commands = [(command, run) for run in episode.runs if (command := _bare(replay, run))]
    failed = {command for command, run in commands if run.failed}
    last: dict[str, Run] = {}
    for command, run in reversed(commands):
        last.setdefault(command, run)
    found = [
        Candidate(Rule(command=command), last[command])
        for command in sorted(last, key=lambda command: (command not in failed, not _TESTS.search(command)))
        if command in failed or "check" in last[command].traits
    ]
    if not episode.is_solved:
        return found[:1]
    passed = [each for each in found if each.run.verdict == "ok"]
    return [*passed[:2], *_last_look(episode, replay)]


def _last_look(episode: Episode, replay: Replay) -> Iterator[Candidate]:
    """With no test, what the agent last printed shows the state that the person accepted, or their answer."""
    run = episode.runs[-1] if episode.runs else None
    if not run or run.verdict != "ok" or run.call is not episode.calls[-1] or deeds.changes(run.call):
        return
    command, output = replay.command(run.call.command or ""), replay.text(run.result.output.strip())
    if not (0 < len(output) <= _OUTPUT and {each.program for each in shell.steps(command)} <= _SHOWS_DATA):
        return
    if any(map(deeds.changes, episode.calls)):
        yield Candidate(Rule(command=command, stdout=output), run)
    elif len(output) <= _ANSWER and len(output.split()) == 1:
        rule = Rule(answer=Match(matches=rf"(?<![\w.]){re.escape(output)}(?!\.?\w)"))
        complaint = shlex.quote(f"The files do not give {output}.")
        yield Candidate(
            rule, run, output, f'test "$({command})" = {shlex.quote(output)} || ! echo {complaint}'
        )


def _bare(replay: Replay, run: Run) -> str:
    """Only the tests or scripts of a command line. A `| tail` or `; echo` would hide their exit code."""
    kept: list[str] = []
    ready: list[str] = []
    for command in _commands(shell.tree(replay.command(run.call.command or ""))):
        program = next(iter(shell.steps(command)), None)
        if program is None or program.program in _PREPARES:
            ready.append(command)
        elif program.role is (Role.CHECK if "check" in run.traits else Role.SCRIPT):
            kept, ready = [*kept, *ready, command], []
    return " && ".join(kept)


def _commands(node: "Node") -> Iterator[str]:
    if node.type in ("command", "declaration_command", "variable_assignment"):
        yield (node.text or b"").decode(errors="replace")
    elif node.type in ("program", "list", "pipeline", "redirected_statement", "subshell"):
        for child in node.named_children:
            yield from _commands(child)
