"""Finding a request's session, and keeping it on its arm."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.conftest import on_sqlite
from tests.logs import BAD, GOOD, Claude, Codex
from tests.servers import Say, Upstream, eventually, whole

TOOLS = [{"name": "Bash"}]


def ask(server, content, headers=None, path="/v1/messages", **fields):
    history = content if isinstance(content, list) else [{"role": "user", "content": content}]
    return server.post(path, {"model": "asked-1", "messages": history} | fields, headers)


def test_each_client_s_own_fields_name_the_session(serve):
    server = serve()
    for headers, fields in [
        ({"x-claude-code-session-id": "id-1"}, {}),
        ({}, {"metadata": {"user_id": "user_ab12_account__session_id-1"}}),
        ({}, {"metadata": {"user_id": json.dumps({"device_id": "d", "session_id": "id-1"})}}),
        ({"session-id": "id-1", "thread-id": "id-1"}, {}),
        ({}, {"client_metadata": {"session_id": "id-1"}}),
        ({"x-opencode-session": "id-1"}, {}),
        ({"X-Session-Id": "child", "x-parent-session-id": "id-1"}, {}),
    ]:
        assert ask(server, "Hi", headers, **fields).headers["X-Fieldlift-Session"] == "id-1"


def test_conversations_that_open_alike_share_an_arm_but_not_a_transcript(trial, serve, upstream):
    trial()
    server = serve("--experiment", "trial")

    def session(*texts):
        return server.chat(None, *texts).headers["X-Fieldlift-Session"]

    first = session("Hi")
    assert session("Hi", "Done.", "Book a flight") == first
    second = session("Hi")
    assert session("Hi", "Done.", "Cancel my order") == second != first
    assert session("Hi", "Done.", "Book a flight", "Done.", GOOD) == first
    assert len(set(upstream.models)) == 1
    assert session("Something else") not in (first, second)
    assert [text for kind, text in server.told(first) if kind == "prompt"] == ["Hi", "Book a flight", GOOD]


def test_shared_examples_a_clock_and_a_restart_do_not_confuse_conversations(trial, serve, upstream, run):
    trial()

    def talk(server, number, *more):
        texts = ["An example", "Its answer", f"Question {number}", *more]
        history = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]
        ask(server, history, system=f"It is 09:{len(upstream.seen):02}.")

    server = serve("--experiment", "trial")
    for number in range(25):
        talk(server, number)
    server.stop()
    server = serve("--experiment", "trial", limits={"intake.desk._ROUTES": 5})
    for number in range(25):
        talk(server, number, "Done.", GOOD)
    server.stop()
    assert upstream.models[:25] == upstream.models[25:]
    assert (len(set(upstream.models)), len(run("sessions", "--json").json)) == (2, 25)


def test_side_requests_pass_and_are_no_turns(trial, serve, upstream, run):
    trial()
    run("experiment", "promote", "trial")
    server, own = serve("--experiment", "trial"), {"x-claude-code-session-id": "s1"}
    history = [{"role": "user", "content": "Fix it"}, {"role": "assistant", "content": "Done."}]
    summary = "This session is being continued from a previous conversation that ran out of context."
    ask(server, "Fix it", own, system="Generate a short title for this conversation.", model="small-1")
    ask(server, "Fix it", own, tools=TOOLS)
    ask(server, "Is `ls` safe?", own, model="small-1")
    ask(server, "Anything", own | {"x-claude-code-request-class": "auxiliary"}, tools=TOOLS)
    ask(server, history, own, "/v1/messages/count_tokens")
    compact = {
        "role": "user",
        "content": "Your task is to create a detailed summary of the conversation so far",
    }
    ask(server, [*history, compact], own, tools=TOOLS)
    blocks = [
        {"type": "text", "text": text} for text in (summary, "<system-reminder>x</system-reminder>", GOOD)
    ]
    ask(server, [{"role": "user", "content": blocks}], own, tools=TOOLS)

    assert upstream.models == ["small-1", "beta-1", "small-1", "asked-1", "asked-1", "beta-1", "beta-1"]
    assert server.told("s1") == [
        ("prompt", "Fix it"),
        ("response", "Done."),
        ("prompt", GOOD),
        ("response", "Done."),
    ]
    assert server.session("s1")["tokens"]["output"] == 15  # the summary was paid for


def test_a_subagent_follows_the_arm_unless_it_chose_a_model(trial, serve, upstream, run):
    trial()
    run("experiment", "promote", "trial")
    server, own = serve("--experiment", "trial"), {"x-claude-code-session-id": "s1"}
    ask(server, "Fix it", own, tools=TOOLS)
    ask(server, "Search", own | {"x-claude-code-agent-id": "a1"}, tools=TOOLS, model="small-1")
    ask(server, "Review", own | {"x-claude-code-agent-id": "a2"}, tools=TOOLS)
    assert upstream.models == ["beta-1", "small-1", "beta-1"]
    assert (server.session("s1")["human_turns"], server.session("s1")["switched"]) == (1, False)


def test_no_change_of_weights_or_restart_moves_a_session(trial, serve, upstream, run):
    status, server = trial(), serve("--experiment", "trial")
    ids = [f"s{number}" for number in range(40)]
    for id in ids:
        server.chat(id)
    before = upstream.models
    assert run("experiment", "weights", "trial", "--arm", "alpha-2=0", "--arm", "beta-1=1").code == 0
    server.chat("new")
    server.stop()
    server = serve("--experiment", "trial", limits={"intake.desk._ROUTES": 5})
    for id in ids:
        server.chat(id, "Hello", "Done.", GOOD)
    assert upstream.models == [*before, "beta-1", *before]
    assert set(before) == {"alpha-2", "beta-1"}
    assert server.told("s0") == [
        ("prompt", "Hello"),
        ("response", "Done."),
        ("prompt", GOOD),
        ("response", "Done."),
    ]
    assert [arm["assigned"] for arm in status()["arms"]] == [
        before.count("alpha-2"),
        before.count("beta-1") + 1,
    ]


def test_where_users_are_assigned_all_their_sessions_share_an_arm(trial, serve, upstream):
    trial("--unit", "user")
    server = serve("--experiment", "trial")
    for number in range(60):
        server.chat(f"s{number}", user=f"u{number % 30}")
    assert upstream.models[:30] == upstream.models[30:]
    assert len(set(upstream.models)) == 2


@pytest.mark.parametrize("log_first", [False, True])
def test_the_log_s_transcript_and_the_gateway_s_draw_win(trial, serve, run, stored, log_first):
    status = trial()
    run("experiment", "promote", "trial")
    server = serve("--experiment", "trial")
    logs = [Claude("c1", "beta-1").user("Fix it").says("Done."), Codex("x1").user("Fix it").says("Done.")]
    for log in logs if log_first else ():
        stored(log)
    server.chat("c1", "Fix it")
    server.chat("x1", "Fix it", model="gpt-5.4")
    server.stop()
    for log in logs if not log_first else ():
        stored(log)
    rows = run("sessions", "--json").json
    assert {(row["harness"], row["human_turns"], *row["models"]) for row in rows} == {
        ("claude_code", 1, "beta-1"),
        ("codex", 1, "beta-1"),
    }
    assert [(arm["assigned"], arm["switched"]) for arm in status()["arms"]] == [(0, 0), (2, 0)]


@on_sqlite
def test_a_store_that_is_down_breaks_no_traffic_and_its_gaps_are_counted(trial, serve, upstream, location):
    status = trial()
    server = serve("--experiment", "trial", limits={"intake.writer.QUEUE_BYTES": 40_000})
    server.chat("old")
    server.session("old")
    with closing(sqlite3.connect(location)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert server.chat("old", "Hello", "Done.", GOOD).status == 200
        assert eventually(lambda: server.get("/healthz").json["store"] == "down")
        assert server.steps({"session_id": "steps"}).status == 503
        assert b"fieldlift_store_up 0" in server.get("/metrics").body
        assert server.chat("new").status == server.chat("large", "x" * 50_000).status == 200
    assert eventually(lambda: server.get("/healthz").json["store"] == "ok")
    assert upstream.models[0] == upstream.models[1]
    assert (len(server.told("old")), len(server.told("new")), server.told("large")) == (
        4,
        2,
        [("notice", "gap")],
    )
    arms = status()["arms"]
    assert sum(arm["assigned"] for arm in arms) == 3
    assert [arm["name"] for arm in arms if arm["incomplete"]] == upstream.models[-1:]


def argue(server, session, corrections):
    texts = ["Fix the parser"]
    for number in range(corrections + 1):
        answer = server.chat(session, *texts)
        server.session(session)
        texts += ["Done.", f"{BAD} ({number})"]
    return texts, answer


def test_repeated_corrections_switch_to_the_fallback_and_then_to_a_person(trial, serve, upstream, run):
    status = trial()
    server = serve("--experiment", "trial", "--fallback", "safe-1", "--rescue-after", "2")
    _, answer = argue(server, "s1", 5)
    arm = upstream.models[0]
    assert upstream.models == [arm] * 3 + ["safe-1"] * 3
    assert answer.headers["X-Fieldlift-Handover"] == "yes"
    assert [text for kind, text in server.told("s1") if kind == "notice"] == ["fallback", "handover"]
    assert server.session("s1")["model"] == arm
    assert [each["name"] for each in status()["arms"] if each["rescued"]] == [arm]


@pytest.mark.parametrize("status", [400, 401])
def test_a_switch_that_the_upstream_refuses_keeps_the_model_and_alerts(serve, upstream, status):
    with Upstream() as hook:
        server = serve("--fallback", "safe-1", "--rescue-after", "1", "--webhook", f"{hook.url}/hook")
        texts, _ = argue(server, "s1", 1)
        upstream.script = [
            whole({"error": {"message": "Invalid signature in thinking block"}}, status),
            Say("Fine"),
        ]
        assert b"Fine" in server.chat("s1", *texts[:-1], GOOD).body
        server.chat("s1", *texts[:-1], GOOD, "Fine", "Commit it")
        assert upstream.models == ["asked-1", "asked-1", "safe-1", "asked-1", "asked-1"]
        eventually(lambda: len(hook.seen) == 2)
    assert "refused the switch to safe-1" in hook.seen[1].json["text"]


def test_a_person_who_asks_for_a_title_or_names_another_model_is_still_taking_a_turn(trial, serve, upstream):
    trial()
    server, opener = (
        serve("--experiment", "trial"),
        "Create a page with a title and a button that ends the session",
    )
    server.chat("s1", opener)
    server.chat("s1", opener, "Done.", "Write a title for the forum thread")
    server.chat("s1", "Something new", model="another-1")
    assert (len(set(upstream.models)), server.session("s1")["human_turns"]) == (1, 3)


def test_a_session_keeps_its_arm_when_the_server_moves_on_to_another_experiment(trial, serve, upstream, run):
    trial()
    run("experiment", "create", "next", "--arm", "gamma-1", "--arm", "delta-1")
    for name in ("trial", "next"):
        server = serve("--experiment", name)
        server.chat("s1")
        server.stop()
    assert len(set(upstream.models)) == 1
