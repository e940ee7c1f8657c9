"""Make the written examples look like real traffic, by joining them to real turns of the training set."""

import random
from dataclasses import replace

from fieldlift.signals.feedback import Turn
from fieldlift.signals.feedback.parse import parse
from training.data import Row

_JOINS = (". ", ". ", ", ", "\n\n", "! ", " - ")
_SHORT = 60  # characters


def in_context(written: list[Row], real: list[Row], rng: random.Random) -> list[Row]:
    """Most examples get a real context, or the lack of one would itself be a sign of feedback."""
    contexts = [row.turn.context for row in real if parse(Turn("", row.turn.context)).asked == "statement"]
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
        rows.append(Row(turn, opener.labels | row.labels))
    return rows


def _after(row: Row, context: str) -> Row:
    return replace(row, turn=Turn(row.turn.text, context))
