import json
import os
import subprocess
import sys

import jsonschema
import pytest
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam
from pydantic import TypeAdapter

from fieldlift.flywheel.training import formats
from tests.agent.fixtures import server  # noqa: F401
from tests.flywheel.stories import ASK, NO, RIGHT, WRONG, YES, confirmed, corrected, does, repaired, told
from tests.logs import Claude, write

SHAPES = [("corrections", "trl"), *((k, f) for k in ("sft", "preference") for f in ("trl", "openai"))]


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.fixture
def export(run, home):
    def rows(kind, *more):
        rows.said = run("flywheel", "export", "--kind", kind, "--out", "out.jsonl", "--json", *more).json
        return lines(home / "out.jsonl")

    return rows


def commands(messages):
    calls = [call["function"]["arguments"] for each in messages for call in each.get("tool_calls", ())]
    return [(json.loads(each) if isinstance(each, str) else each).get("command") for each in calls]


def require_valid(messages, tools):
    """It opens with the user and ends with the model, and each earlier call fits its tool and is answered."""
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
    assert (messages[0]["role"], messages[-1]["role"]) == ("user", "assistant")
    waiting, ids = [], []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == waiting.pop(0)
            continue
        assert not waiting
        assert message.get("content") or message["tool_calls"]
        for call in message.get("tool_calls", ()):
            given = call["function"]["arguments"]
            validator = jsonschema.Draft202012Validator(schemas[call["function"]["name"]])
            validator.validate(json.loads(given) if isinstance(given, str) else given)
            waiting.append(call["id"])
        ids += waiting
    assert len(set(ids)) == len(ids)


def chats(row):
    if "messages" in row:
        return [(row["messages"], row.get("tools", []))]
    given = row.get("input") or {"messages": row["prompt"], "tools": row["tools"]}
    sides = ("completion", "chosen", "rejected", "preferred_output", "non_preferred_output")
    return [(given["messages"] + row[side], given.get("tools", [])) for side in sides if side in row]


def require_loadable(home, kind, format):
    import datasets

    datasets.disable_progress_bars()
    rows = lines(home / "out.jsonl")
    loaded = datasets.Dataset.from_json(str(home / "out.jsonl"), cache_dir=str(home / f"{kind}-{format}"))
    assert len(loaded) == len(rows) > 0
    assert set(loaded.column_names) == {name for row in rows for name in row}
    for row, back in zip(rows, loaded, strict=True) if kind != "corrections" else ():
        for (messages, tools), (read, _) in zip(chats(row), chats(back), strict=True):
            require_valid(messages, tools)
            assert commands(read) == commands(messages)
            if format == "openai":
                TypeAdapter(list[ChatCompletionToolParam]).validate_python(tools)
                for message in MESSAGES.validate_python(messages):
                    list(message.get("tool_calls", ()))  # these are checked only when they are read


MESSAGES = TypeAdapter(list[ChatCompletionMessageParam])


def test_each_kind_and_format_loads_with_datasets(stored, export, home):
    stored([*corrected(), *repaired(), *confirmed()])
    edits = Claude().user("Raise the limit").calls("my tool!", limit=[1]).result("ok")
    stored(edits.calls("my tool!", limit="none").result("ok").says("Raised.").user(YES))
    for kind, format in SHAPES:
        export(kind, "--format", format)
        require_loadable(home, kind, format)


def test_the_corpus_loads_with_datasets(shared, run, export, home):
    parts = (
        "claude_code/entire-cli",
        "claude_code/code-insights",
        "codex/agent-sessions",
        "opencode",
        "cline",
    )
    assert run("ingest", *(shared / "corpus" / part for part in parts)).code == 0
    for kind, format in SHAPES:
        export(kind, "--format", format)
        require_loadable(home, kind, format)


