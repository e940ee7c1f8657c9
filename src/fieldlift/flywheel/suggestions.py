"""Lines for a prompt, drafted from what people said and from what fixed commands. No model writes them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from fieldlift.flywheel import keywords
from fieldlift.flywheel.lessons import Correction, Lesson, Repair
from fieldlift.flywheel.repairs import MISSING, programs, wording
from fieldlift.flywheel.themes import Theme

_SHORTEST, _LONGEST = 3, 30  # words in a line
_SUPPORT = 0.5  # the share of a line's terms that a correction repeats, to be evidence for it
_LONGEST_COMMAND = 100
_LASTING = (*MISSING, "usage")  # causes that are facts about a machine or a tool

_LEAD_IN = re.compile(
    r"(?:(?:no|nope|wrong|wait|again|ok|okay|oh|ugh|hmm|actually|also|and|but|so|just|please"
    r"|that['’]?s (?:wrong|not right)|i (?:said|told you|asked you)(?: to)?|(?:can|could) you"
    r"|from now on|remember(?: to)?|(?:you|we) (?:should|must|need to|have to))\b[\s,:!—–-]*|[-*•]\s+)*",
    re.I,
)
_ORDER = re.compile(
    r"(?:always|never|don['’]?t|do not|not|stop|avoid|use|prefer|keep|only|run|write|put|ask|read|check"
    r"|follow|make|leave|add|remove|create|test|commit|name|return|show|include|sort|format|answer|reply"
    r"|be|we use)\b",
    re.I,
)
_STANDING = re.compile(r"^(?:always|never)\b", re.I)
# A sentence that points at something in its own session means nothing in a prompt.
_POINTING = re.compile(r"\b(?:it|this|that|these|those|them|here|there|again)\b|\[[^\]]+\]|https?:", re.I)
_ASKING = re.compile(r"(?:can|could) you\b", re.I)


@dataclass(frozen=True)
class Suggestion:
    line: str
    evidence: list[Lesson]

    @property
    def sessions(self) -> int:
        return len({lesson.session_id for lesson in self.evidence})


def draft(themes: Sequence[Theme], lessons: Sequence[Lesson]) -> list[Suggestion]:
    """A line needs two sessions behind it, unless it was said as a rule or is a fact about a tool."""
    found = [each for theme in themes if theme.kind == "correction" for each in _from_theme(theme)]
    used = {id(lesson) for each in found for lesson in each.evidence}
    rest: dict[str, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        if isinstance(lesson, Repair):
            if line := _advice(lesson):
                rest[line].append(lesson)
        elif id(lesson) not in used:
            for line in filter(_STANDING.match, _orders(lesson)):
                rest[line].append(lesson)
    for line, evidence in rest.items():
        each, first = Suggestion(line, list(evidence)), evidence[0]
        lasts = not isinstance(first, Repair) or (first.cause in _LASTING and first.passed)
        if each.sessions > 1 or (lasts and len(line) <= _LONGEST_COMMAND):
            found.append(each)
    return sorted(found, key=lambda each: (-each.sessions, -len(each.evidence), each.line))


def _from_theme(theme: Theme) -> Iterator[Suggestion]:
    """The order that the most sessions back, then the best among the corrections that remain."""
    left = [(lesson, set(keywords.terms(lesson.gist))) for lesson in theme.lessons]
    for _ in range(3):
        orders = Counter(
            line for lesson, _ in left[:500] if isinstance(lesson, Correction) for line in _orders(lesson)
        )
        drafts = []
        for line, _ in orders.most_common(20):
            own = set(keywords.terms(line)) - {"us", "use", "instead", "alway", "never"}
            drafts.append(
                Suggestion(line, [each for each, said in left if len(own & said) > _SUPPORT * len(own)])
            )
        best = max(drafts, key=lambda each: each.sessions, default=None)
        if best is None or best.sessions < 2:
            return
        yield best
        used = set(map(id, best.evidence))
        left = [each for each in left if id(each[0]) not in used]


def _orders(correction: Correction) -> Iterator[str]:
    """Its sentences that tell the agent what to do, and that stand alone."""
    for sentence in keywords.sentences(correction.said):
        if sentence.endswith("?") and not _ASKING.search(sentence):
            continue
        order = re.sub(
            r",? please$", "", " ".join(_LEAD_IN.sub("", sentence, count=1).split()).rstrip(".!?;,")
        )
        if re.search(r"(?:should|must) not ", sentence, re.I):
            order = re.sub(r"^not ", "do not ", order)
        fits = _SHORTEST <= len(order.split()) <= _LONGEST and order.isprintable()
        stands_alone = not (_POINTING.search(order) or keywords.PLACEHOLDER.search(order))
        if fits and stands_alone and _ORDER.match(order) and not order.lower().startswith("not "):
            yield f"{order[0].upper()}{order[1:]}."


def _advice(repair: Repair) -> str | None:
    """Made of commands alone: what a program printed never reaches a prompt."""
    failed, *fix = (re.sub(r"^cd \S+ && ", "", wording(each)) for each in (repair.command, *repair.fix))
    program = min(programs(repair.command), key=repair.command.find, default="")
    if repair.retry_key not in repair.fix_keys:
        if repair.cause == "check":
            return _line("When {} fails, try {}.", failed, " && ".join(fix))
        if repair.cause in MISSING:
            return _line("If {} or something that it needs is missing, run {}.", program, " && ".join(fix))
        return _line("Before {}, run {}.", failed, " && ".join(fix))
    if len(fix) > 1:
        return None
    old, new = failed.split(), fix[0].split()
    edits = [
        edit for edit in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if edit[0] != "equal"
    ]
    if not edits:
        return _line("Run {} from the right folder, not from wherever the last command ended.", program)
    if len(edits) > 1:
        return None
    kind, start, end, new_start, new_end = edits[0]
    was, now = " ".join(old[start:end]), " ".join(new[new_start:new_end])
    if start == 0 and kind == "insert":
        return _line("Run {} as {}.", old[0], f"{now} {old[0]}")
    if start == 0 and kind == "replace":
        return _line("Use {} instead of {}.", now, was)
    if was.startswith("-") and was in repair.error:
        name = " ".join([program, *filter(str.isalpha, old[1 : min(start, 3)])])
        return (
            _line("{} does not take {}. Use {}.", name, was, now)
            if now
            else _line("{} does not take {}.", name, was)
        )
    return _line("Use {} instead of {}.", fix[0], failed)


def _line(form: str, *commands: str) -> str | None:
    return form.format(*(f"`{each}`" for each in commands)) if all(map(_is_quotable, commands)) else None


def _is_quotable(command: str) -> bool:
    fits = 0 < len(command) <= _LONGEST_COMMAND and command.isprintable()
    return fits and "`" not in command and not keywords.PLACEHOLDER.search(command)
