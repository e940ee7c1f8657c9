import resource
import shutil
import socket
import sys
import threading
from pathlib import Path

import pytest

import fieldlift
from fieldlift.ingest import cluster, packing, shipping, workers
from fieldlift.ingest.scorer import Rules
from tests.agent.standin import bash, failure, steps, turn
from tests.cluster.conftest import contents
from tests.cluster.servers import WORKERS_KEY, Dask
from tests.conftest import needs
from tests.evals.samples import asked, chore, outcomes, question, questions
from tests.logs import shell, step, write
from tests.servers import eventually, free_port


@pytest.fixture
def logs(home, monkeypatch):
    """A job each, and few of them handed out at once."""
    monkeypatch.setattr(packing, "JOB_SIZE", 1)
    monkeypatch.setattr(workers, "_AHEAD", 4)
    monkeypatch.setattr(workers, "processes", workers.no_pool)
    for number in range(20):
        write(
            home / f"logs/{number}.jsonl",
            [step(n, f"s{number}", user_input="no", **shell("ls")) for n in (1, 2)],
        )
    return home / "logs"


def midway(monkeypatch, act):
    """Acts as the tenth job has been handed out."""
    submit, futures = cluster.Cluster.submit, []

    def counting(*given):
        futures.append(submit(*given))
        if len(futures) == 10:
            act()
        return futures[-1]

    monkeypatch.setattr(cluster.Cluster, "submit", counting)


def not_here(monkeypatch):
    for method in (Rules.cards, Rules.labelled):
        monkeypatch.setattr(Rules, method.__name__, lambda *_, **__: pytest.fail("labelled in this process"))


@pytest.mark.parametrize("job", [1, packing.JOB_SIZE])
def test_workers_that_see_no_file_give_the_same_store(run, dask, samples, monkeypatch, job):
    monkeypatch.setattr(packing, "JOB_SIZE", job)
    monkeypatch.setattr(workers, "processes", workers.no_pool)
    with dask.client() as client:
        assert set(client.run(samples.exists).values()) == {False}
    here = run("ingest", "samples", "--store", "here.db", "--json").json
    assert run("ingest", "samples", "--store", "there.db", "--json", "--scheduler", dask.address).json == here
    found = contents(run, "there.db")
    assert found == contents(run, "here.db") and "masked-secret" in str(found["m"])
    again = [run("ingest", "samples", "--store", store, "--json").json for store in ("here.db", "there.db")]
    assert again[0] == again[1] and again[1]["changed_sessions"] == 0


def test_ingest_and_relabel_leave_the_labelling_to_the_workers(run, dask, logs, monkeypatch, home):
    run("ingest", logs, "--store", "here.db")
    with monkeypatch.context() as patch:
        not_here(patch)
        assert run("ingest", logs, "--store", "there.db", "--scheduler", dask.address).code == 0
        (home / "fieldlift.toml").write_text('[categories]\nrefusals = ["no"]')
        assert (
            run("relabel", "--store", "there.db", "--scheduler", dask.address, "--json").json["sessions"]
            == 20
        )
    found = contents(run, "there.db")
    assert found == contents(run, "here.db") and found["s1"]["category"] == "refusals"


def test_a_log_too_large_to_send_is_read_here_in_its_turn(run, dask, logs, monkeypatch):
    write(logs / "5.jsonl", [step(n, "s4", **shell(f"ls {n}")) for n in range(3, 60)])
    monkeypatch.setattr(shipping, "LARGEST", 2000)
    run("ingest", logs, "--store", "here.db")
    assert run("ingest", logs, "--store", "there.db", "--scheduler", dask.address).code == 0
    found = contents(run, "there.db")
    assert found == contents(run, "here.db") and found["s4"]["shell_calls"] == 59


def test_trials_run_on_the_workers_with_their_own_key(run, evaluate, server, dask):
    replies = {"good": steps(bash("cp given done")), "idle": steps(), "down": lambda _: failure(401)}
    server.reply = lambda request: replies[asked(request)](request)
    tasks = [*(chore(id, files={"given": "x"}) for id in replies), chore("unfit", setup="false")]
    found = evaluate(tasks, "--scheduler", dask.address).json
    assert outcomes(found) == {"good": True, "idle": False, "down": "endpoint", "unfit": "setup"}
    assert server.keys == {f"Bearer {WORKERS_KEY}"} and "key in its own environment" in str(found)
    assert outcomes(evaluate(tasks, "--store", "here.db").json) == outcomes(found)
    there, here = (
        sorted([event["type"] for event in session["events"]] for session in contents(run, store).values())
        for store in (fieldlift.config.default_store(), "here.db")
    )
    assert there == here and any("result" in kinds for kinds in there)


def test_a_mount_that_a_worker_cannot_see_is_named(evaluate, server, dask, home):
    (home / "data").mkdir()
    result = evaluate([chore("a")], "--scheduler", dask.address, "--mount", "data")
    assert (result.code, server.requests) == (2, [])
    assert "On the Dask worker tcp://127.0.0.1:" in result.err and str(home / "data") in result.err


