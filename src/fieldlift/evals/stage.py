"""Sets a task up, and afterwards holds what the agent left against the task's rules."""

import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from fieldlift.agent import Bash, Tool, Toolbox
from fieldlift.errors import FieldliftError
from fieldlift.evals.scripted import Service, includes
from fieldlift.evals.tasks import Match, Rule, Step, Task, several
from fieldlift.sandbox import Result, Sandbox, State, difference, verify

Opener = Callable[[], Sandbox]

_ARCHIVE = ".fieldlift-archive"
_THINKING = re.compile(r"\A.*</think>", re.S)
_NOT_FOUND = re.compile(r"^(?:\S*/)?(?:ba)?sh: .*?(\w[\w.+-]*): (?:command )?not found$", re.M)
# With any of these, a check may take its commands from the agent's files.
_BORROWS = re.compile(r"PATH|\b(?:source|eval)\b|(?:^|[;&|({]|\bthen|\bdo)\s*\.\s", re.M)
_DECORATION = " \t\r\n*`\"'"


class SetupError(FieldliftError):
    """The task itself is at fault: its set-up failed, or one of its checks cannot run."""


class Stage:
    def __init__(self, task: Task, box: Sandbox | None, timeout: float) -> None:
        self._task, self._box = task, box
        self._services = {script.name: Service(script) for script in task.tools}
        shell: list[Tool] = [Bash(box, timeout)] if box else []
        self.tools = Toolbox([*shell, *self._services.values()])
        if box:
            if task.archive:
                box.put({_ARCHIVE: Path(task.archive).read_bytes()})
                self._set_up(box, f"tar -xf {_ARCHIVE} --no-same-owner && rm {_ARCHIVE}")
            box.put(task.files)
            for step in several(task.setup):
                self._set_up(box, step)
        self._before = self._state()

    def _set_up(self, box: Sandbox, step: str | Step) -> None:
        if isinstance(step, Step):
            if fault := self.edit(step):
                raise SetupError(f"Its set-up failed. {fault}")
        elif (ran := box.setup(step)).exit_code:
            raise SetupError(f"Its set-up exited with {ran.exit_code}: {_tail(ran.stderr or ran.stdout)}")

    def edit(self, step: Step) -> str | None:
        """Makes the edit, or says why it cannot be made."""
        box, name = self._box, step.file
        if not (box and name):
            return "An edit needs a file, and a shell."
        if step.new is None:
            box.setup(f"rm -f -- {shlex.quote(name)}")
        elif not step.old:
            box.put({name: step.new})
        elif step.old.encode() in (text := box.read(name) or b""):
            box.put({name: text.replace(step.old.encode(), step.new.encode(), -1 if step.everywhere else 1)})
        else:
            return f"{name} lacks the text to replace." if text else f"There is no {name} to edit."
        return None

    def problems(self, answer: str) -> list[str]:
        """A sentence for each rule that is broken. The state comes first, since a command may change it."""
        changes, found = difference(self._before, self._state(stop=True)), []
        answer = _THINKING.sub("", answer)
        for rule in self._task.checks:
            if rule.state:
                found += verify(changes, rule.state)
            elif rule.answer is not None:
                found += [f"The answer {fault}" for fault in _mismatches(answer, rule.answer, exact=False)]
            elif rule.tool:
                found += _tool_failures(self._services[rule.tool], rule)
            elif rule.command and self._box:
                found += _command_failures(self._box, rule.command, rule)
        return found

    def _state(self, *, stop: bool = False) -> State:
        if not (self._box and any(rule.state for rule in self._task.checks)):
            return State()
        if stop:
            self._box.stop()
        return self._box.snapshot()


@contextmanager
def staged(task: Task, open_sandbox: Opener, timeout: float) -> Iterator[Stage]:
    if task.needs_sandbox:
        with open_sandbox() as box:
            yield Stage(task, box, timeout)
    else:
        yield Stage(task, None, timeout)


def _command_failures(box: Sandbox, command: str, rule: Rule) -> Iterator[str]:
    ran, line = box.check(command, files=rule.files), " ".join(command.split())
    name = f"`{line}`" if len(line) <= 80 else f"`{line[:79]}…`"
    if ran.exit_code:
        said = _tail(ran.stderr or ran.stdout)
        if _cannot_run(box, command, ran):
            raise SetupError(f"The check {name} cannot run in this sandbox: {said}. Fix it, or try --image.")
        yield f"{name} exited with {ran.exit_code}{f': {said}' if said else '.'}"
    elif rule.stdout is not None:
        yield from (
            f"The output of {name} {fault}" for fault in _mismatches(ran.stdout, rule.stdout, exact=True)
        )


def _cannot_run(box: Sandbox, command: str, ran: Result) -> bool:
    """Whether the check is no valid shell, or calls a program that the sandbox lacks. No model can mend that.

    The agent's code can print anything, so each suspicion is put to the shell itself.
    """
    probes = [f'"$0" -n -c {shlex.quote(command)}'] if ran.exit_code == 2 and "eval: " in ran.stderr else []
    for name in () if _BORROWS.search(command) else set(_NOT_FOUND.findall(ran.stderr)):
        if re.search(rf"(?:^|[;&|(])\s*{re.escape(name)}(?![^\s;&|)])", command, re.M):
            probes.append(f"command -v {name}")
    return any(box.check(probe).exit_code for probe in probes)


def _tool_failures(service: Service, rule: Rule) -> Iterator[str]:
    count = sum(
        includes(given, rule.arguments) and rule.status in (None, status) for given, status in service.calls
    )
    is_met = count > 0 if rule.times is None else count == rule.times
    if not is_met:
        wanted = {"arguments": rule.arguments, "status": rule.status}
        how = "".join(
            f", {name} {msgspec.json.encode(each).decode()}" for name, each in wanted.items() if each
        )
        yield f"Calls of {rule.tool}{how}: {count}, not {'1 or more' if rule.times is None else rule.times}."


def _mismatches(text: str, wanted: str | Match, *, exact: bool) -> Iterator[str]:
    match = Match(equals=wanted) if isinstance(wanted, str) else wanted
    plain, fold = (str.strip, str) if exact else (_plain, str.casefold)
    if match.equals is not None and plain(text) != plain(match.equals):
        yield f"is {_tail(text)!r}, not {_tail(match.equals)!r}."
    yield from (f"lacks {part!r}." for part in several(match.contains) if fold(part) not in fold(text))
    yield from (f"contains {part!r}." for part in several(match.lacks) if fold(part) in fold(text))
    if match.matches and not re.search(match.matches, text.strip()):
        yield f"does not match {match.matches}"


def _plain(answer: str) -> str:
    """Case, quotes, emphasis and a full stop are no part of an answer."""
    return answer.lstrip(_DECORATION).rstrip(_DECORATION + ".").casefold()


def _tail(text: str) -> str:
    """Whole words only, so that a secret stays whole for masking or is gone."""
    line = " ".join(text.split())
    return line if len(line) <= 160 else f"…{line[-160:].partition(' ')[2]}"
