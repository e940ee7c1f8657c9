"""Make the written examples look like real traffic, by joining them to real turns of the training set."""

import random
from dataclasses import replace

from fieldlift.signals.feedback import LABELS, Turn
from fieldlift.signals.feedback.question import asked
from fieldlift.signals.feedback.voice import fold
from training.data import Row

_JOINS = (". ", ". ", ", ", "\n\n", "! ", " - ")
_CHEERS = {
    "english": (
        "oh great, ",
        "great, now ",
        "wonderful, now ",
        "fantastic. ",
        "brilliant, ",
        "perfect, now ",
    ),
    "chinese": ("真棒，", "太好了，这下", "厉害，"),
}
_QUOTATIONS = ("> {}\n\n{}", '{1}: "{0}"', "```\n{}\n```\n{}")
_SHORT = 60  # characters


def in_context(written: list[Row], real: list[Row], rng: random.Random) -> list[Row]:
    """Most examples get a real context, or the lack of one would itself be a sign of feedback."""
    contexts = [row.turn.context for row in real if asked(fold(row.turn.context)) in ("statement", "busy")]
    return [
        row if row.turn.context or rng.random() < 0.2 else _after(row, rng.choice(contexts))
        for row in written
    ]


def mixed(written: list[Row], real: list[Row], count: int, rng: random.Random) -> list[Row]:
    """A short confirmation or word of praise, and then a real turn. Both keep their labels."""
    openers = [
        row
        for row in written
        if row.labels
        and row.labels <= {"confirm", "praise"}
        and row.language == "english"
        and not row.turn.context
        and len(row.turn.text) < _SHORT
    ]
    english = [row for row in real if row.language == "en" and not row.unsure]
    rows = []
    for opener, row in zip(rng.choices(openers, k=count), rng.choices(english, k=count), strict=True):
        # Without a "but", praise before a complaint would read as sarcasm.
        join = ", but " if "complaint" in row.labels else rng.choice(_JOINS)
        turn = Turn(opener.turn.text + join + row.turn.text, row.turn.context)
        rows.append(Row(turn, opener.labels | row.labels, language="english"))
    return rows


def reframed(written: list[Row], count: int, rng: random.Random) -> list[Row]:
    """Written feedback in a frame that changes its label: sarcasm, a quotation, or half of a mixed turn."""
    short = [row for row in written if not row.turn.context and len(row.turn.text) < _SHORT]

    def pick(language: str, *labels: str) -> str:
        chosen = [row for row in short if row.language == language and row.labels == set(labels)]
        return rng.choice(chosen).turn.text

    rows = []
    for _ in range(count):
        language, label = (
            rng.choice(["english", "english", "chinese"]),
            rng.choice(["complaint", "correction"]),
        )
        comma, but = ("，", "，但是") if language == "chinese" else (", ", ", but ")
        quoted = pick("english", rng.choice(LABELS))
        for text, labels in (
            (rng.choice(_CHEERS[language]) + pick(language, "complaint"), ["complaint"]),
            (pick(language, "confirm") + but + pick(language, label), ["confirm", label]),
            (pick(language, "confirm") + comma + pick(language), ["confirm"]),
            (rng.choice(_QUOTATIONS).format(quoted, pick("english")), []),
        ):
            rows.append(Row(Turn(text), frozenset(labels), language=language))
    return rows


def _after(row: Row, context: str) -> Row:
    return replace(row, turn=Turn(row.turn.text, context))
