"""Preference pairs. The talk is wound back to before the mistake, and the reply that landed takes its place.

That reply was written after the correction, so whatever shows this must go, or the pair must.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from fieldlift.flywheel import deeds
from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.flywheel.training import wording
from fieldlift.flywheel.training.dialogue import Move, Said, Turn, dialogue, prompt
from fieldlift.flywheel.training.examples import NO_ROOM, NOT_WHOLE, Example, Found
from fieldlift.signals import shell
from fieldlift.signals.exchanges import Exchange

_STEPS = 3  # in an attempt that one of them can still stand for
_BRIEF = 300  # characters

_WORD = re.compile(r"[\u2e80-\ud7ff]{2}|\w{2,}")
_LONG_WORD = re.compile(r"[\u2e80-\ud7ff]{2}|\w{5,}")
# What cannot be guessed: a path, a name with a dot, dash or underscore in it, a long number, or camel case.
_SPECIFIC = re.compile(r"\b\w++(?:[./:-]\w++)+|\b[A-Za-z\d]++_\w++|\b\d{3,}+\b|\b[a-z]++[A-Z]\w++")


def preferences(outcomes: Outcomes, max_chars: int) -> Iterator[Found]:
    turns: list[Turn] = []
    for correction in outcomes.corrections:
        if not (correction.after and outcomes.landed(correction)):
            yield "did not land, or had no reply that tells"
            continue
        turns = turns or dialogue(outcomes)
        before, after = (_places(turns, exchange) for exchange in (correction.before, correction.after))
        yield (
            _pair(turns, before, after, max_chars)
            if before and after and before[-1] < after[0]
            else NOT_WHOLE
        )


def _places(turns: Sequence[Turn], exchange: Exchange) -> list[int]:
    keys = {event.key for event in exchange.work}
    return [place for place, turn in enumerate(turns) if isinstance(turn, Move) and turn.keys & keys]


def _pair(turns: Sequence[Turn], before: list[int], after: list[int], max_chars: int) -> Found:
    """`before` and `after` are the places of the moves that drew the correction, and that followed it."""
    did, then = _moves(turns, before), _moves(turns, after)
    said = "\n".join(turn.text for turn in turns[before[-1] : after[0]] if isinstance(turn, Said))
    lead_up, did, then = _from_the_mistake(did, then)
    history = [*turns[: before[0]], *lead_up]
    if max(map(_length, (did, then))) > _STEPS:
        return "came with work too long to tell which step made the difference"

    rejected = did[0]
    place = min(range(len(then)), key=lambda place: (then[place].failed, not then[place].changes))
    chosen = replace(then[place], text=wording.unprompted(then[place].text))
    if not (chosen.is_whole and rejected.is_whole):
        return NOT_WHOLE
    is_brief = all(sum(len(move.calls) for move in work) <= 2 for work in (did, then))
    if not _redoes(chosen, rejected, said, is_brief=is_brief):
        return "led to other work, not to the same done anew"
    if (_calls(chosen) or chosen.text) == (_calls(rejected) or rejected.text):
        return "led to the same reply again"

    known = "\n".join([*(turn.whole for turn in history), rejected.written])
    novel = {name for name in _SPECIFIC.findall(_unescaped(chosen.written)) if name not in known}
    told = {name for name in novel if name in said}
    seen = "\n".join(move.whole for move in [*did, *then[:place]])
    if _builds_on(chosen, did) or any(name in seen for name in novel - told):
        return "led to a reply that builds on the corrected work"
    echoed = {word for word in _LONG_WORD.findall(said) if word in chosen.text and word not in known}
    told |= echoed if len(echoed) > 1 and not chosen.calls else set()
    if told:  # Only the person knew these, so both sides are given them.
        if not (spoken := [i for i, turn in enumerate(history) if isinstance(turn, Said)]):
            return NO_ROOM
        history[spoken[-1]] = Said(f"{history[spoken[-1]].whole}\n\n{wording.sentences_with(said, told)}")
    shown = prompt(history, max_chars - len(chosen.written) - len(rejected.written))
    return Example(shown, [chosen], rejected, turns) if shown else NO_ROOM


def _moves(turns: Sequence[Turn], places: list[int]) -> list[Move]:
    return [turn for turn in turns[places[0] : places[-1] + 1] if isinstance(turn, Move)]


def _from_the_mistake(did: list[Move], then: list[Move]) -> tuple[list[Move], list[Move], list[Move]]:
    """The moves that led up to the mistake, and what is left of each attempt.

    Steps that both attempts took, and a look around before the first change, are no part of the mistake.
    """
    shared, most_shared = 0, min(len(did), len(then)) - 1
    while shared < most_shared and did[shared].calls and _calls(did[shared]) == _calls(then[shared]):
        shared += 1
    first = next((place for place in range(shared, len(did)) if did[place].changes), shared)
    return did[:first], did[first:], then[shared:]


def _length(work: Sequence[Move]) -> int:
    """The number of moves that changed a file or, if none did, that called a tool."""
    return sum(move.changes for move in work) or sum(bool(move.calls) for move in work)


def _redoes(chosen: Move, rejected: Move, said: str, *, is_brief: bool) -> bool:
    """Many a correction is really a question or a new request, whose answer does not fit the old prompt.

    So unless both attempts are brief, the two replies must have much in common.
    """
    if chosen.failed or not (chosen.text or chosen.calls) or wording.is_slash_command(said):
        return False
    if not rejected.calls:
        if wording.asks_question(said):
            return False
        if is_brief and not chosen.calls and wording.wants_rewrite(said):
            return True
        return len(rejected.text) <= _BRIEF or _overlap(chosen.text, rejected.text) >= 0.7
    ours, theirs = ({(call.name, deeds.path_of(call.event)) for call in m.calls} for m in (chosen, rejected))
    if any(path for _, path in ours | theirs):
        return not ours.isdisjoint(theirs)
    texts = (" ".join(call.text for call in move.calls) for move in (chosen, rejected))
    return bool(ours) and (is_brief or _overlap(*texts) >= 0.3)


def _overlap(one: str, other: str) -> float:
    """The share of the shorter text's words that the other has too."""
    ours, theirs = (set(_WORD.findall(text.lower())) - {"command"} for text in (one, other))
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)


def _calls(move: Move) -> list[tuple[str, str]]:
    return [(call.name, call.text) for call in move.calls]


def _unescaped(text: str) -> str:
    return re.sub(r"\\[nt]", " ", text)


def _builds_on(chosen: Move, did: Sequence[Move]) -> bool:
    """Whether it undoes the corrected work, or edits text that only that work put there."""
    made = [edit for move in did for call in move.calls for edit in deeds.edits(call.event)]
    written = "\n".join(move.written for move in did if move.changes)
    for call in (call.event for call in chosen.calls):
        programs = shell.steps(call.command or "")
        gone = [
            p.args[0] if p.program == "mv" else p.args[-1] for p in programs if _removes(p.program, p.args)
        ]
        if (call.command and shell.traits(call.command).revert) or any(
            path.rpartition("/")[2] in written for path in gone
        ):
            return True
        for edit in deeds.edits(call):
            lines = set((edit.old or "").splitlines())
            for earlier in (each for each in made if each.file == edit.file):
                added = set((earlier.new or "").splitlines()) - set((earlier.old or "").splitlines())
                if edit.new is None or (edit.old and (lines & added or edit.old in (earlier.new or ""))):
                    return True
    return False


def _removes(program: str, args: Sequence[str]) -> bool:
    return program in ("rm", "rmdir", "mv") and bool(args)
