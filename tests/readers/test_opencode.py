import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests.logs import write
from tests.readers.transcripts import SAMPLES, lines, read, session, sessions, usages

EXPORT, DATABASE, STORAGE = (
    SAMPLES / "agents" / name for name in ("opencode-export.json", "opencode.db", "opencode-storage")
)
NOW = 1_772_442_100_000

# A stand-in for OpenCode: it adds a message to the write-ahead log, and holds a second one uncommitted.
WRITER = """
import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA journal_mode=WAL")
for id, begin in (("msg_20", "SELECT 1"), ("msg_21", "BEGIN IMMEDIATE")):
    db.execute(begin).fetchall()
    db.execute("INSERT INTO message VALUES (?, 'ses_sample1', 9e12, ?)", (id, json.dumps({"role": "user"})))
    text = json.dumps({"type": "text", "text": id})
    db.execute("INSERT INTO part VALUES (?, ?, 'ses_sample1', ?)", (id, id, text))
print(flush=True)
sys.stdin.read()
db.execute("COMMIT")
db.close()
"""


def export(*messages, **info):
    listed = [
        {
            "info": {"id": f"msg_{n}", "time": {"created": NOW + n, "completed": NOW + n}} | each,
            "parts": parts,
        }
        for n, (each, parts) in enumerate(messages)
    ]
    return [{"info": {"id": "ses_a", "time": {"created": NOW}} | info, "messages": listed}]


def user(text):
    return {"role": "user"}, [{"type": "text", "text": text}]


def assistant(*parts, **info):
    return {"role": "assistant", "modelID": "m"} | info, list(parts)


def tool(name="bash", status="completed", **state):
    return {"type": "tool", "tool": name, "state": {"status": status, "input": {"command": "make"}} | state}


def contents(folder):
    return {file.name: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@contextmanager
def writing(path):
    command = [sys.executable, "-c", WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        yield
    assert writer.returncode == 0


@pytest.fixture
def own_database(home):
    (folder := home / ".local" / "share" / "opencode").mkdir(parents=True)
    return shutil.copyfile(DATABASE, folder / "opencode.db")


@pytest.mark.parametrize("path", [EXPORT, DATABASE], ids=["export", "database"])
def test_a_session(path):
    found = session(path)
    assert (found.id, found.header.harness, found.header.folder) == (
        "ses_sample1",
        "opencode",
        "/home/dev1/shop",
    )
    assert lines(found) == [
        "typed: Add a cart",
        "gpt-5.4: I will test first.",
        "$ pytest -q -> failed 1",
        "typed: Ship it",
        "$ git push -> refused",
        "refusal: Open a PR instead",
        "$ gh pr create -> stopped",
        "interrupt",
    ]
    assert usages(found) == [(40, 15, 60, 0, 0.25), (40, 15, 60, 0, None)]  # the second was logged as $0


def test_every_route_gives_one_session(workspaces):
    assert workspaces().card(STORAGE, EXPORT, DATABASE) == workspaces().card(EXPORT)


@pytest.mark.parametrize("source", [STORAGE, DATABASE], ids=["storage", "database"])
def test_a_bare_ingest_finds_it(work, home, source):
    (folder := home / ".local" / "share" / "opencode").mkdir(parents=True)
    shutil.copytree(source, folder / "storage") if source.is_dir() else shutil.copy(source, folder)
    (folder / "settings.json").write_text("{}")
    assert not work.ingest().skipped_files
    assert work.card().shell_calls


def test_the_database_is_read_untouched_while_it_is_written_and_after(own_database):
    with writing(own_database):
        before = contents(own_database.parent)
        assert len(before) == 3
        assert lines(session(own_database))[-1] == "typed: msg_20"
        assert contents(own_database.parent) == before
    before = contents(own_database.parent)
    assert lines(session(own_database))[-1] == "typed: msg_21"
    assert contents(own_database.parent) == before


def test_a_second_ingest_sees_what_is_only_in_the_write_ahead_log(work, own_database):
    with closing(sqlite3.connect(own_database)) as db:
        db.execute("PRAGMA journal_mode=WAL")
    turns = work.card(own_database).human_turns
    with writing(own_database):
        assert work.card(own_database).human_turns == turns + 1


def test_a_backup_without_the_index_is_read_with_its_write_ahead_log(own_database, tmp_path):
    with writing(own_database):
        for name in ("opencode.db", "opencode.db-wal"):
            shutil.copy(own_database.with_name(name), tmp_path)
    before = contents(tmp_path)
    assert lines(session(tmp_path / "opencode.db"))[-1] == "typed: msg_20"
    assert contents(tmp_path) == before


def test_another_database_is_refused(home):
    with closing(sqlite3.connect(home / "shop.db")) as db:
        db.execute("CREATE TABLE orders (id)")
    assert "not OpenCode's" in read(home / "shop.db").refusal


def test_the_tables_of_version_2_take_the_place_of_the_old_ones(own_database):
    state = {"status": "completed", "input": {"command": "make"}, "structured": {"exit": 2}}
    reply = {
        "model": {"id": "m2"},
        "content": [{"type": "tool", "name": "shell", "state": state}, {"type": "text", "text": "It fails"}],
        "tokens": {"input": 4, "output": 2, "reasoning": 1},
        "error": {"type": "aborted"},
    }
    rows = [
        ("user", {"text": "Build it"}),
        ("synthetic", {"text": "A reminder"}),
        ("assistant", reply),
        ("idle", {"outcome": "interrupted"}),
    ]
    with closing(sqlite3.connect(own_database)) as db, db:
        db.execute("CREATE TABLE session_v2 AS SELECT id, directory, time_created FROM session")
        db.execute("CREATE TABLE session_message (id, session_id, type, seq, data)")
        for seq, (type, data) in enumerate(rows):
            row = f"msg_{seq}", "ses_sample1", type, seq, json.dumps(data)
            db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?)", row)
    found = session(own_database)
    assert lines(found) == ["typed: Build it", "$ make -> failed 2", "m2: It fails", "interrupt"]
    assert usages(found) == [(4, 3, 0, 0, None)]


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (tool(metadata={"exit": None}), "$ make -> unknown"),
        (tool(output="<bash_metadata>\nUser aborted the command\n</bash_metadata>"), "$ make -> stopped"),
        (tool(output="bash tool terminated command after exceeding timeout 9 ms"), "$ make -> failed"),
        (tool(status="error", error="The bash tool was called with invalid arguments"), "$ make -> blocked"),
        (tool("edit", "error", error="The user has specified a rule which prevents you"), "edit -> blocked"),
        (tool(status="error", error={"message": "The user declined this tool call"}), "$ make -> refused"),
        (tool("edit", "error", error="oldString not found"), "edit -> failed"),
    ],
)
def test_how_a_call_went(home, part, expected):
    assert lines(session(write(home / "log", export(assistant(part))))) == [expected]


