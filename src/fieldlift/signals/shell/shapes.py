"""Find the lines of an output that are shaped like a failure report."""

import re
from enum import IntEnum
from functools import cache

from ahocorasick_rs import BytesAhoCorasick
from msgspec import Struct

_WIDEST = 300
_MOST_CHARS = 2_000_000


class Kind(IntEnum):
    """Shapes of report, the most telling first."""

    SHELL = 0  # zsh: command not found: x
    TEST = 1  # --- FAIL: TestX
    DIAGNOSTIC = 2  # a.ts(3,1): error TS2304
    EXCEPTION = 3  # KeyError: 'x'
    FATAL = 4  # fatal: not a git repository
    MARK = 5  # ✗ anything
    TALLY = 6  # Found 3 errors
    ERROR = 7  # Error: anything
    SIGNED = 8  # sed: can't read x
    CRASH = 9  # Traceback (most recent call last):
    EPILOGUE = 10  # make: *** [all] Error 1


class Report(Struct, frozen=True):
    kind: Kind
    line: str


# A line is looked at only if it holds one of these, in lower case. One pass over the text finds them all.
_HINTS = (
    *("error", "err!", "err_", "fail", "fatal", "not ", "no such", "n't ", "denied", "invalid", "unknown"),
    *("unrecogni", "exception", "panic", "traceback", "conflict", "unexpected", "illegal", "unable", "usage"),
    *("missing", "sh:", "(eval)", ": line ", "undefined", "problem", "issue", "would ", "reject", "no test"),
    *("no module", "no rule", "segmentation", "offense", "curl: (", "sed: ", "awk: ", "directory", "exists"),
    *(".go:", ".py:", "exit", "ignored by", "diff in", "e: file", "http 4", "http 5", "graphql:", "stopped"),
    *("node.js v", "bun v", "[*]", "oops!", "no solution", "━", "✗", "✖", "✘", "×", "✕", "❌", "●"),
)

