import os
import pty
import re
import subprocess
import sys

import pytest

from fieldlift.opinions import review
from tests.logs import BAD, GOOD, PLAIN, Claude, rivals, shell, step, talk

SUBTLE = "Commit and push. (zq)"  # the person means it as a correction; no labeller could know


def test_the_model_and_the_machine_s_label_are_hidden(run, stored):
    stored(talk("s1", "Claude Opus 4.6, alpha-2 and GPT-5.4 all said: " + BAD, model_output="I am alpha-2."))
    shown = run("review", stdin="q").out.split("No reply has")[0]
    assert "existing helper" in shown
    assert not re.search(r"alpha|claude|opus|gpt|4\.6|\[correction", shown, re.I)


def test_keys_label_and_a_review_goes_on_where_it_stopped(run, stored):
    stored(talk("s1", PLAIN, PLAIN, PLAIN))
    run("review", stdin="1\nb22\n4q")
    assert run("review", "--json").json["reviewed"] == 1
    assert "of 2" in run("review", stdin="4\n\n").out
    rates = run("board", "--json").json["models"][0]["rates"]
    assert (rates["confirmed"], rates["praise"], rates["on_course"]) == pytest.approx((1 / 3, 0, 2 / 3))


def test_going_back_keeps_the_labels_that_were_given(run, stored):
    stored(talk("s1", PLAIN, PLAIN))
    run("review", stdin="4\nb\nq")
    assert run("review", "--json").json["labels"]["correction"]["replies"] == 1


def test_single_keys_work_in_a_real_terminal(run, stored):
    stored(talk("s1", PLAIN))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "fieldlift", "review"], stdin=theirs, stdout=theirs
    ) as process:
        os.close(theirs)
        for prompt, key in ((b"> none", b"3"), (b"> complaint", b"\r")):
            seen = b""
            while prompt not in seen:
                seen += os.read(ours, 4096)
            os.write(ours, key)
        assert process.wait(60) == 0
    os.close(ours)
    assert run("review", "--json").json["labels"]["complaint"]["replies"] == 1


def test_each_model_is_drawn_with_a_known_probability(run, stored):
    stored(
        [record for n in range(8) for record in talk(f"a{n}", *[PLAIN] * 5)]
        + talk("b", *[BAD] * 8, model="b-1")
    )
    stored(Claude(model="alpha-2").user("Go").says("Done").user("[Request interrupted by user]"))
    run("review", "--per-model", 4, stdin="\n" * 99)
    found = run("review", "--json").json
    assert [(model["name"], model["probability"]) for model in found["models"]] == [
        ("alpha-2", 0.1),
        ("b-1", 0.5),
    ]
    assert found["agreement"]["estimate"] == pytest.approx(40 / 48)
    assert found["labels"]["correction"]["precision"] == 0


def test_a_review_corrects_a_labeller_that_flatters_one_model(run, work):
    records = rivals(60)
    for record in records:
        if record["model"] == "alpha-2" and record["user_feedback"] == PLAIN and record["turn"] in (2, 3, 4):
            record["user_feedback"] = SUBTLE
    work.ingest(records)

    def gap():
        return run("board", "--store", work.path, "--json").json["pairs"][0]["signals"]["on_course"]

    before = gap()
    assert "probably understated" in run("board", "--store", work.path).text
    for place in review.draw(review.pool(work.scorer), cap=10, per_model=60):
        reply = review.reply_at(work.scorer, *place)
        review.record(work.scorer, reply, {GOOD: ["confirm"], PLAIN: []}.get(reply.turn.text, ["correction"]))
    truth = before["estimate"] - 3 / 5.5
    assert truth < before["low"]
    assert gap()["low"] < truth < gap()["high"]
    assert "corrected from your review" in run("board", "--store", work.path).text


def test_a_fix_wins_survives_relabelling_and_stays_out_of_the_accuracy(run, stored):
    records = [step(0, user_input="Go", **shell("ls"), user_feedback=PLAIN)]
    stored(records)
    command, reply = re.findall(r"#(\w{6})", run("show", "s1").out)[1:]
    for key, labels in ((reply, "complaint,correction"), (command, "command_error/path")):
        assert run("review", "--session", "s1", "--event", key, "--as", labels).code == 0
    run("relabel")
    stored([*records, step(1, model_output="Done")])
    rates = run("board", "--json").json["models"][0]["rates"]
    assert (rates["on_course"], rates["praise"], rates["bash"]) == (0, -1, 0)
    assert run("show", "s1").out.count("[by a person]") == 2
    assert run("review", "--json").json["reviewed"] == 0
    for key, labels, message in (
        (reply, "ok", "a reply"),
        (command, "praise", "a command"),
        ("zz", "ok", "No reply"),
    ):
        assert message in run("review", "--session", "s1", "--event", key, "--as", labels).err
