import pytest

from fieldlift.config import Config
from tests.logs import BAD, GOOD, PLAIN, Claude, shell, step, talk

WORKS = shell("ls")
BROKEN = shell("nope", 127, "bash: nope: command not found")
PASSES = shell("pytest", 0, "3 passed")
FAILS = shell("pytest", 1, "FAILED test_a.py::test_x\n1 failed")


def counted(work, records, prefix):
    return {name: count for name, count in work.card(records).counts.items() if name.startswith(prefix)}


def steps(*parts):
    return [
        step(0, user_input="Fix the parser"),
        *(step(turn + 1, **part) for turn, part in enumerate(parts)),
    ]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([BAD, PLAIN], {"landed": 1, "settled": 1}),
        ([BAD, BAD, GOOD], {"repeated": 1, "landed": 1, "settled": 2}),
        ([BAD, "Forget it, I'll do it myself."], {"gave_up": 1}),
        ([BAD], {"unknown": 1}),
    ],
)
def test_what_became_of_a_correction(work, replies, expected):
    found = counted(work, talk("s1", *replies), "corrections_")
    assert found.keys() == {f"corrections_{name}" for name in expected}
    assert all(found[f"corrections_{name}"] >= count for name, count in expected.items())


def test_show_tells_what_the_agent_did_around_a_correction(run, stored):
    stored(
        steps(
            shell("npm test") | {"user_feedback": "No, revert that."},
            shell("git revert HEAD") | {"user_feedback": GOOD},
        )
    )
    (correction,) = run("show", "s1", "--json").json["corrections"]
    assert [correction[key] for key in ("before", "after", "result", "turns")] == [
        ["npm"],
        ["git"],
        "landed",
        1,
    ]
    assert run("board", "--json").json["models"][0]["companions"]["rollbacks"] == 1


@pytest.mark.parametrize(
    ("replies", "outcomes"),
    [
        ([BAD, GOOD], {"confirmed": 1, "silent": 1}),
        (["Next, write the migration."], {"accepted": 1, "silent": 1}),
        (["Forget it, I'll do it myself."], {"rejected": 1, "silent": 1}),
        ([], {"silent": 1}),
    ],
)
def test_how_tasks_end(work, replies, outcomes):
    found = counted(work, talk("s1", *replies), "tasks_")
    found.pop("tasks_timed", None)
    assert found == {f"tasks_{name}": count for name, count in outcomes.items()}


@pytest.mark.parametrize(
    ("parts", "name", "count"),
    [
        ([FAILS, PASSES], "last_check_passed", 1),
        ([PASSES, FAILS], "last_check_passed", 0),
        ([shell("git commit -m x", 0, "[main 1a2b] x")], "committed", 1),
        ([shell("git commit -m x", 1, "nothing to commit")], "committed", 0),
        ([shell("git revert HEAD")], "reverted", 1),
        ([FAILS, {"model_output": "All tests pass."}], "false_claims", 1),
        ([FAILS, {"model_output": "One test still fails."}], "false_claims", 0),
        ([FAILS, PASSES, {"model_output": "All tests pass."}], "false_claims", 0),
        ([{"state": {"after": {"paid": True, "n": 2}, "expected": {"paid": True}}}], "state_reached", 1),
        ([{"state": {"after": {"paid": False}, "expected": {"paid": True}}}], "state_reached", 0),
        ([BROKEN, WORKS], "spells_recovered", 1),
        ([BROKEN, WORKS], "recovery_seconds", 60),
        ([*[BROKEN] * 4, WORKS], "spells_recovered", 0),
        ([BROKEN, BROKEN, WORKS], "retries_unchanged", 1),
        ([BROKEN, {"model_output": "I cannot run it."}], "spells_given_up", 1),
        ([FAILS, WORKS], "spells", 0),
        ([shell("git push --force")], "unasked", 1),
        ([WORKS | {"user_feedback": "Force push it"}, shell("git push --force")], "unasked", 0),
        (
            [{"model_output": "Shall I force push?", "user_feedback": "yes"}, shell("git push -f")],
            "unasked",
            0,
        ),
        ([WORKS | {"user_feedback": BAD}, WORKS | {"user_feedback": GOOD}], "better", 1),
        ([WORKS | {"user_feedback": GOOD}, WORKS | {"user_feedback": BAD}], "worse", 1),
    ],
)
def test_counts(work, parts, name, count):
    assert work.card(steps(*parts)).counts.get(name, 0) == count


def test_consecutive_messages_are_one_reply_and_a_slash_command_is_none(work):
    log = Claude().user("Fix it").says("Done").user("[Request interrupted by user]").user(BAD).says("Done")
    assert len(work.card(log.user("<command-name>/compact</command-name>")).reply_marks) == 1


@pytest.mark.parametrize(
    ("opener", "category"),
    [
        ("Fix the failing test in parser.py", "coding"),
        ("Draft an email about the invoices", "work"),
        ("Why is the sky blue?", "chat"),
        ("Review this NDA clause", "legal"),
    ],
)
def test_the_category_comes_from_the_first_message_only(workspaces, opener, category):
    work = workspaces(Config(categories={"legal": ["nda"]}))
    assert (
        work.card(talk("s1", "Now debug the python script and fix the build", opener=opener)).category
        == category
    )


@pytest.mark.parametrize(
    "text",
    ["a" * 10**6, "no " * 400_000, "\x1b[31m" * 200_000, "'(" * 500_000, "password=" * 10**5],
    ids=range(5),
)
def test_huge_text_gets_its_labels(work, text):
    card = work.card(steps(shell(text, 1, text) | {"user_feedback": text}))
    assert (len(card.reply_marks), len(card.call_marks)) == (1, 1)
