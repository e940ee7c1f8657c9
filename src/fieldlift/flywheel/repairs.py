"""Which later commands fixed a failed one.

The next command that passes is usually only a look around. So a fix needs a retry: a later command that does
the same job, and no longer meets the error. The fix is whatever made the difference between the two.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from fieldlift.flywheel import deeds
from fieldlift.session import Session
from fieldlift.signals import Labels
from fieldlift.signals.runs import Run, runs
from fieldlift.signals.shell import PASSIVE, Role, Step, evidence, steps

MISSING = ("dependency", "not_found")  # the causes that an install puts right

_REACH = 12  # commands after a failure in which its retry may come
_SAME_JOB = 0.75  # the share of a step's words that its retry repeats
_SAME_WORD = 0.72
_GROWTH = 200  # characters; a retry that is so much longer is mostly other work
_FLAG = 0.3  # what a flag counts for, beside another word


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SETTING = _words("cd pushd popd export set unset source . echo printf sleep true")
# These change no file of the work, but can still clear the way for a command.
_CLEARING, _GIT_CLEARING = _words("chown kill pkill killall cd export unset"), _words("add fetch worktree")
_INSTALLING = _words("install i ci add get sync tidy download")
_REHEARSING = _words("--dry-run --help --version")
_LOOKING = _words("list info search show version view graph")
_COMMON = _words("the not error file found for and such run test tests failed src")
_WRITES = re.compile(r"\b(?:cat|echo|printf)\b[^\n|;&]{0,300}?(?<![\d>])>>? ?(?!/dev/)[\w./~\"'$]")
_NAME = re.compile(r"[^\W\d_]{3,}")


@dataclass(frozen=True)
class Fix:
    failed: Run
    error: str
    runs: list[Run]
    retry: Run | None


@dataclass
class _Try:
    """A run, read only as far as is needed."""

    run: Run
    edits: int  # files that the agent had changed by then, with tools other than the shell

    @property
    def command(self) -> str:
        return self.run.call.command or ""

    @cached_property
    def steps(self) -> list[Step]:
        return list(steps(self.command)[:30])

    @cached_property
    def jobs(self) -> list[Step]:
        """Without the steps that only set the scene or trim the output."""
        return [step for step in self.steps if step.program not in _SETTING] or self.steps

    @cached_property
    def changes(self) -> bool:
        """Whether it could have put something right, unlike a look around."""
        return any(map(_changes, self.jobs)) or bool(_WRITES.search(self.command))

    @cached_property
    def error(self) -> str:
        return evidence(self.run.result.output) if self.run.failed else ""

    @cached_property
    def culprit(self) -> Step:
        """The step that the error names, else the first that does real work."""
        named = _names(self.error)
        return max(
            self.jobs,
            key=lambda step: (
                step.program in named or not named.isdisjoint(_names(" ".join(step.args)[:200])),
                step.role not in PASSIVE,
                not step.filters,
            ),
        )


def fixes(session: Session, labels: Labels) -> Iterator[Fix]:
    """An error that came back before it was fixed counts once."""
    for tries in _by_agent(session, labels):
        seen = set()
        for place, each in enumerate(tries):
            if not (each.run.failed and each.steps) or each.error.isdigit():
                continue
            if fix := _fix(each, tries[place + 1 : place + 1 + _REACH]):
                if (mark := (fix.error, fix.runs[-1].call.key)) not in seen:
                    yield fix
                seen.add(mark)


def _by_agent(session: Session, labels: Labels) -> list[list[_Try]]:
    ran = {run.call.key: run for run in runs(session, labels)}
    found, edits = defaultdict(list), 0
    for key, call in session.calls.items():
        if key in ran and call.command:
            found[call.agent].append(_Try(ran[key], edits))
        elif call.command is None and deeds.changes(call):
            edits += 1
    return list(found.values())


def _fix(failed: _Try, later: Sequence[_Try]) -> Fix | None:
    is_check = failed.run.verdict == "check_failed"
    for place, retry in enumerate(later):
        if not _repeats(failed, retry):
            continue
        between = later[:place]
        edited = retry.edits > failed.edits
        if is_check and (edited or any("<<" in each.command for each in (*between, retry))):
            return None  # writing the code is the work itself, and no repair
        changes = [each for each in between if each.changes and not each.run.failed]
        remedies = [each for each in changes if _answers(each, failed)]
        reworded = wording(retry.command) != wording(failed.command)
        if retry.run.failed:
            got_further = retry.run.verdict == "check_failed" or bool(remedies)
            if is_check or not got_further or retry.error == failed.error:
                continue
        if is_check:  # one that passes once it is narrowed has not been fixed
            reworded = any(_changes(step) and step not in failed.steps for step in retry.jobs[:-1])
        if reworded and len(retry.command) > 2 * len(failed.command) + _GROWTH:
            return None
        if not (remedies or reworded or edited):
            remedies = changes[-1:]
        found = [each.run for each in remedies[-3:]] + [retry.run] * reworded
        return Fix(failed.run, failed.error, found, retry.run) if found else None
    # With no retry, only installing the very thing that was missing is a sure fix.
    for each in later[:3] if failed.run.cause in MISSING else ():
        if not each.run.failed and _installs(each) and _mentions(each, failed):
            return Fix(failed.run, failed.error, [each.run], None)
    return None


def _repeats(failed: _Try, later: _Try) -> bool:
    if later.run.verdict == "benign" and failed.culprit.role is not Role.SEARCH:
        return False
    if failed.culprit.role is Role.INLINE and not _overlap(failed.command, later.command):
        return False
    return any(_same_program(failed, step) and _same_operands(failed, step) for step in later.jobs)


def _same_program(failed: _Try, step: Step) -> bool:
    old, added = failed.culprit, set(step.args) - set(failed.culprit.args)
    if _rehearses(step) and not _rehearses(old):
        return False
    if _alike(old.program, step.program):
        return True
    if (
        old.role is step.role
        and step.role not in PASSIVE
        and any(_alike(old.program, arg) for arg in step.args[:1])
    ):
        return True  # the same script, given to its interpreter
    # A program that is missing may give way to another of its kind, on the same operands.
    is_missing = failed.run.cause in MISSING and old.program in failed.error
    if step.role in PASSIVE:
        is_kin = old.role is step.role and not any(map(str.isalpha, added))
    else:
        is_kin = not added & (_INSTALLING | _LOOKING)
    return is_missing and is_kin and bool(set(old.args) & set(step.args))


def _same_operands(failed: _Try, step: Step) -> bool:
    old = failed.culprit
    weights = {word: _FLAG if word.startswith("-") else 1 for word in old.args[:20]}
    kept = {word for word in weights if any(_alike(word, other) for other in step.args[:40])}
    verb = next(iter(old.args), "")
    if verb.isalpha() and verb not in kept:
        return False
    # A word that the error rejects is expected to go, if the rest says that this is the same job.
    rejected = next((word for word in weights if word not in kept and word in failed.error), None)
    same = sum(weight for word, weight in weights.items() if word in step.args)
    if rejected and (failed.run.cause == "usage" or (same >= 1 and old.role is not Role.READ)):
        weights[rejected] = 0
    return 1 + sum(weights[word] for word in kept) >= _SAME_JOB * (1 + sum(weights.values()))


def _alike(one: str, other: str) -> bool:
    """The same word but for a slip, or the same file in another folder."""
    if " " in one or max(len(one), len(other)) > 300:
        return _overlap(one, other) and _overlap(other, one, 0.3)
    one, other = (word.rstrip("/").rpartition("/")[2].lower() for word in (one, other))
    if sorted(one) == sorted(other):
        return True
    one, other = (word.rpartition(".")[0] or word for word in (one, other))
    return SequenceMatcher(None, one, other).ratio() >= _SAME_WORD


def _overlap(one: str, other: str, share: float = 0.6) -> bool:
    ours, theirs = (set(re.findall(r"\w+", text[:4000])) for text in (one, other))
    return len(ours & theirs) >= share * len(ours)


def wording(command: str) -> str:
    """The command without what only trims its output."""
    return " ".join(re.sub(r"2>&1|\| *(?:head|tail)\b[-\w ]*", "", command).split())


def _rehearses(step: Step) -> bool:
    return not _REHEARSING.isdisjoint(step.args) or (step.program == "make" and "-n" in step.args)


def _changes(step: Step) -> bool:
    """A script may write files too, but nothing says that it was run as a remedy."""
    is_looking = step.role is Role.OTHER and not _LOOKING.isdisjoint(step.args[:2])
    if is_looking or _rehearses(step) or step.role in (Role.SCRIPT, Role.INLINE):
        return False
    is_build = step.role is Role.CHECK and "build" in step.args[:2]
    clears = (
        not _GIT_CLEARING.isdisjoint(step.args[:3]) if step.program == "git" else step.program in _CLEARING
    )
    return is_build or clears or deeds.writes(step)


def _answers(change: _Try, failed: _Try) -> bool:
    return _installs(change) if failed.run.cause in MISSING else _mentions(change, failed)


def _installs(each: _Try) -> bool:
    return any(s.role is Role.OTHER and not _INSTALLING.isdisjoint(s.args[:3]) for s in each.jobs)


def _mentions(change: _Try, failed: _Try) -> bool:
    """Whether it acts on something that the error names."""
    ours = _names(" ".join(arg.rpartition("/")[2] for step in change.jobs for arg in step.args[:20]))
    written = _WRITES.search(change.command)
    ours |= _names(change.command[written.end() - 1 :].split()[0].rpartition("/")[2]) if written else set()
    return any(name in word for name in _names(failed.error) for word in ours)


def _names(text: str) -> set[str]:
    return set(_NAME.findall(text[:1000].lower())) - _COMMON


def programs(command: str) -> list[str]:
    """The programs that do a command's work, each once."""
    return list(dict.fromkeys(step.program for step in working_steps(command)))


def working_steps(command: str) -> list[Step]:
    """The steps that do a command's work: neither `cd` nor what it is piped through."""
    return [step for step in steps(command) if step.program not in _SETTING and not step.filters]
