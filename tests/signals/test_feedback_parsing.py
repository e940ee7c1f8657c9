import pytest

from fieldlift.signals.feedback import Turn, cues
from fieldlift.signals.feedback.parse import parse
from fieldlift.signals.feedback.voice import HEAD_CHARS, TAIL_CHARS, separate


def words(text):
    return [" ".join(clause.words) for clause in separate(text).clauses]


def kinds(text):
    return [cue.kind for clause in parse(Turn(text)).cues for cue in clause]


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("It's fine but SLOW. Why?", ["its fine", "but slow", "why"]),
        ("see `broken()` in src/app/main.py", ["see <code> in <path>"]),
        ('it says "thanks"', ["it says <quote>"]),
        ("look\n```\nall good\n```\nnext", ["look", "<paste>", "next"]),
        ("look\n$ make\nError: no rule", ["look", "<error>"]),
        ("$ make\n# 0 errors", ["<paste>"]),
        ("> it works\nreally?", ["<reply>", "really"]),
        ("still down https://example.com/a/1/b/2?c=3", ["still down <link>"]),
        ("\x1b[1;32mok\x1b[0m", ["ok"]),
        ("還是錯誤", ["还 是 错 误"]),
    ],
)
def test_only_the_users_own_words_are_kept(text, clauses):
    assert words(text) == clauses


@pytest.mark.parametrize(
    "piece", ["a", "a ", "`", "```\n", '"', "[image", "\x1b[", "a/", "不", "\ufdfa", "\n"]
)
def test_the_work_on_a_huge_turn_has_a_ceiling(piece):
    turn = parse(Turn(piece * 1_000_000, piece * 1_000_000))
    assert sum(len(clause.words) for clause in turn.voice.clauses) <= 4 * (HEAD_CHARS + TAIL_CHARS)
    assert len(turn.voice.pasted) <= 2 * (HEAD_CHARS + TAIL_CHARS)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("it works", ["works"]),
        ("it never worked", ["not", "not works"]),
        ("if it works", ["if", "if works"]),
        ("it works?", ["if works"]),
        ("so it works", ["works"]),
        ("patch it so it works", ["purpose", "if works"]),
        ("ok no", ["okay", "refuse"]),
        ("great, it crashed", ["sarcasm", "fault"]),
        ("great, but it crashed", ["warm", "but", "fault"]),
        ("great, fix the other error", ["warm", "work", "fault"]),
    ],
)
def test_cues_are_read_in_their_clause(text, found):
    assert kinds(text) == found


def test_patterns_expand_to_every_spelling():
    assert cues.expand("(it |)work(s|ed)") == ["it works", "it worked", "works", "worked"]


@pytest.mark.parametrize(
    ("context", "asked"),
    [
        ("Fixed. Does the page load?", "works"),
        ("Let me know if it works.", "works"),
        ("Do you still get the error?", "fails"),
        ("Shall I check that it works?", "offer"),
        ("Which one works best?", "question"),
        ("Run it and paste what it prints.", "output"),
        ("Let me open the file:", "busy"),
        ("All tests pass.", "statement"),
        ("", "statement"),
    ],
)
def test_what_the_agent_asked(context, asked):
    assert parse(Turn("yes", context)).asked == asked