def test_a_correction_is_exported_as_it_was_made(stored, export):
    stored([*corrected(), *confirmed()])
    (row,) = export("corrections")
    assert (row["session_id"], row["asked"], row["said"], row["result"]) == ("s1", ASK, NO, "landed")
    assert WRONG in row["did"]
    assert RIGHT in row["then"]


def test_a_correction_that_is_nearly_another_is_exported_once(stored, export):
    again = corrected("s2", no="no that's wrong, low means fewer than five!", model="beta-1")
    stored([*corrected(), *again, *corrected("s3", no="No, that's wrong. Low means fewer than six.")])
    assert len(export("corrections")) == 2
    assert export.said["examples_left_out"] == {"were the same as another": 1}


def test_only_good_work_is_trained_on(stored, export):
    unanswered = told("quiet", does("ls", user_input="List the files"))
    flunked = told("flunked", does("touch a", user_input="Make b", verified=False))
    checked = told("checked", does("touch b", user_input="Make b", verified=True))
    stored([*corrected(), *repaired(), *confirmed(), *unanswered, *flunked, *checked])
    rows = {row["session_id"]: row for row in export("sft")}
    assert {id: commands(row["completion"]) for id, row in rows.items()} == {
        "s1": [RIGHT, "sh test.sh 2>&1 | tail -5; echo done"],
        "r1": ["python3 report.py"],
        "c1": ["grep -c open invoices.csv"],
        "checked": ["touch b"],
    }
    assert commands(rows["r1"]["prompt"]) == ["pyhton3 report.py"]
    assert rows["s1"]["prompt"][-1] == {"role": "user", "content": NO}
    messages = [each for row in export("sft", "--format", "openai") for each in row["messages"]]
    trained, context = ([each for each in messages if each.get("weight") == weight] for weight in (1, 0))
    assert sorted(commands(trained)) == sorted(
        c for row in rows.values() for c in commands(row["completion"])
    )
    assert {WRONG, "pyhton3 report.py"} <= set(commands(context))


def test_a_failed_call_in_confirmed_work_is_only_context(stored, export):
    steps = does("ls src", user_input="Tidy up"), does("cat a", code=1, output="cat: a: No such file")
    stored(told("s", *steps, does("touch done", user_feedback=YES)))
    assert [commands(row["completion"]) for row in export("sft")] == [["ls src"], ["touch done"]]


def test_a_pair_answers_the_prompt_before_the_mistake(stored, export):
    stored(corrected())
    (row,) = export("preference")
    assert commands(row["prompt"]) == ["cat stock.txt", "cat test.sh"]
    assert [each["content"] for each in row["prompt"] if each["role"] == "user"] == [ASK]
    assert (commands(row["rejected"]), commands(row["chosen"])) == ([WRONG], [RIGHT])
    assert row["chosen"][0]["content"] == "Writing the list."
    assert row["chosen"][0]["tool_calls"][0]["id"] == row["rejected"][0]["tool_calls"][0]["id"]


def test_what_only_the_person_knew_joins_the_prompt(stored, export):
    no = "No, that's wrong. Use data/2026.csv instead. Pay attention."
    first = does("wc -l old.csv", user_input="Count the rows", user_feedback=no)
    stored(told("s", first, does("wc -l data/2026.csv", user_feedback=YES)))
    (row,) = export("preference")
    assert row["prompt"] == [{"role": "user", "content": "Count the rows\n\nUse data/2026.csv instead."}]


def test_the_prompt_gets_the_fact_without_the_rebuke(stored, export):
    first = does(
        "wc -l a.csv", user_input="Count the rows", user_feedback="No, that's the wrong file, use b.csv"
    )
    stored(told("s", first, does("wc -l b.csv", user_feedback=YES)))
    assert export("preference")[0]["prompt"][0]["content"] == "Count the rows\n\nUse b.csv"