# Each row is matched at the start of a line, which is cut short first; no repeat holds an open-ended one.
# A row that could start anywhere is slow, so it opens with `<words that it needs>` and is tried only then.
_SHAPES = {
    Kind.SHELL: r"""
        -?(?:/[\w/.-]{0,40}/)?(?:ba|z|da|k|fi)?sh(?:\.exe)?:(?:\w{1,20}:)?(?:\d++:)?[ ]
        \(eval\):
        <: line >\S{1,200}: line \d++:[ ]
        <.sh: >\S{1,200}\.sh: \d++:[ ]
        <not recognized>.{0,120} is not recognized as (?:an internal|the name of|a name of)
        (?:[A-Z][a-z]++-[A-Z]\w++ ?|ParserError):(?: |$)
        The system cannot find the (?:path|file) specified
    """,
    Kind.TEST: r"""
        (?:--- |\[ *+)?FAIL(?:ED|URES?)?\b(?![=:] *+0\b|[=,.]| = | to )
        <FAIL>.{1,200}(?:\.\.\. ?| )(?:FAILED|FAIL)(?: *+\[ *+\d++%\]| \(\d.{0,12}\))?$
        (?:panic: test timed out|not ok \d|\(fail\) |[#ℹ] fail [1-9]|test result: FAILED)
        ● (?:Test suite failed|.{1,200} › )
        <Assertion>(?:E ++|Uncaught |[\w.]{0,60})Assertion(?:Failed)?Error\b
        (?:E ++(?:assert |Failed:)|(?:[Ee]rror: )?expect\((?:received|locator|page)\))
        (?:=++ )?(?:\d++ \w++, ){0,4}[1-9]\d*+ (?:(?:test|spec|check)s? )?fail(?:ed|ing|ures?)?\b(?! to)
        (?:Tests?|Suites|Results?|Summary|Total|Executed)\b.{0,80}\b[1-9]\d*+ (?:failed|failures?)\b
        (?:Tests|Total|Passed|\[ERROR\] Tests|\d++ runs).{0,80}\b(?:Failed|Failures|Errors): ++[1-9]
        (?:=++ (?:FAILURES|ERRORS|[1-9]\d*+ errors? in \S++) =|(?:_++ )?ERROR (?:collecting |\S+\.py\b))
        ❯ \S++ \(\d++ tests? \| [1-9]\d*+ failed
        (?:=++ )?(?:\d++ (?:passed|skipped|warnings?), ){1,3}[1-9]\d*+ errors? in \d
        ⎯++ (?:Failed (?:Tests|Suites)|Unhandled Errors)
        <s, >.{0,60}\d (?:assertions|tests|examples|specs), (?:with )?[1-9]\d*+ fail
        < completed, >.{0,60}\d (?:assertions|tests|examples|specs) completed, (?:with )?[1-9]\d*+ fail
        (?:Failed \S++ \[|Failed! |\*\* TEST FAILED|The following tests FAILED)
        <Some tests>(?:\S++ ){0,4}Some tests failed
        (?:Test Case .{1,200} failed \(|Failed asserting that |Failure/Error: )
        <..Failed>\S.{0,100}\.{5}Failed$
    """,
    Kind.DIAGNOSTIC: r"""
        < error>(?:\[ERROR\] )?\S{1,200}?[:(]\d++(?:[:,]\d++)?\)?(?::| -)? (?:fatal )?error\b
        <.go:>(?:vet: )?\S{1,200}\.go:\d++:\d++:[ ]
        <.py:>\S{1,200}\.py:\d++:\d++: [A-Z]{1,4}\d{3}
        <━━━>\S{1,200} (?:format|parse|organizeImports) ━━━
        \d++:\d++ ++[Ee]rror:?[ ]
        [A-Z]{1,4}\d{3,4} \[\*\][ ]
        error(?:\[[\w-]++\]| (?:TS|CS)\d++):
        (?:\[ERROR\] \S+:\[\d|e: file:|(?:✘|X) \[ERROR\] )
        (?:Type error:|Failed to compile|Module not found: |Would reformat|Diff in |PHP Parse error)
        <undefined ref>.{0,100}undefined reference to[ ]
        <Undefined sym>.{0,100}Undefined symbols for[ ]
    """,
    Kind.EXCEPTION: r"""
        (?:E ++|Uncaught |Caused by: )?(?:\w++\.){0,8}[A-Z]\w{0,60}(?:Error|Exception)(?: \[\w++\])?(?::|$)
        (?:\w++\.){1,8}\w{0,40}(?:error|Error|NotFound|DoesNotExist|Configured):[ ]
        (?:Exception(?:: | in thread)|Unhandled exception\.|Error \[ERR_)
        (?:panic: |thread '.{1,100} panicked at|(?:PHP )?Fatal error:)
        <:in >\S+:\d++:in .{1,250}\(\w{0,40}(?:Error|::\w++)\)$
    """,
    Kind.FATAL: r"""
        (?:fatal: |CONFLICT \(|! \[(?:remote )?rejected\]|The following paths are ignored by)
        error: (?:failed to push|pathspec|could not apply|Your local changes|unknown (?:option|switch))
        (?:npm (?:ERR!|error) (?![Ll]ifecycle|path|workspace|location|command|code \d|A complete)|mise ERROR )
        ERR_PNPM_(?!RECURSIVE_RUN_FIRST_FAIL)
        (?:GraphQL: |HTTP [45]\d\d: |error connecting to |failed to run git|Unknown JSON field)
        (?:unknown (?:command|flag|shorthand)|failed to parse jq)
        <(HTTP >(?:.{0,280}\})?gh: .{0,200}\(HTTP [45]
        <: No module>\S{1,200}: No module named[ ]
        <: can't open>\S{1,200}: can't open file[ ]
        (?:No test files found|No tests found|(?:=++ )?no tests ran in |Segmentation fault|parse error: )
        (?:Oops! Something went wrong|× No solution found)
        (?:pull request create failed|X Pull request |a pull request for branch )
        (?:Error response from daemon|Cannot connect to the Docker daemon|Error from server)
        g?make(?:\[\d++\])?: \*\*\* No[ ]
    """,
    Kind.MARK: r"""
        [✗✘×✕✖❌] ?(?!\d|Failed: 0)\S
    """,
    Kind.TALLY: r"""
        (?:Found )?[1-9]\d*+ (?:errors?|issues?)(?!.{0,30} 0 remaining)(?:[.:,]| in | generated| found| \(|$)
        (?:✖ \d++ problems? \([1-9]|✖ +found [1-9]|Found \d++ warnings? and [1-9])
        (?:Summary: [1-9]\d*+ error|\d++ files? inspected, [1-9]|\d++ files? would be reformatted)
        (?:svelte-check found [1-9]|\[ERROR\] Found [1-9]|Failed: ++\S+#)
        (?:error: could not compile|error during build|\[warn\] Code style issues|> Build error occurred)
        (?:\*\* |\[INFO\] )?(?:BUILD|Build) (?:FAILED|FAILURE|failed)
        husky - .{1,40} (?:failed|exited)
    """,
    Kind.EPILOGUE: r"""
        (?:g?make(?:\[\d++\])?: \*\*\* |ninja: build stopped|ELIFECYCLE|ERR_PNPM_|npm (?:ERR!|error) )
        (?:ERROR ++(?:task|run) failed|ERROR: command finished with|error: (?:script "|Recipe `))
        (?:error Command failed|task: Failed to run|exit status [1-9]|Exited with code [1-9])
    """,
    Kind.ERROR: r"""
        (?:│ )?(?:[Ee]rror|ERROR|FATAL|Fatal|E|Parse error|Runtime error)(?: \(\w++\))?: (?!.*[,;{]$)
        (?:ERROR \d++ \(|CMake Error|An error occurred \(|Parse error near|psql: |Error in |Msg \d++, Level)
        (?:[Uu]nknown|[Uu]nrecognized|[Ii]nvalid) (?:command|flag|option|argument)
        [\w.-]{1,40}+: error: (?:unrecognized arguments|argument |the following arguments)
    """,
    Kind.SIGNED: r"""
        (?:/[\w/.-]{0,60}/)?[A-Za-z][\w.+-]{0,30}+:[ ]
    """,
    Kind.CRASH: r"""
        (?:Traceback \(most recent call last\)|Node\.js v\d|Bun v\d\S++ \()
    """,
}
_ROW = re.compile(r"^ *+(?:<([^>]++)>)?+(.++)", re.MULTILINE)
# A numbered line of a file, as most lines with a hint are. Only a row that could start anywhere fits it.
_NUMBERED = re.compile(r"\d++[→\t]")
# Programs print these at the margin. Indented, they are quoted: source code, a commit message, a test's log.
_AT_MARGIN = (Kind.SHELL, Kind.FATAL, Kind.ERROR, Kind.SIGNED)
# Most lines with a hint are source code or a diff, and start so.
_SOURCE_CODE = ("+", "//", "* ", '"', "}", "if ", "return ", "func ", "const ", "throw ", "raise ", "await ")
# Warnings, and the complaints of the person's own shell set-up.
_NOISE = re.compile(
    r"(?!ugrep)\S++ (?:line \d++: )?[Ww]arning"
    r"|.{0,80}(?:no job control|cannot set terminal| Terminated)"
    r"|\S*shell-snapshots/|\S*/\.?(?:bashrc|zshrc|zshenv|zprofile|profile|bash_profile):"
)
# What task runners and containers put before each line: `[lint] `, `web:test: `, `app test: `, `#8 1.2 `.
_PREFIX = re.compile(r"(?:\[[\w:@/. -]{1,40}+\]|[\w@/.-]{1,60}+[: ][\w-]++(?::[\w-]++)?:|#\d++ [\d.]++) ++")


