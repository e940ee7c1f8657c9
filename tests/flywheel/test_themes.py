# ruff: noqa: F811
import json
import os
import random
import shlex
import subprocess
import sys

import pytest

from fieldlift.flywheel.clusters import clusters, word_vectors
from tests.agent.fixtures import server  # noqa: F401
from tests.agent.standin import bash
from tests.conftest import needs
from tests.flywheel.lessons_logs import (  # noqa: F401
    PACKAGES,
    TIMES,
    commands,
    corrected,
    encoder,
    encoder_folder,
    installed,
    no_encoder,
)
from tests.logs import GOOD, talk

RULE = "Use pnpm instead of npm."


@pytest.fixture
def team(stored):
    """Over 40 days, the package manager comes up only in the later half, and only for one model."""
    records = []
    for day in range(40):
        if day >= 20 and day % 2:
            said = [PACKAGES, "No, I said use pnpm, not npm."][day % 4 == 3 and day > 25]
            records += corrected(f"s{day}", said, day=day, model="beta-1")
        else:
            records += talk(f"s{day}", GOOD, day=day, model="beta-1" if day % 2 else "alpha-2")
    once = corrected("once", "No, that's wrong. Make the header blue.")
    stored([*records, *once, *installed("y1", day=1), *installed("y2", day=38)])


@pytest.fixture
def suggest(run, team):
    return lambda *options, **more: run("flywheel", "suggest", *options, **more)


def test_themes_count_repeats_by_model_and_over_time(run, team):
    found = run("flywheel", "themes", "--json").json
    packages, modules = found["themes"]
    assert (found["lessons"], packages["count"], modules["count"]) == (13, 10, 2)
    assert "pnpm" in packages["title"]
    assert packages["models"] == [{"name": "beta-1", "count": 10, "sessions": 10, "of": 20}]
    assert (packages["trend"]["direction"], modules["trend"]["direction"]) == ("rising", "unclear")
    assert [example["said"] for example in packages["examples"]] == [
        PACKAGES,
        "No, I said use pnpm, not npm.",
    ]
    assert "Rising: 0% of earlier sessions, 48% of later ones." in run("flywheel", "themes").text


def test_meaning_joins_corrections_that_share_no_keyword(run, stored, encoder, monkeypatch):
    said = [
        "No, that's wrong. Your answers are too long.",
        "No, that's wrong. Keep replies shorter.",
        "No, that's wrong, deploy to 203.0.113.7 as dev1@corp.example.net instead.",  # holds placeholders
    ]
    stored([step for day, text in enumerate(said) for step in corrected(f"s{day}", text, day=day)])
    (theme,) = run("flywheel", "themes", "--json").json["themes"]
    assert {example["said"] for example in theme["examples"]} == set(said[:2])
    monkeypatch.setenv("FIELDLIFT_ENCODER", "none")
    assert run("flywheel", "themes", "--json").json["themes"] == []


def test_no_lesson_or_one_is_no_theme(run, stored):
    assert "fieldlift ingest" in run("flywheel", "themes").text
    stored(corrected("s", TIMES))
    assert "Nothing has come up twice among 1 lesson" in run("flywheel", "themes").text
    assert "No line to suggest" in run("flywheel", "suggest").text


def test_planted_topics_are_found_among_more_texts_than_are_compared_at_once():
    draw = random.Random(1)
    topics = [number % 25 for number in range(6000)]
    texts = [
        " ".join([*(f"t{topic}x{word}" for word in draw.sample(range(5), 4)), f"n{draw.randrange(3000)}"])
        for topic in topics
    ]
    groups = clusters(word_vectors(texts), 0.25)
    assert sorted((len(group), len({topics[row] for row in group})) for group in groups) == [(240, 1)] * 25


def test_suggestions_come_with_evidence_and_write_nothing(suggest, stored, home):
    stored(commands("py", ("python a.py", 127, "bash: python: command not found"), "python3 a.py"))
    stored(corrected("rule", "No, that's wrong. Never edit generated files."))
    before = set(home.iterdir())
    found = suggest("--json").json["suggestions"]
    assert [(each["line"], each["sessions"]) for each in found] == [
        (RULE, 10),
        ("If `python` or something that it needs is missing, run `pip install pyyaml`.", 2),
        ("Never edit generated files.", 1),
        ("Use `python3` instead of `python`.", 1),
    ]
    assert found[0]["evidence"][0]["said"] == PACKAGES
    assert "Nothing was written" in suggest(stdin="y").text
    for number in ("1,9", "0", "first", "²"):
        assert suggest("--accept", number).code == 2
    assert set(home.iterdir()) == before


def test_lines_are_accepted_at_the_terminal(team, home):
    keys, terminal = os.openpty()
    command = [sys.executable, "-m", "fieldlift", "flywheel", "suggest"]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        for answer in (b"xn", b"y"):
            next(line for line in process.stdout if "Add it to" in line)
            os.write(keys, answer)
        assert "experiment create" in process.stdout.read()
    for end in (keys, terminal):
        os.close(end)
    assert (home / "lessons.md").read_text().startswith("- If `python`")
    assert RULE not in (home / "lessons.md").read_text()


def test_accepting_keeps_what_the_file_held_and_adds_a_line_once(suggest, home):
    (home / "AGENTS.md").write_bytes(b"# Rules\r\nBe brief.")
    for _ in range(2):
        result = suggest("--accept", "1", "--to", "AGENTS.md", "--json").json
    assert (home / "AGENTS.md").read_bytes() == f"# Rules\r\nBe brief.\r\n\r\n- {RULE}\r\n".encode()
    assert (result["added"], result["experiment"]) == ([], None)
    (home / "old.md").write_bytes(b"caf\xe9")
    for unfit in ("old.md", "logs", "logs/0.jsonl"):
        assert "--to" in suggest("--accept", "1", "--to", unfit).err
    assert (home / "old.md").read_bytes() == b"caf\xe9"


def test_the_printed_command_makes_the_prompt_an_arm(suggest, run, home):
    for name in ("lessons", "lessons-2"):
        command = suggest("--accept", "1", "--to", "my prompts/v2.md").out.splitlines()[-1]
        assert run(*shlex.split(command)[1:], "--json").json["name"] == name
    assert run("experiment", "promote", "lessons").code == 0
    script = "import sys; print(sys.argv[1])"
    assert run("launch", "lessons", "--", sys.executable, "-c", script, "x{prompt}").out == f"x- {RULE}\n"


def test_hints_reach_the_model_but_not_the_store(run, stored, server):
    needs("bwrap")
    stored(commands("old", ("mkae all", 127, "bash: line 1: mkae: command not found"), "make all"))

    def told(*options):
        server.script(bash("mkae docs", "echo mkae: fine", "cat absent"), "Done.")
        done = run("run", "Build", "--model", "m1", "--base-url", server.url, "--json", *options).json
        assert "make all" not in json.dumps(run("show", done["session_id"], "--json").json)
        messages = server.requests[-1]["messages"]
        return ["Fix: make all" in each["content"] for each in messages if each["role"] == "tool"]

    assert told("--hints") == [True, False, False]
    assert told() == [False] * 3