@pytest.mark.parametrize(
    ("first", "no", "then", "chosen"),
    [
        ("Pay now.", "No, that's rude. Can you be polite?", "Kindly pay by Friday.", "Kindly pay by Friday."),
        ("Our sales went up. " * 30, "No, that's far too long.", "Revenue rose.", "Revenue rose."),
        ("It is 7.", "No, that's wrong.", "Sorry, the corrected total is 6.", "The total is 6."),
        ("I used tabs.", "No, use spaces.", "I used spaces instead.", "I used spaces."),
        ("I used tabs.", "No, that's wrong. Why tabs?", "The other files have them.", None),
        ("Our sales went up. " * 30, "No, that's wrong. Ask finance.", "I will ask them.", None),
    ],
)
def test_a_reply_in_words_pairs_only_with_its_rewrite(stored, export, first, no, then, chosen):
    opening = {"user_input": "Write the note", "model_output": first, "user_feedback": no}
    stored(told("s", opening, {"model_output": then, "user_feedback": YES}))
    assert [row["chosen"][0]["content"] for row in export("preference")] == [chosen] * bool(chosen)
    assert chosen or "other work" in str(export.said["examples_left_out"])


@pytest.mark.parametrize(
    ("then", "why"),
    [
        (does("rm notes.txt", user_feedback=YES), "builds on the corrected work"),
        (does("git checkout -- .", user_feedback=YES), "builds on the corrected work"),
        (does("cp notes.txt backup-4417.txt", user_feedback=YES), "builds on the corrected work"),
        ({"model_output": "You're right, sorry.", "user_feedback": YES}, "other work"),
        (does("touch other.txt"), "did not land"),
        (does("touch other.txt", user_feedback=NO), "did not land"),
    ],
)
def test_no_pair_leans_on_what_it_could_not_have_seen(stored, export, then, why):
    first = does("touch notes.txt", output="see backup-4417.txt", user_input="Keep notes", user_feedback=NO)
    stored(told("s", first, then))
    assert export("preference") == []
    (reason,) = export.said["examples_left_out"]
    assert why in reason


def test_a_long_session_keeps_its_instruction_and_its_latest_steps(stored, export):
    work = [does(f"echo {number}", output="word " * 50) for number in range(60)]
    stored(told("s", {"user_input": ASK}, *work, {"model_output": "Done.", "user_feedback": YES}))
    rows = export("sft", "--max-chars", 2000)
    assert [each for row in rows for each in commands(row["completion"])] == [f"echo {n}" for n in range(60)]
    for row in rows:
        require_valid(*chats(row)[0])
        assert row["prompt"][0]["content"].startswith(ASK)
        assert sum(len(each["content"]) for each in row["prompt"] + row["completion"]) <= 2000
    assert "left out" in rows[-1]["prompt"][0]["content"]
    assert commands(rows[-1]["prompt"])[-1] == commands(rows[-2]["completion"])[-1]


def test_the_split_is_stable_and_keeps_forks_together(stored, export, home):
    def sides():
        train = export("sft", "--validation", 0.5)
        return [{row["session_id"] for row in rows} for rows in (train, lines(home / "out.validation.jsonl"))]

    logs = [Claude(f"a{n}").user(f"Do job {n}").says(f"Did {n}.").user(YES) for n in range(12)]
    stored([record for log in logs for record in log.records])
    before = sides()
    assert all(before)
    assert sum(map(len, before)) == 12
    forks = [
        log.fork(f"b{n}", declared=True).user(f"Now do {n}").says("Did.").user(YES)
        for n, log in enumerate(logs)
    ]
    stored([record for fork in forks for record in fork.records])
    assert sides() == [side | {id.replace("a", "b") for id in side} for side in before]


