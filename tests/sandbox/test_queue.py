"""Workers, on a real nats-server."""

import asyncio
import json
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import nats
import pytest

from fieldlift.sandbox import Mount, SandboxLost, SandboxUnavailable, Settings, open_sandbox
from tests.agent.standin import bash, steps
from tests.sandbox.conftest import SECRET
from tests.sandbox.daemons import FIELDLIFT, eventually, free_port, nats_server, sleeping, worker

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def queue(tmp_path):
    with nats_server(tmp_path) as url:
        yield url


@pytest.fixture(scope="module")
def staffed(tmp_path_factory, public):
    """A queue with one worker, which alone knows the secret."""
    folder = tmp_path_factory.mktemp("staffed")
    options = ["--slots", "2", "--allow-secret", "ON_WORKER", "--allow-mount", str(public / "open")]
    with (
        nats_server(folder) as url,
        worker(url, folder / "worker.log", *options, env={"ON_WORKER": SECRET}),
    ):
        yield url


@pytest.fixture
def hasty(monkeypatch):
    """This process gives up on a silent peer sooner."""
    monkeypatch.setattr("fieldlift.sandbox.queue.channel.BEAT", 0.1)


@contextmanager
def tap(url):
    """Sees every message, and can send one again."""
    seen = []

    async def keep(message):
        seen.append(message)

    # In a thread, since an earlier test's browser may hold this one's event loop.
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:

        def run(work):
            return thread.submit(loop.run_until_complete, work).result()

        client = run(nats.connect(url))
        run(client.subscribe("fieldlift.>", cb=keep))
        run(client.flush())

        def messages():
            run(client.flush())
            run(asyncio.sleep(0.05))
            return list(seen)

        def resend(message):
            headers = {name: value for name, value in message.headers.items() if name != "Nats-Msg-Id"}
            run(client.jetstream().publish(message.subject, message.data, headers=headers))

        yield messages, resend
        run(client.close())


def test_a_worker_killed_mid_task_is_reported_and_nothing_runs_twice(queue, tmp_path, marker, hasty):
    with (
        socket.create_server(("127.0.0.1", 0)) as counter,
        worker(queue, tmp_path / "first.log", "--allow-network") as first,
        open_sandbox(Settings(network=True), queue) as box,
        worker(queue, tmp_path / "second.log", "--allow-network", "--json") as second,
        ThreadPoolExecutor() as pool,
    ):
        count = f"echo >/dev/tcp/127.0.0.1/{counter.getsockname()[1]}"
        running = pool.submit(box.run, f"touch half-done; {count}; sleep {marker}")
        eventually(lambda: sleeping(marker))
        first.kill()
        with pytest.raises(SandboxLost, match="The worker stopped"):
            running.result()
        with pytest.raises(SandboxLost):
            box.run("true")
        assert not sleeping(marker)
        with open_sandbox(Settings(), queue) as again:
            assert again.run("ls; echo anew").stdout == "anew\n"
        counter.setblocking(False)
        counter.accept()[0].close()
        with pytest.raises(BlockingIOError):
            counter.accept()
    assert second.returncode == 0
    assert json.loads("{" + (tmp_path / "second.log").read_text().partition("{")[2]) == {"sandboxes": 1}


def test_an_eval_task_starts_again_after_its_worker_is_killed(queue, tmp_path, run, home, server, hasty):
    task = {"id": "a", "instruction": "Count", "checks": [{"command": "cat log", "stdout": "one\ntwo"}]}
    (home / "tasks.jsonl").write_text(json.dumps(task))
    script = steps(bash("echo one >>log"), bash("echo two >>log"))
    with ExitStack() as workers:
        first = workers.enter_context(worker(queue, tmp_path / "first.log"))

        def reply(request):
            if len(server.requests) == 2:  # between its two commands
                workers.enter_context(worker(queue, tmp_path / "second.log"))
                first.kill()
            return script(request)

        server.reply = reply
        where = ["--model", "m", "--base-url", server.url, "--queue", queue]
        found = run("eval", "run", "tasks.jsonl", *where, "--json").json
    assert (found["passed"], found["errors"], len(server.requests)) == (1, 0, 5)


def test_a_command_delivered_twice_runs_once_and_no_secret_travels(staffed):
    with tap(staffed) as (messages, resend), open_sandbox(Settings(secrets=("ON_WORKER",)), staffed) as box:
        assert box.run('echo once >>runs; echo "$ON_WORKER" | tee token').stdout == "[masked]\n"
        (command,) = (message for message in messages() if b"echo once" in message.data)
        resend(command)
        assert box.run("cat runs").stdout == "once\n"
        assert box.read("token") == b"[masked]\n"
        assert not any(SECRET.encode() in message.data for message in messages())


