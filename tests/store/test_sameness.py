"""Both databases hold the same things, and give the same answers."""

import os

import sqlalchemy as sa

from fieldlift import store
from fieldlift.recorder import Recorder
from fieldlift.store import schema
from fieldlift.store.database import upsert
from tests.conftest import DATABASES, on_postgres
from tests.databases import contents
from tests.logs import BAD, GOOD, Claude, Codex, rivals, shell, step, talk, write

ODD = ["a\0b", "a\1b", "a\1\1b", "a\\u0000b", "a\\\0", "half \ud83d", "Zoë 🙂", "100%", "'; --", "\\N\t\n"]


def odd_log():
    """Each odd name wherever a name can stand, with numbers at the edge of what a log may hold."""
    return [
        step(0, name, model=name, user_id=name, project=name, task_id=name, harness=name, user_input=name)
        | {"components": {"zz": name, name: "b", "a": "c"}, "covariates": {name: 1e300, "small": 5e-324}}
        | {"assignment": {"experiment": name, "probabilities": {"zz": 0.5, name: 0.5}}}
        | {"usage": {"input": 2**33, "output": 2**31}}
        | shell(name, 1, name)
        for name in ODD
    ]


@on_postgres
def test_the_same_logs_give_the_same_rows_and_the_same_board(run, home, new_store):
    original = Claude().user("Add a cart").bash("pytest", "1 failed", True).says("Added").user(BAD)
    subagent = Codex("x2", source={"subagent": "review"}, parent_thread_id="x1").user("Look").says("Fine")
    logs = [
        original,
        original.fork("c2").says("Redone").user(GOOD),
        Codex().user("Hi").says("Hello"),
        subagent,
    ]
    untimed = [{"session_id": "untimed", "user_input": "Hi"}]
    for number, records in enumerate([*(log.records for log in logs), rivals(12), odd_log(), untimed]):
        write(home / f"logs/{number}.jsonl", records)

    found = []
    for location in map(new_store, DATABASES):
        commands = [["ingest", "logs"], ["board"], ["sessions"], ["failures"], ["show", "c2"], ["show", "Zo"]]
        answers = [run(*command, "--json", "--store", location).json for command in commands]
        found.append((answers, contents(location) | {"settings": None}))
    assert found[0] == found[1]
    assert (answers[0]["skipped_lines"], answers[0]["sessions"]) == (0, 3 + 24 + len(ODD) + 1)


def test_odd_names_come_back_as_they_went_in(work):
    work.ingest(odd_log())
    whole = [name for name in ODD if "\ud83d" not in name]
    work.ingest(talk("long\0" + "".join(str(n**7) for n in range(999))))  # more than an index's row holds
    assert len(work.scorer.one("long\0").session.id) > 10_000
    for name in whole:
        assert (work.scorer.one(name).session.id, work.cards()[name].components[name]) == (name, "b")
        assert list(work.cards()[name].assignment.probabilities) == sorted(["zz", name])
        with work.store.reading() as db:
            named = schema.scorecards.c.assignment["experiment"].as_string().is_not(None)
            assert db.scalar(sa.select(sa.func.count()).where(named, schema.scorecards.c.id == name)) == 1


def test_an_argument_that_is_no_text_breaks_nothing(run, home):
    name = os.fsdecode(b"caf\xe9")
    log = write(home / f"{name}.jsonl", talk("s1", GOOD))
    assert run("ingest", log, "--user", name).code == 0
    assert [row["person"] for row in run("sessions", "--json").json] == ["caf?"]
    assert "No session" in run("show", name).text


def test_text_sorts_by_its_code_points(work):
    names = ["b", "B", "a-2", "a1", "_z", "é", "a\0", "a\1", "a"]
    with work.store.writing() as db:
        upsert(db, schema.settings, [{"name": name, "value": ""} for name in names])
        assert list(db.scalars(sa.select(schema.settings.c.name).order_by("name"))) == sorted(names)


def test_a_reader_sees_one_moment_and_holds_up_no_writer(work):
    work.ingest(talk("first"))
    with work.store.reading() as db:
        assert store.scorecards.count(db, 0, 2e9) == 1
        work.ingest(talk("second"))
        assert [card.id for card in store.scorecards.read(db)] == ["first"]
    assert len(work.cards()) == 2


def test_a_launched_agent_records_into_it_and_resumes_on_its_arm(trial, run):
    status = trial()
    run("experiment", "promote", "trial")
    told = run("launch", "trial", "--session", "t/é1", "--", "sh", "-c", "echo $FIELDLIFT_LAUNCH_STORE").out
    with Recorder(store=told.strip()) as recorder:
        recorder.session("t/é1", model="beta-1").step(user_input="Hi", model_output="Done.")
        recorder.session("own", experiment="trial").step(user_input="Hi", model_output="Done.")
    assert [(arm["assigned"], arm["no_log"]) for arm in status()["arms"]] == [(0, 0), (2, 0)]
    run("experiment", "rollback", "trial")
    arms = [run("launch", "trial", "--session", id, "--", "echo", "{model}").out for id in ("t/é1", "new")]
    assert arms == ["beta-1\n", "alpha-2\n"]


@on_postgres
def test_other_programs_tables_in_the_same_database_are_left_alone(postgres, location, run, stored):
    postgres.admin("CREATE TABLE sessions AS SELECT 'theirs' AS id; GRANT ALL ON sessions TO team", location)
    assert "There is no store" in run("sessions").text
    assert run("doctor", "--json").json["store"]["state"] == "absent"
    assert postgres.admin("SELECT to_regnamespace('fieldlift')", location) == [(None,)]
    stored(talk("s1") + talk("s2"))
    assert run("forget", "--session", "s1").code == 0
    assert run("doctor", "--json").json["store"].items() >= {"state": "ready", "sessions": 1}.items()
    assert postgres.admin("SELECT * FROM public.sessions", location) == [("theirs",)]


@on_postgres
def test_forgetting_leaves_no_sample_with_the_planner(work, postgres):
    work.ingest(talk("private-id", user_id="dev9") + talk("s2") + talk("s3"))
    postgres.admin("ANALYZE", work.location)
    assert b"dev9" in work.stored_bytes()
    store.forget(work.store, ["private-id"])
    assert not any(trace in work.stored_bytes() for trace in (b"dev9", b"private-id"))
