import json
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from fieldlift.agent import Agent, Bash, Interrupted, Journal, Person, Pricing, Toolbox, Transcript
from fieldlift.llm import Endpoint
from fieldlift.monitor import alerts
from fieldlift.sandbox import open_sandbox
from fieldlift.session import Header, ToolResult
from fieldlift.store import Store
from tests.agent.standin import Raw, bash, call, failure, turn
from tests.conftest import needs


@pytest.fixture
def agent(run, server):
    needs("bwrap")

    def start(*more, stdin=""):
        return run("run", "Do it", "--model", "m1", "--base-url", server.url, "--json", *more, stdin=stdin)

    return start


def told(server):
    return [message["content"] for message in server.requests[-1]["messages"] if message["role"] == "tool"]


def test_a_task_is_done_in_the_sandbox_and_kept_as_a_session(run, agent, server, home, priced):
    (home / "in.txt").write_text("b\na\n")
    server.script(bash("sort in.txt > out.txt; echo x > in.txt; ln -s /etc/hostname link"), "Sorted.")
    result = agent("--copy", "in.txt", "--out", "got")
    done = result.json
    assert "fieldlift keeps" in result.err
    assert (done["stop"], done["answer"], done["steps"], done["cost"]) == ("done", "Sorted.", 2, 0.02)
    assert {file.name: file.read_text() for file in (home / "got").iterdir()} == {
        "out.txt": "a\nb\n",
        "in.txt": "x\n",
    }
    assert (home / "in.txt").read_text() == "b\na\n"
    (row,) = run("sessions", "--json").json
    assert (row["id"], row["population"], row["shell_calls"]) == (done["session_id"], "headless", 1)
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["bash"]


def test_a_database_is_handed_back_with_the_rows_that_are_still_in_its_log(agent, server, home):
    script = (
        "import os, sqlite3; db = sqlite3.connect('a.db'); db.execute('pragma journal_mode=wal'); "
        "db.execute('create table t as select 7'); os._exit(0)"
    )
    server.script(bash(f'python3 -c "{script}"'))
    assert agent("--out", "got").json["changed_files"] == ["a.db"]
    with closing(sqlite3.connect(home / "got" / "a.db")) as db:
        assert db.execute("select * from t").fetchall() == [(7,)]


def test_it_says_when_files_could_not_be_compared(agent, server):
    server.script(bash("truncate -s 900K a; for n in $(seq 9); do ln a $n; done"))
    assert "may be missing" in agent("--disk", 1).text


def test_failures_and_malformed_calls_go_back_to_the_model(run, agent, server):
    faulty = [call("bash", '{"command": "ls'), call("bash", {"command": 7}), call("python", {})]
    server.script(bash("echo half; cat absent"), *faulty, bash("true"))
    done = agent().json
    failed, broken, mistyped, unknown, _ = told(server)
    assert all(text in failed for text in ("exit code 1", "half", "No such file"))
    assert ("Invalid arguments" in broken, "$.command" in mistyped, "are: bash" in unknown) == (True,) * 3
    for message in server.requests[-1]["messages"]:
        assert all(
            json.loads(each["function"]["arguments"]) is not None for each in message.get("tool_calls", ())
        )
    causes = [event["cause"] for event in run("show", done["session_id"], "--json").json["events"]]
    assert list(filter(None, causes)) == ["path", "bad_arguments", "bad_arguments", "made_up"]


@pytest.mark.parametrize(
    ("command", "options", "stop", "steps"),
    [
        ("echo {}", "--max-steps 4", "steps", 4),
        ("echo {}", "--max-cost 0.025", "cost", 3),
        ("sleep 100; echo {}", "--max-time 2s", "time", 1),
        ("cat absent{}", "--retries 2", "retries", 3),
        ("cat absent", "", "repetition", 3),
        ("echo same", "", "repetition", 6),
    ],
)
def test_it_stops_for_a_named_reason(agent, server, priced, command, options, stop, steps):
    server.reply = lambda request: bash(command.format(turn(request)))
    done = agent(*options.split()).json
    assert (done["stop"], done["steps"], len(server.requests)) == (stop, steps, steps)


def test_a_cost_budget_needs_a_price_and_holds_without_token_counts(agent, server, priced):
    server.reply = lambda request: Raw({"choices": [{"message": bash(f"echo {turn(request)}")}]})
    assert "price of m9 is unknown" in agent("--max-cost", 1, "--model", "m9").err
    assert server.requests == []
    assert agent("--max-cost", 0.01).json["stop"] == "cost"


def test_each_step_is_stored_before_the_next_and_a_dead_endpoint_loses_nothing(agent, server, work, home):
    stored = []

    def reply(request):
        work.scorer.refresh()
        stored.append(sum(card.shell_calls for card in work.cards().values()))
        return bash(f"echo made > f{turn(request)}") if turn(request) < 2 else Raw(status=400)

    server.reply = reply
    result = agent("--store", work.path, "--out", "got")
    assert (stored, result.code, json.loads(result.out)["stop"]) == ([0, 1, 2], 2, "error")
    assert {file.name for file in (home / "got").iterdir()} == {"f0", "f1"}