def reports(text: str) -> list[Report]:
    """The failure reports in a text, in order."""
    return [report for _, report in located(text)]


def located(text: str, start: int = 0, end: int | None = None) -> list[tuple[int, Report]]:
    """Each report whose line starts in this span, with that place. A huge span is searched from its end."""
    end = len(text) if end is None else end
    first = max(start, end - _MOST_CHARS)
    stop = len(text) if (stop := text.find("\n", end)) < 0 else stop
    data = text[first:stop].encode(errors="replace")
    found, line_end = [], -1
    place, counted = first, 0  # the same spot, in characters of the text and in bytes of the span
    is_line_start = not first or text[first - 1] == "\n"
    for _, hit, _ in _hints().find_matches_as_indexes(data.lower()):
        if hit > line_end:
            line_start = data.rfind(b"\n", 0, hit) + 1
            line_end = len(data) if (line_end := data.find(b"\n", hit)) < 0 else line_end
            line = data[line_start:line_end].decode()[:_WIDEST] if line_start or is_line_start else ""
            if report := _read(line):
                place, counted = place + len(data[counted:line_start].decode()), line_start
                found.append((place, report))
    return [(place, report) for place, report in found if place < end]


def _read(raw: str) -> Report | None:
    line = raw.strip()
    if line.startswith(_SOURCE_CODE):
        return None
    shapes = _shapes()
    kind = shapes.kind(line)
    if kind in (None, Kind.SIGNED) and (prefix := _PREFIX.match(line)):
        inner = shapes.kind(line[prefix.end() :])
        kind = kind if inner in (None, Kind.SIGNED) else inner
    if kind is None:
        return None
    indented = raw.startswith(("  ", "\t")) and not line.startswith("×")
    if kind in _AT_MARGIN and (indented or _NOISE.match(line)):
        return None
    return Report(kind, line)


@cache
def _hints() -> BytesAhoCorasick:
    return BytesAhoCorasick([hint.encode() for hint in _HINTS])


class _Shapes:
    """The table, compiled. The rows with a fixed start make one pattern, and each other row its own."""

    def __init__(self) -> None:
        rows = [(kind, words, row) for kind, text in _SHAPES.items() for words, row in _ROW.findall(text)]
        fixed = {kind: [row for of, words, row in rows if of is kind and not words] for kind in _SHAPES}
        self._fixed = re.compile("|".join(f"(?P<{kind.name}>{'|'.join(own)})" for kind, own in fixed.items()))
        self._loose = [(kind, re.compile(row)) for kind, words, row in rows if words]
        self._needs = BytesAhoCorasick([words.encode() for _, words, _ in rows if words])

    def kind(self, line: str) -> Kind | None:
        """That of the first row that matches."""
        kinds = []
        if not _NUMBERED.match(line) and (found := self._fixed.match(line)):
            kinds.append(Kind[str(found.lastgroup)])
        for index, _, _ in self._needs.find_matches_as_indexes(line.encode(), overlapping=True):
            kind, row = self._loose[index]
            if row.match(line):
                kinds.append(kind)
        return min(kinds, key=list(_SHAPES).index) if kinds else None


_shapes = cache(_Shapes)
