import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import on_sqlite
from tests.servers import eventually

LAUNCH = [sys.executable, "-m", "fieldlift", "launch", "trial", "--"]


@pytest.fixture
def status(trial, run):
    """An experiment in which every launch draws beta-1."""
    found = trial()
    run("experiment", "promote", "trial")
    return found


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("claude -p hi", "--model beta-1 --session-id ID -p hi"),
        ("claude --session-id own", "--model beta-1 --session-id own"),
        ("claude -- --model", "--model beta-1 --session-id ID -- --model"),
        ("claude --model {model}", "--session-id ID --model beta-1"),
        ("codex", "-m beta-1"),
        ("codex -c a=1 exec hi", "-c a=1 exec -m beta-1 hi"),
        ("gemini", "-m beta-1 --session-id ID"),
        ("opencode -c", None),
        ("opencode run hi", "run -m beta-1 hi"),
        ("mine --llm={model} {session} {other}", "--llm=beta-1 ID {other}"),
        ("claude --continue", None),
        ("claude --resume unknown", None),
        ("claude --model haiku", None),
        ("claude mcp list", None),
        ("claude --version", None),
        ("codex resume --last", None),
        ("codex exec resume unknown", None),
        ("codex -c model=o3", None),
        ("codex login", None),
        ("gemini --resume 2", None),
    ],
)
def test_each_agent_gets_its_arm_or_is_left_alone(agents, status, line, expected):
    arguments = ["ID" if len(word) == 36 else word for word in agents.launch(*line.split())]
    assert arguments == (expected.split() if expected else line.split()[1:])
    assert [arm["assigned"] for arm in status()["arms"]] == [0, bool(expected)]


def test_components_go_where_each_agent_takes_them(agents, trial, run, home, monkeypatch):
    (home / "v2.md").write_text('Say "hi"\n$(touch pwned)')
    monkeypatch.setenv("CLAUDE_CODE_EFFORT_LEVEL", "max")
    status = trial(arms=("alpha-2", "alpha-2+effort:low+prompt:v2.md"))
    run("experiment", "promote", "trial")
    prompt = (home / "v2.md").read_text()
    assert agents.launch("claude")[2:6] == ["--effort", "low", "--append-system-prompt", prompt]
    assert "CLAUDE_CODE_EFFORT_LEVEL=low\n" in (home / "variables").read_text()
    assert agents.launch("codex")[3::2] == [
        "model_reasoning_effort=low",
        f"developer_instructions={json.dumps(prompt)}",
    ]
    assert agents.launch("gemini", "hi") == ["hi"]
    assert "no option for the effort or prompt" in agents.result.err
    assert status()["arms"][1]["assigned"] == 2


@pytest.mark.parametrize(
    ("name", "package", "line", "expected"),
    [
        ("gemini", ("@google/gemini-cli", "0.30.1"), [], ["-m", "beta-1"]),
        ("opencode", ("opencode-ai", "2.0.3"), ["."], ["."]),
    ],
)
def test_a_release_that_lacks_a_flag_is_not_given_it(agents, status, home, name, package, line, expected):
    (home / "package.json").write_text(json.dumps({"name": package[0], "version": package[1]}))
    assert agents.launch(name, *line) == expected


def test_a_resumed_session_keeps_its_model(agents, status, run, home):
    claude, gemini = agents.launch("claude")[-1], agents.launch("gemini")[-1]
    agents.claude(claude, "beta-1")
    chats = home / ".gemini/tmp" / home.name.replace("_", "-") / "chats"
    chats.mkdir(parents=True)
    (chats / f"session-2026-03-02T09-00-{gemini[:8]}.jsonl").touch()
    status()
    run("experiment", "rollback", "trial")
    assert agents.launch("claude", "-c") == ["--model", "beta-1", "-c"]
    assert agents.launch("claude", "--resume", claude) == ["--model", "beta-1", "--resume", claude]
    assert agents.launch("gemini", "--resume") == ["-m", "beta-1", "--resume"]
    assert [arm["assigned"] for arm in status()["arms"]] == [0, 2]
    assert run("launch", "trial", "--session", claude, "--", "echo", "{model}").out == "beta-1\n"