def test_a_passing_failure_of_the_endpoint_is_no_step(agent, server):
    server.script(failure(429), failure(502), "Fine.")
    assert agent().json["steps"] == 1


def test_nothing_runs_until_a_plan_is_confirmed_and_corrections_outlive_it(run, agent, server):
    server.script(bash("touch unasked"), "1. Make b", "1. Make c", bash("touch c"))
    done = agent("--plan", stdin="Call it b\n\nNot b, c\nyes\n").json
    assert done["changed_files"] == ["c"]
    assert ["tools" in request for request in server.requests] == [False, False, False, True, True]
    assert "unasked" in json.dumps(server.requests[1])
    system, *rest = server.requests[-1]["messages"]
    assert "- Call it b\n- Not b, c" in system["content"]
    assert [text for text in ("unasked", "Make b", "Make c") if text in json.dumps(rest)] == ["Make c"]
    (row,) = run("sessions", "--json").json
    assert (row["population"], row["replies"]) == ("interactive", 2)


@pytest.mark.parametrize("said", ["no\n", ""])
def test_a_plan_that_is_not_confirmed_ends_the_session(agent, server, said):
    server.script("1. Make a", bash("touch a"))
    done = agent("--plan", stdin=said).json
    assert (done["stop"], done["changed_files"], len(server.requests)) == ("declined", [], 1)


def test_repeated_corrections_bring_the_fallback_and_then_a_person(agent, server, home):
    done = agent(
        "--plan", "--fallback", "m2", "--rescue-after", 2, "--store", "s.db", stdin="Wrong\n" * 9
    ).json
    assert (done["stop"], [request["model"] for request in server.requests]) == (
        "handover",
        ["m1", "m1", "m2", "m2"],
    )
    with Store(home / "s.db") as store, store.reading() as db:
        assert [alert.kind for alert in alerts.recent(db)] == ["handover", "fallback"]


def test_secrets_are_masked_and_a_store_without_text_gets_none(run, agent, server, work, monkeypatch):
    monkeypatch.setenv("DEPLOY_WORD", "plum-orchard-41")
    server.script(bash("echo $DEPLOY_WORD"))
    agent("--secret", "DEPLOY_WORD", "--store", work.path)
    assert "[masked]" in told(server)[0]
    work.ingest(keep_text=False)
    server.script(bash("cat walrus"), "The walrus is missing.")
    session = agent("--store", work.path).json["session_id"]
    assert [text for text in (b"plum-orchard", b"walrus") if text in work.stored_bytes()] == []
    assert "command_error" in run("show", session, "--store", work.path).out


def test_another_front_end_can_stream_interrupt_and_reply(server, work):
    class InBrowser(Person):
        streams, heard, replies = True, "", iter(["Leave the rest"])

        def hear(self, text):
            self.heard += text

        def see(self, event):
            if isinstance(event, ToolResult):
                raise Interrupted

        def reply(self):
            return next(self.replies, None)

    needs("bwrap")
    server.script(bash("touch a", "touch b"), "Left.")
    person, transcript = InBrowser(), Transcript(Journal(work.scorer), Header(key=""))
    with Endpoint("m1", server.url) as endpoint, open_sandbox() as box:
        tools, pricing = Toolbox([Bash(box, 60)]), Pricing(work.scorer.config)
        assert Agent(endpoint, tools, transcript, pricing, person).run("Do it") == "done"
        assert (person.heard, box.run("ls").stdout) == ("Left.", "a\n")
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "tool", "user"]
    work.scorer.refresh()
    assert len(work.card().reply_marks) == 1


def test_ctrl_c_interrupts_and_keeps_the_work(agent, server, home, interruptible):
    main = threading.get_ident()
    server.reply = lambda request: (
        signal.pthread_kill(main, signal.SIGINT) or Raw([]) if turn(request) else bash("echo kept > a")
    )
    done = agent().json
    assert (done["stop"], (home / done["out"] / "a").read_text()) == ("interrupted", "kept\n")


def test_the_screen_shows_the_work_with_its_text_inert(run, server):
    needs("bwrap")
    server.script(bash("printf '\\033[2Jhello'; false"), "All \x1b[31mdone")
    shown = run("run", "Do it", "--model", "m1", "--base-url", server.url).out
    assert all(text in shown for text in ("$ printf", "hello", "exit 1", "Done: 2 steps", "fieldlift show"))
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--copy absent", "absent cannot be read"),
        ("--out .", "is in use"),
        ("--out mine.txt/sub", "no folder"),
        ("--max-time 5", "with its unit"),
        ("--max-cost nan", "amount in dollars"),
        ("--base-url localhost:80", "no URL"),
    ],
)
def test_bad_options_are_refused_before_any_request(agent, server, home, options, said):
    (home / "mine.txt").touch()
    result = agent(*options.split())
    assert (result.code, said in result.text, server.requests) == (2, True, [])
