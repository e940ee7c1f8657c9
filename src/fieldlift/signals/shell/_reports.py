"""Find the lines of an output that are shaped like a failure report."""

import re
from dataclasses import dataclass
from enum import IntEnum

_WIDEST = 300
_MOST_HITS = 500


class Kind(IntEnum):
    """Shapes of report, the most telling first."""

    SHELL = 0  # zsh: command not found: x
    TEST = 1  # --- FAIL: TestX
    DIAGNOSTIC = 2  # a.ts(3,1): error TS2304
    EXCEPTION = 3  # KeyError: 'x'
    FATAL = 4  # fatal: not a git repository
    SIGNED = 5  # sed: can't read x
    ERROR = 6  # Error: anything
    SUMMARY = 7  # Found 3 errors
    CRASH = 8  # Traceback (most recent call last):


@dataclass(frozen=True, slots=True)
class Report:
    kind: Kind
    line: str


# A line is looked at only if it holds one of these, in lower case. Plain searches keep clean output cheap.
_HINTS = (
    *("err", "fail", "fatal", "not ", "no such", "can't", "denied", "invalid", "unknown", "unrecogni"),
    *("exception", "panic", "traceback", "conflict", "unexpected", "illegal", "unable", "usage:", "missing"),
    *("sh:", "(eval)", "undefined", "problem", "issue", "timed out", "would ", "reject", "n't ", "no test"),
    *("no module", "no rule", "segmentation", "offense", "curl: (", "sed: ", "is a directory", "exists"),
    *(
        ".go:",
        "exit status",
        "ignored by",
        "nothing ",
        "diff in",
        "elifecycle",
        "✗",
        "✖",
        "✘",
        "×",
        "❌",
        "●",
    ),
)