@on_sqlite  # PostgreSQL needs its driver
def test_input_output_and_exit_code_are_untouched_and_nothing_heavy_loads(agents, status):
    command = [sys.executable, "-X", "importtime", *LAUNCH[1:], "sh", "-c", "cat; echo {model} >&2; exit 7"]
    done = subprocess.run(command, input=b"\xff typed", capture_output=True)
    lines = done.stderr.decode().splitlines()
    assert (done.returncode, done.stdout) == (7, b"\xff typed")
    assert [line for line in lines if not line.startswith("import time:")] == ["beta-1"]
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert loaded.isdisjoint({"numpy", "sqlalchemy", "rich", "typer", "asyncio"})


@pytest.mark.parametrize(
    ("number", "to_group", "script", "code"),
    [
        (signal.SIGINT, True, "trap 'exit 3' INT", 3),  # Ctrl-C is the agent's to handle
        (signal.SIGINT, False, "trap 'exit 4' INT", 4),
        (signal.SIGTERM, False, ":", -signal.SIGTERM),
    ],
)
def test_signals_reach_the_agent(agents, status, home, number, to_group, script, code):
    waiting = f"{script}; touch ready; while :; do sleep 0.05; done"
    with subprocess.Popen(
        [*LAUNCH, "sh", "-c", waiting], start_new_session=True, stderr=subprocess.PIPE
    ) as launcher:
        eventually((home / "ready").exists)
        (os.killpg if to_group else os.kill)(launcher.pid, number)
        assert (launcher.wait(), launcher.stderr.read()) == (code, b"")
    assert status()["arms"][1]["no_log"] == 1


@on_sqlite
def test_a_store_that_is_locked_broken_or_gone_changes_no_arm(agents, status, home, location):
    with closing(sqlite3.connect(location)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert agents.launch("mine", "{model}") == ["beta-1"]
    (home / "fieldlift.toml").write_text("[broken")
    Path(location).write_text("not a database, and long enough to tell")
    assert agents.launch("mine", "{model}") == ["beta-1"]
    Path(location).unlink()
    assert agents.launch("mine", "{model}") == ["beta-1"]


def test_with_nothing_to_draw_from_the_agent_still_starts(agents, run, home):
    (home / "broken.db").write_text("not a database, and long enough to tell")
    result = run("launch", "trial", "--store", "broken.db", "--", "echo", "-m", "{model}", "hi")
    assert (result.code, result.out, "No arm was drawn" in result.err) == (0, "hi\n", True)


def test_bad_usage(agents, status, run):
    assert "The store has: trial" in run("launch", "other", "--", "claude").text
    assert run("launch", "trial").code == run("launch", "trial", "--").code == 2
    assert run("launch", "trial", "--", "no-such-agent").code == 127
    assert status()["arms"][1]["assigned"] == 0


def test_a_placeholder_that_cannot_be_filled_never_reaches_the_agent(agents, status):
    assert agents.launch("claude", "--model", "{model}", "--continue") == ["--continue"]


def test_an_id_that_starts_like_another_is_another_session(status, run):
    for id in ("ticket-41", "ticket-4", "ticket-41"):
        run("launch", "trial", "--session", id, "--", "true")
    assert status()["arms"][1]["assigned"] == 2


def test_a_prompt_reaches_the_agent_in_an_ascii_locale(trial, run, home):
    (home / "v2.md").write_text("Café", encoding="utf-8")
    trial(arms=("alpha-2", "alpha-2+prompt:v2.md"))
    run("experiment", "promote", "trial")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*LAUNCH, "echo", "{prompt}"], env=ascii_only, capture_output=True)
    assert done.stdout.decode() == "Café\n"


def test_a_launch_inside_another_gets_nothing_of_the_outer_arm(agents, status, home, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_LAUNCH_PROMPT", "Be terse.")
    agents.launch("mine")
    variables = (home / "variables").read_text()
    assert ("FIELDLIFT_LAUNCH_MODEL=beta-1" in variables, "Be terse." in variables) == (True, False)
