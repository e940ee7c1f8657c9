"""Each fault gives a clear error, and the rerun completes with nothing lost or doubled."""

import random
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from fieldlift import locations
from fieldlift.errors import StoreError
from fieldlift.store import files
from tests.conftest import on_postgres, on_sqlite
from tests.databases import PASSWORD, contents
from tests.logs import BAD, GOOD, rivals, step, talk, write
from tests.servers import eventually, free_port

COMMANDS = [["ingest", "."], ["board"], ["serve", "--port", "0"], ["store", "copy", "backup.db"]]


def gist(location):
    """A transaction that failed leaves a gap in the chunks' numbers."""
    found = contents(location)
    return found | {"settings": None, "chunks": sorted(row.partition(",")[2] for row in found["chunks"])}


@contextmanager
def stopped(postgres, how=signal.SIGINT):
    postgres.stop(how)
    try:
        yield
    finally:
        postgres.start()


@on_postgres
def test_a_database_that_cannot_be_reached_or_entered_says_why(run, postgres, location):
    latin = postgres.database("ENCODING LATIN1 TEMPLATE template0 LOCALE_PROVIDER libc")
    postgres.admin(f"ALTER DATABASE {location.rpartition('/')[2]} OWNER TO admin")
    for url, commands, words in [
        (location.replace(str(postgres.port), str(free_port())), COMMANDS, ["refused", "is running"]),
        (location.replace(PASSWORD, f"{PASSWORD}x"), COMMANDS, ["authentication failed", "PGPASSWORD"]),
        (f"{location}_x", COMMANDS, ["does not exist", "createdb"]),
        (f"{location}?colour=red", COMMANDS, ["colour", "Check the URL"]),
        (latin, COMMANDS, ["LATIN1", "createdb"]),
        (location, COMMANDS[:1], ["permission denied", "of its own"]),
    ]:
        for command in commands:
            result = run(*command, "--store", url)
            assert (result.code, [word for word in words if word in result.text]) == (2, words), result.text
            assert PASSWORD not in result.text
    found = run("doctor", "--json", "--store", f"{location}_x")
    assert (found.json["store"]["state"], PASSWORD in found.text) == ("unusable", False)


@on_postgres
def test_a_user_who_is_kept_out_gets_the_step_that_helps(run, stored, postgres, location):
    stored(talk("s1"))
    for user, rights, remedy in [
        ("guest", "", "Connect as the user that owns the store"),
        ("crowded", "CONNECTION LIMIT 0", "Raise the limit on connections"),
        ("barred", "", "allow this machine in the server's pg_hba.conf"),
    ]:
        postgres.admin(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}' {rights}")
        result = run("sessions", "--store", location.replace("//team:", f"//{user}:"))
        assert (result.code, remedy in result.text) == (2, True), result.text


@on_sqlite
def test_without_the_driver_it_gives_the_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install ".[cluster]"' in run("board", "--store", "postgres://127.0.0.1:1/x").text


@on_sqlite
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:left/right@127.0.0.1:1/db",
        "postgresql://u:1/right@127.0.0.1:1/db",
        "postgresql://u:left?right@127.0.0.1:1/db",
        "postgresql://u:left@right@127.0.0.1:1/db",
        "postgresql://u:left%zzright@127.0.0.1:1/db",
        "postgresql://u:left%00%ffright@127.0.0.1:1/db",
        "postgresql://u:left",
        "postgresql:/u:left@127.0.0.1:1/db",
        "POSTGRES://u:left#right@127.0.0.1:1/db",
        "postgresql+psycopg2://u@127.0.0.1:1/db?password=left&sslpassword=right",
        "postgresql://u@127.0.0.1:1/db?password=left&right",
        "postgre://u:left@127.0.0.1:1/db",
    ],
)
def test_no_slip_in_a_url_shows_its_password(run, home, url):
    for command, code in [(["sessions"], 2), (["launch", "trial"], 0)]:
        result = run(*command, "--store", url, *["--", "true"] * (code == 0))
        assert (result.code, "left" in result.text, "right" in result.text) == (code, False, False), (
            result.text
        )
    assert list(home.iterdir()) == []


