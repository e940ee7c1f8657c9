import json
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time

import pytest

from tests.conftest import needs
from tests.logs import write
from tests.servers import eventually


@pytest.fixture
def candidate(trial, run):
    """Every launch draws `opus`. It gives that arm's counts."""
    status = trial(arms=("sonnet", "opus"))
    run("experiment", "promote", "trial")
    names = ("assigned", "sessions", "no_log", "ambiguous", "switched")
    return lambda: {name: count for name, count in status()["arms"][1].items() if name in names and count}


def joined(run):
    return {row["id"] for row in run("sessions", "--json").json if row["arm"] == "opus"}


def test_one_launch_can_leave_several_logs_and_an_alias_is_no_switch(agents, candidate, run):
    id = agents.launch("claude")[-1]
    agents.shift(started=-600, alive=-100)
    agents.claude(id, "claude-opus-4-6", -590)
    agents.claude("after-clear", "claude-opus-4-6", -300)
    agents.claude("before", "claude-opus-4-6", -700)
    agents.claude("later", "claude-opus-4-6", -50)
    agents.claude("elsewhere", "claude-opus-4-6", -400, cwd=str(agents.home / ".claude/worktrees/other"))
    agents.codex("another-agent", "gpt-5.4", -400)
    assert candidate() == candidate() == {"assigned": 1, "sessions": 2}
    assert joined(run) == {id, "after-clear"}


def test_a_switched_session_counts_for_its_arm(agents, candidate, run, home):
    id = agents.launch("claude")[-1]
    log = agents.claude(id, "claude-opus-4-6").user("Go on").says("Done", model="claude-haiku-4-5")
    assert run("ingest", write(home / "copy.jsonl", log.records)).code == 0
    assert joined(run) == {id}
    assert candidate() == {"assigned": 1, "sessions": 1, "switched": 1}


def test_a_launch_with_no_log_is_counted_until_its_log_comes(agents, candidate):
    agents.launch("codex")
    agents.shift(started=-100)
    assert candidate() == {"assigned": 1, "no_log": 1}
    agents.codex("x1", "opus", -90)
    assert candidate() == {"assigned": 1, "sessions": 1}


def test_a_launch_by_an_earlier_release_still_brings_its_log_to_a_teams_store(
    agents, run, home, new_store, monkeypatch
):
    monkeypatch.setenv("FIELDLIFT_STORE", new_store("postgresql"))
    run("experiment", "create", "trial", "--arm", "sonnet=1", "--arm", "opus=1")
    agents.launch("codex")
    agents.shift(started=-100)
    for mark in home.glob(".local/share/fieldlift/*.launches/used"):  # that release left only the note
        mark.unlink()
    run("sessions")  # which takes the note in, and reads no log
    agents.codex("x1", "opus", -90)
    run("experiment", "status", "trial")
    assert [row["id"] for row in run("sessions", "--json").json] == ["x1"]


def test_looking_at_a_teams_experiment_sends_it_none_of_ones_own_logs(
    agents, run, home, new_store, monkeypatch
):
    monkeypatch.setenv("FIELDLIFT_STORE", new_store("postgresql"))
    run("experiment", "create", "trial", "--arm", "sonnet=1", "--arm", "opus=1")
    agents.launch("codex")
    agents.shift(started=-100)
    run("experiment", "status", "trial")
    agents.codex("x1", "opus", -90)
    notes = next(home.glob(".local/share/fieldlift/*.launches"))

    elsewhere = notes.rename(home / "another machine")
    assert run("experiment", "status", "trial").code == 0
    assert run("sessions", "--json").json == []

    shutil.copytree(elsewhere, notes, dirs_exist_ok=True)
    run("experiment", "status", "trial")
    assert [row["id"] for row in run("sessions", "--json").json] == ["x1"]


def test_launches_that_overlap_in_one_folder_are_not_guessed(agents, candidate, run):
    for start in (-500, -495):
        agents.launch("codex")
        agents.shift(started=start)
    agents.codex("x1", "opus", -490, turns=5)
    agents.codex("x2", "opus", -485, turns=5)
    assert (candidate(), joined(run)) == ({"assigned": 2, "ambiguous": 2}, set())


def test_a_launch_that_is_busy_cannot_have_left_another_s_log(agents, candidate, home):
    (home / "other").mkdir()
    for start, command in ((-500, ["codex"]), (-480, ["codex"]), (-500, ["codex", "-C", "other"])):
        agents.launch(*command)
        agents.shift(started=start)
    agents.codex("x1", "opus", -499, turns=20)
    agents.codex("x2", "opus", -479, turns=5)
    agents.codex("x3", "opus", -499, folder=home / "other")
    assert candidate() == {"assigned": 3, "sessions": 3}


