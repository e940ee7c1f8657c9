"""What the agent last asked, which decides what a bare "yes" or "no" says."""

import re

from fieldlift.signals.feedback import cues
from fieldlift.signals.feedback.voice import Clause, clauses, tokens

_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。?!])(?![ -~])|\n")
_WANTS_OUTPUT = re.compile(
    r"\b(?:paste|(?:share|send|show) (?:me|the|it)|what (?:error|output|do you (?:see|get)))"
    r"|贴|发给我|貼って|貼り付け|pega|\bcole\b"
)
_OFFERS = re.compile(
    r"\b(?:(?:shall|should|can|may) (?:i|we)|want me|like me|you (?:want|like|prefer)|ready (?:to|for)"
    r"|proceed|sound|approve|plan|approach|(?:would|will) [^?]{0,40}work"
    r"|quieres|posso|quer que|soll ich|veux|voulez)"
    r"|要我|需要我|要不要|继续|ましょうか|よろしい|続け"
)
_WANTS_REPORT = re.compile(r"\b(?:(?:let me know|tell me|check) (?:if|whether)|confirm (?:that|it))")
# The agent was about to act, so the user has broken in.
_BUSY = re.compile(r":\s{0,4}+\Z|\b(?:let me(?! know)|lets|ill|i will|im going to)\b|让我|我来|我将")
_GOOD = frozenset(["works", "work", "fine", "right", "cleared"])
_BAD = frozenset(["fault", "broken", "still"])

KINDS = ("output", "offer", "works", "fails", "question", "busy", "statement")
# What a bare answer means after each kind of question.
ANSWERS = {
    ("works", "yes"): "works",
    ("works", "refuse"): "broken",
    ("fails", "yes"): "broken",
    ("fails", "refuse"): "works",
    ("offer", "refuse"): "decline",
}


def asked(context: str) -> str:
    """One of `KINDS`, for a folded assistant's message."""
    last = [sentence for sentence in _SENTENCE_END.split(context) if sentence.strip()][-2:]
    if any(_WANTS_OUTPUT.search(sentence) for sentence in last):
        return "output"
    for sentence in reversed(last):
        if "?" in sentence or "吗" in sentence or _WANTS_REPORT.search(sentence):
            return "offer" if _OFFERS.search(sentence) else _about(clauses(tokens(sentence)))
    return "busy" if last and _BUSY.search(last[-1]) else "statement"


def _about(question: list[Clause]) -> str:
    kinds = {cue.kind.rpartition(" ")[2] for clause in question for cue in cues.find(clause)}
    if question and question[-1].words[0] in ("what", "which", "how", "why", "where"):
        return "question"
    if "still" in kinds and kinds & {"fault", "broken"}:
        return "fails"
    if kinds & _GOOD:
        return "works"
    return "fails" if kinds & _BAD else "question"
