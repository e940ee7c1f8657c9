# ruff: noqa: F811
import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from fieldlift.flywheel import encoders
from fieldlift.store import Store
from fieldlift.store.lessons import index_folder
from tests.agent.fixtures import server  # noqa: F401
from tests.agent.standin import Raw
from tests.conftest import on_both
from tests.flywheel.lessons_logs import (  # noqa: F401
    PACKAGES,
    corrected,
    encoder,
    encoder_folder,
    no_encoder,
    some,
)
from tests.logs import Claude
from tests.servers import free_port

PARAPHRASE = "leaking credentials to the console"  # of the lesson in "prints", with which it shares no word


@pytest.fixture
def search(run, stored):
    stored(some())
    return lambda *arguments: run("flywheel", "search", "--json", *arguments)


@pytest.fixture
def folder(search, location):
    with Store(location) as store:
        return index_folder(store)


def ids(result):
    return [hit["session_id"] for hit in result.json]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def own_settings(text):
    (platformdirs.user_config_path("fieldlift", ensure_exists=True) / "fieldlift.toml").write_text(text)


def test_keywords_alone_find_a_lesson_and_say_so(search, run, folder):
    result = search("which module named yaml")
    (hit,) = result.json
    assert (hit["session_id"], hit["fix"]) == ("yaml", ["pip install pyyaml"])
    assert "pip install pyyaml" in hit["text"]
    assert 0 < hit["score"] <= 1
    assert "keywords only" in result.err
    assert not folder.exists()
    assert search(PARAPHRASE).json == []
    assert "fieldlift show packages" in run("flywheel", "search", "pnpm").out


def test_a_repair_is_found_by_its_cause(search):
    assert ids(search("missing dependency")) == ["yaml"]


def test_a_repair_is_found_by_its_output_and_by_what_the_agent_made_of_it(search, stored):
    log = Claude().user("Ship it").says("Pushing the tarball.")
    log.bash("git push", "Exit code 128\nfatal: no upstream branch\nSee autoSetupRemote.", error=True)
    stored(log.says("Nothing tracks it yet.").bash("git push -u origin HEAD").says("Hooray."))
    assert ids(search("tracking")) == ids(search("auto setup")) == ["c1"]
    assert search("tarball hooray").json == []


def test_a_query_of_common_words_is_looked_for_as_it_stands(search):
    assert ids(search("That's wrong")) == ["times"]


@pytest.mark.parametrize(
    ("option", "found"),
    [
        ("--model=beta-1", {"times"}),
        ("--project=shop", {"packages", "prints"}),
        ("--kind=repair", {"yaml"}),
        ("--until=2026-03-13", {"packages", "times"}),
    ],
)
def test_filters(search, option, found):
    assert set(ids(search("pnpm timestamp passwords yaml", option))) == found


def test_bad_input_names_the_next_step(search, run):
    assert "Say in a few words" in search("  ").text
    assert "alpha-2, beta-1" in search("pnpm", "--model", "gamma").text
    assert run("flywheel", "search", "pnpm", "--store", "none.db", "--json").json == []
    assert not list(Path().glob("none.db*"))


def test_a_new_pattern_reaches_lessons_that_were_already_stored(search, home):
    assert "UTC" in search("timestamp").out
    (home / "fieldlift.toml").write_text('[redact]\npatterns = ["UTC"]')
    result = search("UTC")
    assert (ids(result), "UTC" in result.out) == (["times"], False)


def test_a_repeat_is_shown_once(search, stored):
    stored(corrected("twin", "no, use PNPM instead of npm!", opener="Add a linter"))
    assert len(search("pnpm").json) == 1


@on_both
def test_meaning_finds_a_paraphrase_and_any_query_stays_text(search, encoder, folder, stored):
    result = search(PARAPHRASE)
    assert ids(result)[0] == "prints"
    assert "keywords" not in result.err
    assert folder.stat().st_mode & 0o077 == 0
    for query in (
        "pnpm'); DROP TABLE lessons; --",
        '"pnpm AND NOT (npm* NEAR/2 ^',
        "pnpm \udcff\0" + "é" * 9999,
    ):
        assert ids(search("--", query))[0] == "packages"
    stored(corrected("colours", "No, the button should be green instead.", day=50))
    assert ids(search("wrong colour on a control"))[0] == "colours"


def test_a_word_of_like_meaning_counts_as_a_keyword(search, server, monkeypatch):
    """This encoder makes nothing of a sentence, so only the words can tell the lessons apart."""

    def reply(request):
        rows = [[1, 2 * (text in ("clock", "timestamp"))] for text in request["input"]]
        return Raw({"data": [{"index": i, "embedding": row} for i, row in enumerate(rows)]})

    monkeypatch.delenv(encoders.VARIABLE)
    own_settings(f'[flywheel]\nencoder = "embed-1"\nbase_url = "{server.url}"')
    server.reply = reply
    first, second, *_ = search("the clock").json
    assert (first["session_id"], first["score"] > second["score"]) == ("times", True)


