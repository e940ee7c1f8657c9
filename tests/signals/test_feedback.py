"""The shipped labeller, on turns that are in none of its training examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldlift.signals.feedback import LABELS, LocalLabeller, Reading, Turn, local, network, vectors
from training.data import written_rows

REPORT = "I changed the date parser and updated its callers."

CASES = [
    # Plain
    ("the calendar works now", "confirm"),
    ("Nice catch, thank you!", "praise"),
    ("Works perfectly, thanks a lot", "confirm praise"),
    ("The calendar is still broken", "complaint"),
    ("why did you delete my fixtures?", "complaint"),
    ("No, use a tuple instead", "correction"),
    ("No thanks, revert that", "correction"),
    ("Also add a page for holidays", ""),
    ("How does the parser handle leap years?", ""),
    ("Please add a holiday page, thanks", ""),
    # Negation, conditions and questions
    ("no errors anymore", "confirm"),
    ("not bad, actually", "praise"),
    ("the calendar doesn't work", "complaint"),
    ("that does not look right", "complaint"),
    ("make sure the calendar works", ""),
    ("if the tests pass, tag a release", ""),
    ("do all the tests pass now?", ""),
    # Sarcasm
    ("Great, you broke the calendar again", "complaint"),
    ("Wonderful, now the whole site is down", "complaint"),
    # Mixed
    ("The parser works, but the printer fails", "confirm complaint"),
    ("It works now, but rename the helper to to_date", "confirm correction"),
    ("Great, but make the heading smaller", "praise correction"),
    # Pasted and quoted
    ('Traceback (most recent call last):\n  File "cal.py", line 3\nValueError: bad month', "complaint"),
    ("\x1b[31mTypeError: month is not a function\x1b[0m\n    at draw (cal.js:4:2)", "complaint"),
    ("```\n18 passed, 0 failed\n```", ""),
    ('Add a test named "thanks, works great"', ""),
    ("> perfect, that fixed it\n\nWho said this?", ""),
    # Chinese, in both scripts
    ("日历现在可以用了", "confirm"),
    ("写得很棒，谢谢", "praise"),
    ("日历还是打不开", "complaint"),
    ("不要改日历，改回去", "correction"),
    ("登入正常了，但是登出還是報錯", "confirm complaint"),
    ("帮我再写一个日历页面", ""),
    # Japanese, Spanish, Portuguese, German and French
    ("カレンダーが動きました", "confirm"),
    ("まだ直ってないよ", "complaint"),
    ("違う、元に戻して", "correction"),
    ("El calendario ya funciona", "confirm"),
    ("Sigue dando error", "complaint"),
    ("No, deshaz eso", "correction"),
    ("Muito bom, obrigado", "praise"),
    ("Ainda está quebrado", "complaint"),
    ("Jetzt klappt es", "confirm"),
    ("Das funktioniert leider nicht", "complaint"),
    ("Le calendrier fonctionne maintenant", "confirm"),
    ("Non, utilise plutôt yarn", "correction"),
]

ANSWERS = [
    ("There are 12.", "Yes, that matches", "confirm"),
    ("I patched the calendar. Does it open now?", "yes", "confirm"),
    ("I patched the calendar. Does it open now?", "no", "complaint"),
    ("Is the calendar still crashing?", "yes", "complaint"),
    ("Is the calendar still crashing?", "no", "confirm"),
    ("The calendar works. Shall I commit it?", "yes", ""),
    ("The calendar works. Want me to add a week view?", "no", ""),
    ("日历改好了，现在能正常显示吗？", "是的", "confirm"),
    ("日历改好了，需要我提交吗？", "是的", ""),
]


def read(text, context=REPORT):
    return LocalLabeller().label([Turn(text, context)])[0]


@pytest.mark.parametrize(("text", "labels"), CASES)
def test_labels(text, labels):
    assert read(text).labels == tuple(labels.split())


@pytest.mark.parametrize(("context", "text", "labels"), ANSWERS)
def test_an_answer_takes_its_meaning_from_the_question(context, text, labels):
    assert read(text, context).labels == tuple(labels.split())


def test_no_case_is_a_training_example():
    taught = {(row.turn.context.casefold(), row.turn.text.casefold()) for row in written_rows()}
    cases = {("", text.casefold()) for text, _ in CASES}
    cases |= {(context.casefold(), text.casefold()) for context, text, _ in ANSWERS}
    assert not cases & taught


@pytest.mark.parametrize("text", ["", " \n\t", "\x1b[0m", "..."])
def test_a_turn_without_words_has_no_label(text):
    assert read(text) == Reading((), 0.0)


def test_no_turns():
    assert LocalLabeller().label([]) == []


def test_words_at_either_end_of_a_megabyte_paste_are_read():
    paste = "```\n" + "row 17 copied to the archive\n" * 40_000 + "```"
    assert read(paste).labels == ()
    assert read(f"The calendar is still broken\n{paste}").labels == ("complaint",)
    assert read(f"{paste}\nThe calendar is still broken").labels == ("complaint",)


def test_a_reading_does_not_depend_on_its_neighbours():
    turns = [Turn(text, REPORT) for text, _ in CASES]
    assert LocalLabeller().label(turns) == [read(turn.text) for turn in turns]


def test_doubt_is_higher_for_a_turn_that_could_go_either_way():
    assert read("maybe the other parser?").doubt > 3 * read("commit and push it").doubt


@given(st.text(st.characters()), st.text(st.characters()))
def test_any_text_gets_a_reading(text, context):
    reading = read(text, context)
    assert reading.labels == tuple(label for label in LABELS if label in reading.labels)
    assert 0 <= reading.doubt <= 1


@pytest.mark.parametrize("path", [local.WEIGHTS, vectors.VECTORS])
def test_the_model_is_numbers_only(path):
    with np.load(path, allow_pickle=False) as arrays:
        assert {arrays[name].dtype.kind for name in arrays} <= set("fiu")


def test_the_weights_were_trained_on_these_kinds_of_cue():
    with np.load(local.WEIGHTS) as arrays:
        assert arrays["tags"].shape[1] == len(network.tags()), "run python -m training.train"
