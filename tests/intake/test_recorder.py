from contextlib import ExitStack

import pytest

import fieldlift
from tests.conftest import on_postgres
from tests.logs import BAD
from tests.servers import free_port, whole


@pytest.fixture(params=["store", "server"])
def place(request):
    return {"server": request.getfixturevalue("serve")().url} if request.param == "server" else {}


def test_an_agent_asks_for_its_arm_and_logs_its_steps(trial, run, home, place):
    (home / "v2.md").write_text("Be terse.")
    status = trial(arms=("alpha-2", "beta-1+prompt:v2.md+tools:new"))
    run("experiment", "promote", "trial")
    with fieldlift.Recorder(**place) as recorder:
        session = recorder.session("s1", experiment="trial", user="u7")
        assert (session.model, session.prompt, session.components["tools"]) == ("beta-1", "Be terse.", "new")
        session.step(user_input="Count them", model_output={"command": "ls"})
        session.step(execution={"exit_code": 0, "stdout": "a"})
        session.feedback(True)
        with pytest.raises(fieldlift.InputError, match="exit_code"):
            session.step(execution={"exit_code": "zero"})
        with pytest.raises(fieldlift.InputError, match="no experiment"):
            recorder.session(experiment="missing", model="alpha-2")
    run("experiment", "rollback", "trial")
    with fieldlift.Recorder(**place) as recorder:
        assert recorder.session("s1", experiment="trial").model == "beta-1"
        assert recorder.session("s2", experiment="trial").model == "alpha-2"

    row = run("show", "s1", "--json").json
    assert (row["model"], row["person"], row["shell_calls"], row["replies"]) == ("beta-1", "u7", 1, 1)
    assert [(arm["assigned"], arm["no_log"]) for arm in status()["arms"]] == [(1, 1), (1, 0)]


def test_steps_wait_out_a_server_that_is_down(serve, run):
    port = free_port()
    with fieldlift.Recorder(server=f"http://127.0.0.1:{port}") as recorder:
        session = recorder.session("s1", experiment="trial", model="alpha-2")
        session.step(user_input="One")
        session.step(model_output="Two")
        server = serve("--port", port)
    assert (server.told("s1"), session.arm) == ([("prompt", "One"), ("response", "Two")], None)
    server.stop()
    with (
        pytest.raises(fieldlift.FieldliftError, match="1 step"),
        fieldlift.Recorder(server=server.url) as recorder,
    ):
        recorder.session().step(user_input="Lost")


def test_an_outage_moves_no_session_that_the_recorder_knows(trial, serve):
    trial()
    server = serve()
    with fieldlift.Recorder(server=server.url) as recorder:
        model = recorder.session("s1", experiment="trial").model
        server.stop()
        assert recorder.session("s1", experiment="trial", model="other-1").model == model


def test_the_server_tells_the_agent_to_fall_back_and_to_hand_over(serve):
    server, seen = serve("--fallback", "safe-1", "--rescue-after", "2"), []
    with fieldlift.Recorder(server=server.url) as recorder:
        session = recorder.session(model="alpha-2")
        for _ in range(4):
            session.step(model_output="I changed it.", user_feedback=BAD)
            seen.append((session.model, session.needs_person))
    assert seen == [("alpha-2", False), ("safe-1", False), ("safe-1", False), ("safe-1", True)]


def test_steps_wait_for_a_store_that_cannot_be_opened_at_first(run, home, caplog):
    (home / "data").touch()  # where the store's folder should be
    store = home / "data/store.db"
    recorder = fieldlift.Recorder(store=store)
    recorder.session().step(user_input="Lost")
    with pytest.raises(fieldlift.FieldliftError, match=r"1 step.*store\.db cannot be used"):
        recorder.close()
    with fieldlift.Recorder(store=store) as recorder:
        session = recorder.session("s1", experiment="trial", model="alpha-2")
        session.step(user_input="Kept")
        (home / "data").unlink()
    assert "store.db cannot be used" in caplog.text
    assert [(row["id"], row["human_turns"]) for row in run("sessions", "--json", "--store", store).json] == [
        ("s1", 1)
    ]


@on_postgres
def test_an_agent_starts_while_its_database_is_down(run, postgres):
    with ExitStack() as stack:
        postgres.stop()
        try:
            recorder = stack.enter_context(fieldlift.Recorder())
            recorder.session("s1").step(user_input="Hi")
        finally:
            postgres.start()
    assert [row["id"] for row in run("sessions", "--json").json] == ["s1"]


def test_a_place_that_can_never_work_is_refused_at_once():
    for place in (
        {"store": "mysql://127.0.0.1/x"},
        {"server": "127.0.0.1"},
        {"server": "http://127.0.0.1:x"},
    ):
        with pytest.raises(fieldlift.FieldliftError, match="URL"):
            fieldlift.Recorder(**place)


def test_a_bad_step_that_waited_costs_no_other(serve):
    port = free_port()
    recorder = fieldlift.Recorder(server=f"http://127.0.0.1:{port}")
    session = recorder.session("s1")
    session.step(execution={"exit_code": "zero"})
    session.step(user_input="Hi")
    server = serve("--port", port)
    with pytest.raises(fieldlift.FieldliftError, match=r"1 step could not be recorded.*exit_code"):
        recorder.close()
    assert server.told("s1") == [("prompt", "Hi")]


def test_a_step_that_comes_after_closing_is_still_recorded(run, place):
    with fieldlift.Recorder(**place) as recorder:
        session = recorder.session("s1")
    session.step(user_input="Hi")
    assert [row["id"] for row in run("sessions", "--json").json] == ["s1"]
    recorder.close()


def test_an_agent_needs_only_the_token_for_sending(serve, run, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_SEND_TOKEN", "send-token-0123456789")
    with fieldlift.Recorder(server=serve("--token", "full-token-0123456789").url) as recorder:
        recorder.session("s1").step(user_input="Hi")
    assert [row["id"] for row in run("sessions", "--json").json] == ["s1"]


def test_a_proxy_that_limits_the_rate_loses_no_step(upstream):
    upstream.script = [whole({"error": "Slow down"}, 429), whole({"fallback": {}, "handover": []})]
    with fieldlift.Recorder(server=upstream.url) as recorder:
        recorder.session("s1").step(user_input="Hi")
    first, again = upstream.seen
    assert first == again
