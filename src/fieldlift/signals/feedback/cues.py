"""Find the phrases of `cues.txt` in a clause, and read each in the light of the words before it."""

import re
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from fieldlift.signals.feedback.voice import Clause, fold, tokens

# Cues whose meaning a negation turns round, and a condition or a question suspends.
_VERDICTS = frozenset(
    ["works", "work", "fine", "right", "superb", "warm", "like", "good", "fault", "broken", "cleared", "bad"]
)
_SUSPENDERS = frozenset(["if", "ask", "ensure", "purpose", "past", "should", "request"])
_OPENERS = frozenset(["filler", "hmm", "okay", "but", "yes", "rethink", "now"])
_NEGATION_REACH = 3  # words


class Cue(NamedTuple):
    kind: str
    start: int
    end: int


def expand(pattern: str) -> list[str]:
    """Every spelling of a pattern such as `(it |that |)works`."""
    parts = re.split(r"[()]", pattern)
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return ["".join(choice) for choice in product(*choices)]


class _Node(dict[str, "_Node"]):
    """A tree of phrases, word by word. `kind` is set where a phrase ends."""

    kind = ""


def _lines() -> list[str]:
    return files(__package__).joinpath("cues.txt").read_text("utf-8").splitlines()


def kinds() -> list[str]:
    """Every kind that `find` can give."""
    plain = [line.strip("[]") for line in _lines() if line.startswith("[")]
    return plain + [mood + kind for kind in sorted(_VERDICTS) for mood in ("not ", "if ", "if not ")]


@cache
def _phrases() -> _Node:
    root, kind = _Node(), ""
    for line in _lines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            for phrase in (phrase for pattern in line.split(",") for phrase in expand(pattern.strip())):
                node, words = root, tokens(fold(phrase))
                for word in ["^"] * phrase.startswith("^") + words + ["$"] * phrase.endswith("$"):
                    node = node.get(word) or node.setdefault(word, _Node())
                node.kind = kind
    return root


def _longest(node: _Node, words: list[str], start: int) -> tuple[int, str]:
    """Where the longest phrase at `start` ends, and its kind."""
    best = start, ""
    for end in range(start, len(words)):
        following = node.get(words[end])
        if following is None:
            break
        node = following
        if node.kind:
            best = end + 1, node.kind
    return best


def find(clause: Clause) -> list[Cue]:
    """The cues of a clause, in order. A verdict's kind gains "not " if negated and "if " if suspended."""
    root, words = _phrases(), [*clause.words, "$"]
    found: list[Cue] = []
    start, negated_until, opening = 0, -1, True
    suspended = clause.end == "?" or words[-2] in ("吗", "か")
    while start < len(clause.words):
        end, kind = _longest(root, words, start) if words[start] in root else (start, "")
        if opening:
            anchored = _longest(root["^"], words, start)
            # An opening "so" is a filler even where "so that" would match.
            if anchored[0] >= end or kind == "purpose":
                end, kind = anchored
            opening = kind in _OPENERS
        if kind in _VERDICTS:
            kind = ("if " if suspended else "") + ("not " if start < negated_until else "") + kind
        elif kind in ("not", "deny", "forbid"):
            negated_until = end + _NEGATION_REACH
        elif kind in _SUSPENDERS:
            suspended = True
        if kind and kind != "filler":
            found.append(Cue(kind, start, end))
        start = max(end, start + 1)
    return found