def test_a_killed_worker_changes_no_result(run, evaluate, server, dask, logs, monkeypatch):
    run("ingest", logs, "--store", "here.db")
    with monkeypatch.context() as patch:
        midway(patch, lambda: dask.kill(dask.workers[0]))
        assert run("ingest", logs, "--store", "there.db", "--scheduler", dask.address).code == 0
    assert len(dask.workers) == 1 and contents(run, "there.db") == contents(run, "here.db")

    dask.hire()
    all_begun = threading.Barrier(4, lambda: dask.kill(dask.workers[0]), timeout=120)

    def reply(request):
        if len(dask.workers) == 2:
            all_begun.wait()
        return "yes"

    server.reply = reply
    found = evaluate(questions(4), "--scheduler", dask.address).json
    assert (found["passed"], len(server.requests), len(run("sessions", "--json").json)) == (4, 6, 4)


def test_a_trial_stops_when_its_client_has_left(evaluate, server, dask, monkeypatch):
    clusters, connect = [], cluster.Cluster.__init__
    monkeypatch.setattr(
        cluster.Cluster, "__init__", lambda *given: (connect(*given), clusters.append(given[0]))[0]
    )

    def states(dask_worker):
        return [task.state for task in dask_worker.state.tasks.values()]

    with dask.client() as client:

        def reply(request):
            clusters[0]._give_up(workers.ClusterError("Gone."))
            eventually(lambda: ["cancelled"] in client.run(states).values())
            return bash(f"echo {turn(request)}")

        server.reply = reply
        result = evaluate([question("a")], "--scheduler", dask.address)
        eventually(lambda: not any(client.run(states).values()))
    assert (result.code, len(server.requests)) == (2, 1) and "add --resume m1-" in result.err


def test_a_cluster_s_faults_are_named_and_lose_nothing(run, dask, logs, tmp_path_factory, monkeypatch):
    def error(address):
        result = run("ingest", logs, "--store", "there.db", "--scheduler", address)
        assert result.code == 2 and "Traceback" not in result.err
        return result.text

    folder = tmp_path_factory.mktemp("dask")
    (other := folder / "other/fieldlift").mkdir(parents=True)
    (other / "__init__.py").write_text("")
    with Dask(folder, needs("bwrap")) as own:
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "VACANCY", 0.5)
            assert f"has no workers. Start some with `dask worker {own.address}`" in error(own.address)
        own.hire(before=other.parent)
        assert "fieldlift is missing or too old" in error(own.address)
        own.kill(own.workers[0])

        shutil.copytree(Path(fieldlift.__file__).parent, other, dirs_exist_ok=True)
        with (other / "errors.py").open("a") as file:
            file.write("# changed\n")
        own.hire(before=other.parent)
        said = error(own.address)
        assert "it runs another version" in said and f"Install {cluster.edition()} there" in said

        with own.client() as client, monkeypatch.context() as patch:
            (theirs,) = client.run(lambda: sys.modules["fieldlift.ingest.cluster"].edition()).values()
            client.close()
            patch.setattr(cluster, "edition", lambda: theirs)
            patch.setattr("fieldlift.ingest.ledger._FEWEST", 1)
            midway(patch, own.scheduler.kill)
            assert f"The Dask scheduler at {own.address} was lost" in error(own.address)
    rerun = run("ingest", logs, "--store", "there.db", "--scheduler", dask.address, "--json").json
    run("ingest", logs, "--store", "here.db")
    assert 0 < rerun["unchanged_files"] < 20 and contents(run, "there.db") == contents(run, "here.db")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("tcp://127.0.0.1:{}", "No Dask scheduler answers at"),
        ("ftp://127.0.0.1:{}", "cannot be used"),
        ("", "cannot be used"),
    ],
)
def test_a_wrong_address_is_named(run, monkeypatch, address, said):
    monkeypatch.setattr(cluster, "CONNECTING", 0.3)
    result = run("relabel", "--scheduler", address.format(free_port()))
    assert (result.code, said in result.err, "Traceback" in result.err) == (2, True, False)


def test_a_silent_port_and_a_worker_are_not_taken_for_a_scheduler(run, dask, monkeypatch):
    with dask.client() as client:
        assert "(it is a worker)" in run("relabel", "--scheduler", next(iter(client.nthreads()))).text
    monkeypatch.setattr(cluster, "CONNECTING", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = run("relabel", "--scheduler", f"127.0.0.1:{silent.getsockname()[1]}")
    assert (result.code, "No Dask scheduler answers" in result.err) == (2, True)


def test_a_worker_with_no_room_says_what_to_do(run, dask, home):
    write(home / "log.jsonl", [step(1, **shell("ls"), padding="x" * 2**20)])
    command = ("ingest", "log.jsonl", "--scheduler", dask.address)
    with dask.client() as client:
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (2**20, usual[1]))
        try:
            result = run(*command)
        finally:
            client.run(resource.setrlimit, resource.RLIMIT_FSIZE, usual)
    assert (result.code, "start the worker with another TMPDIR" in result.text) == (2, True), result.text
    assert run(*command, "--json").json["sessions"] == 1


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("distributed", ["relabel", "--scheduler", "127.0.0.1:1"]),
        ("botocore.config", ["ingest", "s3://logs"]),
    ],
)
def test_a_missing_extra_gives_the_install_command(run, monkeypatch, module, command):
    monkeypatch.setitem(sys.modules, module, None)
    assert 'pip install ".[cluster]"' in run(*command).err
