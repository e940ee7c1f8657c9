"""The step log as a table, under other names, and as a schema."""

import json
from pathlib import Path

import jsonschema
import msgspec
import pytest

from fieldlift.errors import ConfigError
from fieldlift.readers import configured
from fieldlift.readers.steps import Step
from fieldlift.session import Session
from tests.logs import write
from tests.readers.test_steps import EXAMPLE
from tests.readers.transcripts import SAMPLES, lines, read, session, usages
from tests.test_docs import example

SCHEMA = Path(__file__).resolve().parents[2] / "docs" / "step-log.schema.json"


def table(home, text, encoding="utf-8"):
    (home / "steps.csv").write_bytes(text.encode(encoding))
    return home / "steps.csv"


def mapped(path, **fields):
    reading = read(path, configured({name.replace("__", "."): theirs for name, theirs in fields.items()}))
    assert not (reading.problems or reading.refusal)
    return Session.of(next(iter(reading.events))[0], reading.events.values())


@pytest.mark.parametrize("name", ["steps-array.json", "steps.csv"])
def test_an_array_and_a_table_give_what_the_lines_give(workspaces, name):
    assert workspaces().card(SAMPLES / "steps" / name) == workspaces().card(SAMPLES / "steps" / "steps.jsonl")


def flattened(record, joint, prefix=""):
    for name, value in record.items():
        if isinstance(value, dict) and joint:
            yield from flattened(value, joint, f"{prefix}{name}{joint}")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("joint", [".", "_", None], ids=["dotted", "flat", "JSON in cells"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_every_field_arrives_from_a_table(workspaces, home, joint, separator):
    rows = zip(*flattened(EXAMPLE, joint), strict=True)
    text = "".join(separator.join('"' + cell.replace('"', '""') + '"' for cell in row) + "\n" for row in rows)
    assert workspaces().card(table(home, text)) == workspaces().card([EXAMPLE])


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_table_as_a_spreadsheet_saves_it(home, line_end):
    text = """sep=;
Agent steps, March;;;;;;

Session ID;User input;Command;Exit Code;Input tokens;Cost;covariates.load;
007;Café;make;2.0;1.200;0,25;1,5;
;;;;;;;
Session ID;User input;Command;Exit Code;Input tokens;Cost;covariates.load;
007;{"a": 1};ls;NA;;;;
Total;;;;1.200;0,25;;
"""
    found = session(table(home, text.replace("\n", line_end), "cp1252"))
    assert lines(found) == ["typed: Café", "$ make -> failed 2", 'typed: {"a": 1}', "$ ls -> unanswered"]
    assert (found.id, usages(found), found.header.covariates) == (
        "007",
        [(1200, 0, 0, 0, 0.25)],
        {"load": 1.5},
    )


def test_what_a_model_said_stays_text_even_if_it_is_json(home):
    found = session(table(home, 'session_id,model,model_output\ns,m,"{""total"": 12}"\n'))
    assert lines(found) == ['m: {"total": 12}']


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("s,ls,x\n", "$.execution.exit_code"),
        ("s,echo a, b,0\n", "too many cells"),
        (",ls,0\n", "session_id"),
        ('s,"ls,0\ns,pwd,0\n', "lines 3 to 4 cannot be read"),
        ("s,l", "cut off"),
        ("Exported on Monday\n", "only one cell"),
    ],
)
def test_a_bad_row_is_named_and_costs_only_itself(home, row, reason):
    reading = read(table(home, f"session_id,command,exit_code\ns,make,0\n{row}"))
    (loss,) = reading.losses
    assert reason in loss
    assert lines(Session.of("s", reading.events.values())) == ["$ make -> ok 0"]


def test_two_columns_for_one_field_are_refused(home):
    assert (
        "execution.exit_code"
        in read(table(home, "session_id,exit_code,execution.exit_code\ns,0,1\n")).refusal
    )


