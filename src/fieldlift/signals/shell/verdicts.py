"""Weigh the command, the exit code and the output's reports into one verdict."""

import re
from itertools import pairwise

from msgspec import Struct

from fieldlift.signals.shell.call import Call
from fieldlift.signals.shell.causes import CAUSES, EXIT_CAUSES, FIRM_CAUSES, NOT_STARTED, SHELL_CAUSES
from fieldlift.signals.shell.clipping import clip
from fieldlift.signals.shell.parsing import Step, steps
from fieldlift.signals.shell.programs import PASSIVE, Role, is_script
from fieldlift.signals.shell.shapes import Kind, Report, reports

NAME = "rules/2"

# Above the store's limit, so that stored output, which masking may lengthen, is judged whole.
_LONGEST = 4000
_SIGNALS = {130, 137, 143, 144, -1, -2, -9, -15}
_SHELL_EXITS = {126: "command_error/permission", 127: "command_error/not_found"}
_TIMED_OUT = re.compile(
    r"^.{0,40}(?:command (?:timed out|exceeded|has no new output)|exceeding timeout)", re.I | re.M
)
_SERVES = {"dev", "start", "serve", "watch", "preview", "runserver", "-f", "--follow", "--watch"}
_EMPTY_ANSWER = re.compile(
    r"no (?:open )?pull requests|no checks reported|still in progress|no upstream conf", re.I
)
_ON_PURPOSE = re.compile(
    r"should (?:fail|error|be re[jf]|reject|refuse)|expect(?:ed|ing)?:? (?:an? |to )?(?:error|fail|exit)"
    r"|non-?existent|does-?not-?exist|no-such-|bogus",
    re.I,
)
_HOOKS = re.compile(r"husky|lefthook|lint-staged|pre-commit|pre-push|commit-msg")
_EDITS_FILES = re.compile(r"\.write(?:_text)?\(|writeFileSync\(")
_FRAME = re.compile(r'^ *+File "([^"\n]{1,300}+)", line \d', re.M)
_LIBRARY = re.compile(r"^<|site-packages|dist-packages|[/\\][Ll]ib[/\\](?:python|[\w\\]++\.py)")
_BUG = re.compile(r"^(?:Syntax|Indentation|Name|UnboundLocal|Attribute|Type|Index|Key|Import)Error", re.M)
_REF = re.compile(r"ambiguous argument '(?:[^']*(?:\w\.\.|HEAD|origin/)|v\d|[0-9a-f]{7,40}'|[\w-]++')")
_NO_PROGRAM = re.compile(r'Command "[^"\n]{1,80}+" not found')


class Verdict(Struct, frozen=True):
    """`ok`, `benign`, `check_failed`, `command_error` or `environment`. Only the last two have a cause."""

    verdict: str
    cause: str | None = None


def judge(command: str, exit_code: int | None, output: str) -> Verdict:
    """Judge a call that ran. An `exit_code` of None means that it was flagged as an error without one."""
    text = clip(output, _LONGEST)
    found = reports(text)
    if exit_code == 0 and not found and "$?" not in command:
        return Verdict("ok")
    call = Call(command, exit_code, text, steps(command))
    faults = call.faults(found)
    if exit_code == 0:
        label = _explain(call, faults) if faults or _echoed_failure(call) else "ok"
    else:
        label = _stopped(call) or ("benign" if not faults and _answered_no(call) else _explain(call, faults))
    return Verdict(*label.split("/"))


def evidence(output: str) -> str:
    """The one line that best shows why a call failed."""
    text = clip(output, _LONGEST)
    found = [r for r in reports(text) if r.kind is not Kind.SIGNED or CAUSES.find(r.line)]
    kind = min((report.kind for report in found), default=Kind.EPILOGUE)
    lines = [report.line for report in found if report.kind is kind]
    if kind is Kind.EXCEPTION:
        return lines[-1]  # The last of chained exceptions is the one that ended the program.
    if kind < Kind.CRASH:
        return next((line for line in lines if FIRM_CAUSES.find(line) or len(line) > 20), lines[0])
    rest = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    named = (line for table in (FIRM_CAUSES, CAUSES) for line in rest if table.find(line))
    return clip(next(named, lines[-1] if lines else rest[-1]), 300).replace("\n", " ")


