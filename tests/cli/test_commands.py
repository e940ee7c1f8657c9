import json
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module

import pytest

from fieldlift.cli import main
from fieldlift.cli.app import COMMANDS
from tests.logs import BAD, GOOD, Claude, Codex, rivals, shell, step, talk, write


def command_lines():
    for name in (name for names in COMMANDS.values() for name in names):
        group = getattr(import_module(f"fieldlift.cli.commands.{name}"), "app", None)
        parts = [each.name or each.callback.__name__ for each in group.registered_commands] if group else [""]
        yield from (f"{name} {part}".strip() for part in parts)


@pytest.mark.parametrize("command", list(command_lines()))
def test_every_command_has_an_example_and_takes_store_and_json(run, command):
    result = run(*command.split(), "--help")
    assert result.code == 0
    assert all(word in result.text for word in ("Example", "--store", "--json"))


def test_bare_fieldlift_reads_the_usual_folders_and_says_once_what_it_keeps(run, home):
    write(home / ".claude/projects/shop/c1.jsonl", Claude().user("Fix it").says("Done").user(GOOD).records)
    write(home / ".codex/sessions/rollout.jsonl", Codex().user("Fix it").says("Done").records)
    first, second = run("--json"), run()
    assert {model["name"] for model in first.json["models"]} == {"claude-opus-4-6", "gpt-5.4"}
    assert "fieldlift.db" in first.err
    assert "fieldlift.db" not in second.err
    assert second.out.startswith("No clear winner")


@pytest.mark.parametrize("args", [[], ["ingest"]])
def test_with_no_logs_it_says_where_it_looked(run, home, args):
    result = run(*args)
    assert result.code == 2
    assert str(home / ".claude" / "projects") in result.err
    assert str(home / ".codex" / "sessions") in result.err


def test_ingest_counts_and_names_what_it_skips(run, home):
    log = write(home / "logs/a.jsonl", talk("s1", GOOD))
    log.write_text(log.read_text() + "{broken\n")
    (home / "logs/empty.jsonl").touch()
    result = run("ingest", home / "logs", "--json")
    assert (result.json["files"], result.json["sessions"], result.json["skipped_lines"]) == (1, 1, 1)
    assert result.json["skipped_files"] == [
        {"path": str(home / "logs/empty.jsonl"), "reason": "the file is empty"}
    ]
    assert "a.jsonl: not valid JSON" in result.err


def test_a_board_of_paths_leaves_one_s_own_store_alone(run, stored, home):
    stored(talk("mine", GOOD))
    theirs = write(home / "theirs.jsonl", talk("theirs", BAD, model="beta-1"))
    assert [model["name"] for model in run("board", theirs, "--json").json["models"]] == ["beta-1"]
    assert [row["id"] for row in run("sessions", "--json").json] == ["mine"]


def test_a_board_of_paths_in_a_named_store_ranks_just_those(run, home, monkeypatch):
    monkeypatch.setenv("FIELDLIFT_STORE", str(home / "team.db"))
    run("ingest", write(home / "a.jsonl", talk("a", GOOD)))
    assert run("board", write(home / "b.jsonl", talk("b", GOOD)), "--json").json["sessions"] == 1
    assert run("--store", home / "team.db", "board", "--json").json["sessions"] == 2


def test_sessions_and_show_give_the_row_and_the_labels(run, stored):
    usage = {"input": 900, "output": 40, "cache_read": 7}
    stored(
        [
            step(
                0,
                user_input="Count",
                **shell("cat nope", 1, "cat: nope: No such file or directory"),
                usage=usage,
                user_feedback=BAD,
            )
        ]
    )
    (row,) = run("sessions", "--json").json
    assert row["tokens"] == {"input": 900, "output": 40, "cache_read": 7, "cache_write": 0}
    assert [row[key] for key in ("human_turns", "tool_calls", "shell_calls", "replies")] == [2, 1, 1, 1]
    shown = run("show", "s1", "--json").json
    assert row.items() <= shown.items()
    assert [event["labels"] for event in shown["events"] if event["labels"]] == [
        ["command_error"],
        ["correction"],
    ]
    assert all(mark in run("show", "s1").out for mark in ("[command_error: path]", "[correction]", BAD))


