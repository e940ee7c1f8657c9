"""Reads a correction's words, and takes their traces out of the reply that followed."""

import re
from collections.abc import Collection

from fieldlift.signals.cues import any_of

_SENTENCE = re.compile(r"(?<=[.!?]\s)|(?<=[\n。！？])")
_CONCEDES = (
    r"you(?:['’]re| are| were) (?:\w+ )?(?:right|correct)|sorry\b|(?:my )?apolog\w+|my (?:mistake|bad|error)"
    r"|(?:good|great|fair|nice) (?:catch|point|call|idea|question)|got it|understood|agreed|oops|noted"
)
_OPENING = re.compile(
    rf"\A\s*(?:(?:{_CONCEDES}|ah|oh|yes|yep|yeah|right|ok(?:ay)?|exactly|of course|sure|perfect"
    r"|no|nope|wrong(?: \w+)?|(?:that|this|it)(?:['’]s| is) (?:(?:the )?wrong(?: \w+)?|not \w+))"
    r"\s*(?:[,.!:;—–]|- |\Z)\s*)+",
    re.I,
)
_LOOKS_BACK = any_of(
    rf"\b(?:{_CONCEDES})",
    r"\b(?:instead|again|this time|earlier|previous(?:ly)?|revert\w*|undo\w*|redo\w*|corrected|correction)\b",
    r"\b(?:as|like|what) you (?:said|asked|suggested|mentioned|pointed|wanted)",
    r"\bas requested|\bthanks? (?:you )?for",
    r"\bi (?:was wrong|mis\w+|should have|shouldn['’]t have|forgot|overlooked|see what you mean)",
    r"抱歉|对不起|對不起|说得对|說得對|没错|沒錯|懂了|明白了|申し訳|すみません|おっしゃる通り",
    r"tienes raz[oó]n|tem razão|desculp|disculp|du hast recht|entschuldig|(?:tu as|vous avez) raison|désolé",
)
# Words that look back in a sentence which can stand without them
_ASIDE = re.compile(r",? (?:instead|this time|as requested)(?=[.!:,]|$)|(?<=\bthe )corrected ", re.I | re.M)
_QUESTION = re.compile(r"(?!.*\b(?:can|could|would|will) you\b).*[?？]\s*\Z", re.I)
_WANTS_REWRITE = any_of(
    r"\btoo (?:long|short|wordy|verbose|formal|informal|casual|rude|vague|technical|much jargon)\b",
    r"\b(?:rewrite|rephrase|reword|shorten|translate) (?:it|that|this)\b",
    r"\bmake it (?:shorter|longer|simpler)\b",
)


def is_slash_command(said: str) -> bool:
    return bool(re.match(r"/[\w:-]+(?:\s|\Z)", said))


def asks_question(said: str) -> bool:
    """A polite request, such as "Can you fix it?", is no question."""
    return any(map(_QUESTION.match, _SENTENCE.split(said)))


def wants_rewrite(said: str) -> bool:
    return bool(_WANTS_REWRITE.search(said.lower()))


def sentences_with(said: str, names: Collection[str]) -> str:
    """The sentences of a correction that hold any of these names, without their rebuke."""
    found = (each for each in _SENTENCE.split(said) if any(name in each for name in names))
    return _capital("".join(_OPENING.sub("", each) for each in found).strip())


def unprompted(text: str) -> str:
    """A reply without the sentences that answer the correction. Code is left alone."""
    parts = text.split("```")
    parts[0] = _OPENING.sub("", parts[0])
    for place in range(0, len(parts), 2):
        sentences = _SENTENCE.split(_ASIDE.sub("", parts[place]))
        parts[place] = "".join(each for each in sentences if not _LOOKS_BACK.search(each.lower()))
    kept = "```".join(parts).strip()
    return text if kept == text else _capital(kept)


def _capital(text: str) -> str:
    """A name, such as a file's, keeps its case."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?:[ ,'’]|\Z)", text) else text