def _echoed_failure(call: Call) -> bool:
    """Whether `check; echo "exit $?"` printed a code other than 0."""
    for check, echo in pairwise(call.steps[:50]):
        if check.role is Role.CHECK and echo.program == "echo":
            before, code, _ = " ".join(echo.args).partition("$?")
            if code and re.search(rf"^{re.escape(before[:100])}[1-9]\d{{0,2}}\b(?! \w)", call.text, re.M):
                return True
    return False


def _stopped(call: Call) -> str | None:
    """The verdict on a call that a time limit or a signal ended."""
    if call.exit_code == 124:
        # `timeout 5 npm run dev` is meant to end this way.
        meant = any("timeout" in s.wrappers and not _SERVES.isdisjoint(s.args) for s in call.steps)
        return "benign" if meant else "environment/timeout"
    if (call.exit_code in (None, *_SIGNALS) or not call.shows_data()) and _TIMED_OUT.search(call.text):
        return "environment/timeout"
    if call.exit_code in _SIGNALS:
        return "environment/sandbox" if "failed in sandbox" in call.text else "environment/killed"
    return None


def _answered_no(call: Call) -> bool:
    """Whether a non-zero exit with no report of failure is some step's way of saying no."""
    if call.exit_code == 141:  # A pipe's reader, such as `head`, had seen enough.
        return True

    def answers(step: Step) -> bool:
        if step.role is Role.SEARCH and call.exit_code in (1, 123, None):
            return True
        if step.role is Role.INLINE:
            return step.quiet and len(" ".join(step.args)) < 60  # Such as `python -c "import x"`.
        tries = step.quiet and step.role not in (Role.CHECK, Role.SCRIPT)
        return tries or step.role is Role.PROBE or "--help" in step.args

    if not call.active():
        return any(map(answers, call.steps)) or bool(_EMPTY_ANSWER.search(call.text))
    deciders = [step for step in call.steps if step.decides]
    if deciders and answers(deciders[-1]):
        return not FIRM_CAUSES.find(call.text) or all(step.role in PASSIVE for step in deciders)
    silent = not call.text.strip() or all(step.role in PASSIVE for step in deciders) or call.passed()
    return silent and any(map(answers, deciders))


def _explain(call: Call, faults: list[Report]) -> str:
    """The verdict on a call that failed. The first reading that fits wins."""
    kinds = {report.kind for report in faults}
    said = "\n".join(report.line for report in faults if report.kind is not Kind.EPILOGUE)
    return (
        _shell_error(call, faults, kinds)
        or _findings(call, kinds, said)
        or _hook(call, kinds, said)
        or _provoked(call, kinds)
        or _crash(call, kinds, said)
        or _unread_check(call, faults, said)
        or _tool_error(call, said)
    )


def _shell_error(call: Call, faults: list[Report], kinds: set[Kind]) -> str | None:
    tested = bool(kinds & {Kind.TEST, Kind.DIAGNOSTIC})
    lines = [r.line for r in faults if r.kind is Kind.SHELL and (not tested or call.from_own_shell(r))]
    cause = SHELL_CAUSES.find("\n".join(lines))
    if cause == "command_error/not_found":
        if any(f"`{line.rpartition(' ')[2]}`" in call.command for line in lines):
            return "command_error/syntax"  # Backticks inside double quotes ran as a command.
        if "node_modules missing" in call.text:
            return "command_error/dependency"
    return cause


def _findings(call: Call, kinds: set[Kind], said: str) -> str | None:
    """A test, lint, type-check, build or hook reported problems."""
    checks = call.runs(Role.CHECK) or call.runs_hooks()
    lone_crash = call.runs(Role.INLINE) and Kind.CRASH in kinds and said.count("\n") < 2
    if lone_crash and "AssertionError" in said and _EDITS_FILES.search(call.command):
        return "command_error/script"  # The assertion guards an edit and tests nothing.
    only_inline = {step.role for step in call.active()} == {Role.INLINE}
    if only_inline and Kind.DIAGNOSTIC in kinds and Kind.TEST not in kinds:
        return "command_error/script"  # The script itself did not compile.
    if kinds & {Kind.TEST, Kind.DIAGNOSTIC} and (checks or not FIRM_CAUSES.find(said)):
        unready = FIRM_CAUSES.find(call.text) if "[setup failed]" in said else None
        return NOT_STARTED.find(call.text) or unready or "check_failed"
    if Kind.TALLY in kinds or (Kind.MARK in kinds and (checks or call.runs_script())):
        return NOT_STARTED.find(call.text) or FIRM_CAUSES.find(said) or "check_failed"
    return None