def test_what_an_eval_holds_is_kept_out(stored, export, run, server, home):  # noqa: F811
    asks = {"run": "Name the capital of Peru", "file": "Add two and two", "free": "Count the open invoices"}
    stored([step for id, ask in asks.items() for step in confirmed(id, f"{ask.lower()}.")])
    stored([*corrected("harvested"), *confirmed("twin", ASK)])
    for name in ("run", "file"):
        write(
            home / f"{name}.jsonl", [{"id": "t", "instruction": asks[name], "checks": [{"answer": "Done"}]}]
        )
    assert run("eval", "run", "run.jsonl", "--model", "m", "--base-url", server.url, "--json").json["passed"]
    assert len(run("eval", "harvest", "--out", "set", "--json").json["added"]) == 1
    assert {row["session_id"] for row in export("sft", "--keep-out", "file.jsonl")} == {"free"}
    assert export.said["sessions_left_out"] == {
        "had the instruction of an eval task": 3,
        "were trials of an eval run": 1,
        "gave an eval task, or had a fork that did": 1,
    }


def test_filters_and_the_card(stored, export, home):
    stored([*corrected(project="shop"), *confirmed(project="bank", model="beta-1")])
    assert {row["session_id"] for row in export("sft", "--project", "shop")} == {"s1"}
    card = (home / "out.jsonl.card.md").read_text()
    for part in ("1 supervised example from 1 session", "| alpha-2 | 1 |", "1 session was in other projects"):
        assert part in card
    assert "beta-1" not in card
    assert str(home) not in card


def test_personal_details_are_in_no_export(stored, export, home):
    mail = "pat@corp.example"
    log = corrected(f"id {mail}", f"{ASK} for {mail}", f"{NO} Ask {mail}.", model=mail, harness=mail)
    log[3]["tool"] = {"name": mail, "arguments": {mail: [mail]}, "output": mail}
    stored(log)
    for kind, format in SHAPES:
        assert export(kind, "--format", format)
        assert all("corp" not in file.read_text() for file in home.glob("out.*"))


def test_an_interrupted_export_keeps_the_old_one(stored, export, run, home, monkeypatch):
    stored(confirmed())
    export("sft")
    stored([*corrected(), *repaired()])
    before, row, seen = {file: file.read_bytes() for file in home.glob("out.*")}, formats.row, []

    def interrupted(*given):
        seen.append({file for file in home.iterdir() if file.is_file()})
        if len(seen) == 3:
            raise KeyboardInterrupt
        return row(*given)

    monkeypatch.setattr(formats, "row", interrupted)
    assert run("flywheel", "export", "--kind", "sft", "--out", "out.jsonl").code == 130
    assert seen[-1] == set(before)  # so a kill at that moment would have left nothing either
    assert {file: file.read_bytes() for file in home.iterdir() if file.is_file()} == before


def test_no_log_or_store_is_overwritten(stored, run, home):
    log = stored(corrected(), "--store", "my.db")
    chat = write(home / "chat.jsonl", [{"messages": [{"role": "assistant", "content": "Hi"}]}])
    (home / "link").symlink_to(log)
    before = [path.read_bytes() for path in (log, chat)]
    for out in (log, chat, "link", "my.db", "my.db-wal", "logs", os.devnull, log / "below"):
        result = run("flywheel", "export", "--kind", "sft", "--out", out, "--store", "my.db")
        assert (result.code, "Give another --out" in result.text) == (2, True)
    assert [path.read_bytes() for path in (log, chat)] == before
    assert len(run("sessions", "--store", "my.db", "--json").json) == 1


def test_an_empty_store_and_one_without_text_say_so(stored, run, home):
    export = ("flywheel", "export", "--kind", "sft", "--out", "out.jsonl")
    assert "Nothing was written" in run(*export).text
    assert not (home / "out.jsonl").exists()
    stored(corrected(), "--no-text")
    assert "no stored text" in run(*export).text
    assert "0.1, not 10" in run(*export, "--validation", 10).text


def test_it_needs_no_extra(stored, home):
    stored(corrected())
    extras = "openai yaml jsonschema referencing nats lancedb onnxruntime tokenizers huggingface_hub fastapi"
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({extras.split()})); from fieldlift.cli import main;"
        "sys.exit(main(['flywheel', 'export', '--kind', 'preference', '--out', 'out.jsonl']))"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(lines(home / "out.jsonl")) == 1
