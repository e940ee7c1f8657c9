"""A session's files and changes, moved to the sandbox's folder. No path here is ever opened."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from fieldlift.errors import InputError
from fieldlift.evals.tasks import Step
from fieldlift.flywheel import deeds
from fieldlift.flywheel.harvest import reads
from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.sandbox import WORK, work_path
from fieldlift.session import ToolCall
from fieldlift.signals import shell

_CD = re.compile(r"\s*cd (/[\w./-]+) ?(?:&&|;|\n)")
_GOES_HOME = re.compile(rf"""\A\s*cd ["']?{WORK}/?["']? *(?:&&|;|\n)\s*""")
_HOME = re.compile(r"\A/(?:home|Users)/[^/]+(?=/)")
_DRIVE = re.compile(r"\A([A-Za-z]):(?=/)")
_NAME = re.compile(r"[\w.-]+")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(?:ba|z)?sh")
# These act on the world beyond the folder, which a task must not repeat.
_OUTWARD = {"gh", "glab", "ssh", "scp", "docker", "podman", "kubectl", "helm", "terraform", "aws", "gcloud"}
_OUTWARD_VERBS = {"push", "pull", "fetch", "commit", "rebase", "merge", "publish", "deploy", "upload"}
_TAKE_PATHS = {"cd", "ls", "mkdir", "rmdir", "rm", "cp", "mv", "ln", "touch", "chmod"}


class Replay:
    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes, session = outcomes, outcomes.session
        entered = Counter(m[1] for call in session.calls.values() if (m := _CD.match(call.command or "")))
        folder = (session.header.folder or next(iter(dict(entered.most_common(1))), "")).rstrip("/\\")
        spellings = "|".join(map(re.escape, _spellings(folder)))
        self._folder = re.compile(rf"(?<![\w./-])(?:{spellings})(?![\w-]|\.\w)") if len(folder) > 1 else None

    def text(self, text: str) -> str:
        return self._folder.sub(WORK, text) if self._folder else text

    def command(self, command: str) -> str:
        return _GOES_HOME.sub("", self.text(command)).strip()

    def path(self, logged: str) -> str | None:
        """The path relative to the working folder, or None if it lies elsewhere."""
        path = self.text(logged).replace("\\", "/")
        try:
            return None if re.match(r"~|\w:", path) else work_path(path)
        except InputError:
            return None

    def steps(self, calls: Iterable[ToolCall]) -> Iterator[str | Step]:
        """What these calls did to the files. Looking around, and whatever went wrong, is left out."""
        for call in filter(self._took_effect, calls):
            if (command := self.command(call.command or "")) and not _is_outward(command):
                # Only some agents' shells stay in a folder from one call to the next.
                moves = any(program.program == "cd" for program in shell.steps(command))
                yield f"(\n{command}\n)" if moves else command
            for edit in deeds.edits(call) if call.command is None else ():
                if path := self.path(edit.file or ""):
                    old, new = (text and self.text(text) for text in (edit.old, edit.new))
                    yield replace(edit, file=path, old=old, new=new)

    def files(self, calls: Iterable[ToolCall]) -> dict[str, str]:
        """The files that these calls showed whole, before any of them could have changed one."""
        found: dict[str, str] = {}
        touched: set[str] = set()
        for call in calls:
            if self._took_effect(call):
                touched |= _names_in(call)
            elif (shown := self._shown(call)) and (path := self.path(shown[0])):
                clashes = (f"{path}/".startswith(f"{old}/") or old.startswith(f"{path}/") for old in found)
                if not (any(clashes) or touched.issuperset(_NAME.findall(path.rpartition("/")[2]))):
                    found[path] = self.text(shown[1].removesuffix("\n") + "\n")
        return found

    def _took_effect(self, call: ToolCall) -> bool:
        result = self._outcomes.session.results.get(call.key)
        label = self._outcomes.labels.get(result.key) if result else None
        # A change is often followed by a test in the same call, and stands if that fails.
        ran = not self._outcomes.failed(call) or bool(
            label and label.tags in (("check_failed",), ("benign",))
        )
        return ran and not (result and result.status == "running") and deeds.changes(call)

    def _shown(self, call: ToolCall) -> tuple[str, str] | None:
        result = self._outcomes.session.results.get(call.key)
        if not (result and result.output) or self._outcomes.failed(call) or deeds.CUT in result.output:
            return None
        if call.command:
            return reads.by_command(self.command(call.command), result.output)
        return reads.by_tool(call, result.output)


def _spellings(folder: str) -> set[str]:
    """A shell may also write a folder from `~` or, on Windows, from `/c`."""
    slashed = folder.replace("\\", "/")
    return {folder, slashed, _HOME.sub("~", slashed), _DRIVE.sub(lambda m: f"/{m[1].lower()}", slashed)}


def _names_in(call: ToolCall) -> set[str]:
    """The names of the files that a call may have changed. Running a script does not change the script."""
    texts = [call.command or deeds.path_of(call), *(edit.file for edit in deeds.edits(call))]
    named = Counter(_NAME.findall(" ".join(filter(None, texts))))
    for step in shell.steps(call.command or ""):
        if step.role is shell.Role.SCRIPT:
            script = step.args[0] if step.args and _INTERPRETER.fullmatch(step.program) else step.program
            named[script.rpartition("/")[2]] -= 1
    return set(+named)


def _is_outward(command: str) -> bool:
    # In `mkdir deploy` the word is a folder's name.
    steps = [step for step in shell.steps(command) if step.program not in _TAKE_PATHS]
    return any(step.program in _OUTWARD or not _OUTWARD_VERBS.isdisjoint(step.args[:2]) for step in steps)
