"""What is searched of a lesson: passages for the encoder, and a bag of keywords."""

import re

from fieldlift.flywheel import keywords
from fieldlift.flywheel.lessons import Correction, Lesson, Repair
from fieldlift.flywheel.repairs import working_steps

_SENTENCES = 4  # of a message; half as many of each of the agent's remarks
_FOLDERS = re.compile(r"(?<!\S)\S{0,200}/(?=[^\s/]+/[^\s/])")
_NOT_PROSE = re.compile(r"```.*?(?:```|$)|https?://\S+", re.S)
_SYMBOLS = re.compile(r"[^\w\s.,?!'’:]|_|(?<=\w)[.:](?=\w)")
_LETTERS = re.compile(r"[^\W\d_]{2,}")


def views(lesson: Lesson) -> list[list[str]]:
    """Three views of a lesson: its story, what went wrong, and what the agent made of that.

    Each has one passage or more, since one vector would blur several points. None is empty.
    """
    remarks = [_prose(remark) for remark in lesson.remarks]
    points = [each for remark in remarks for each in _sentences(remark)[: _SENTENCES // 2]]
    remark = remarks[0][:250] if remarks else ""
    if isinstance(lesson, Correction):
        said = message(lesson)
        found = [[f"{_prose(said)[:300]} {remark}"], [said, *_sentences(said)[:_SENTENCES]], [said, *points]]
    else:
        job, error = _job(lesson.command), _prose(lesson.gist)
        story = f"{job} failed, {lesson.trouble}: {error[:150]}. Fixed by {_change(lesson)[:80]}. {remark}"
        found = [
            [story],
            [_prose(lesson.output)[:300] or error[:300]],
            [f"{job} failed, {lesson.trouble}", *points],
        ]
    return [[passage for passage in view if passage.strip()] or [lesson.kind] for view in found]


def message(correction: Correction) -> str:
    """The passage that holds what the person said."""
    return keywords.anonymous(correction.said)


def bag(lesson: Lesson) -> str:
    """Its keywords, with a space between them. What went wrong is repeated, to count for more."""
    if isinstance(lesson, Correction):
        texts = [lesson.said] * 3 + [lesson.asked, lesson.did, lesson.then]
    else:
        texts = [lesson.error, lesson.trouble, _job(lesson.command), _change(lesson)] * 2
        texts += [lesson.command, *lesson.fix, lesson.output]
    return " ".join(keywords.words("\n".join([*texts, *lesson.remarks[:1]])))


def short_paths(text: str) -> str:
    """Only the last two parts of each, since long paths drown the few words that matter."""
    return _FOLDERS.sub("", text)


def _prose(text: str) -> str:
    """People ask in prose, which to an encoder is far from code, addresses and a shell's symbols."""
    parted = keywords.parted(short_paths(_NOT_PROSE.sub(" ", keywords.anonymous(text))))
    return " ".join(_SYMBOLS.sub(" ", parted).split())


def _sentences(text: str) -> list[str]:
    return [sentence[:200] for sentence in keywords.sentences(text) if len(sentence.split()) > 3]


def _job(command: str) -> str:
    """Its programs and their subcommands, such as "git push"."""
    steps = working_steps(keywords.anonymous(command))
    named = (" ".join([step.program, *filter(str.isalpha, step.args[:2])]) for step in steps)
    return " ".join(dict.fromkeys(named))[:80]


def _spoken(command: str) -> str:
    """Each of its words once."""
    parted = keywords.parted(short_paths(keywords.anonymous(command)))
    return " ".join(dict.fromkeys(_LETTERS.findall(parted)))


def _change(repair: Repair) -> str:
    """The words of the fix that the failed command lacked."""
    old = set(_spoken(repair.command).split())
    return " ".join(word for word in _spoken(" ".join(repair.fix)).split() if word not in old)
