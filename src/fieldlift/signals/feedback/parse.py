"""A turn as both models see it: its clauses, their cues, and what it answers."""

from dataclasses import dataclass

from fieldlift.signals.feedback import cues, question
from fieldlift.signals.feedback.cues import Cue
from fieldlift.signals.feedback.records import CONTEXT_CHARS, Turn
from fieldlift.signals.feedback.voice import Clause, Voice, fold, separate, tokens


_WARM = frozenset(["warm", "superb"])
_HARM = frozenset(["broken", "blame", "fault", "not work", "not works", "curse"])


@dataclass(frozen=True, slots=True)
class Parsed:
    voice: Voice
    cues: list[list[Cue]]  # for each clause
    asked: str
    context: frozenset[str]  # the words of the agent's message


def parse(turn: Turn) -> Parsed:
    voice, context = separate(turn.text), fold(turn.context[-CONTEXT_CHARS:])
    asked = question.asked(context)
    found = [cues.find(clause) for clause in voice.clauses]
    # Only a first clause that is nothing but the answer takes its meaning from the question.
    if found and found[0] and found[0][-1].end == len(voice.clauses[0].words) <= 3:
        found[0] = [cue._replace(kind=question.ANSWERS.get((asked, cue.kind), cue.kind)) for cue in found[0]]
    if len(found) > 1 and _is_sarcasm(voice.clauses, found):
        found[0] = [cue._replace(kind="sarcasm") if cue.kind in _WARM else cue for cue in found[0]]
    return Parsed(voice, found, asked, frozenset(tokens(context)))


def _is_sarcasm(clauses: list[Clause], found: list[list[Cue]]) -> bool:
    """A short cheer that runs straight into harm, with no "but" between: "great, it crashed again"."""
    kinds = {cue.kind for cue in found[1]}
    task = kinds & {"but", "task", "request", "ship", "work", "works", "cleared"}
    return len(clauses[0].words) <= 3 and bool(kinds & _HARM) and not task
