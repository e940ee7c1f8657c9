"""Weigh the command, the exit code and the output's reports into one verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fieldlift.signals.shell._causes import CAUSES, NOT_STARTED, SHELL_CAUSES
from fieldlift.signals.shell._clip import clip
from fieldlift.signals.shell._parse import Step, steps
from fieldlift.signals.shell._programs import Role, operands
from fieldlift.signals.shell._reports import Kind, Report, reports

NAME = "rules/1"

# Above the store's limit, so that stored output, which masking may lengthen, is judged whole.
_LONGEST = 4000
_PASSIVE = (Role.PLAIN, Role.SEARCH, Role.PROBE)
_CHECK_KINDS = (Kind.TEST, Kind.DIAGNOSTIC, Kind.SUMMARY)
_ABSENT = ("command_error/path", "command_error/not_found", "command_error/dependency")
_SIGNALS = {129, 130, 137, 143, 144, -1, -2, -9, -15}
_TIMED_OUT = re.compile(
    r"^.{0,40}(?:command (?:timed out|exceeded)|timed out after|exceeding timeout)", re.I | re.M
)
_PASSED = re.compile(
    r"^(?:ok\s|PASS\b|OK\b|.{0,40}\b\d++ (?:passed|passing|pass)\b|.{0,20}(?:built in|Compiled successfully|BUILD SUCC))",
    re.M,
)
_EMPTY_ANSWER = re.compile(
    r"no (?:open )?pull requests|no checks reported|no upstream configured|not running", re.I
)
_ON_PURPOSE = re.compile(
    r"should (?:fail|error|be rejected|reject|refuse)|expect(?:ed|ing)?:? (?:an? |to )?(?:error|fail|exit|non-?zero)"
    r"|non-?existent|does-?not-?exist|bogus",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Verdict:
    """`ok`, `benign`, `check_failed`, `command_error` or `environment`. Only the last two have a cause."""

    verdict: str
    cause: str | None = None


def judge(command: str, exit_code: int | None, output: str) -> Verdict:
    """Judge a call that ran. An `exit_code` of None means that it was flagged as an error without one."""
    text = clip(output, _LONGEST)
    found = reports(text)
    if exit_code == 0 and not found:
        return Verdict("ok")
    call = _Call(command, exit_code, text, steps(command))
    faults = [report for report in found if call.owns(report) and not call.is_answer(report)]
    label = call.hidden_failure(faults) if exit_code == 0 else call.failure(faults)
    return Verdict(*label.split("/"))


def evidence(output: str) -> str:
    """The one line that best shows why a call failed."""
    text = clip(output, _LONGEST)
    if found := [r for r in reports(text) if r.kind is not Kind.SIGNED or CAUSES.find(r.line)]:
        kind = min(report.kind for report in found)
        lines = [report.line for report in found if report.kind is kind]
        # The last of chained exceptions is the one that ended the program.
        return lines[-1] if kind is Kind.EXCEPTION else next((x for x in lines if CAUSES.find(x)), lines[0])
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    return clip(next((line for line in lines if CAUSES.find(line)), lines[-1]), 300).replace("\n", " ")


@dataclass(frozen=True, slots=True)
class _Call:
    command: str
    exit_code: int | None
    text: str
    steps: Sequence[Step]

    def runs(self, *roles: Role) -> bool:
        return any(step.role in roles for step in self.steps)

    def active(self) -> list[Step]:
        """The steps whose output is about their own work, not data that they were asked to show."""
        return [step for step in self.steps if step.role not in _PASSIVE]

    def hooks(self) -> bool:
        return any(s.program == "git" and operands(s.args)[:1] in (["commit"], ["push"]) for s in self.steps)

    def signers(self, report: Report) -> list[Step]:
        name = (
            "git" if report.kind is Kind.FATAL else report.line.partition(":")[0].rpartition("/")[2].lower()
        )
        return [step for step in self.steps if name == step.program or name in step.wrappers]

    def subjects(self, report: Report) -> list[Step]:
        """The steps that a shell's message names, by their program or an argument."""
        named = {part.strip(" '\"`") for part in report.line.split(":")[1:]}
        named |= {part.rpartition("/")[2].lower() for part in named}
        return [
            step for step in self.steps if not named.isdisjoint((step.program, *step.wrappers, *step.args))
        ]

    def owns(self, report: Report) -> bool:
        """Whether a report comes from this call, and not from a file, log or diff that it shows."""
        if report.kind is Kind.SIGNED:
            signed = bool(self.signers(report)) and "warning" not in report.line.lower()
            return signed and (
                self.exit_code != 0 or bool(CAUSES.find(report.line)) or "cannot" in report.line
            )
        if report.kind is Kind.SHELL:
            at_top = report.line.startswith(("(eval)", "zsh:", "bash: -c", "bash: eval", "/bin/bash: eval"))
            return self.exit_code != 0 or at_top or bool(self.subjects(report)) or self.status_lost()
        if report.kind in (Kind.FATAL, Kind.ERROR) and not self.active():
            speakers = [s for s in self.steps if s.program in ("git", "gh", "docker", "kubectl", "npm")]
            return bool(speakers) and (report.kind is Kind.FATAL or self.exit_code != 0)
        return bool(self.active()) or not self.steps

    def is_answer(self, report: Report) -> bool:
        """Whether a report is the "no" of a probe."""
        if report.kind is Kind.SHELL:
            askers = self.subjects(report)
            if "no matches found" in report.line:
                return any(s.guarded or (s.quiet and s.role is Role.PROBE) for s in askers)
            absent = SHELL_CAUSES.find(report.line) in _ABSENT
            return absent and any(
                s.guarded or s.quiet or s.role is Role.PROBE for s in askers if s.program != "cd"
            )
        if report.kind in (Kind.SIGNED, Kind.FATAL):
            cause = CAUSES.find(report.line)
            signers = self.signers(report)
            if any(step.guarded and step.role in _PASSIVE and step.program != "cd" for step in signers):
                return cause != "command_error/usage"
            return (cause in _ABSENT or not cause) and any(step.role is Role.PROBE for step in signers)
        return False

    def status_lost(self) -> bool:
        return any(not step.decides for step in self.active())

    def hidden_failure(self, faults: list[Report]) -> str:
        """The verdict on exit 0."""
        lost = self.status_lost()
        checks = self.runs(Role.CHECK)
        scripts = self.runs(Role.SCRIPT, Role.INLINE)
        passed = checks and _PASSED.search(self.text)

        def counts(report: Report) -> bool:
            if report.kind is Kind.TEST:
                return checks or scripts or lost
            if report.kind in _CHECK_KINDS:
                return lost
            if report.kind in (Kind.SHELL, Kind.SIGNED):
                return True
            if report.kind is Kind.FATAL:
                return not passed and (
                    lost or not self.active() or any(not s.decides for s in self.signers(report))
                )
            return not passed and (lost or (scripts and report.kind is Kind.CRASH))

        faults = [report for report in faults if counts(report)]
        return self.explain(faults, "ok") if faults else "ok"

    def failure(self, faults: list[Report]) -> str:
        """The verdict on any other exit."""
        if self.exit_code in (124, None, *_SIGNALS) and _TIMED_OUT.search(self.text):
            return "environment/timeout"
        if self.exit_code == 124 or self.exit_code in _SIGNALS:
            return "environment/timeout" if self.exit_code == 124 else "environment/killed"
        if not faults and self.answered_no():
            return "benign"
        return self.explain(faults, "benign")

    def answered_no(self) -> bool:
        deciders = [step for step in self.steps if step.decides]
        if self.exit_code == 141 or (not self.active() and _EMPTY_ANSWER.search(self.text)):
            return True

        def answers(step: Step) -> bool:
            if step.role is Role.SEARCH and self.exit_code in (1, 123, None):
                return True
            return step.role is Role.PROBE or (step.quiet and step.role is not Role.CHECK)

        if deciders and answers(deciders[-1]):
            return True
        silent = not self.text.strip() or all(step.role in _PASSIVE for step in deciders)
        return silent and any(map(answers, deciders))

    def explain(self, faults: list[Report], intended: str) -> str:
        """The verdict on a call that failed; `intended` if the failure was provoked."""
        checked = any(report.kind in _CHECK_KINDS for report in faults)
        for report in faults:
            if report.kind is Kind.SHELL and (
                not checked or self.subjects(report) or "(eval)" in report.line
            ):
                return SHELL_CAUSES.find(report.line) or "command_error/other"
        checks = self.runs(Role.CHECK)
        if any(report.kind in (Kind.TEST, Kind.DIAGNOSTIC) for report in faults) and (
            checks or self.hooks() or self.runs(Role.SCRIPT, Role.INLINE) or not CAUSES.find(self.text)
        ):
            return NOT_STARTED.find(self.text) or "check_failed"
        if not checks and _ON_PURPOSE.search(self.command[:_LONGEST]):
            return intended
        said = "\n".join(report.line for report in faults)
        if any(report.kind in (Kind.EXCEPTION, Kind.CRASH) for report in faults):
            return self.crash(said)
        cause = CAUSES.find(said)
        if checks and not cause:
            return NOT_STARTED.find(self.text) or ("check_failed" if checked else self.unexplained_check())
        if checked and self.hooks():
            return "check_failed"
        if self.exit_code in (126, 127) and not cause:
            return "command_error/permission" if self.exit_code == 126 else "command_error/not_found"
        fallback = "command_error/script" if self.runs(Role.INLINE) else "command_error/other"
        return cause or CAUSES.find(self.text) or fallback

    def unexplained_check(self) -> str:
        cause = CAUSES.find(self.text)
        brief = self.text.count("\n") < 6
        return cause if cause and (brief or cause == "environment/network") else "check_failed"

    def crash(self, said: str) -> str:
        cause = CAUSES.find(said)
        if cause and (cause.startswith("environment") or cause in (*_ABSENT, "command_error/permission")):
            return cause
        if self.runs(Role.CHECK) and not self.runs(Role.INLINE):
            return "check_failed"
        if self.runs(Role.INLINE, Role.SCRIPT):
            return "command_error/script"
        return cause or "command_error/other"
