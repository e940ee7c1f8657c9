import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import sqlite3
import subprocess
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from fieldlift import readers
from fieldlift.config import Config
from fieldlift.ingest import listing
from fieldlift.ingest.checkpoints import BRANCH
from fieldlift.readers import Reader, agents
from fieldlift.session import Check
from tests.conftest import needs
from tests.logs import Claude, shell, step, write

SAMPLES = Path(__file__).parents[1] / "readers" / "samples"


def data(records):
    return "".join(f"{json.dumps(record)}\n" for record in getattr(records, "records", records)).encode()


def session(id="s1", **fields):
    return data([step(1, id, user_input="Add a cart", **shell("ls"), **fields)])


def claude():
    return Claude().user("Add a cart").bash("sl", "Exit code 127\nsl: command not found", True).says("Done")


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    """A path as a member's content makes it a link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Path):
                info.type, info.linkname, content = tarfile.SYMTYPE, str(content), b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def skipped(report):
    return {str(path): reason for path, reason in report.skipped_files.items()}


def test_a_session_counts_once_by_whatever_route_it_comes(workspaces, home):
    log, together = data(claude()), workspaces()
    routes = {
        "plain.jsonl": log,
        "a.zip": zipped({"logs\\c1.jsonl": log, "__MACOSX/._c1.jsonl": b"\0", ".DS_Store": b"\0"}),
        "a.tar": tarred({"./c1.jsonl": log}),
        "a.tgz": gzip.compress(tarred({"/home/c1.jsonl.zst": zstandard.compress(log)})),
        "a.tar.zst": zstandard.compress(tarred({"in.zip": zipped({"c1.jsonl.gz": gzip.compress(log)})})),
        "a.zip.gz": gzip.compress(zipped({"c1.jsonl": log})),
    }
    expected = together.card(claude())
    for name, content in routes.items():
        alone, path = workspaces(), save(home / "logs" / name, content)
        first, second = alone.ingest(path), alone.ingest(path)
        assert (first.files, first.skipped_files, second.unchanged_files, alone.card()) == (
            1,
            {},
            1,
            expected,
        )
    report = together.ingest(home / "logs")
    assert (report.files, report.sessions, report.changed_sessions) == (len(routes), 1, 0)


def test_patterns_and_standard_input(run, home):
    for name in ("a/x/1.jsonl", "a/.y/2.jsonl", "a/3.json"):
        save(home / name, session(name))
    assert run("ingest", "~/a/**/*.jsonl", "--json").json["sessions"] == 2
    assert "Nothing matches b/*.jsonl" in run("ingest", "b/*.jsonl").text
    for id in ("one", "two"):
        piped = run("ingest", "-", "--json", stdin=f"{session(id).decode()}{{broken\n").json
        assert (piped["changed_sessions"], piped["problems"][0]["path"]) == (1, "standard input")
    assert run("board", "-", "--json", stdin=session().decode()).json["sessions"] == 1


def test_nothing_in_an_archive_reaches_outside_it(work, home, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(save(home / "tmp/keep", b"").parent))
    secret = save(home / "secret.jsonl", session("secret"))
    members = {"../../../../out.jsonl": session("out"), "link": secret, "ok.jsonl": session(), "bad": b"{}\n"}
    report = work.ingest(save(Path("a.tar"), tarred(members)))
    assert list(work.cards()) == ["s1"]
    assert {name: reason[:14] for name, reason in skipped(report).items()} == {
        "a.tar/../../../../out.jsonl": "its name leads",
        "a.tar/link": "a link or a de",
        "a.tar/bad": "not in a forma",
    }
    assert [path.name for path in (home / "tmp").iterdir()] == ["keep"] and not list(home.rglob("out.jsonl"))


def test_a_repeated_name_loses_neither_file(work):
    report = work.ingest(save(Path("a.tar"), tarred({"log": session("a")}) + tarred({"log": session("b")})))
    assert (sorted(map(str, report.outcomes)), report.sessions) == (["a.tar/log", "a.tar/log (2)"], 2)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_archive_gives_its_whole_members_and_says_so(work, pack):
    whole = pack(tarred({"first": session(), "second": os.urandom(50_000)}))
    report = work.ingest(save(Path("a.tar"), whole[:30_000]))
    assert report.sessions == 1 and "cut off" in skipped(report)["a.tar"]


def test_bombs_are_refused_and_stop_nothing(work, home, monkeypatch):
    monkeypatch.setattr(readers.streams, "ALLOWANCE", 2**20)
    deep = session()
    for _ in range(5):
        deep = zipped({"in.zip": deep})
    bombs = {
        "flat.zip": zipped({"zeros": bytes(2**23)}),
        "flat.tar.zst": zstandard.compress(tarred({"zeros": bytes(2**23)})),
        "many.tar.zst": zstandard.compress(tarred({f"{n}": gzip.compress(b"\n" * 2**19) for n in range(9)})),
        "deep.zip": deep,
    }
    for name, content in {**bombs, "fine.jsonl": session("fine")}.items():
        save(home / "logs" / name, content)
    report = work.ingest(home / "logs")
    assert {path.name for path, why in report.skipped_files.items() if "unpack it first" in why} == set(bombs)
    assert list(work.cards()) == ["fine"]


TEAM = {"ana/.claude/a.jsonl": session("a"), "ben/x/b.jsonl": session("b", user_id="root")}


@pytest.mark.parametrize(
    "files",
    [
        {f"team/{name}": content for name, content in TEAM.items()},
        {"team/ana.tar.gz": gzip.compress(tarred({"a": session("a")})), "team/ben/b": session("b")},
        {"team": zipped(TEAM)},
        {"team": tarred({f"export/{name}": content for name, content in TEAM.items()})},
    ],
    ids=["folder", "an archive each", "archive", "archive of the folder"],
)
def test_a_team_s_subfolders_name_its_people(run, home, files):
    for name, content in files.items():
        save(home / name, content)
    for _ in range(2):
        assert "People: ana, ben." in run("ingest", "--user-from", "team").out
    assert {row["id"]: row["person"] for row in run("sessions", "--json").json} == {"a": "ana", "b": "ben"}


def test_a_model_can_be_named_for_logs_that_name_none(run, home):
    save(home / "log", session("none", model=None) + session("logged", model="alpha-2"))
    assert "No model is named in 1 session. Give it with --model" in run("ingest", "log").text
    for name in ("typo", "beta-1", "typo", "beta-1"):
        assert "--model" not in run("ingest", "log", "--model", name).text
        found = {row["id"]: row["models"] for row in run("sessions", "--json").json}
        assert found == {"none": [name], "logged": ["alpha-2"]}
    ranked = run("board", "log", "--model", "gamma", "--json").json["models"]
    assert {model["name"] for model in ranked} == {"gamma", "alpha-2"}
    assert run("board", "--model", "gamma").code == run("ingest", "--model", "gamma").code == 2


def test_sessions_on_a_git_branch(workspaces, home):
    def git(*arguments):
        command = [needs("git"), "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    records, checkout = claude().records, home / "origin"
    git("init", "-b", BRANCH, checkout)
    write(checkout / "ab/0123456789/0/full.jsonl", records[:1])
    write(checkout / "cd/0123456789/0/full.jsonl", records[:2])
    write(checkout / "cd/0123456789/0/full.jsonl.001", records[2:])
    for name in ("metadata.json", "0/metadata.json", "0/prompt.txt", "0/transcript.jsonl"):
        save(checkout / "cd/0123456789" / name, b'{"session_id": "x"}\n')
    git("-C", checkout, "add", ".")
    git("-C", checkout, "commit", "-m", "Checkpoint")
    git("clone", "--bare", checkout, "bare")
    git("init", "-b", "main", "clone")
    git("-C", "clone", "fetch", checkout, f"{BRANCH}:refs/remotes/origin/{BRANCH}")
    (checkout / ".git").rename(home / "gone")

    expected, before = workspaces().card(records), sorted((home / "clone").rglob("*"))
    for place in ("origin", "bare", "clone"):
        work = workspaces()
        first, second = work.ingest(home / place), work.ingest(home / place)
        assert (first.files, first.skipped_files, second.unchanged_files, work.card()) == (2, {}, 2, expected)
    assert sorted((home / "clone").rglob("*")) == before


def test_a_change_in_a_journal_or_a_side_file_is_noticed(work, home, monkeypatch):
    def read(log):
        with closing(sqlite3.connect(log.path)) as db:
            for (id,) in db.execute("SELECT id FROM runs"):
                reward = log.path.parent / "rewards/runs.txt"
                yield id, Check(key="00" * 8 if reward.exists() else id * 8, passed=reward.exists() or None)

    reader = Reader("runs", read, (), knows_head=lambda head: b"SQLite" in head, side_files=("*/{stem}.txt",))
    monkeypatch.setattr(agents, "READERS", (reader,))
    with closing(sqlite3.connect(path := home / "runs.db", isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE runs (id); INSERT INTO runs VALUES ('a1')")
        assert (work.ingest(path).sessions, work.ingest(path).unchanged_files) == (1, 1)
        db.execute("INSERT INTO runs VALUES ('b2')")
        assert work.ingest(path).sessions == 2
        save(home / "rewards/runs.txt", b"1")
        work.ingest(path)
    assert work.cards()["a1"].verified


def test_new_names_for_the_step_log_s_fields_take_effect(workspaces):
    work = workspaces()
    path = work.file([{"chat": "s1", "user_input": "Hi"}])
    assert work.ingest(path).sessions == 0
    work.scorer.config = Config(steps={"session_id": "chat"})
    assert work.ingest(path).sessions == 1


def test_unrelated_files_get_one_line(run, home):
    for number in range(30):
        save(home / f"repo/src/{number}.py", b"print(1)\n")
    save(home / "repo/logs/broken.jsonl", b"oops\n")
    save(home / "repo/logs/fine.jsonl", session())
    result = run("ingest", "repo", "--json")
    assert len(result.json["skipped_files"]) == 31
    assert [line.partition(":")[0] for line in result.err.splitlines() if "Skipped" in line] == [
        "Skipped repo/logs/broken.jsonl",
        "Skipped 30 more files, such as repo/src/0.py",
    ]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_member_that_cannot_be_unpacked_bit_by_bit_is_refused(work, method):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("rare", session("rare"), method)
        archive.writestr("plain", session())
    report = work.ingest(Path("a.zip"))
    assert list(work.cards()) == ["s1"] and "unpack it first" in skipped(report)["a.zip/rare"]


def test_a_zip_of_an_unknown_version_stops_nothing(work):
    content = bytearray(zipped({"log": session("a")}))
    content[content.index(b"PK\x01\x02") + 6] = 200
    report = work.ingest(save(Path("a.zip"), content), save(Path("log"), session()))
    assert list(work.cards()) == ["s1"] and list(skipped(report)) == ["a.zip"]


@pytest.mark.parametrize(("pack", "name"), [(lzma.compress, "xz"), (bz2.compress, "bzip2")])
def test_other_ways_of_packing_are_named(work, pack, name):
    report = work.ingest(save(Path("logs"), pack(tarred({"log": session()}))))
    assert skipped(report) == {"logs": f"it is packed with {name}; unpack it first"}


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_a_harbor_trial_is_one_session_and_its_reward_is_not_skipped(run, home, packed):
    trial = shutil.copytree(SAMPLES / "atif/harbor-trial", home / "job/trial")
    save(trial / "agent/sessions/projects/app/c1.jsonl", data(claude()))
    save(trial / "verifier/reward.json", b'{"reward": 1}')
    save(trial / "config.json", b"{}")
    result = run("ingest", shutil.make_archive("job", "zip", "job") if packed else "job", "--json")
    (own_log,) = result.json["skipped_files"]
    assert own_log["path"].endswith("c1.jsonl") and "part of a Harbor trial" in own_log["reason"]
    assert result.json["sessions"] == 1 and "reward" not in result.err


def test_a_side_file_is_listed_as_skipped_only_if_it_is_broken(run, home):
    for name in ("swe_agent/run", "openhands/conversation", "agents/cline-task"):
        shutil.copytree(SAMPLES / name, home / "logs" / name)
    assert run("ingest", "logs").out.strip() == "Read 3 files: 3 sessions."
    save(home / "logs/swe_agent/run/results.json", b'{"resolved_ids": ["acme')
    (broken,) = run("ingest", "logs", "--json").json["skipped_files"]
    assert broken["path"].endswith("results.json") and "cut off" in broken["reason"]


def test_a_specstory_log_in_an_archive_has_its_folders_name_as_its_project(work):
    log = (SAMPLES / "agents/specstory-claude-code.md").read_bytes()
    assert work.card(save(Path("logs.zip"), zipped({"shop/.specstory/history/a.md": log}))).folder == "shop"


def test_a_database_in_the_usual_place_belongs_to_the_home_folder_s_owner(home):
    save(home / ".local/share/opencode/opencode.db", (SAMPLES / "agents/opencode.db").read_bytes())
    assert [file.home for file in listing.listed([])] == [home.name]


def test_a_flood_of_blank_lines_is_refused_but_a_few_are_not(work):
    flood, few = (save(Path(f"{n}.gz"), gzip.compress(b"\n" * n + session())) for n in (2**20, 1000))
    report = work.ingest(flood, few)
    assert report.sessions == 1 and skipped(report) == {str(flood): "it opens with 64 KB of blank space"}


def test_a_team_s_folder_that_would_go_unread_is_an_error(run, home):
    for name, content in TEAM.items():
        save(home / "team" / name, content)
    result = run("ingest", "--user-from", "team/ana", "team/ben")  # as a shell expands `team/*`
    assert result.code == 2 and "--user-from team/`" in result.text
    assert "People: ben." in run("ingest", "team/b*", "--user-from", "team").out