def test_ctrl_c_ends_the_command_on_the_worker_and_keeps_its_files(staffed, marker, interruptible):
    def press():
        eventually(lambda: sleeping(marker))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with open_sandbox(Settings(), staffed) as box, ThreadPoolExecutor() as pool:
        pool.submit(press)
        with pytest.raises(KeyboardInterrupt):
            box.run(f"touch kept; sleep {marker}")
        assert not sleeping(marker)
        assert box.run("ls").stdout == "kept\n"


@pytest.mark.parametrize("is_remote", [False, True])
def test_another_thread_can_end_a_command(staffed, marker, is_remote):
    with open_sandbox(Settings(), staffed if is_remote else None) as box, ThreadPoolExecutor() as pool:
        running = pool.submit(box.run, f"touch kept; sleep {marker}")
        eventually(lambda: sleeping(marker))
        box.interrupt()
        assert running.result(20).exit_code != 0
        assert box.run("ls").stdout == "kept\n"


def test_more_tasks_than_slots_wait_their_turn(staffed):
    def task(number):
        with open_sandbox(Settings(output_kb=4000), staffed) as box:
            return box.run(f"yes {number} | head -c 1500000").stdout

    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(task, range(5))) == [f"{number}\n" * 750_000 for number in range(5)]


def test_a_worker_grants_only_what_its_operator_allows(staffed, public):
    (public / "open").mkdir()
    (public / "open" / "up").symlink_to(public)
    asked = Settings(network=True, secrets=("PATH",), mounts=(Mount(str(public / "open" / "up"), "/data"),))
    with pytest.raises(
        SandboxUnavailable, match=f"--allow-network --allow-secret PATH --allow-mount {public}$"
    ):
        open_sandbox(asked, staffed)


def test_the_sandbox_of_a_killed_caller_is_closed(staffed, marker):
    with subprocess.Popen([*FIELDLIFT, "sandbox", "--queue", staffed, "--", f"sleep {marker}"]) as caller:
        eventually(lambda: sleeping(marker))
        caller.kill()
    eventually(lambda: not sleeping(marker), 30)


def test_a_command_survives_a_restart_of_the_server(tmp_path):
    port = free_port()
    with ExitStack() as first, ThreadPoolExecutor() as pool:
        url = first.enter_context(nats_server(tmp_path, port=port))
        with worker(url, tmp_path / "worker.log"), open_sandbox(Settings(), url) as box:
            first.close()
            running = pool.submit(box.run, "echo once >>runs; cat runs")
            with nats_server(tmp_path, port=port), box:
                assert running.result().stdout == "once\n"


def test_a_worker_stops_when_told_although_its_server_has_just_gone(tmp_path):
    with ExitStack() as server:
        url = server.enter_context(nats_server(tmp_path))
        with worker(url, tmp_path / "worker.log") as process:
            process.terminate()
            server.close()
            assert process.wait(30) == 0


def test_a_server_that_comes_back_empty_is_reported_and_its_worker_goes_on(tmp_path, hasty):
    port = free_port()
    (empty := tmp_path / "empty").mkdir()
    with ExitStack() as first:
        url = first.enter_context(nats_server(tmp_path, port=port))
        with worker(url, tmp_path / "worker.log"), open_sandbox(Settings(), url) as box:
            first.close()
            with nats_server(empty, port=port):
                with pytest.raises(SandboxLost):
                    box.run("true")
                with open_sandbox(Settings(), url) as another:
                    assert another.run("echo fine").stdout == "fine\n"


def test_a_queue_without_workers_says_so(queue, run, hasty):
    assert "No worker is on this queue" in run("sandbox", "--queue", queue, "--", "true").text


def test_an_unusable_server_is_explained_without_its_password(run, tmp_path):
    with nats_server(tmp_path, "--user", "me", "--pass", "right", jetstream=False) as url:
        for address, said in [
            (url.replace("//", "//me:right@"), "has no JetStream"),
            (url.replace("//", "//me:hunter2@"), "refused the user or password"),
            (f"nats://me:hunter2@127.0.0.1:{free_port()}", "nats-server -js"),
        ]:
            result = run("sandbox", "--queue", address, "--", "true")
            assert (result.code, said in result.text, "me:" in result.text) == (2, True, False)
    ended = subprocess.run([*FIELDLIFT, "worker", "--queue", address], capture_output=True, check=False)
    assert (ended.returncode, b"cannot be used" in ended.stderr, b"me:" in ended.stderr) == (2, True, False)
