"""`released` holds a dump of a store in each released format. Add to them, and never change one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.logs import BAD, talk, write


@pytest.mark.parametrize(
    "dump", sorted(Path(__file__).with_name("released").glob("*.sql")), ids=lambda p: p.stem
)
def test_a_released_store_opens_whole(run, home, monkeypatch, dump):
    with closing(sqlite3.connect(home / "old.db")) as db:
        db.executescript(dump.read_text())
    monkeypatch.setenv("FIELDLIFT_STORE", "old.db")
    assert run("relabel").code == run("ingest", write(home / "log.jsonl", talk("gone", BAD))).code == 0

    rows = {row["id"]: row for row in run("sessions", "--json").json}
    assert {id: (row["human_turns"], row["shell_calls"]) for id, row in rows.items()} == {
        "c1": (2, 1), "c2": (1, 0), "x1": (2, 1), "s1": (2, 0),
    }  # fmt: skip
    assert (rows["c2"]["forked_from"], rows["x1"]["tokens"]["input"], rows["s1"]["verified"]) == (
        "c1",
        40,
        True,
    )
    assert BAD in run("show", "c1").out
    assert "[praise] [by a person]" in run("show", "x1").out
    assert "e1" in [group["name"] for group in run("board", "--json").json["groups"]]
