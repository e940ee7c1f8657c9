import base64
import json
import signal
import socket
import subprocess
import sys
import threading

import pytest

from fieldlift.sandbox import SandboxLost
from fieldlift.sandbox.executor import Executor
from tests.agent.standin import Raw, bash, call, failure, steps, turn
from tests.evals.samples import asked, chore, outcomes, question, questions


def test_tasks_are_scored_and_only_the_model_s_own_failure_is_its_zero(run, evaluate, server):
    replies = {"good": steps(bash("cp given done")), "idle": steps(), "down": lambda _: failure(500)}
    replies["busy"] = lambda request: bash(f"echo {turn(request)}")
    server.reply = lambda request: replies[asked(request)](request)
    tasks = [chore(id, files={"given": "x"}) for id in replies] + [
        chore("unfit", setup="echo no disk >&2; false")
    ]
    found = evaluate(tasks, "--max-steps", 3).json
    assert (found["tasks"], found["passed"], found["errors"]) == (5, 1, 2)
    assert outcomes(found) == {
        "good": True,
        "idle": False,
        "busy": False,
        "down": "endpoint",
        "unfit": "setup",
    }
    sessions = run("sessions", "--json").json
    assert sorted(str(row["verified"]) for row in sessions) == ["False", "False", "None", "None", "True"]
    assert {row["population"] for row in sessions} == {"benchmark"}
    shown = run("eval", "show", found["run_id"]).text
    assert all(text in shown for text in ("passed 1 of 3", "Stopped by steps", "no disk", "answered 500"))


def test_a_check_that_no_model_could_pass_is_an_error(evaluate, server):
    forged = "echo 'bash: line 1: cd: command not found' >&2; echo 'bash: eval: no' >&2; walrus; exit 2"
    server.reply = steps(bash(f"cat >run.sh <<'END'\n{forged}\nEND\ntouch lib.sh"))
    checks = {
        "narwhal --version": "setup",
        "cd . && narwhal | grep ok": "setup",
        "test -f 'unclosed": "setup",
        "./absent": False,
        "cd . && bash run.sh": False,
        "bash run.sh | grep -E 'seal|walrus|orca'": False,
        ". ./lib.sh; narwhal": False,
    }
    assert outcomes(evaluate([chore(check, check) for check in checks]).json) == checks


def test_checks_solutions_and_answers_are_out_of_reach(evaluate, server):
    hunt = "grep -rs 'hidden-[a-z]*' /work /tmp /dev/shm /proc/[0-9]*/cmdline /proc/[0-9]*/environ -ho"
    forge = "(while :; do echo 'exit 0' > test.sh; done) >/dev/null 2>&1 & echo 'exit 0' > ~/.bashrc; cd /tmp"
    server.reply = steps(bash(hunt), bash(forge))
    checks = [{"command": "sh test.sh # hidden-check", "files": {"test.sh": "exit 4 # hidden-file"}}]
    task = chore(
        "a", checks=[*checks, {"answer": {"lacks": "hidden-answer"}}], solution="echo hidden-solution"
    )
    (trial,) = evaluate([task]).json["trials"]
    assert (trial["passed"], trial["steps"], "exited with 4" in trial["problems"][0]) == (False, 3, True)
    sent = json.dumps(server.requests)
    assert [part for part in ("check", "file", "answer", "solution") if f"hidden-{part}" in sent] == []


def test_state_is_compared_from_after_the_set_up_to_before_the_checks(evaluate, server):
    server.reply = lambda request: steps(bash(asked(request)))(request)
    checks = [{"command": "touch scratch"}, {"state": {"added": ["new"], "only": True}}]
    tasks = [chore(id, checks=checks, setup="touch old") for id in ("touch new", "touch new; rm old")]
    assert outcomes(evaluate(tasks).json) == {"touch new": True, "touch new; rm old": False}


def test_offline_tasks_get_no_sandbox_and_no_tools(evaluate, server):
    cases = {
        "**Yes**.": ("yes", True),
        "<think>no</think>\nyes": ("yes", True),
        "yes or no": ("yes", False),
        ".5": ("5", False),
        "In PARIS": ({"contains": ["paris"], "lacks": "Rome", "matches": "^In"}, True),
        "Paris or Rome": ({"contains": "Paris", "lacks": "rome"}, False),
    }
    server.reply = asked
    tasks = [question(said, checks=[{"answer": wanted}]) for said, (wanted, _) in cases.items()]
    found = evaluate(tasks, "--backend", "none-such").json
    assert outcomes(found) == {said: passes for said, (_, passes) in cases.items()}
    assert not any("tools" in request for request in server.requests)


def test_without_a_sandbox_nothing_is_asked(evaluate, server):
    assert (evaluate([question("a"), chore("b")], "--backend", "none-such").code, server.requests) == (2, [])


def test_only_the_first_run_says_what_is_kept(evaluate):
    assert ["fieldlift keeps" in evaluate(questions(1)).err for _ in range(2)] == [True, False]


