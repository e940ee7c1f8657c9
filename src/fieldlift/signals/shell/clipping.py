"""Cut a long output down to the parts that a verdict rests on."""

import re

from fieldlift.signals.shell.shapes import Kind, located

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+\x07?|[()][0-B]|[=>78M\\])?")
_KEY_LINE = re.compile(r"^[A-Za-z0-9+/=]{40,}+$", re.MULTILINE)
_CUT = "[…]"
_LONGEST_LINE = 240


def plain(text: str) -> str:
    """The text without terminal codes, and with every line ended by a line feed."""
    if "\x1b" in text:
        text = _ESCAPES.sub("", text)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def clip(output: str, limit: int = 2000, reports: bool = True) -> str:
    """At most `limit` characters: the head, the tail and the reports between, with `[…]` for each cut.

    No word is ever split, so that a secret stays whole for masking or is gone.
    """
    text = plain(output)
    if len(text) <= limit:
        return text
    room = limit - 2 * len(_CUT) - 4
    if room <= 0:
        return _CUT if limit >= len(_CUT) else ""
    head = _head(text, room // 4)
    middle = []
    if reports:
        least = len(_tail(text, room * 2 // 5))
        middle = _middle(text, len(head), len(text) - least, room - len(head) - least)
    # The tail takes whatever room the reports leave.
    after = middle[-1][1] if middle else len(head)
    used = len(head) + sum(end - start + len(_CUT) + 2 for start, end in middle)
    tail = _tail(text, min(room - used, len(text) - after - 1))
    parts, last = [head], len(head)
    for start, end in middle:
        parts += [text[start:end]] if start <= last + 1 else [_CUT, text[start:end]]
        last = end
    clipped = "\n".join(filter(None, (*parts, _CUT, tail)))
    # A key's lines are known as such only between its first and last line, and a cut may part them.
    return _KEY_LINE.sub(_CUT, clipped) if "PRIVATE KEY-----" in text else clipped


def _middle(text: str, start: int, end: int, room: int) -> list[tuple[int, int]]:
    """The spans of the reports to keep: the kinds take turns, so that one noisy kind cannot fill the room."""
    seen: set[str] = set()
    counts: dict[Kind, int] = {}
    ranked = []
    for place, report in located(text, start, end):
        if report.line not in seen:
            seen.add(report.line)
            counts[report.kind] = counts.get(report.kind, 0) + 1
            ranked.append((counts[report.kind], report.kind, place))
    spans = []
    for _, _, place in sorted(ranked):
        line = _head(text[place : min(place + _LONGEST_LINE + 1, end + 1)].partition("\n")[0], _LONGEST_LINE)
        cost = len(line) + len(_CUT) + 2
        if line and cost <= room and place + len(line) < end:
            spans.append((place, place + len(line)))
            room -= cost
    return sorted(spans)


def _head(text: str, size: int) -> str:
    """The start of a text, up to a line's end or, where that would waste most of the room, a word's."""
    if len(text) <= size:
        return text
    part = text[: size + 1]
    cut = part.rfind("\n")
    if cut < size // 2:
        cut = max(cut, part.rfind(" "), part.rfind("\t"), 0)
    return part[:cut]


def _tail(text: str, size: int) -> str:
    """As `_head`, from the other end."""
    if size <= 0:
        return ""
    if (cut := text.find("\n", -size - 1, -(size // 2) or None)) >= 0 and len(text) > size:
        return text[cut + 1 :]
    return _head(text[-size - 1 :][::-1], size)[::-1]
