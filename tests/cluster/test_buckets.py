import gzip
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from fieldlift.ingest import buckets, mirror, packing, workers
from tests.cluster.conftest import contents
from tests.cluster.servers import KEYS, any_keys
from tests.logs import shell, step, write


def log(id, command="ls"):
    return json.dumps(step(1, id, **shell(command))) + "\n"


@pytest.fixture
def downloads(monkeypatch):
    """Each key that is downloaded, with the number of files in the temporary folder by then."""
    seen, download = [], buckets.Bucket.download

    def watched(self, key):
        seen.append(
            (key.partition("/")[2], sum(path.is_file() for path in Path(tempfile.gettempdir()).rglob("*")))
        )
        return download(self, key)

    monkeypatch.setattr(buckets.Bucket, "download", watched)
    return seen


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "a/b/c/scratch").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(workers, "processes", workers.no_pool)
    return folder


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(packing, "JOB_SIZE", 1)
    monkeypatch.setattr(mirror, "ROUND_SIZE", 1)


def test_a_bucket_reads_as_the_same_folder_does(run, bucket, samples, one_at_a_time, downloads):
    write(samples / "entire/0/metadata.json", [{}])
    (samples / "entire/0/full.jsonl").write_text(log("first part"))
    (samples / "entire/0/full.jsonl.001").write_text(log("second part"))
    (samples / "small.jsonl.gz").write_bytes(gzip.compress(log("compressed").encode()))
    bucket.fill(samples)
    here = run("ingest", "samples", "--store", "here.db", "--json")
    there = run("ingest", bucket.url, "--store", "there.db", "--json")
    assert there.json == json.loads(here.out.replace("samples/", f"{bucket.url}/"))
    found = contents(run, "there.db")
    assert found == contents(run, "here.db") and {"second part", "compressed"} <= found.keys()
    assert max(files for _, files in downloads) < 12 < len(downloads)


def test_only_what_changed_is_downloaded(run, bucket, samples, downloads, home):
    write(home / "packed/a.jsonl", [step(1, "packed", **shell("ls"))])
    bucket.fill(samples / "atif")
    bucket.put("a.tgz", Path(shutil.make_archive("a", "gztar", "packed")).read_bytes())
    bucket.put("b.jsonl", log("b"))
    first = run("ingest", bucket.url, "--json").json
    downloads.clear()
    again = run("ingest", f"{bucket.url}/", "--json").json
    assert (again["sessions"], again["changed_sessions"], downloads) == (first["sessions"], 0, [])

    bucket.put("b.jsonl", log("b", "sl"))
    assert run("ingest", bucket.url, "--json").json["changed_sessions"] == 1
    assert [key for key, _ in downloads] == ["b.jsonl"]
    bucket.put("harbor-trial/verifier/reward.txt", "0.25")
    run("ingest", bucket.url)
    assert "harbor-trial/agent/trajectory.json" in dict(downloads)


def test_a_listing_goes_past_its_first_page(run, bucket, monkeypatch):
    connect, pages = buckets.Bucket.__init__, []

    def with_small_pages(self, url):
        connect(self, url)
        self._s3.meta.events.register(
            "provide-client-params.s3.ListObjectsV2",
            lambda params, **_: pages.append(params.update(MaxKeys=4)),
        )

    monkeypatch.setattr(buckets.Bucket, "__init__", with_small_pages)
    for number in range(18):
        bucket.put(f"day {number % 3}/é+{number}.jsonl", log(f"s{number}"))
    assert (run("ingest", bucket.url, "--json").json["sessions"], len(pages)) == (18, 5)


def test_a_prefix_is_a_folder_else_an_object_else_a_start(run, bucket):
    for key in ("a/1.jsonl", "a/2.jsonl", "ab/3.jsonl", "b.jsonl", "b.jsonl.old", "c1.jsonl", "c2.jsonl"):
        bucket.put(key, log(key))
    found = [
        run("board", f"{bucket.url}/{prefix}", "--json").json["sessions"] for prefix in ("a", "b.jsonl", "c")
    ]
    assert found == [2, 1, 2]
    result = run("ingest", f"{bucket.url}/d")
    assert result.code == 2 and f"looked in:\n  {bucket.url}/d\n" in result.err


