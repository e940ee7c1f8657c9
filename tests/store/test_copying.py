import os
import shutil
import stat
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import sqlalchemy as sa

from fieldlift.errors import StoreError
from fieldlift.store import Store, copying, schema
from fieldlift.store.database import exists, insert
from tests.conftest import needs, on_postgres, on_sqlite
from tests.databases import contents
from tests.logs import GOOD, Claude, talk

SAMPLES = {
    sa.Boolean: True,
    sa.BigInteger: 2**62,
    sa.Integer: 7,
    sa.Float: 0.1 + 0.2,
    sa.String: "a\0\1\\\t'é",
    sa.LargeBinary: b"\0\xff\\",
    sa.JSON: {"zz": [1.5, None], "a": "\0\\u0000"},
}


@on_postgres
def test_every_column_of_every_table_survives_the_round_trip(run, new_store):
    def row(table, is_sparse):
        kinds = {c: next(kind for kind in SAMPLES if isinstance(c.type, kind)) for c in table.columns}
        key = {c.name: 1 if issubclass(kinds[c], sa.Integer) else "1" for c in table.primary_key}
        sparse = {c.name: None for c in table.columns if c.nullable} | key
        return {c.name: SAMPLES[kind] for c, kind in kinds.items()} | (sparse if is_sparse else {})

    places = [new_store(kind) for kind in ("sqlite", "postgresql", "postgresql", "sqlite", "sqlite")]
    with Store(places[0]) as first, first.writing() as db:
        for table in schema.metadata.sorted_tables:
            insert(db, table, [row(table, False), row(table, True)])
    for source, target in pairwise(places):
        assert run("store", "copy", source, target, "--json").json["tables"] == dict.fromkeys(
            schema.metadata.tables, 2
        )
        assert contents(target) == contents(places[0])
    assert stat.S_IMODE(Path(target).stat().st_mode) == 0o600


def test_the_copy_carries_on_where_the_store_was(run, stored, trial, new_store, monkeypatch):
    trial()
    log = Claude().user("Add a cart").says("Added")
    stored(log)
    run("launch", "trial", "--", "true")
    target = new_store()
    assert "Copied 1 session to" in run("store", "copy", target).text
    monkeypatch.setenv("FIELDLIFT_STORE", target)
    stored(log.user(GOOD))  # its chunk needs the next number
    assert [(row["id"], row["human_turns"]) for row in run("sessions", "--json").json] == [("c1", 2)]
    assert sum(arm["assigned"] for arm in run("experiment", "status", "trial", "--json").json["arms"]) == 1


def test_it_is_of_one_moment_while_others_write(work, new_store):
    work.ingest(talk("before"))
    before, target, later = contents(work.location), new_store("sqlite"), iter(range(100))
    copying.copy(work.store, target, lambda *_: work.ingest(talk(f"during-{next(later)}")))
    assert contents(target) == before
    assert len(work.cards()) > 3


@pytest.mark.parametrize("fault", [KeyboardInterrupt, StoreError])
def test_one_that_is_stopped_or_does_not_add_up_leaves_nothing(workspaces, new_store, monkeypatch, fault):
    work, target = workspaces(kind="sqlite"), new_store()
    work.ingest(talk("s1"))

    def lose_sessions(db, table, rows):
        if table is not schema.sessions:
            insert(db, table, rows)
        elif fault is KeyboardInterrupt:
            raise fault

    with monkeypatch.context() as patch, pytest.raises(fault):
        patch.setattr(copying, "insert", lose_sessions)
        copying.copy(work.store, target, lambda *_: None)
    assert not exists(target)
    assert "://" in target or os.listdir(Path(target).parent) == []  # noqa: PTH208
    assert copying.copy(work.store, target, lambda *_: None)["sessions"] == 1


def test_a_target_that_holds_data_is_refused_untouched_and_an_empty_store_is_not(run, stored, workspaces):
    stored(talk("mine"))
    full, empty = workspaces(), workspaces()
    full.ingest(talk("theirs"))
    empty.scorer.refresh()
    before = contents(full.location)
    result = run("store", "copy", full.location)
    assert (result.code, "holds data already" in result.text, contents(full.location)) == (2, True, before)
    assert run("store", "copy", empty.location).code == 0
    assert list(empty.cards()) == ["mine"]


@on_sqlite
def test_a_backup_is_not_restored_beside_the_journal_of_the_store_that_was_there(run, work, home):
    work.ingest(talk("early"))
    assert run("store", "copy", work.location, "backup.db").code == 0
    work.ingest(talk("late"))
    journal = Path(shutil.copy(f"{work.path}-wal", "restored.db-wal"))  # as a killed server leaves it
    result = run("store", "copy", "backup.db", "restored.db")
    assert (result.code, journal.name in result.err, exists("restored.db")) == (2, True, False)
    journal.unlink()
    assert run("store", "copy", "backup.db", "restored.db").code == 0
    assert contents("restored.db") == contents("backup.db")


@on_sqlite
def test_a_backup_in_a_read_only_folder_says_what_to_do(run, stored, home):
    stored(talk("s1"))
    assert run("store", "copy", "shelf/backup.db").code == 0
    view = [needs("bwrap"), "--dev-bind", "/", "/", "--ro-bind", home / "shelf", home / "shelf"]
    restore = [sys.executable, "-m", "fieldlift", "store", "copy", "shelf/backup.db", "restored.db"]
    done = subprocess.run([*view, *restore], capture_output=True, text=True)
    assert (done.returncode, "Copy the file to a folder" in done.stderr) == (2, True), done.stderr


@on_sqlite
def test_bad_usage(run, stored, home, location):
    assert "There is no store at" in run("store", "copy", "new.db").text
    log = stored(talk("s1"))
    before = log.read_bytes()
    for places, message in [
        ([location], "the store itself"),
        ([log], "not a database"),
        ([log / "x.db"], "cannot be written"),
        (["a", "b", "c"], "one target"),
        (["a", "b", "--store", "c"], "one target"),
        (["backups/"], "names a folder"),
        ([log.parent], "it is a folder"),
        (["host=db password=left"], "SQLite file or a PostgreSQL"),
        (["s3://bucket/x"], "SQLite file or a PostgreSQL"),
    ]:
        result = run("store", "copy", *places)
        assert (result.code, message in result.text) == (2, True), result.text
    assert (log.read_bytes(), list(home.glob("*.db*"))) == (before, [])