def _hook(call: Call, kinds: set[Kind], said: str) -> str | None:
    """A hook stopped a commit or push in words of its own."""
    if not call.runs_hooks() or FIRM_CAUSES.find(call.text) or "refspec" in said:
        return None
    # A push that fails with no word from the remote was stopped on this side.
    stopped = "failed to push" in said or Kind.EPILOGUE in kinds
    return "check_failed" if stopped or (not CAUSES.find(said) and _HOOKS.search(call.text)) else None


def _provoked(call: Call, kinds: set[Kind]) -> str | None:
    """The agent fed a program bad input to see it refused."""
    tries_program = call.runs(Role.SCRIPT, Role.OTHER) and not call.runs(Role.CHECK) and not call.runs_hooks()
    words = " ".join(a for step in call.steps for a in step.args if step.program == "echo" or " " not in a)
    watches_status = call.runs(Role.SCRIPT) and "$?" in call.command and kinds <= {Kind.ERROR, Kind.EPILOGUE}
    if tries_program and (watches_status or _ON_PURPOSE.search(words)):
        return "ok" if call.exit_code == 0 else "benign"
    return None


def _crash(call: Call, kinds: set[Kind], said: str) -> str | None:
    """A script ended in an exception: its own mistake, the project's, or the world's."""
    inline_failed = call.runs(Role.INLINE) and Kind.ERROR in kinds and not call.runs(Role.OTHER, Role.CHECK)
    if not (call.runs_script() and (inline_failed or kinds & {Kind.EXCEPTION, Kind.CRASH})):
        return None
    cause = FIRM_CAUSES.find(said or call.text)
    if cause and cause != "command_error/usage":
        return cause
    frames = _FRAME.findall(call.text)
    in_project = bool(frames) and frames[-1] != frames[0] and not _LIBRARY.search(frames[-1])
    if in_project and (_BUG.search(said) or call.runs(Role.CHECK)):
        return "check_failed"
    named_check = any(s.role is Role.CHECK and is_script(s.program) for s in call.steps)
    return "check_failed" if named_check and not _BUG.search(said) else "command_error/script"


def _unread_check(call: Call, faults: list[Report], said: str) -> str | None:
    """A check failed without a report in a known shape: it could not start, or it has wording of its own."""
    suspects = [step for step in call.steps if step.decides or call.exit_code == 0 or faults]
    if not any(step.role is Role.CHECK for step in suspects):
        return None
    signers = [s for r in faults if r.kind in (Kind.SIGNED, Kind.FATAL) for s in call.signers(r)]
    if signers and (CAUSES.find(said) or any(step.role is not Role.CHECK for step in signers)):
        return None
    if _NO_PROGRAM.search(call.text):
        return "command_error/not_found"
    cause = NOT_STARTED.find(call.text) or FIRM_CAUSES.find(said)
    brief = call.text.count("\n") < 12 or suspects[-1].role is not Role.CHECK
    if not cause and not any(report.kind is Kind.EXCEPTION for report in faults):
        # A long output holds stray phrases, so only a lost network is believed there.
        anywhere = FIRM_CAUSES.find(call.text)
        cause = anywhere if brief or anywhere == "environment/network" else None
    return cause or _by_exit_code(call) or "check_failed"


def _tool_error(call: Call, said: str) -> str:
    if _REF.search(said):
        return "command_error/state"  # Git has one message for a missing revision and a missing path.
    if _NO_PROGRAM.search(call.text):
        return "command_error/not_found"
    # Data that the call showed may hold any words, so only the ends, where errors land, are read.
    lines = call.text.splitlines()
    ends = "\n".join(lines[:3] + lines[-5:])
    firm = FIRM_CAUSES.find(said) or FIRM_CAUSES.find(ends if call.shows_data() else call.text)
    fallback = "command_error/script" if call.runs(Role.INLINE) else "command_error/other"
    return firm or CAUSES.find(said) or _by_exit_code(call) or CAUSES.find(ends) or fallback


def _by_exit_code(call: Call) -> str | None:
    code = call.exit_code or 0
    causes = (EXIT_CAUSES.get(step.program, {}).get(code) for step in call.steps if step.decides)
    return next(filter(None, causes), _SHELL_EXITS.get(code))
