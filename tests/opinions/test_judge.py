import json
import os
import pty
import socket
import subprocess
import sys
import threading

import pytest

from fieldlift.opinions import rubric
from fieldlift.opinions.judge import UNCERTAIN
from fieldlift.signals.feedback import LocalLabeller, Turn
from tests.agent.fixtures import server  # noqa: F401
from tests.agent.standin import Raw, failure
from tests.logs import BAD, GOOD, talk

# ruff: noqa: F811

PRAISE = '{"labels": ["praise"]}'
TURNS = [f"Commit and push to branch {number}." for number in range(8)]


@pytest.fixture
def judge(run, server):
    server.reply = lambda _: PRAISE
    options = ("--judge", "j1", "--base-url", server.url, "--price", "1,1", "--json")
    return lambda *more: run("relabel", *options, *more)


@pytest.fixture
def praised(run):
    return lambda: sum(event["labels"] == ["praise"] for event in run("show", "s1", "--json").json["events"])


def test_the_judge_s_labels_are_used_named_and_cached(run, stored, judge, server, praised):
    stored(talk("s1", *TURNS, TURNS[0]))
    assert judge().json["judge"]["labelled"] == praised() == 9
    assert "judge/1:j1" in {event["labeller"] for event in run("show", "s1", "--json").json["events"]}
    run("relabel")
    assert praised() == 9
    run("relabel", "--no-judge")
    assert praised() == 0
    assert judge().json["judge"]["cached"] == praised() == 9
    assert len(server.requests) == 8


def test_the_judge_sees_no_model_name_and_nothing_private(stored, judge, server):
    private = "kim@example.org, /home/kim/app, 10.1.2.3, +44 20 7946 0958, password=hunter2hunter2"
    stored(
        talk(
            "s1", f"alpha-2 (Claude), mail {private}", model_output="As alpha-2, I wrote to kim@example.org."
        )
    )
    judge()
    sent = json.dumps(server.requests)
    assert "mail" in sent
    assert [text for text in ("alpha", "Claude", "kim", "10.1.2.3", "7946", "hunter2") if text in sent] == []


def test_only_uncertain_turns_can_be_sent(stored, judge, server):
    texts = [
        GOOD,
        BAD,
        *(f"{a} {b}" for a in ("hm", "ok", "nice", "no", "but") for b in ("smaller", "why", "odd", "fine")),
    ]
    stored(talk("s1", *texts))
    readings = LocalLabeller().label([Turn(text, "I changed the handler.") for text in texts])
    doubted = {text for text, reading in zip(texts, readings, strict=True) if reading.doubt >= UNCERTAIN}
    judge("--uncertain")
    assert {
        json.loads(request["messages"][1]["content"])["person_said"] for request in server.requests
    } == doubted
    assert 0 < len(doubted) < len(texts)


def test_requests_run_at_once(stored, judge, server):
    stored(talk("s1", *TURNS))
    together = threading.Barrier(4, timeout=20)
    server.reply = lambda _: together.wait() * 0 or PRAISE
    assert judge("--workers", 4).json["judge"]["labelled"] == 8


def test_a_dry_run_estimates_the_cost_and_sends_nothing(stored, judge, server):
    stored(talk("s1", *TURNS))
    assert 0.001 < judge("--dry-run").json["judge"]["estimated_cost"] < 0.01
    assert server.requests == []


def test_saying_no_sends_nothing_and_claims_nothing(stored, server):
    stored(talk("s1", GOOD))
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    options = ["--judge", "j1", "--base-url", server.url, "--price", "1,1"]
    command = [sys.executable, "-m", "fieldlift", "relabel", *options]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=60, check=True)
    os.close(ours)
    os.close(theirs)
    assert "Send them?" in done.stderr
    assert "Labelled" not in done.stdout
    assert server.requests == []


def test_the_cap_holds_and_a_second_run_goes_on(stored, judge, server, praised):
    stored(talk("s1", *TURNS))
    first = judge("--max-cost", 0.007).json["judge"]
    assert first["capped"]
    assert 0 < first["spent"] == pytest.approx(0.0011 * len(server.requests))
    assert first["spent"] <= 0.007
    judge()
    assert praised() == len(server.requests) == 8


@pytest.mark.parametrize(
    "answer", ["It is praise.", '{"labels": ["rude"]}', {"content": None}, Raw(b"<html>"), Raw(b"[]")]
)
def test_an_unparsable_answer_leaves_the_local_label_and_is_counted(run, stored, judge, server, answer):
    stored(talk("s1", BAD))
    server.reply = lambda _: answer
    assert judge().json["judge"]["unparsable"] == 1
    assert run("board", "--json").json["models"][0]["rates"]["on_course"] == 0


@pytest.mark.parametrize("status", [429, 500, 401])
def test_a_judge_that_goes_down_loses_no_finished_label(stored, judge, server, praised, status):
    stored(talk("s1", *TURNS))
    refusal = Raw({"error": "bad key stand-in-key"}, status, {"Retry-After-Ms": "1"})
    server.reply = lambda _: PRAISE if len(server.requests) <= 3 else refusal
    result = judge("--workers", 1)
    assert (result.code, praised()) == (2, 3)
    assert f"answered {status}" in result.err
    assert "stand-in-key" not in result.text
    server.reply = lambda _: PRAISE
    assert judge().json["judge"]["labelled"] == 5


def test_a_passing_rate_limit_and_a_newer_name_for_the_limit_are_ridden_out(stored, judge, server):
    stored(talk("s1", TURNS[0]))
    server.script(failure(429), Raw({"error": "Use 'max_completion_tokens' instead."}, 400), PRAISE)
    assert judge().json["judge"]["labelled"] == 1
    assert "max_completion_tokens" in server.requests[-1]


def test_an_endpoint_that_is_not_there_is_named(stored, judge):
    stored(talk("s1", GOOD))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = judge("--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert result.code == 2
    assert "cannot be reached" in result.err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("--judge j1", "--base-url"),
        ("--judge j1 --base-url nowhere", "price of j1 is unknown"),
        ("--judge j1 --base-url nowhere --price 0,0", "no URL"),
        ("--judge j1 --base-url nowhere --price -1,x", "0.25,2"),
        ("--judge= --dry-run", "--judge is empty"),
        ("--judge j1 --base-url nowhere --max-cost -1", "--max-cost is -1"),
        ("--uncertain", "--judge MODEL"),
    ],
)
def test_bad_options(run, args, message):
    assert message in run("relabel", *args.split()).err


def test_an_answer_may_think_aloud_or_be_fenced():
    answer = '<think>Maybe {"labels": []}?</think>\n```json\n{"labels": ["Correction", "praise"]}\n```'
    assert rubric.labels(answer) == ("praise", "correction")
    assert rubric.labels('{"labels": ["none"]}') == ()
