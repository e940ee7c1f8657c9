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
    # A "no" that goes on to say more is left alone: it often rejects the offer and redirects.
    if voice.clauses and (asked != "offer" or len(voice.clauses) == 1):
        voice.clauses[0] = question.spell_out(voice.clauses[0], asked)
    found = [cues.find(clause) for clause in voice.clauses]
    # "Actually" announces a change of mind only when something follows it.
    if len(found) > 1 and voice.clauses[-1].words == ["actually"]:
        del found[-1], voice.clauses[-1]
    if len(found) > 1 and _is_sarcasm(voice.clauses, found):
        found[0] = [cue._replace(kind="sarcasm") if cue.kind in _WARM else cue for cue in found[0]]
    return Parsed(voice, found, asked, frozenset(tokens(context)))


def _is_sarcasm(clauses: list[Clause], found: list[list[Cue]]) -> bool:
    """A short cheer that runs straight into harm, with no "but" between: "great, it crashed again"."""
    kinds = {cue.kind for cue in found[1]}
    task = kinds & {"but", "task", "request", "ship", "work", "works", "cleared"}
    return len(clauses[0].words) <= 3 and bool(kinds & _HARM) and not task
