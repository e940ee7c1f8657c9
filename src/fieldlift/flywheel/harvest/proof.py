"""Tries a draft in the sandbox: its check must fail at the start, and pass after the session's solution."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from fieldlift.evals import proving
from fieldlift.evals.stage import Opener, SetupError, Stage
from fieldlift.evals.tasks import Task, several
from fieldlift.flywheel.harvest.drafting import Draft
from fieldlift.redact import redacted
from fieldlift.sandbox import SandboxError, difference

_TEST = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|check|verify|repro\w*)(?:$|[/_.-])", re.I)
_BY_PRODUCT = re.compile(r"(?:^|/)(?:\.|__pycache__/|node_modules/|target/|build/|dist/)|\.log$")
_LARGEST_TEST = 100_000  # bytes

_MISSES_CORRECTION = "The check passes even without the last correction, so a model that ignores it can pass."


@dataclass(frozen=True)
class Prover:
    open_sandbox: Opener
    timeout: float

    def proved(self, draft: Draft, archive: str | None) -> tuple[Task, str | None]:
        """The first version that holds, else the best one with its flaws to do. And a remark, if any."""
        best = None
        for version in draft.versions:
            task = replace(version, archive=archive)
            if not (task.checks and task.solution):
                return best or task, None
            try:
                task, flaws = self._tried(task)
            except SandboxError as error:
                return _with_todo(task, f"It could not be tried: {error}"), None
            if not flaws:
                return task, _MISSES_CORRECTION if self._misses_correction(task, draft) else None
            advice = "Give a check that needs the work." if flaws == [proving.IDLE] else draft.advice
            best = best or _with_todo(task, f"{flaws[-1].rstrip('.')}. {advice}")
        return best or draft.versions[0], None

    def _tried(self, task: Task) -> tuple[Task, list[str]]:
        if not task.needs_sandbox:
            return task, list(proving.flaws(task, self.open_sandbox, self.timeout))
        try:
            with self.open_sandbox() as box:
                stage = Stage(task, box, self.timeout)
                before = box.snapshot()
                if problems := proving.perform(stage, several(task.solution)):
                    return task, [f"Its solution fails. {problems[0]}"]
                changes = difference(before, box.snapshot())
                written = list(filter(_is_test, (*changes.added, *changes.modified)))
                tests = {path: box.read(path) for path in {*written, *filter(_is_test, task.files)}}
        except SetupError as error:
            return task, [str(error)]
        if task.checks[0].command and task.checks[0].stdout is None:
            task = _with_tests(task, tests, written)
        if unnamed := _unnamed(task, changes.added):
            task = _with_todo(
                task, f"The check needs {unnamed}, which no message names. Name it in the `instruction`."
            )
        return task, list(proving.flaws(task, self.open_sandbox, self.timeout))

    def _misses_correction(self, task: Task, draft: Draft) -> bool:
        with suppress(SetupError, SandboxError):
            return bool(draft.mistake) and not proving.rehearse(
                task, draft.mistake, self.open_sandbox, self.timeout
            )
        return False


def _is_test(path: str) -> bool:
    return bool(_TEST.search(path)) and not _BY_PRODUCT.search(path)


def _with_tests(task: Task, tests: dict[str, bytes | None], written: list[str]) -> Task:
    """The check brings its own tests, so that a model need not write the same, and cannot weaken them."""
    files = {}
    for path, content in sorted(tests.items()):
        with suppress(UnicodeDecodeError):
            if content and len(content) <= _LARGEST_TEST:
                files[redacted(path)] = redacted(content.decode())
    task = replace(task, checks=(replace(task.checks[0], files=files),))
    if own := [path for path in written if path in files]:
        named = ", ".join(own[:3])
        return _with_todo(
            task, f"The agent wrote the check's {named}. Make sure that any right solution passes."
        )
    return task


def _unnamed(task: Task, added: Sequence[str]) -> str | None:
    """A new file that the check uses, and that another model may well give another name."""
    rule = task.checks[0]
    told = "\n".join([task.instruction, *(each.text for each in task.corrections), *task.files.values()])
    names = (path.rpartition("/")[2] for path in added if path not in rule.files)
    return next(
        (name for name in names if name in re.split(r"[^\w.-]", rule.command or "") and name not in told),
        None,
    )


def _with_todo(task: Task, todo: str) -> Task:
    return replace(task, todo=(*several(task.todo), redacted(todo)))
