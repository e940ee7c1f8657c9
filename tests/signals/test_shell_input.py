"""Clipping, and input that is huge, broken or hostile to a parser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldlift.signals.shell import Verdict, asks_for, clip, evidence, judge, traits

PIECES = ["\n", "\r", " ", "\x1b[31m", "\x1b", "error: no", "FAIL x", "\ud800", "İ", "word", "y" * 90]
OUTPUTS = st.lists(st.sampled_from(PIECES), max_size=300).map("".join)
SYNTAX = [*"'\"`(){};|&<>\\\n $=#\ud800\0", "<<E", "\nE\n", "git ", "sudo ", "bash -c ", "python -m", "if "]
COMMANDS = st.lists(st.sampled_from([*SYNTAX, "mise ", "exec ", "-- ", "cd ", "rm -r "]), max_size=30)


@settings(max_examples=300)
@given(OUTPUTS, st.integers(0, 1500))
def test_clip_is_short_plain_and_idempotent(output, limit):
    clipped = clip(output, limit)
    assert len(clipped) <= limit
    assert "\x1b" not in clipped
    assert clip(clipped, limit) == clipped


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["\n", " ", "error: ", "k" * 41 + " ", "s" * 333 + "\n"]), min_size=40))
def test_clip_never_splits_a_word(pieces):
    output = "".join(pieces)
    assert set(clip(output, 700).split()) <= {*output.split(), "[…]"}


def test_clip_leaves_short_output_alone():
    assert clip("  one\n\ntwo\n") == "  one\n\ntwo\n"


def test_clip_keeps_head_tail_and_each_kind_of_report():
    noise = [f"Error: retry {number}" for number in range(400)]
    lines = clip("\n".join(["first", *noise[:200], "FAILED a.py::b", *noise[200:], "last"])).split("\n")
    assert (lines[0], lines[-1]) == ("first", "last")
    assert {"FAILED a.py::b", "[…]"} <= set(lines)


def test_clip_leaves_no_part_of_a_private_key_that_it_cuts():
    marker = "-----{} PRIVATE KEY-----\n"
    output = marker.format("BEGIN") + ("Qk" * 32 + "\n") * 50 + marker.format("END")
    assert "Qk" not in clip(output)


@pytest.mark.parametrize("filler", ["x", "error ", "\n", "\x1b[", "a test that fails " * 10 + "\n"])
def test_a_huge_output_gets_its_verdict(filler):
    half = filler * (1_000_000 // len(filler))
    assert judge("pytest | cat", 0, f"{half}\n\n1 failed in 2s\n{half}") == Verdict("check_failed")


@pytest.mark.parametrize("filler", ["x", "$(", "(", '"', "a|", "<<E\n", "`", "if a; then ", "sudo ", "${"])
def test_a_huge_command_is_read_as_far_as_it_can_be(filler):
    command = "git commit -m x\necho " + filler * (1_000_000 // len(filler))
    assert traits(command).commit
    assert judge(command, 1, "") == Verdict("command_error", "other")


def test_a_check_after_a_huge_heredoc_is_seen():
    assert traits("cat > a <<E\n" + "line\n" * 200_000 + "E\npytest").check


@settings(max_examples=500)
@given(COMMANDS.map("".join), st.sampled_from([0, 1, 127, -9, None]), OUTPUTS)
def test_anything_gets_a_well_formed_verdict(command, exit_code, output):
    found = judge(command, exit_code, output)
    assert (found.cause is not None) == (found.verdict in ("command_error", "environment"))
    assert found.verdict != ("benign" if exit_code == 0 else "ok")
    assert not traits(command).commit
    assert "\n" not in evidence(output)
    assert not asks_for("force_push", output)
