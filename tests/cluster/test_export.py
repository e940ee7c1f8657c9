import json
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

from fieldlift.warehouse import destinations, export, tables
from tests.logs import Claude, at, shell, step

PAGE = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
DAY = 86_400


def table(name, folder="warehouse"):
    return pl.read_parquet(f"{folder}/{name}/**/*.parquet", hive_partitioning=True)


def files(folder="warehouse"):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture
def three(stored):
    """Sessions in March, in April and with no time."""
    times = {"a": at(0), "b": at(40 * DAY), "c": None}
    stored(
        [step(1, id, user_input="List", **shell("ls")) | {"timestamp": time} for id, time in times.items()]
    )


def test_the_page_s_queries_give_the_board_s_rates(run, stored):
    draw = random.Random(0).choice
    said = [
        "Perfect, thanks!",
        "No, use the other table",
        "That is still broken, useless",
        "Yes, that works",
        "Go on",
    ]
    results = [{"exit_code": 0}] * 3 + [
        {"exit_code": 127, "stderr": "bash: sl: command not found"},
        {"exit_code": 6, "stderr": "curl: (6) Could not resolve host: a.example"},
    ]
    stored(
        step(turn, f"s{n}", user_feedback=draw(said), model_output={"command": "sl"}, execution=draw(results))
        | {"model": f"m{n % 2}", "timestamp": at(n * 9 * DAY + turn), "verified": n % 3 == 0}
        | {"population": "interactive" if n else "headless"}
        for n in range(8)
        for turn in range(1, 8 * n + 5)  # past both caps
    )
    stored(
        Claude(model="m1")
        .user("Add a cart")
        .calls("Bash", command="make")
        .user("[Request interrupted by user]")
    )
    assert run("export", "warehouse").code == 0
    db, found = duckdb.connect(), {}
    views, *queries = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
    db.execute(views)
    for query in queries:
        rows = db.sql(query).pl().to_dicts()
        assert rows
        for row in rows:
            found.setdefault(row.get("model"), {}).update(row)
    models = run("board", "--json").json["models"]
    assert len(models) == 2
    for model in models:
        assert len(model["rates"]) == 6 and None not in model["rates"].values()
        assert {name: found[model["name"]][name] for name in model["rates"]} == pytest.approx(model["rates"])


def test_every_format_s_rows_add_up_to_its_sessions(run, samples, monkeypatch):
    monkeypatch.setattr(export, "FILE_SIZE", 20_000)
    run("ingest", samples)
    written, listed = run("export", "warehouse", "--json").json, run("sessions", "--json").json
    sessions, turns, calls = map(table, tables.SCHEMAS)
    assert written["rows"] == {"sessions": len(listed), "turns": len(turns), "shell_calls": len(calls)}
    assert sessions["session_id"].n_unique() == len(listed)
    assert len(calls) == sessions["shell_calls"].sum() == sum(row["shell_calls"] for row in listed)
    assert turns["reply"].count() == sum(row["replies"] for row in listed)
    assert sorted(files()) == ["_fieldlift.json", *written["files"]]
    assert len(written["files"]) > len({name.rpartition("/")[0] for name in written["files"]})