def test_a_table_of_outcomes_is_no_step_log(home):
    assert read(table(home, "session_id,model,score\ns,m,1\n")).reader is None


def test_a_table_may_hold_any_of_a_steps_fields_but_a_line_of_code_is_no_header(home):
    rows = "session_id,model,tool\ns,m,search\n"
    assert read(table(home, rows)).reader == "the step log"
    assert read(table(home, f"call(\n{rows}")).reader is None


@pytest.mark.parametrize(
    ("name", "advice"), [("chats.csv", "under [steps]"), ("chats.xlsx", "save it as CSV")]
)
def test_a_table_that_cannot_be_read_comes_with_the_next_step(home, name, advice):
    (home / name).write_bytes(b"conversation,prompt\na,Hi\n" if name.endswith("csv") else b"PK\x03\x04\0\0")
    assert advice in read(home / name).refusal


def test_other_names_are_mapped_in_json(home):
    record = {
        "chat": {"id": 4, "engine": "m"},
        "prompt": "Build it",
        "model_output": "Building",
        "actions": [{"run": "make", "rc": "2"}],
        "usage": {"prompt_tokens": 9, "output": 3},
    }
    found = mapped(
        write(home / "log", [record]),
        session_id="chat.id",
        model="chat.engine",
        user_input="prompt",
        model_output__command="actions.0.run",
        execution__exit_code="actions.0.rc",
        usage__input="usage.prompt_tokens",
    )
    assert lines(found) == ["typed: Build it", "m: Building", "$ make -> failed 2"]
    assert (found.id, usages(found)) == ("4", [(9, 3, 0, 0, None)])


def test_other_names_are_mapped_in_a_table(home):
    path = table(home, 'Chat,Text,Extra\nc,Build it,"{""tier"": ""pro""}"\n')
    found = mapped(path, session_id="chat", user_input="Text", covariates__tier="Extra.tier")
    assert (found.id, lines(found), found.header.covariates) == ("c", ["typed: Build it"], {"tier": "pro"})


def test_a_mapping_the_wrong_way_round_is_an_error():
    with pytest.raises(ConfigError, match="'conversation', which is no field"):
        configured({"conversation": "session_id"})


def test_the_published_schema_is_that_of_the_code(tmp_path):
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Step)}
    (fresh := tmp_path / SCHEMA.name).write_text(json.dumps(schema, indent=2) + "\n")
    assert json.loads(SCHEMA.read_text()) == schema, f"copy {fresh} to docs/"


def test_the_schema_accepts_the_examples_and_no_faulty_step():
    jsonschema.Draft202012Validator.check_schema(schema := json.loads(SCHEMA.read_text()))
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(json.loads(example("formats.md", "json")))
    validator.validate(EXAMPLE | {"state": {"after": 1}, "tool": {"name": "search"}})
    for faulty in ({"turn": 1}, EXAMPLE | {"population": "robots"}, EXAMPLE | {"usage": {"input": -1}}):
        assert not validator.is_valid(faulty)


def test_the_documented_table_and_mapping_work(run, home):
    assert lines(session(table(home, example("formats.md", "csv"))))[1].endswith("invoices.csv -> ok 0")
    (home / "fieldlift.toml").write_text(example("formats.md", "toml"))
    record = {"conversation": {"id": "c"}, "prompt": "Build it", "actions": [{"run": "make"}]}
    assert run("ingest", write(home / "log.jsonl", [record])).code == 0
    (row,) = run("sessions", "--json").json
    assert (row["id"], row["human_turns"], row["shell_calls"]) == ("c", 1, 1)


@pytest.mark.parametrize("cell", ["46083.375", "46083,375", "1772442000"])
def test_a_time_may_be_a_spreadsheets_count_of_days(work, cell):
    (path := work.folder / "steps.csv").write_text(f"session_id;timestamp;user_input\ns1;{cell};Hi\n")
    assert work.session(path).events[0].time == 1_772_442_000
