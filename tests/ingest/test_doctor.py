import sqlite3
import sys
from contextlib import closing

import pytest

from tests.logs import Claude, Codex, write


@pytest.fixture(autouse=True)
def no_programs(monkeypatch):
    """So that no test asks this machine's own Docker."""
    monkeypatch.setenv("PATH", "")


def state(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def formats(result):
    return {format["name"]: format for format in result.json["formats"]}


def test_on_a_new_machine_it_makes_nothing(run, home):
    result = run("doctor")
    assert (result.code, state(home)) == (0, {})
    assert "None was found" in result.text and "There is none yet" in result.text
    assert "0 newest" not in result.text
    assert max(map(len, result.out.splitlines())) <= 80


def test_it_names_records_that_no_reader_understood(run, home, stored):
    stored([*Codex().user("Hi").says("Hi").records, {"type": "hologram", "payload": {}}])
    records = [*Claude().user("Hi").says("Hi").records, {"type": "teleport"}, {"type": "teleport"}]
    write(home / ".claude/projects/shop/c1.jsonl", records)
    write(home / ".claude/projects/shop/new.jsonl", [{"kind": "a format of tomorrow"}])
    for _ in range(2):
        before, found = state(home), formats(run("doctor", "--json"))
        assert state(home) == before
        claude = found["Claude Code"]
        assert (claude["logs"], claude["unknown_records"]) == (2, {"teleport": 2})
        assert claude["skipped_files"][0]["path"].endswith("new.jsonl")
        assert found["Codex"]["unknown_records"] == {"hologram": 1}
        run("ingest")
    assert "cost" in claude["cannot_tell"] and "tokens" in claude["tells"]
    text = run("doctor").text
    assert "'teleport' (2)" in text and "a format changed" in text and "holds 2 sessions" in text


def test_it_describes_a_store_that_cannot_be_used(run, home):
    (home / "text.db").write_text("not a database, but long enough to be taken for one " * 9)
    with closing(sqlite3.connect(home / "other.db")) as db:
        db.execute("CREATE TABLE things (id)")
    assert "not a database" in run("doctor", "--store", "text.db").text
    assert "some other program's" in run("doctor", "--store", "other.db").text


def test_it_sees_a_store_that_is_being_written(run, work):
    work.ingest(Claude().user("Hi").says("Hi"))
    assert run("doctor", "--store", work.path, "--json").json["store"]["sessions"] == 1


def test_it_says_where_each_agent_keeps_its_logs_and_which_runs_have_rewards(run):
    found = formats(run("doctor", "--json"))
    assert found["Cursor"]["folders"][0].endswith("agent-transcripts")
    assert all("rewards" in found[name]["tells"] for name in ("SWE-agent", "mini-swe-agent"))


@pytest.mark.parametrize("module", ["nats", "jsonschema"])
def test_a_missing_part_comes_with_its_remedy(run, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    parts = {part["name"]: part["ready"] for part in run("doctor", "--json").json["optional"]}
    assert (parts["judge"], parts["agent"], parts["git"]) == (True, False, False)
    assert 'pip install ".[agent]"' in run("doctor").text