def test_the_page_gives_every_column_with_its_type(run, three):
    run("export", "warehouse")
    for name in tables.SCHEMAS:
        rows = re.findall(
            r"^\| (`.*?) \| (\w+) \|", PAGE.partition(f"### `{name}`")[2].partition("\n#")[0], re.M
        )
        documented = {column: kind for names, kind in rows for column in re.findall(r"`(\w+)`", names)}
        read = duckdb.sql(f"FROM read_parquet('warehouse/{name}/*/*.parquet', hive_partitioning = false)")
        kinds = [str(kind).replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ") for kind in read.types]
        assert dict(zip(read.columns, kinds, strict=True)) == documented
    months = dict(table("sessions").select("session_id", "month").rows())
    assert months == {"a": "2026-03", "b": "2026-04", "c": "unknown"}
    assert table("sessions")["started"].min().isoformat() == "2026-03-02T09:00:00+00:00"


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(run, three):
    assert run("export", "~/warehouse").code == 0
    assert (len(table("sessions")), Path("~").exists()) == (3, False)


def test_text_is_redacted_and_names_are_pseudonyms(run, stored, home):
    (home / "fieldlift.toml").write_text('[redact]\npatterns = ["CASE-[0-9]+"]')
    text = "Mail lena@corp.example about CASE-4411"
    said = {"user_input": text, "user_feedback": text, "task_id": text, "project": "moonshot"}
    done = {
        "model_output": {"command": text, "text": text},
        "execution": {"exit_code": 0, "stdout": text},
    }
    stored(
        [
            step(1, id, user_id=who, **said, **done)
            for id, who in (("s1", "quill"), ("quill_7", "quill"), ("s3", "rook"))
        ]
    )

    def exported(*options):
        assert run("export", "warehouse", *options).code == 0
        return str([table(name).rows() for name in tables.SCHEMAS])

    assert (
        not re.search("lena|4411|quill|rook|moonshot", shown := exported())
        and shown.count("Mail masked-email") >= 15
    )
    assert table("sessions")["person"].n_unique() == 2 and "s1" in table("turns")["session_id"]
    assert exported() == shown
    assert "'quill_7'" in (named := exported("--real-names", "--person", "quill")) and "'moonshot'" in named
    assert not re.search("lena|4411|rook", named)
    assert exported("--no-text").count("Mail") == 3  # the tasks' names


@pytest.mark.parametrize("in_bucket", [False, True])
def test_a_rerun_replaces_the_export_and_nothing_else(run, three, home, request, tmp_path_factory, in_bucket):
    own = {"notes.txt": b"a", "sessions/month=2026-03/mine.csv": b"b", "mine/part-0.parquet": b"c"}
    for name, data in own.items():
        (home / "warehouse" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "warehouse" / name).write_bytes(data)
    if bucket := in_bucket and request.getfixturevalue("bucket"):
        bucket.fill(home / "warehouse")

    def exported():
        written = run("export", bucket.url if bucket else "warehouse", "--json").json
        folder = bucket.copy(tmp_path_factory.mktemp("copy")) if bucket else "warehouse"
        found = files(folder)
        assert json.loads(found.pop("_fieldlift.json"))["files"] == written["files"]
        assert {name: data for name, data in found.items() if name not in written["files"]} == own
        return {"".join(sorted(table(name, folder)["session_id"])) for name in tables.SCHEMAS}

    assert exported() == exported() == {"abc"}
    assert run("forget", "--session", "b").code == 0
    assert exported() == {"ac"}
    assert {run("forget", "--session", id).code for id in "ac"} == {0}
    assert exported() == {""}


@pytest.mark.parametrize(("during", "ids"), [("write", "abc"), ("move", "b")])
def test_ctrl_c_leaves_the_old_export_or_the_new(run, three, monkeypatch, interruptible, during, ids):
    run("export", "warehouse")
    usual = getattr(destinations._Folder, during)
    monkeypatch.setattr(
        destinations._Folder, during, lambda *given: (usual(*given), signal.raise_signal(signal.SIGINT))
    )
    assert run("export", "warehouse", "--since", "2026-04-01").code == 130
    assert {"".join(sorted(table(name)["session_id"])) for name in tables.SCHEMAS} == {ids}
    assert sorted(found := files()) == ["_fieldlift.json", *json.loads(found["_fieldlift.json"])["files"]]


def test_a_killed_export_changes_no_table_and_the_next_clears_its_drafts(run, three):
    run("export", "warehouse")
    before = files()
    program = (
        "import os; from fieldlift.cli import main; from fieldlift.warehouse.replacing import Draft\n"
        "Draft.publish = lambda *_: os._exit(9); main(['export', 'warehouse'])"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    left = files()
    assert before.items() < left.items() and not any(
        name.endswith(".parquet") for name in left.keys() - before
    )
    run("export", "warehouse")
    assert len(files()) == len(before)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["warehouse", "--store", "mistyped.db"], "There is no store at mistyped.db"),
        (["warehouse", "--harness", "none"], "No session has the harness"),
        (["logs/0.jsonl"], "cannot be written: Not a directory"),
        (["gs://logs/a"], "cannot go to gs://"),
    ],
)
def test_bad_input_leaves_the_last_export(run, three, given, said):
    run("export", "warehouse")
    before, result = files(), run("export", *given)
    assert (result.code, files()) == (2, before) and said in result.err
