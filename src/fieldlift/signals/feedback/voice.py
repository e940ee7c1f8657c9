"""Separate the user's own words from what they pasted or quoted, and cut them into clauses.

Only the two ends of a long turn are read, and every pattern is possessive or of bounded length,
so the work on a turn has a ceiling whatever its size.
"""

import re
import unicodedata
from dataclasses import dataclass

HEAD_CHARS, TAIL_CHARS = 1500, 500

_ANSI = re.compile(r"\x1b\[[0-9;?]{0,24}+[A-Za-z]")
_MARKS = re.compile("[\u0300-\u036f\ud800-\udfff\ufe0f'’´]")
_MACHINE_LINE = re.compile(
    r"[>$#|{}<+│┃⎿●✓✔✗✘×❯╭╰├└─=]|\[(?!image|pasted)|at \S++ ?+[(\n]|file \"|traceback|npm (?:err|warn)"
    r"|(?:uncaught |\[)?+[\w.]{0,40}?(?:error|exception|warning|fatal|panic)(?:\[\w++\]| ts\d++)?+:"
    r"|\d++ ?+[|│]|\d++[-:/]\d++[-:/ ]|[\w./-]++:\d|(?:import|const|def|func) \S++ ?+[=({]",
    re.IGNORECASE,
)
_SYMBOLS = re.compile(r"[{}\[\]()<>=/\\|_:;$\d]")
_SPANS = re.compile(
    r"(?P<code>`[^`\n]{1,200}+`)|(?P<quote>\"[^\"\n]{1,300}+\"|“[^“”\n]{1,300}+”|「[^「」\n]{1,300}+」)"
    r"|(?P<link>https?://[!-~]++)|(?P<image>\[image[^\]\n]{0,200}+\])"
    r"|(?P<path>(?<![!-~])(?:[@~/]|[a-z0-9_.-]++/[a-z0-9_-]++[/.])[!-~]*+)"
)
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"<[a-z]{{4,5}}>|[{_CJK}]|[^\W{_CJK}]++|[.:](?!\w)|[?!,;\n。、\U0001f300-\U0001faff✅❌❤]"
)
_ENDS = frozenset(".:?!,;\n。、")
_TURNS = frozenset(["but", "however", "although", "pero", "aber", "但"])


@dataclass(frozen=True, slots=True)
class Clause:
    words: list[str]
    end: str


@dataclass(frozen=True, slots=True)
class Voice:
    clauses: list[Clause]
    pasted: str
    shouted: bool


def separate(text: str) -> Voice:
    if len(text) > HEAD_CHARS + TAIL_CHARS:
        text = _ends(text)
    own: list[str] = []
    pasted: list[str] = []
    fenced = False
    for line in _ANSI.sub("", text).splitlines():
        line = line.strip()
        fence = line.count("```") % 2 == 1
        if fence and not fenced:
            before, _, line = line.partition("```")
            own.append(before)
        if fence or fenced or _is_machine(line):
            pasted.append(line)
            if not own or own[-1] != "<paste>":
                own.append("<paste>")
        elif line:
            own.append(line)
        fenced ^= fence

    def stand_in(match: re.Match[str]) -> str:
        if match.lastgroup in ("code", "quote"):
            pasted.append(match[0])
        return f" <{match.lastgroup}> "

    prose = "\n".join(own)
    shouted = sum(word.isupper() and len(word) > 2 for word in prose.split()) > 2
    clauses = _clauses(tokens(_SPANS.sub(stand_in, fold(prose))))
    return Voice(clauses, fold("\n".join(pasted)), shouted)


def fold(text: str) -> str:
    """Drop case, accents, width and apostrophes, which people type as they please."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def tokens(folded: str) -> list[str]:
    return _TOKEN.findall(folded)


def _ends(text: str) -> str:
    head, tail = text[:HEAD_CHARS], text[-TAIL_CHARS:]
    # The tail may start inside a fenced block that the head is not in, or the other way round.
    crossed = text.count("```", HEAD_CHARS, len(text) - TAIL_CHARS) % 2
    return head + ("\n```\n" if crossed else "\n") + tail


def _is_machine(line: str) -> bool:
    if _MACHINE_LINE.match(line):
        return True
    symbols = len(_SYMBOLS.findall(line))
    return symbols > 3 and symbols > line.count(" ") + 1 and line.isascii() and line.count(" ") < 12


def _clauses(stream: list[str]) -> list[Clause]:
    clauses: list[Clause] = []
    words: list[str] = []
    for token in stream:
        if token in _ENDS or token in _TURNS:
            if words:
                clauses.append(Clause(words, token if token in "?!," else "."))
            words = [token] if token in _TURNS else []
        else:
            words.append(token)
    if words:
        clauses.append(Clause(words, ""))
    return clauses
