"""`forget`, when it is run again."""

import pytest
import sqlalchemy as sa

from fieldlift.store import Store, schema
from tests.logs import talk


def test_a_forgotten_id_is_not_taken_for_the_start_of_another(run, stored):
    stored(talk("run-1") + talk("run-12"))
    assert [run("forget", "--session", "run-1", "--json").json["ids"] for _ in range(2)] == [["run-1"], []]
    assert [row["id"] for row in run("sessions", "--json").json] == ["run-12"]


@pytest.mark.parametrize(("options", "code"), [(["--session", "private-id"], 0), (["--person", "dev9"], 2)])
def test_bytes_that_a_reader_kept_on_disk_go_with_the_rerun(run, work, database, monkeypatch, options, code):
    work.ingest(talk("private-id", user_id="dev9") + talk("s2", user_id="dev1"))
    command = ["forget", *options, "--store", work.location]
    module = "fieldlift.store.backends." + {"sqlite": "sqlite", "postgresql": "postgres"}[database]
    with monkeypatch.context() as patch, Store(work.location) as other, other.reading() as db:
        patch.setattr(f"{module}.SCRUB_PATIENCE", 0.1)
        db.execute(sa.select(schema.kin)).all()
        blocked = run(*command)
    assert (blocked.code, "still on disk. An older transaction" in blocked.text) == (2, True)
    assert list(work.cards()) == ["s2"] and b"dev9" in work.stored_bytes()
    assert "cut short" not in run(*command, "--dry-run").text

    again = run(*command)
    assert (again.code, "cut short" in again.text) == (code, True)
    assert b"dev9" not in work.stored_bytes() and "cut short" not in run(*command).text