def test_the_commands_that_a_board_prints_work(run, home):
    log = write(home / "my logs.jsonl", talk("-odd id", BAD))
    (line,) = re.findall(r"fieldlift (show .*)", run("board", log).out)
    assert BAD in run(*shlex.split(line)).out


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--session", "old"], {"ana", "bo"}),
        (["--person", "ana"], {"old", "bo"}),
        (["--project", "billing"], {"old", "ana"}),
        (["--older-than", "2026-03-05"], {"ana", "bo"}),
        (["--person", "ana", "--project", "billing"], {"old", "ana", "bo"}),
        (["--person", "ana", "--dry-run"], {"old", "ana", "bo"}),
    ],
)
def test_forget_removes_what_fits_and_a_later_ingest_does_not_undo_it(run, stored, options, left):
    records = [*talk("old"), *talk("ana", day=9, user_id="ana"), *talk("bo", day=9, project="billing")]
    stored(records)
    assert run("forget", *options).code == 0
    stored(records)
    assert {row["id"] for row in run("sessions", "--json").json} == left


def test_forget_never_guesses(run, stored):
    stored([*talk("a", project="team-a/api"), *talk("b", project="team-b/api")])
    assert "Name it in full" in run("forget", "--project", "api").err
    assert run("forget").code == 2
    assert len(run("sessions", "--json").json) == 2


def test_labels_stay_in_step_with_the_rows(run, home):
    lines = [
        json.dumps({"text": GOOD}),
        "{broken",
        '{"text": "\\ud800"}',
        '{"other": 1}',
        json.dumps({"text": BAD}),
    ]
    result = run("label", "turns", "-", stdin="\n".join(lines))
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert [row["labels"] for row in rows] == [["confirm"], [], ["none"], [], ["correction"]]
    assert "line 2" in rows[1]["error"]
    assert "line 4" in result.err


def test_label_shell(run, home):
    calls = [
        {"command": "grep -r x .", "exit_code": 1, "output": ""},
        {"command": "nope", "exit_code": 127, "output": "bash: nope: command not found"},
    ]
    rows = map(json.loads, run("label", "shell", write(home / "calls.jsonl", calls)).out.splitlines())
    assert [(row["verdict"], row["cause"]) for row in rows] == [
        ("benign", None),
        ("command_error", "not_found"),
    ]


def test_failures_are_listed_by_model_with_examples(run, stored):
    broken = shell("pyhton x.py", 127, "bash: pyhton: command not found")
    stored(
        [
            step(0, **broken),
            step(1, **broken),
            step(2, **shell("ls")),
            step(0, "s2", model="beta-1", **shell("ls")),
        ]
    )
    first, second = run("failures", "--json").json["models"]
    (failure,) = first["failures"]
    assert (first["name"], failure["cause"], failure["count"]) == ("alpha-2", "not_found", 2)
    assert failure["examples"][0]["call"] == "pyhton x.py"
    assert (first["rates"]["blind_retries"], first["rates"]["recovery"], second["failures"]) == (0.5, 1, [])
    assert "pyhton: command not found" in run("failures", "--model", "alpha-2").out


def test_a_plan_uses_one_s_own_pace(run, stored):
    stored(rivals(20))
    small, large = run("plan", "--gap", 2, "--gap", 4, "--json").json["plans"]
    assert small["sessions"] == pytest.approx(4 * large["sessions"], rel=0.15)
    assert small["days"] == pytest.approx(small["sessions"] / 2, rel=0.05)
    assert run("plan", "--gap", 2, "--power", 0.95, "--json").json["plans"][0]["sessions"] > small["sessions"]