@on_postgres
def test_no_output_page_or_log_holds_the_password(run, home, serve, location, new_store, monkeypatch):
    monkeypatch.delenv("FIELDLIFT_STORE")
    write(home / "log.jsonl", rivals(2))
    (home / "claude").write_text("#!/bin/sh\nenv")
    (home / "claude").chmod(0o755)
    seen = []
    for command in [
        ["ingest", "log.jsonl"],
        ["board"],
        ["experiment", "create", "trial", "--arm=a", "--arm=b"],
        ["experiment", "status", "trial"],
        ["doctor"],
        ["store", "copy", new_store()],
    ]:
        result = run(*command, "--store", location)
        assert result.code == 0, result.text
        seen.append(result.text)
    seen.append(run("launch", "trial", "--store", location, "--", home / "claude").text)
    assert all(locations.shown(location) in seen[n] for n in (0, 1, 2, 4, 6))
    server = serve("--store", location)
    pages = ["/", "/sessions", "/experiments/trial", "/monitoring", "/metrics", "/openapi.json"]
    seen += [server.get(page).body.decode() for page in pages]
    seen += [file.read_bytes().decode(errors="replace") for file in home.rglob("*") if file.is_file()]
    assert not any(PASSWORD in text for text in [*seen, *map(str, home.rglob("*"))])

    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert len(run("sessions", "--json", "--store", locations.shown(location)).json) == 4


@on_postgres
def test_a_crash_in_mid_ingest_loses_and_doubles_nothing(work, workspaces, postgres, monkeypatch):
    paths = [work.file(talk(f"s{n}", GOOD, BAD)) for n in range(4)]
    work.ingest(paths[0])

    def crash(db, records, save=files.save):
        with stopped(postgres, signal.SIGQUIT):
            pass
        save(db, records)

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="run the command again"):
        patch.setattr(files, "save", crash)
        work.ingest(*paths)
    assert list(work.cards()) == ["s0"]
    assert work.ingest(*paths).changed_sessions == 3
    (whole := workspaces(kind="sqlite")).ingest(*paths)
    assert gist(work.location) == gist(whole.location)


@on_postgres
def test_a_server_and_the_launcher_outlast_a_restart(trial, serve, postgres, run, upstream):
    status = trial()
    run("experiment", "promote", "trial")
    server = serve("--experiment", "trial")
    server.chat("old")
    server.session("old")
    with stopped(postgres):
        assert server.chat("old", "Hello", "Done.", GOOD).status == server.chat("new").status == 200
        assert eventually(lambda: server.get("/healthz").json["store"] == "down")
        refusals = [server.steps(step(0, user_input="Hi")), server.get("/sessions/old")]
        assert [(each.status, PASSWORD.encode() in each.body) for each in refusals] == [(503, False)] * 2
        launched = run("launch", "trial", "--", "echo", "{model}")
        assert (launched.out, "as it was last seen" in launched.text) == ("beta-1\n", True)
    assert eventually(lambda: server.steps(step(0, user_input="Hi")).status == 200)
    assert [len(server.told(id)) for id in ("old", "new", "s1")] == [4, 2, 1]
    assert (upstream.models, status()["arms"][1]["assigned"]) == (["beta-1"] * 3, 3)
    assert PASSWORD not in server.log.read_text()


def test_a_full_disk_loses_and_doubles_nothing(request, run, home, location, database, new_store):
    limit, chance = 2**20, random.Random(0)
    words = [" ".join(str(chance.getrandbits(24)) for _ in range(10_000)) for _ in range(40)]
    write(home / "log.jsonl", [step(0, f"s{n}", model_output=text) for n, text in enumerate(words)])
    whole, backup = new_store("sqlite"), new_store()
    assert run("ingest", "log.jsonl", "--store", whole).code == 0

    def limited(*command):
        limiting = database == "sqlite" and (
            lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        )
        full = [sys.executable, "-m", "fieldlift", *command]
        done = subprocess.run(full, preexec_fn=limiting or None, capture_output=True, text=True)
        assert (done.returncode, "Free some disk space" in done.stderr) == (2, True), done.stderr

    commands = [("ingest", "log.jsonl"), ("store", "copy", whole, backup)]
    if database == "sqlite":
        for command in commands:
            limited(*command)
    else:
        postgres = request.getfixturevalue("postgres")
        with stopped(postgres):
            postgres.start(limit)
            try:
                for command in commands:
                    result = run(*command)
                    assert (result.code, "Free some disk space" in result.text) == (2, True), result.text
            finally:
                postgres.stop()
    assert [run(*command).code for command in commands] == [0, 0]
    assert gist(location) == gist(backup) == gist(whole)