# Each row is matched at the start of a line. Open-ended repeats are possessive and lines are short.
_SHAPES = {
    Kind.SHELL: r"""
        -?(?:/[\w/.-]{0,40}/)?(?:ba|z|da|k|fi)?sh(?:\.exe)?:(?:\w{1,20}:)?(?:\d++:)? (?!warning|no job control|cannot set term)
        \(eval\):
        \S{1,200}: line \d++: (?!warning)
        .{0,80} is not recognized as (?:an internal|the name of|a name of)
        (?:[A-Z][a-z]++-[A-Z]\w++ ?|ParserError):(?: |$)
        The system cannot find the (?:path|file) specified
    """,
    Kind.TEST: r"""
        (?:--- |\[ *+)?FAIL(?:ED|URES?)?\b(?![=:] ?0\b|[_=])
        .{1,200}(?: \.\.\. ?|\.\.\.\.| )(?:FAILED|FAIL)(?: *+\[ *+\d++%\]| \(\d.{0,12}\))?$
        not ok \d
        \(fail\)[ ]
        (?:[✗✘×✕]|❌) ?(?!0 )\S
        ● .{1,200} ›[ ]
        ● Test suite failed
        (?:E +|[\w.]{0,60})Assertion(?:Failed)?Error\b
        E {3}(?:assert |Failed:)
        (?:=++ )?(?:\d++ \w++, ){0,4}[1-9]\d*+ (?:(?:tests?|specs?|checks?|examples?) )?(?:failed|failing|fail|failures?)\b(?! to)
        (?:Tests?|Test Files|Test Suites|Suites|Results?|Summary|Total)\b.{0,80}\b[1-9]\d*+ (?:failed|failures?)\b
        .{0,80}\b(?:Failed|Failures|FAILED): ++[1-9]
        [#ℹ] fail [1-9]
        test result: FAILED
        (?:=++ (?:FAILURES|ERRORS) =|ERROR (?:collecting |\S++\.py\b))
        .{0,60}\d++ (?:assertions|tests), (?:with )?[1-9]\d*+ fail
        (?:Failed \S++ \[|Failed! |\*\* TEST FAILED|The following tests FAILED|Some tests failed)
        \S.{0,100}\.{5}Failed$
    """,
    Kind.DIAGNOSTIC: r"""
        \S{1,200}?[:(]\d++(?:[:,]\d++)?\)?(?::| -)? (?:fatal )?error\b
        \S{1,200}\.go:\d++:\d++:[ ]
        vet:[ ]
        \S{1,200}\.pyi?:\d++:\d++: [A-Z]{1,4}\d{3}
        \d++:\d++ ++error[ ]
        error(?:\[[\w-]++\]| (?:TS|CS|MSB)\d++):
        \[ERROR\] \S++:\[\d
        e: (?:file:|/)
        (?:Type error:|Failed to compile|Would reformat|Diff in |PHP Parse error)
        .{0,100}undefined reference to[ ]
    """,
    Kind.EXCEPTION: r"""
        (?:E +|Uncaught |Caused by: |Unhandled exception\. )?(?:\w++\.){0,8}[A-Z]\w{0,60}(?:Error|Exception)(?: \[\w++\])?(?::|$)
        (?:\w++\.){1,8}\w{0,40}(?:error|Error|NotFound|DoesNotExist|Configured):[ ]
        Exception(?:: | in thread)
        (?:panic: |thread '.{1,100} panicked at|(?:PHP )?Fatal error:)
        \S++:\d++:in .{1,250}\(\w{0,40}(?:Error|::\w++)\)$
    """,
    Kind.FATAL: r"""
        fatal:[ ]
        CONFLICT \(
        ! \[(?:remote )?rejected\]
        error: (?:failed to push|pathspec|could not apply|Your local changes|unknown (?:option|switch))
        The following paths are ignored by
        (?:npm (?:ERR!|error) |ERR_PNPM_|mise ERROR |GraphQL: |HTTP [45]\d\d: )
        \S{1,200}: No module named[ ]
        (?:No test files found|No tests found|Unknown JSON field|Segmentation fault)
        (?:Error response from daemon|Cannot connect to the Docker daemon|Error from server)
        g?make(?:\[\d++\])?: \*\*\* No[ ]
    """,
    Kind.SUMMARY: r"""
        (?:Found )?[1-9]\d*+ (?:errors?|issues?)(?:[.:,]| in | generated| found| \(|$)
        ✖ \d++ problems? \([1-9]
        (?:Summary: [1-9]\d*+ error|\d++ files? inspected, [1-9]|\d++ files? would be reformatted)
        (?:error: could not compile|error during build|\[warn\] Code style issues)
        (?:\*\* |\[INFO\] )?(?:BUILD|Build) (?:FAILED|FAILURE|failed)
        (?:g?make(?:\[\d++\])?: \*\*\* |ninja: build stopped|ELIFECYCLE|ERROR task failed)
        (?:error: script "|error Command failed|husky - .{1,40} (?:failed|exited))
    """,
    Kind.ERROR: r"""
        (?:│ )?(?:[Ee]rror|ERROR|FATAL|Fatal|E|Parse error|Runtime error)(?: \[?\w{1,40}\]?| \(\w++\))?:[ ]
        (?:ERROR \d++ \(|CMake Error|An error occurred \(|exit status [1-9])
        (?:[Uu]nknown|[Uu]nrecognized|[Ii]nvalid) (?:command|flag|option|argument|shorthand)
    """,
    Kind.SIGNED: r"""
        (?:/[\w/.-]{0,60}/)?[A-Za-z][\w.+-]{0,30}+:[ ]
    """,
    Kind.CRASH: r"""
        Traceback \(most recent call last\)
        Node\.js v\d
    """,
}
_PATTERNS = {
    kind: re.compile("|".join(row.strip() for row in rows.strip().splitlines()))
    for kind, rows in _SHAPES.items()
}
# What task runners and containers put before each line: `[lint] `, `web:test: `, `app test: `, `#8 1.2 `.
_PREFIX = re.compile(
    r"\[[\w:@/. -]{1,40}+\] ++|[\w@/.-]{1,60}+[: ][\w-]{1,30}+(?::[\w-]++)?: ++|#\d++ [\d.]++ ++"
)


def reports(text: str) -> list[Report]:
    """The failure reports in a text, in order."""
    return [report for _, report in located(text)]


def located(text: str) -> list[tuple[int, Report]]:
    """Each report with the place where its line starts. A huge text is searched from its end, up to a cap."""
    lower = text.replace("İ", "I").lower()  # The one letter whose lower case is longer.
    starts = set()
    for hint in _HINTS:
        end = len(lower)
        for _ in range(_MOST_HITS if hint in lower else 0):
            if (hit := lower.rfind(hint, 0, end)) < 0:
                break
            end = lower.rfind("\n", 0, hit) + 1
            starts.add(end)
    lines = ((start, text[start : start + _WIDEST].partition("\n")[0].strip()) for start in sorted(starts))
    return [(start, report) for start, line in lines if (report := _read(line))]


def _read(line: str) -> Report | None:
    prefix = _PREFIX.match(line)
    bare = line[prefix.end() :] if prefix else ""
    for kind, pattern in _PATTERNS.items():
        if pattern.match(line) or (bare and kind is not Kind.SIGNED and pattern.match(bare)):
            return Report(kind, line)
    return None