def test_an_unknown_part_of_a_persons_message_is_named(home):
    export = json.loads((SAMPLES / "agents/opencode-export.json").read_text())
    export["messages"][0]["parts"].append({"type": "voice"})
    (home / "export.json").write_text(json.dumps(export))
    assert read(home / "export.json").losses == ["unknown record type 'voice'"]


def test_a_made_up_tool_is_counted(work):
    part = tool("invalid", output="The arguments are invalid: Model tried to call unavailable tool 'fly'")
    assert work.card(export(user("Go"), assistant(part))).counts["cause:tool_fault/made_up"] == 1


@pytest.mark.parametrize(
    ("version", "total", "output"),
    [("1.0.5", None, 10), ("1.14.0", None, 14), ("1.14.0", 30, 10), ("1.2.0", 34, 14)],
)
def test_reasoning_is_counted_once(home, version, total, output):
    tokens = {"input": 20, "output": 10, "reasoning": 4, "total": total}
    found = session(write(home / "log", export(assistant(tokens=tokens), version=version)))
    assert usages(found)[0][1] == output


def test_a_reply_that_was_read_while_it_grew_ends_up_whole(workspaces):
    def reply(*parts, **time):
        return export(user("Go"), assistant(*parts, time={"created": NOW + 1} | time))

    begun = {"type": "text", "text": "I wi", "time": {"start": NOW}}
    said = {"type": "text", "text": "I will build", "time": {"start": NOW, "end": NOW + 1}}
    final = reply(said, tool(metadata={"exit": 2}), completed=NOW + 9)
    stages = [
        reply(begun),
        reply(said, tool(status="pending", input={})),
        reply(said, tool(status="running")),
    ]
    live = workspaces()
    for stage in stages:
        live.ingest(stage)
    assert lines(live.session(final)) == ["typed: Go", "m: I will build", "$ make -> failed 2"]


def test_subagents_join_their_parent_and_headless_runs_have_no_person(work):
    rule = {"permission": "question", "action": "deny"}
    helper = export(user("Look around"), assistant(tool()), id="ses_b", parentID="ses_a")
    found = work.session(export(user('"Add a \\"cart\\""'), permission=[rule]), helper)
    assert (found.id, found.header.population) == ("ses_a", "headless")
    assert sorted(lines(found)) == ["$ make -> unknown", "task: Look around", 'typed: Add a "cart"']


def test_a_fork_keeps_only_what_is_new(home):
    fork = export(user("Old"), user("New"), title="A cart (fork #1)", time={"created": NOW + 1})
    assert [lines(found) for found in sessions(write(home / "log", fork))] == [["typed: New"]]