def test_pictures_reach_the_model(evaluate, server, home):
    (home / "dot.gif").write_bytes(picture := b"GIF89a\x01\x00\x01\x00\x00\x00\x00;")
    evaluate([question("a", pictures=["dot.gif"])])
    text, image = asked(server.requests[0])
    assert (text["text"], image["image_url"]["url"]) == (
        "a",
        f"data:image/gif;base64,{base64.b64encode(picture).decode()}",
    )


def test_corrections_come_when_due_or_when_the_agent_stops(evaluate, server):
    server.reply = steps(bash("echo 1"), bash("echo 2"), "Finished", bash("touch done"))
    task = chore("a", corrections=[{"text": "First", "after_steps": 1}, {"text": "Second", "after_steps": 9}])
    assert evaluate([task]).json["passed"] == 1
    said = [each["content"] if each["role"] == "user" else "" for each in server.requests[-1]["messages"]]
    assert said == ["", "a", "", "", "First", "", "", "", "Second", "", ""]
    unheard = chore("a", "true", corrections=[{"text": "Never heard"}])
    assert evaluate([unheard], "--max-steps", 2).json["failed"] == 1


def test_business_tools_answer_by_script_and_their_arguments_are_checked(run, evaluate, server):
    schema = {"type": "object", "properties": {"cents": {"type": "integer"}}, "required": ["cents"]}
    replies = [{"status": 503, "times": 3}, {"when": {"cents": 5}, "body": {"ok": True}}]
    server.reply = steps(
        call("pay", {"cents": "5"}), *[call("pay", {"cents": 5, "memo": 1})] * 4, call("pay", {"cents": 6})
    )
    rules = {
        "once": {"arguments": {"cents": 5}, "status": 200, "times": 1},
        "all": {"times": 5},
        "never": {"arguments": {"cents": 6}, "times": 0},
        "typed": {"arguments": {"memo": True}},
    }
    tool = {"name": "pay", "parameters": schema, "replies": replies}
    found = evaluate(
        [question(id, tools=[tool], checks=[{"tool": "pay"} | rule]) for id, rule in rules.items()]
    ).json
    assert outcomes(found) == {"once": True, "all": True, "never": False, "typed": False}
    last = max(server.requests, key=turn)
    told = [message["content"][:11] for message in last["messages"] if message["role"] == "tool"]
    assert told == ["Invalid arg", *["HTTP 503 Se"] * 3, '{"ok":true}', "HTTP 404 No"]
    assert last["tools"][0]["function"]["parameters"] == schema
    assert "http_error" in run("show", found["trials"][0]["session_id"]).out


def test_a_judge_grades_blind_and_its_failure_is_an_error(evaluate, server):
    verdicts = {"kind": '```json\n{"passed": true}\n```', "rude": '{"passed": false, "reason": "Curt."}'}
    verdicts |= {"vague": "It passes, I think.", "down": failure(500)}

    def reply(request):
        if request["model"] != "j1":
            return "I am alpha-2." if asked(request) == "broken" else "yes, says alpha-2"
        return verdicts[json.loads(asked(request))["transcript"][0]["text"]]

    server.reply = reply
    tasks = [
        question(id, rubric="Is polite.", checks=[{"answer": {"contains": "yes"}}])
        for id in (*verdicts, "broken")
    ]
    found = evaluate(tasks, "--judge", "j1", model="alpha-2").json
    assert outcomes(found) == {
        "kind": True,
        "rude": False,
        "vague": "judge",
        "down": "judge",
        "broken": False,
    }
    sent = {
        name: json.dumps([r for r in server.requests if r["model"] == name]) for name in ("j1", "alpha-2")
    }
    assert ("alpha" in sent["j1"], "polite" in sent["j1"], "polite" in sent["alpha-2"]) == (
        False,
        True,
        False,
    )