def test_an_object_that_the_server_refuses_is_named_and_the_rest_is_read(run, bucket):
    bucket.put("logs/a.jsonl", log("a"), SSECustomerAlgorithm="AES256", SSECustomerKey="k" * 32)
    bucket.put("logs/b.jsonl", log("b"))
    found = run("ingest", bucket.url, "--json").json
    [skipped] = found["skipped_files"]
    assert (found["sessions"], skipped["path"]) == (1, f"{bucket.url}/logs/a.jsonl")
    assert skipped["reason"].startswith("cannot be downloaded")
    bucket.put("logs/a.jsonl", log("a"))
    assert run("ingest", bucket.url, "--json").json["sessions"] == 2


def test_a_team_s_folders_and_archives_name_its_people(run, bucket, home, one_at_a_time, dask):
    write(home / "own/a.jsonl", [step(1, "c", **shell("ls"))])
    bucket.put("ana/shop/1.jsonl", log("a"))
    bucket.put("ana/site/2.jsonl", log("b"))
    assert run("ingest", "--user-from", bucket.url).code == 0
    bucket.put("bo.zip", Path(shutil.make_archive("bo", "zip", "own")).read_bytes())
    assert run("ingest", "--user-from", bucket.url, "--scheduler", dask.address).code == 0
    assert {row["id"]: row["person"] for row in run("sessions", "--json").json} == {
        "a": "ana",
        "b": "ana",
        "c": "bo",
    }


def test_any_key_is_read_and_none_leaves_the_scratch_folder(run, monkeypatch, tmp_path, scratch):
    keys = [
        "../../../../x",
        f"{tmp_path}/y",
        "a",
        "a/b",
        "a//b",
        "./a",
        "..\\..\\z",
        "n" * 600,
        "a/%2F/b",
        "%2E/a",
    ]
    with any_keys({key: log(f"s{n}") for n, key in enumerate(keys)} | {"gone": None}) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        found = run("ingest", "s3://logs", "--json").json
    assert found["sessions"] == len(keys)
    assert found["skipped_files"] == [
        {"path": "s3://logs/gone", "reason": "cannot be downloaded (NoSuchKey)"}
    ]
    assert [path for path in tmp_path.rglob("*") if not scratch.is_relative_to(path)] == []


@pytest.mark.parametrize("command", ["ingest", "export"])
@pytest.mark.parametrize(
    ("url", "settings", "said"),
    [
        ("s3://absent/a", {}, "There is no bucket s3://absent at http://127.0.0.1:"),
        ("s3://logs/a", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "refused the keys for s3://logs"),
        ("s3://logs/a", {"AWS_ACCESS_KEY_ID": "wrong"}, "refused the keys for s3://logs"),
        ("s3://logs/a", dict.fromkeys(KEYS, ""), "There are no keys for s3://logs"),
        (
            "s3://logs/a",
            {"AWS_ENDPOINT_URL": "http://127.0.0.1:1"},
            "cannot be reached at http://127.0.0.1:1.",
        ),
        ("s3://logs/a", {"AWS_ENDPOINT_URL": "no url"}, "Invalid endpoint: no url"),
        ("s3://no name/a", {}, "'no name' is no bucket's name"),
        ("s3://", {}, "names no bucket"),
    ],
)
def test_a_bucket_that_cannot_be_used_says_why(
    run, bucket, stored, monkeypatch, command, url, settings, said
):
    stored([step(1, "a", **shell("ls"))])
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    result = run(command, url)
    assert result.code == 2 and said in result.err


def test_a_bucket_is_not_watched(run):
    assert "s3://logs/a cannot be watched" in run("ingest", "s3://logs/a", "--watch").err
