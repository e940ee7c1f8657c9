import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fieldlift.opinions import rubric
from fieldlift.opinions.judge import UNCERTAIN
from fieldlift.signals.feedback import LocalLabeller, Turn
from tests.logs import BAD, GOOD, talk

PRAISE = '{"labels": ["praise"]}'
TURNS = [f"Commit and push to branch {number}." for number in range(8)]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        answer = self.server.answer(request)
        status, text = answer if isinstance(answer, tuple) else (200, answer)
        usage = {"prompt_tokens": 1000, "completion_tokens": 1000}
        body = (
            {"choices": [{"message": {"content": text}}], "usage": usage}
            if status == 200
            else {"error": text}
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(text if isinstance(text, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answer = [], lambda _: PRAISE
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def judge(run, server, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_API_KEY", "stand-in-key")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return lambda *more: run("relabel", "--judge", "j1", "--base-url", url, "--price", "1,1", "--json", *more)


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
    server.answer = lambda _: together.wait() * 0 or PRAISE
    assert judge("--workers", 4).json["judge"]["labelled"] == 8


def test_a_dry_run_estimates_the_cost_and_sends_nothing(stored, judge, server):
    stored(talk("s1", *TURNS))
    assert 0.001 < judge("--dry-run").json["judge"]["estimated_cost"] < 0.01
    assert server.requests == []


def test_the_cap_holds_and_a_second_run_goes_on(stored, judge, server, praised):
    stored(talk("s1", *TURNS))
    first = judge("--max-cost", 0.007).json["judge"]
    assert first["capped"]
    assert 0 < first["spent"] == pytest.approx(0.002 * len(server.requests))
    assert first["spent"] <= 0.007
    judge()
    assert praised() == len(server.requests) == 8


@pytest.mark.parametrize("answer", ["It is praise.", '{"labels": ["rude"]}', None, b"<html>", b"[]"])
def test_an_unparsable_answer_leaves_the_local_label_and_is_counted(run, stored, judge, server, answer):
    stored(talk("s1", BAD))
    server.answer = lambda _: answer
    assert judge().json["judge"]["unparsable"] == 1
    assert run("board", "--json").json["models"][0]["rates"]["on_course"] == 0


@pytest.mark.parametrize("status", [429, 500, 401])
def test_a_judge_that_goes_down_loses_no_finished_label(stored, judge, server, praised, status):
    stored(talk("s1", *TURNS))
    server.answer = lambda _: PRAISE if len(server.requests) <= 3 else (status, "bad key stand-in-key")
    result = judge("--workers", 1)
    assert (result.code, praised()) == (2, 3)
    assert f"answered {status}" in result.err
    assert "stand-in-key" not in result.text
    server.answer = lambda _: PRAISE
    assert judge().json["judge"]["labelled"] == 5


def test_a_passing_rate_limit_and_a_newer_name_for_the_limit_are_ridden_out(stored, judge, server):
    stored(talk("s1", TURNS[0]))
    answers = iter([(429, "slow down"), (400, "Use 'max_completion_tokens' instead."), PRAISE])
    server.answer = lambda _: next(answers)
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
        ("--uncertain", "--judge MODEL"),
    ],
)
def test_bad_options(run, args, message):
    assert message in run("relabel", *args.split()).err


def test_an_answer_may_think_aloud_or_be_fenced():
    answer = '<think>Maybe {"labels": []}?</think>\n```json\n{"labels": ["Correction", "praise"]}\n```'
    assert rubric.labels(answer) == ("praise", "correction")
    assert rubric.labels('{"labels": ["none"]}') == ()
