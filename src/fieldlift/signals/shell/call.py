"""Decide which reports in an output tell of a failure of the call itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fieldlift.signals.shell.causes import CAUSES, SHELL_CAUSES
from fieldlift.signals.shell.parsing import Step
from fieldlift.signals.shell.programs import PASSIVE, Role, is_script, operands
from fieldlift.signals.shell.shapes import Kind, Report

_ABSENT = ("command_error/path", "command_error/not_found", "command_error/dependency")
# These show data, but do not sign their errors with their name.
_UNSIGNED = {"git", "gh", "glab", "docker", "kubectl", "npm", "pnpm", "jq"}
_TOP_SHELL = re.compile(r"\(eval\)|zsh:|\S*bash: (?:-c|eval)")
_PASSED = re.compile(
    r"^(?:ok\s|PASS\b|OK\b|.{0,40}\b\d++ pass(?:ed|ing)?\b|.{0,20}(?:built in|[Cc]ompiled succ|BUILD SUCC))",
    re.MULTILINE,
)
_COMPLAINT = re.compile(r"\b(?:cannot|can't|could not|failed|error|unable)\b", re.IGNORECASE)
_NO_SUCH_THING = re.compile(r"no upstream configured|no names found|no such remote", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Call:
    command: str
    exit_code: int | None
    text: str
    steps: Sequence[Step]

    def runs(self, *roles: Role) -> bool:
        return any(step.role in roles for step in self.steps)

    def active(self) -> list[Step]:
        """The steps whose output is about their own work, not data that they were asked to show."""
        return [step for step in self.steps if step.role not in PASSIVE]

    def runs_script(self) -> bool:
        return any(
            step.role in (Role.SCRIPT, Role.INLINE) or is_script(step.program) for step in self.active()
        )

    def runs_hooks(self) -> bool:
        return any(s.program == "git" and operands(s.args)[:1] in (["commit"], ["push"]) for s in self.steps)

    def shows_data(self) -> bool:
        return any(step.role in (Role.READ, Role.SEARCH) and not step.filters for step in self.steps)

    def passed(self) -> bool:
        return (self.runs(Role.CHECK) or self.runs_hooks()) and bool(_PASSED.search(self.text))

    def signers(self, report: Report) -> list[Step]:
        name = report.line.partition(":")[0].rpartition("/")[2].lower()
        name = "git" if name in ("fatal", "error") or name.startswith(("conflict", "! [")) else name
        name = "grep" if name == "ugrep" else name  # Some harnesses put it in grep's place.
        return [step for step in self.steps if name == step.program or name in step.wrappers]

    def subjects(self, report: Report) -> list[Step]:
        """The steps that a shell's message names, by their program or an argument."""
        named = {part.strip(" '\"`") for part in report.line.split(":")[1:]}
        named |= {part.rpartition("/")[2].lower() for part in named}
        named -= {"", "0", "1", "2"}
        return [
            step
            for step in self.steps
            if not named.isdisjoint((step.program, *step.wrappers, *step.args))
            or any("*" in arg and arg.rpartition("/")[2].lower() in named for arg in step.args)
        ]

    def from_own_shell(self, report: Report) -> bool:
        return report.kind is Kind.SHELL and bool(_TOP_SHELL.match(report.line) or self.subjects(report))

    def faults(self, reports: Sequence[Report]) -> list[Report]:
        counts = self._hidden if self.exit_code == 0 else self._own
        return [report for report in reports if counts(report) and not self._is_answer(report)]

    def _own(self, report: Report) -> bool:
        """Whether a report comes from this call, and not from a file, log or diff that it shows."""
        if report.kind is Kind.SHELL:
            only_shown = self.shows_data() and not self.active() and self.exit_code in (0, 1)
            return not only_shown or self.from_own_shell(report)
        if report.kind is Kind.SIGNED:
            return bool(self.signers(report)) and bool(
                CAUSES.find(report.line) or _COMPLAINT.search(report.line)
            )
        if self.active() or not self.steps:
            return True
        return report.kind in (Kind.FATAL, Kind.ERROR) and any(s.program in _UNSIGNED for s in self.steps)

    def _hidden(self, report: Report) -> bool:
        """Whether a report outweighs an exit code of 0. It takes a step whose status was lost on the way."""
        if not self._own(report):
            return False
        if report.kind is Kind.SIGNED or self.from_own_shell(report):
            return True
        lost = [step for step in self.active() if not step.decides]
        if report.kind in (Kind.TEST, Kind.DIAGNOSTIC, Kind.TALLY, Kind.MARK, Kind.EPILOGUE):
            return self._hidden_check(report, lost)
        by_git = any(not step.decides for step in self.signers(report))
        if by_git and (report.kind is Kind.FATAL or (CAUSES.find(report.line) and not self.passed())):
            return True
        if self.passed() and not self.runs(Role.INLINE):
            return False
        if report.kind is Kind.SHELL:
            return bool(lost) or not self.shows_data() or "$" in self.command
        if report.kind is Kind.FATAL:
            return bool(lost) or any(s.program in _UNSIGNED and not s.decides for s in self.steps)
        if report.kind is Kind.CRASH:
            return bool(lost) or (self.runs_script() and not self.shows_data())
        return bool(lost)

    def _hidden_check(self, report: Report, lost: list[Step]) -> bool:
        if report.kind is Kind.MARK:
            return not self.passed() and any(
                step.role is Role.CHECK and (not step.decides or is_script(step.program))
                for step in self.steps
            )
        if any(step.role is Role.CHECK for step in lost):
            return True
        # A script fed by a pipe, like a program beside `cat`, is likely showing the result of another run.
        if any(not step.filters for step in lost) and (self.runs(Role.SCRIPT) or not self.shows_data()):
            return True
        # A script may report failure and still exit with 0.
        return report.kind is Kind.TEST and any(
            not step.filters and (step.role is Role.SCRIPT or is_script(step.program))
            for step in self.active()
        )

    def _is_answer(self, report: Report) -> bool:
        """Whether a report is the "no" of a probe."""
        if report.kind is Kind.SHELL:
            askers = [step for step in self.subjects(report) if step.program != "cd"]
            if "no matches found" in report.line:
                return any(s.guarded or (s.quiet and s.role is Role.PROBE) for s in askers)
            cause = SHELL_CAUSES.find(report.line)
            # A probe that does not exist itself, such as `gti status`, asked nothing.
            probes = cause != "command_error/not_found" and any(s.role is Role.PROBE for s in askers)
            is_lookup = any(s.program in ("type", "hash", "command") for s in askers)
            return cause in _ABSENT and (probes or is_lookup or any(s.guarded or s.quiet for s in askers))
        if report.kind in (Kind.SIGNED, Kind.FATAL) and (signers := self.signers(report)):
            cause = CAUSES.find(report.line)
            if any(step.guarded and step.role in PASSIVE for step in signers):
                return cause != "command_error/usage"
            if _NO_SUCH_THING.search(report.line):
                return all(step.role in PASSIVE for step in signers)
            return (cause in _ABSENT or not cause) and any(step.role is Role.PROBE for step in signers)
        if report.kind in (Kind.EXCEPTION, Kind.CRASH, Kind.ERROR, Kind.FATAL) and (active := self.active()):
            provided_for = all(step.guarded and step.role is not Role.CHECK for step in active)
            return provided_for and CAUSES.find(self.text) in _ABSENT
        return False