@pytest.mark.parametrize("command", ["board", "sessions", "failures", "plan", "review", "relabel"])
def test_an_empty_store_is_no_error(run, command):
    assert run(command).code == 0
    assert run(command, "--json").json is not None


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("board --since yesterdayish", "Give a day"),
        ("board --since 2026-05-01 --until 2026-04-01", "Swap"),
        ("board --person nobody", "The store has: u1"),
        ("board --by colour", "Choose from: model, harness"),
        ("board --estimator paired", "task ids"),
        ("board --estimator magic", "magic"),
        ("board --budget -1", "dollars"),
        ("board --half-life 0", "above 0"),
        ("board missing.jsonl", "missing.jsonl"),
        ("board --html logs", "cannot be written"),
        ("compare alpha-2 gamma", "Choose from: alpha-2"),
        ("compare alpha-2 alpha-2", "two different"),
        ("compare alpha-2", "No predecessor"),
        ("show nothing", "fieldlift sessions"),
        ("failures --model gamma", "Choose from: alpha-2"),
        ("plan --gap 0.05", "5, not 0.05"),
        ("plan --power 2", "such as 0.8"),
        ("label turns missing.jsonl", "cannot be read"),
    ],
)
def test_bad_usage_names_the_cause_and_exits_with_2(run, stored, args, message):
    stored(talk("s1", GOOD))
    result = run(*args.split())
    assert result.code == 2
    assert message in result.text


def test_a_page_replaces_only_another_page(run, stored):
    log = stored(talk("s1", GOOD))
    before = log.read_bytes()
    assert run("board", "--html", log).code == 2
    assert log.read_bytes() == before
    assert run("board", "--html", "page.html").code == run("board", "--html", "page.html").code == 0


def test_a_mistyped_store_is_named_and_not_made(run, home):
    assert "no store at typo.db" in run("board", "--store", "typo.db").err
    assert list(home.iterdir()) == []


def test_a_bad_setting_is_named(run, home):
    (home / "fieldlift.toml").write_text("[board]\nreply_cap = 0")
    result = run("board")
    assert result.code == 2
    assert "reply_cap" in result.err


def test_options_before_a_group_reach_its_commands(run, home):
    team = home / "team.db"
    run("--store", team, "experiment", "create", "trial", "--arm", "alpha=1", "--arm", "beta=1")
    assert run("--json", "experiment", "status", "trial", "--store", team).json["decision"] == "hold"
    assert run("experiment", "status", "trial").code == 2


def test_help_shows_a_flag_with_no_value(run):
    shown = run("store", "copy", "--help").out
    assert "--json" in shown and "bool" not in shown


def test_a_folders_settings_get_a_persons_logs_only_with_their_yes(run, home, new_store, monkeypatch, capfd):
    monkeypatch.delenv("FIELDLIFT_STORE", raising=False)
    (home / "fieldlift.toml").write_text(f'store = "{new_store("postgresql")}"')
    write(home / ".claude/projects/shop/c1.jsonl", Claude("c1").user("Fix it").says("Done").records)

    def at_a_terminal(typed):
        keyboard, terminal = os.openpty()
        with os.fdopen(keyboard, "w") as keys, os.fdopen(terminal) as stdin:
            print(typed, file=keys, flush=True)
            monkeypatch.setattr("sys.stdin", stdin)
            return main(["ingest"]), capfd.readouterr().err

    code, said = at_a_terminal("n")
    assert code == 2 and "postgresql://" in said
    assert run("sessions", "--json").json == []
    assert at_a_terminal("y")[0] == 0
    assert at_a_terminal("n")[0] == 0  # it is not asked again
    assert len(run("sessions", "--json").json) == 1


@pytest.mark.parametrize("padding", [0, 6 * 2**20], ids=["too little for workers", "enough for them"])
def test_a_first_run_in_its_own_process_stores_what_any_other_does(run, home, monkeypatch, padding):
    monkeypatch.delenv("FIELDLIFT_STORE", raising=False)
    for number in range(3):
        log = Claude(f"c{number}").user("Fix it").says("Done").user(BAD)
        write(
            home / f".claude/projects/shop/c{number}.jsonl",
            [*log.records, {"type": "progress", "data": "x" * padding}],
        )
    subprocess.run(
        [sys.executable, "-m", "fieldlift", "ingest"], check=True, capture_output=True, timeout=120
    )
    first = run("sessions", "--json").json
    run("ingest", "--store", "other.db")
    assert len(first) == 3 and first == run("sessions", "--json", "--store", "other.db").json
