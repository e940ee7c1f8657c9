"""What the agent last asked, which decides what a bare "yes" or "no" says."""

import re

from fieldlift.signals.feedback import cues
from fieldlift.signals.feedback.voice import Clause, clauses, tokens

_SENTENCE_END = re.compile(r"(?<=[.!?]) |(?<=[。?!])(?![ -~])")
_WANTS_OUTPUT = re.compile(
    r"\b(?:paste|(?:share|send|show) (?:me|the|it)|what (?:error|output|do you (?:see|get)))"
    r"|贴|发给我|貼って|貼り付け|pega|\bcole\b"
)
_OFFERS = re.compile(
    r"\b(?:(?:shall|should|can|may) (?:i|we)|want\b|like me|you (?:like|prefer)|ready (?:to|for)"
    r"|proceed|sound|approve|plan|approach|(?:would|will) [^?]{0,40}work"
    r"|quieres|posso|quer que|soll ich|veux|voulez)"
    r"|要我|需要我|要不要|继续|ましょうか|よろしい|続け"
)
_WANTS_REPORT = re.compile(r"\b(?:(?:let me know|tell me|check) (?:if|whether)|confirm (?:that|it))")
# The agent was about to act, so the user has broken in.
_BUSY = re.compile(r":\s{0,4}+\Z|\b(?:let me(?! know)|lets|ill|i will|im going to)\b|让我|我来|我将")
_GOOD = frozenset(["works", "work", "fine", "right", "cleared"])
_BAD = frozenset(["fault", "broken"])
_OPEN = frozenset(["what", "which", "how", "why", "where", "or", "option", "should", "worth", "哪", "什"])
_SHORT_WORDS = 16

KINDS = ("output", "offer", "works", "fails", "question", "busy", "statement")
# What a bare answer stands for after each kind of question.
_MEANINGS = {
    ("works", "yes"): "it works now",
    ("works", "refuse"): "it still doesnt work",
    ("fails", "yes"): "it still fails",
    ("fails", "refuse"): "it works now",
    ("offer", "refuse"): "thats all",
}


def asked(context: str) -> str:
    """One of `KINDS`, for a folded assistant's message."""
    lines = [line for line in context.split("\n") if line.strip()][-2:]
    last = [sentence for line in lines for sentence in _SENTENCE_END.split(line) if sentence.strip()][-2:]
    if any(map(_WANTS_OUTPUT.search, last)):
        return "output"
    for sentence in reversed(last):
        if "?" in sentence or "吗" in sentence or _WANTS_REPORT.search(sentence):
            return "offer" if _OFFERS.search(sentence) else _about(clauses(tokens(sentence)))
    return "busy" if last and _BUSY.search(last[-1]) else "statement"


def _about(question: list[Clause]) -> str:
    """Only a short yes-or-no question counts as asking about the result; long ones mention it in passing."""
    words = [word for clause in question for word in clause.words]
    if not words or len(words) > _SHORT_WORDS or not _OPEN.isdisjoint(words):
        return "question"
    kinds = {cue.kind.rpartition(" ")[2] for clause in question for cue in cues.find(clause)}
    if kinds & _BAD and ("still" in kinds or "还" in words or not kinds & _GOOD):
        return "fails"
    return "works" if kinds & _GOOD else "question"


def spell_out(answer: Clause, kind: str) -> Clause:
    """A clause that is nothing but yes or no, as the statement that it makes. Any other is unchanged."""
    if len(answer.words) > 3 or answer.end == "?":
        return answer
    last = cues.find(answer)[-1:]
    if last and last[0].end >= len(answer.words) and (meaning := _MEANINGS.get((kind, last[0].kind))):
        return Clause(meaning.split(), answer.end)
    return answer
