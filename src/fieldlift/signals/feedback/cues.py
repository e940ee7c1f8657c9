"""Find the phrases of `cues.txt` in a clause, and read each in the light of the words before it."""

import re
from functools import cache
from importlib.resources import files
from itertools import product

from fieldlift.signals.feedback.voice import Clause, fold, tokens

# Cues whose meaning a negation turns round, or a condition or question suspends.
_VERDICTS = frozenset(["works", "fine", "warm", "superb", "fault", "bad", "like", "right"])
_NEGATION_REACH = 3


def expand(pattern: str) -> list[str]:
    """Every spelling of a pattern such as `(it|that|) works`."""
    parts = re.split(r"[()]", pattern)
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    return ["".join(choice) for choice in product(*choices)]


@cache
def _phrases() -> dict[str, str]:
    """Each phrase's kind. The beginnings of phrases map to "", so that a search knows when to go on."""
    table: dict[str, str] = {}
    kind = ""
    for line in files(__package__).joinpath("cues.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and not line.startswith("#"):
            for pattern in line.split(","):
                for phrase in expand(pattern.strip()):
                    words = (
                        ["^"] * phrase.startswith("^") + tokens(fold(phrase)) + ["$"] * phrase.endswith("$")
                    )
                    for size in range(1, len(words)):
                        table.setdefault(" ".join(words[:size]), "")
                    table[" ".join(words)] = kind
    return table


def find(clause: Clause) -> list[str]:
    """The kinds of cue in a clause, in order. The longest phrase wins."""
    table = _phrases()
    words = ["^", *clause.words, "$"]
    found: list[str] = []
    start, negated_until, suspended = 0, -1, clause.end == "?"
    while start < len(words):
        kind, stop, end, key = "", start + 1, start + 1, words[start]
        while (entry := table.get(key)) is not None:
            if entry:
                kind, stop = entry, end
            if end == len(words):
                break
            key += " " + words[end]
            end += 1
        if kind in _VERDICTS:
            kind = ("if " if suspended else "") + ("not " if start <= negated_until else "") + kind
        elif kind == "not":
            negated_until = stop + _NEGATION_REACH - 1
        elif kind in ("if", "ask", "ensure"):
            suspended = True
        if kind:
            found.append(kind)
        start = stop
    return found