def test_a_damaged_index_or_another_encoder_means_a_new_index(search, encoder, folder, home, monkeypatch):
    expected = search(PARAPHRASE).json
    for damaged in ("*.lance", "*.manifest"):
        for file in filter(Path.is_file, folder.rglob(damaged)):
            file.write_bytes(file.read_bytes()[:40])
        result = search(PARAPHRASE)
        assert (result.json, "built again" in result.err) == (expected, True)

    (before,) = folder.glob("*.lance")
    other = home / "encoder"
    other.mkdir()
    (other / "model.onnx").symlink_to(encoder / encoders.MODELS[0])
    cased = (encoder / "tokenizer.json").read_text().replace('"lowercase": true', '"lowercase": false')
    (other / "tokenizer.json").write_text(cased)
    (home / "fieldlift.toml").write_text('[flywheel]\nencoder = "./encoder"')
    assert "built again" in search(PARAPHRASE).err
    (after,) = folder.glob("*.lance")
    assert after != before

    (other / "tokenizer.json").write_text("{")
    result = search("pnpm")
    assert (ids(result), "cannot be loaded" in result.err) == (["packages"], True)


def test_two_processes_build_one_index(search, encoder, folder):
    import lancedb

    command = [sys.executable, "-m", "fieldlift", "flywheel", "search", PARAPHRASE, "--limit=1"]
    both = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) for _ in "ab"
    ]
    for output in [process.communicate()[0] for process in both]:
        assert "show prints" in output
        assert "built again" not in output
    (table,) = folder.glob("*.lance")
    rows = lancedb.connect(folder).open_table(table.stem).to_arrow()["id"].to_pylist()
    assert len(rows) == len(set(rows)) > 4


def test_without_the_hub_it_falls_back(search, home):
    away = {
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "HF_HUB_CACHE": str(home),
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, "-m", "fieldlift", "flywheel", "search", "pnpm"]
    variables = os.environ | away | {encoders.VARIABLE: ""}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert PACKAGES in done.stdout
    assert "keywords only" in done.stderr
    assert "could not be downloaded" in done.stderr


def test_without_the_extra_it_gives_the_install_command(search, monkeypatch):
    monkeypatch.delenv(encoders.VARIABLE)
    monkeypatch.setitem(sys.modules, "lancedb", None)
    result = search("pnpm")
    assert ids(result) == ["packages"]
    assert 'pip install ".[flywheel]"' in result.err


def test_an_endpoint_gets_redacted_text_and_may_change_or_fail(search, server, stored, monkeypatch):
    def embeddings(*topics):
        def reply(request):
            rows = [[float(topic in text) for topic in topics] + [0.1] for text in request["input"]]
            return Raw({"data": [{"index": i, "embedding": row} for i, row in enumerate(rows)][::-1]})

        return reply

    monkeypatch.delenv(encoders.VARIABLE)
    own_settings(f'[flywheel]\nencoder = "embed-1"\nbase_url = "{server.url}"')
    stored(corrected("mail", "No, that's wrong, write to dev1@corp.example.net instead."))
    server.reply = embeddings("npm", "UTC")
    assert ids(search("xUTCx dev2@corp.example.net"))[0] == "times"
    assert "write to" in str(server.requests)
    assert "corp.example" not in str(server.requests)

    server.reply = embeddings("UTC", "npm", "sentence")  # another model, under the same name
    result = search("xUTCx")
    assert (ids(result)[0], "built again" in result.err) == ("times", True)

    for trouble in (Raw(status=401), Raw({"data": []}), Raw(b"<html>")):
        server.reply = lambda _, trouble=trouble: trouble
        result = search("pnpm")
        assert (ids(result), "endpoint failed" in result.err) == (["packages"], True)


def test_a_project_cannot_name_an_endpoint(search, home):
    (home / "fieldlift.toml").write_text('[flywheel]\nbase_url = "http://127.0.0.1:9/v1"')
    result = search("pnpm")
    assert (result.code, "only your own settings" in result.text) == (2, True)


@pytest.mark.parametrize("has_extra", [True, False])
def test_forget_leaves_no_byte_of_a_lesson(search, encoder, folder, run, location, monkeypatch, has_extra):
    import lancedb

    from fieldlift import store
    from fieldlift.session import Label

    (hit,) = search("pnpm", "--limit=1").json
    with Store(location) as opened, opened.writing() as db:
        store.opinions.save(db, {hit["key"]: Label("judge/1:remembered", ("correction",))})
    (table,) = folder.glob("*.lance")
    rows = lancedb.connect(folder).open_table(table.stem).search().where(f"id = {store.ref(PACKAGES)}")
    traces = [rows.to_arrow()["vector"][0].values.to_numpy().tobytes(), b"pnpm", b"judge/1:remembered"]

    def left():
        return [any(trace in file.read_bytes() for file in files(folder.parent)) for trace in traces]

    assert left() == [True] * 3
    with monkeypatch.context() as patch:
        if not has_extra:
            patch.setitem(sys.modules, "lancedb", None)
        assert run("forget", "--session", "packages").code == 0
    assert left() == [False] * 3
    assert ids(search(PARAPHRASE))[0] == "prints"
    assert "packages" not in ids(search("pnpm"))


def test_forget_clears_an_index_on_another_disk_and_nothing_beside_it(search, encoder, folder, run, home):
    search("pnpm")
    shutil.move(folder, home / "disk")
    folder.symlink_to(home / "disk")
    (home / "disk" / "notes.txt").write_text("mine")
    run("forget", "--session", "packages")
    assert files(home / "disk") == [home / "disk" / "notes.txt"]