@pytest.mark.parametrize(("model", "start"), [("claude-opus-4-6", -585), ("claude-sonnet-4-6", -300)])
def test_a_session_started_by_hand_beside_a_launch_stays_out(agents, candidate, run, model, start):
    id = agents.launch("claude")[-1]
    agents.shift(started=-600)
    agents.claude(id, "claude-opus-4-6", -590, turns=10)
    agents.claude("by-hand", model, start, turns=3)
    assert (candidate(), joined(run)) == ({"assigned": 1, "sessions": 1, "ambiguous": 1}, {id})


def test_gemini_and_opencode_logs_are_joined(agents, candidate, home):
    id, now = agents.launch("gemini")[-1], time.time()
    said = {"timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "content": "Hi"}
    messages = [said | {"id": "1", "type": "user"}, said | {"id": "2", "type": "gemini", "model": "opus"}]
    chat = {"sessionId": id, "projectHash": "0" * 64, "messages": messages}
    write(home / f".gemini/tmp/shop/chats/session-1-{id[:8]}.json", [chat])
    agents.launch("opencode")
    agents.shift(started=-10)
    opencode_database(home / ".local/share/opencode/opencode.db", str(home), int(now * 1000))
    assert candidate() == {"assigned": 2, "sessions": 2}


def opencode_database(path, folder, now):
    path.parent.mkdir(parents=True)
    db = sqlite3.connect(path)
    db.executescript(
        """CREATE TABLE session (id, project_id, parent_id, directory, title, time_created, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);"""
    )
    db.execute("INSERT INTO session VALUES ('ses_1', 'p', NULL, ?, 'Title', ?, ?)", (folder, now, now))
    for id, message in (("m1", {"role": "user"}), ("m2", {"role": "assistant", "modelID": "opus"})):
        data = json.dumps(message | {"time": {"created": now}})
        db.execute("INSERT INTO message VALUES (?, 'ses_1', ?, ?, ?)", (id, now, now, data))
        text = json.dumps({"type": "text", "text": "Hi"})
        db.execute("INSERT INTO part VALUES (?, ?, 'ses_1', ?, ?, ?)", (f"p{id}", id, now, now, text))
    db.commit()
    db.close()


def test_an_agent_of_one_s_own_is_joined_through_the_recorder(agents, candidate, run, location):
    program = "import fieldlift\nwith fieldlift.Recorder() as r: r.session().step(model_output='Hi')"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIELDLIFT_STORE", "another.db")
        assert run("launch", "trial", "--store", location, "--", sys.executable, "-c", program).code == 0
    assert candidate() == {"assigned": 1, "sessions": 1}
    assert run("sessions", "--json").json[0]["models"] == ["opus"]


def test_the_working_tree_is_noted_and_all_goes_when_the_session_is_forgotten(
    agents, candidate, run, home, monkeypatch
):
    (home / "repo").mkdir()
    monkeypatch.chdir(home / "repo")
    git = f"{needs('git')} -c user.name=a -c user.email=a@example.com"
    subprocess.run(f"{git} init -q; touch kept old dirty; {git} add kept old; {git} commit -qm1", shell=True)
    monkeypatch.setenv("THEN", f"echo x > old; {git} commit -qam2; echo y > 'new file'")
    id = agents.launch("claude")[-1]
    agents.claude(id, "claude-opus-4-6")
    candidate()
    tree = run("show", id, "--json").json["events"][-1]["state"]["git"]
    assert (tree["files"], tree["before"]["uncommitted"]) == (["new file", "old"], 1)
    assert tree["before"]["commit"] != tree["after"]["commit"]
    assert "Changed 2 files: new file and old" in run("show", id).out

    assert run("forget", "--session", id).code == 0
    assert candidate() == {}
    assert not any(id.encode() in f.read_bytes() for f in (home / ".local").rglob("*") if f.is_file())


def test_launches_in_a_row_each_get_their_own_log(agents, candidate):
    for number in range(4):
        agents.launch("codex", "exec", "hi")
        agents.shift(started=-100 + 10 * number, alive=-90.2 + 10 * number)
        agents.codex(f"x{number}", "opus", -100 + 10 * number - 2.5)  # it first speaks three lines later
    assert candidate() == {"assigned": 4, "sessions": 4}


def test_a_program_that_a_known_agent_runs_does_not_take_its_launch(agents, candidate, run, monkeypatch):
    program = (
        "import fieldlift\nwith fieldlift.Recorder() as r: r.session(model='own-1').step(model_output='Hi')"
    )
    monkeypatch.setenv("THEN", shlex.join([sys.executable, "-c", program]))
    id = agents.launch("claude")[-1]
    (row,) = run("sessions", "--json").json
    assert (row["id"] != id, row["models"], row["arm"]) == (True, ["own-1"], None)


def test_a_server_that_steers_sees_the_launches(agents, candidate, serve):
    id = agents.launch("claude")[-1]
    agents.claude(id, "claude-opus-4-6")
    server = serve("--experiment", "trial", "--auto")
    (row,) = eventually(lambda: [row for row in server.get("/api/sessions").json["sessions"] if row["arm"]])
    assert (row["id"], row["arm"]) == (id, "opus")