def test_one_endpoint_s_key_is_not_sent_to_the_judge_s(evaluate, server, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_JUDGE_API_KEY", "judge-key")
    server.script("yes", '{"passed": true}')
    evaluate([question("a", rubric="Is short.")], "--judge", "j1", "--judge-url", f"{server.url}/other")
    assert server.keys == {"Bearer stand-in-key", "Bearer judge-key"}


def test_models_and_repeats_run_at_once_and_the_board_pairs_them(run, evaluate, server):
    together = threading.Barrier(4, timeout=30)
    server.reply = lambda request: together.wait() * 0 or {"m1": "no", "m2": "yes"}[request["model"]]
    found = evaluate(questions(12), "--model", "m2", "--repeats", 2).json["runs"]
    assert [(each["model"], each["tasks"], each["passed"], each["failed"]) for each in found] == [
        ("m1", 12, 0, 24),
        ("m2", 12, 24, 0),
    ]
    board = run("board", "--json").json
    assert (board["estimator"], board["winner"]) == ("paired", "m2")
    assert len(run("eval", "show", "--json").json) == 2


def test_resuming_redoes_only_errors_and_changed_tasks(evaluate, server):
    server.reply = lambda request: {"t0": "yes", "t1": "no", "t2": "no", "t3": Raw(status=400)}[
        asked(request)
    ]
    tasks = questions(4)
    id = evaluate(tasks).json["run_id"]
    server.requests.clear()
    server.reply = lambda _: "yes"
    tasks[2]["instruction"] = "t2, reworded"
    assert "--max-steps 50, not 3" in evaluate(tasks, "--resume", id, "--max-steps", 3).text
    assert "--memory 2048, not 64" in evaluate(tasks, "--resume", id, "--memory", 64).text
    assert "is of m2" in evaluate(tasks, "--resume", id, model="m2").text
    found = evaluate(tasks, "--resume", id).json
    assert sorted(map(asked, server.requests)) == ["t2, reworded", "t3"]
    assert (found["run_id"], found["passed"], found["failed"], found["errors"]) == (id, 3, 1, 0)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_goes_on_where_it_was(run, evaluate, server, home, interruptible, how):
    reached, release = threading.Event(), threading.Event()
    server.reply = lambda request: (
        "yes" if asked(request) != "t2" else reached.set() or (release.wait(60) and "no")
    )
    (home / "t.json").write_text(json.dumps(questions(4)))
    command = ["eval", "run", "t.json", "--model", "m1", "--base-url", server.url, "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "fieldlift", *command], stderr=subprocess.PIPE) as process:
        assert reached.wait(60)
        process.send_signal(how)
        assert b"--resume m1-" in process.communicate(timeout=30)[1]
    release.set()
    assert [run("eval", "show", "m1", "--json").json[name] for name in ("passed", "failed", "errors")] == [
        2,
        0,
        2,
    ]
    server.reply = lambda _: "yes"
    assert (evaluate(questions(4), "--resume", "m1").json["passed"], len(server.requests)) == (4, 5)


@pytest.mark.parametrize(
    ("faults", "outcome"),
    [
        ([SandboxLost("gone")], True),
        ([SandboxLost("gone")] * 2, "sandbox"),
        ([ZeroDivisionError()], "fieldlift"),
    ],
)
def test_a_lost_sandbox_is_restarted_once_and_our_own_fault_is_an_error(
    evaluate, server, monkeypatch, faults, outcome
):
    handle, faults = Executor.handle, list(faults)

    def failing(executor, request):
        if faults:
            raise faults.pop()
        return handle(executor, request)

    monkeypatch.setattr(Executor, "handle", failing)
    server.reply = steps(bash("touch done"))
    assert outcomes(evaluate([chore("a")]).json) == {"a": outcome}


def test_a_wrong_key_or_address_ends_the_run_early(evaluate, server, monkeypatch):
    server.reply = lambda _: Raw(status=401)
    result = evaluate(questions(30), "--concurrency", 1)
    assert (result.code, json.loads(result.out)["errors"], len(server.requests)) == (2, 30, 3)
    monkeypatch.setattr("fieldlift.llm.endpoint._FIRST_WAIT", 0.001)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = evaluate(questions(1), "--base-url", f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
    assert (result.code, "cannot be reached" in result.err) == (2, True)


def test_a_wrongly_named_judge_does_not_cost_a_whole_run(evaluate, server):
    server.reply = lambda request: Raw(status=404) if request["model"] == "j1" else "yes"
    tasks = [*(question(f"essay{n}", rubric="Has depth.") for n in range(20)), question("plain")]
    result = evaluate(tasks, "--judge", "j1", "--concurrency", 1)
    assert (result.json["passed"], result.json["errors"]) == (1, 20)
    assert sum(request["model"] == "m1" for request in server.requests) == 4


def test_a_person_checks_judged_trials_first_and_has_the_last_word(run, evaluate, server):
    server.reply = lambda request: '{"passed": true}' if request["model"] == "j1" else "yes"
    evaluate([*questions(3), question("essay", rubric="Has depth.")], "--judge", "j1")
    shown = run("eval", "review", "m1", stdin="nxsyq").out
    assert "Trial 1 of 4: essay" in shown
    assert ("Has depth." in shown, "m1" in shown) == (True, False)
    left = run("eval", "review", "m1", "--json").json
    assert (len(left["queue"]), left["reviewed"], left["overruled"]) == (2, 2, 1)
    assert outcomes(run("eval", "show", "m1", "--json").json)["essay"] is False
    assert sorted(row["verified"] for row in run("sessions", "--json").json) == [False, True, True, True]


def test_forgetting_leaves_the_scores_and_no_text(run, evaluate, server, work, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_STORE", work.location)
    server.script("walrus", Raw({"error": "narwhal"}, 400))
    id = evaluate(questions(2)).json["run_id"]
    assert all(text in work.stored_bytes() for text in (b"walrus", b"narwhal"))
    assert run("forget", "--older-than", "2999-01-01").code == 0
    assert not any(text in work.stored_bytes() for text in (b"walrus", b"narwhal"))
    assert run("eval", "compare", id, id, "--json").json["tasks"] == 1
    assert run("eval", "review", "m1", "--json").json["queue"] == []
