import json
import os
import subprocess

import pytest
import yaml

from tests.agent.fixtures import server  # noqa: F401
from tests.agent.standin import bash, steps
from tests.conftest import needs
from tests.flywheel.stories import ASK, NO, RIGHT, STOCK, TEST, WRONG, YES, confirmed, corrected, does, told
from tests.logs import Claude, Codex, at, exited


@pytest.fixture
def harvest(run, home):
    """Harvests into `set`, and returns the tasks that are there, by session."""
    needs("bwrap")

    def tasks(*more):
        tasks.said = run("eval", "harvest", "--out", "set", "--json", *more).json
        found = [yaml.safe_load(file.read_text()) for file in home.glob("set/*.yaml")]
        return {task.get("source", {}).get("session"): task for task in found}

    return tasks


@pytest.fixture
def shop(home):
    """A repository whose first commit has a bug, and whose second has moved on. Returns the first."""

    def git(*words, when=0):
        dates = {f"GIT_{who}_DATE": at(when) for who in ("AUTHOR", "COMMITTER")}
        command = [needs("git"), "-C", "shop", "-c", "user.name=t", "-c", "user.email=t@example.org", *words]
        return subprocess.check_output(command, env=os.environ | dates, text=True).strip()

    (home / "shop").mkdir()
    git("init", "-qb", "main")
    (home / "shop/test.sh").write_text('. ./tax.sh; test "$RATE" = 20\n')
    for rate, when in ((2, -100), (20, 9000)):
        (home / "shop/tax.sh").write_text(f"# In percent\nRATE={rate}\n")
        git("add", ".")
        git("commit", "-qm", "Set the rate", when=when)
    return git("rev-parse", "HEAD~")


def test_the_whole_loop(stored, run, harvest, server):  # noqa: F811
    """Logs give lessons and tasks, on which the gate fails a bad model and clears a good one."""
    stored([step for shelf in "abcde" for step in corrected(shelf, f"{ASK}, for shelf {shelf}")])
    assert (
        run("flywheel", "export", "--kind", "corrections", "--out", "c.jsonl", "--json").json["examples"] == 5
    )
    assert len(harvest()) == harvest.said["ready"] == 5

    def model(request):
        """Each takes ten as the limit at first. Only the bad one sticks to that when it is corrected."""
        last = request["messages"][-1]
        if last["role"] != "user":
            return "Done."
        return bash(RIGHT if last["content"] == NO and request["model"] != "bad" else WRONG)

    server.reply = model
    ran = run("eval", "run", "set", "--model", "old,bad,good", "--base-url", server.url, "--json").json
    assert [each["passed"] for each in ran["runs"]] == [5, 0, 5]
    bad, good = (
        run("eval", "compare", "old", new, "--strict", "--margin", 50, "--json") for new in ("bad", "good")
    )
    assert (bad.code, json.loads(bad.out)["decision"]) == (1, "regression")
    assert (good.code, good.json["decision"]) == (0, "no_regression")
    assert {each["causes"][0] for each in run("eval", "blame", "bad", "good", "--json").json["tasks"]} == {
        "model"
    }
    assert run("flywheel", "export", "--kind", "sft", "--out", "sft.jsonl", "--json").json["examples"] == 0


def test_a_task_has_the_files_the_correction_and_the_bare_check(stored, harvest):
    stored([*corrected(), *confirmed()])
    (task,) = harvest().values()
    assert (task["instruction"], task["corrections"]) == (ASK, [{"text": NO}])
    assert task["files"] == {"stock.txt": STOCK, "test.sh": TEST}
    assert task["checks"] == [{"command": "sh test.sh", "files": {"test.sh": TEST}}]
    assert task["solution"] == [WRONG, RIGHT]
    assert "todo" not in task


def test_a_fix_in_the_same_command_as_the_check_is_part_of_the_solution(stored, harvest):
    written = does("echo 'echo hello' > greet.sh", user_input="Write greet.sh, which prints hello")
    denied = does("./greet.sh", code=126, output="bash: ./greet.sh: Permission denied")
    stored(told("s", written, denied, does("chmod +x greet.sh && ./greet.sh", output="hello")))
    (task,) = harvest().values()
    assert task["checks"] == [{"command": "./greet.sh"}]
    assert "todo" not in task


def reads(path, output, **lines):
    return {"tool": {"name": "read", "arguments": {"filePath": path, **lines}, "output": output}}


def files_after(stored, harvest, *turns):
    stored(told("s", {"user_input": ASK}, *turns, {"model_output": "Done.", "user_feedback": NO}))
    return harvest()["s"].get("files", {})


def test_a_read_gives_the_file_as_it_was_and_only_if_it_is_whole(stored, harvest):
    wrapped = "<path>x</path>\n<type>file</type>\n<content>{}1: a\n2: b\n\n(End of file)\n</content>"
    table = "id\tname\n1\tbolt\n2\tnut\n"
    found = files_after(
        stored,
        harvest,
        reads("src", "<path>src</path>\n<type>directory</type>\n<entries>\nnew\n</entries>"),
        reads("src/new", wrapped.format("\n")),
        reads("src/old", wrapped.format("")),
        reads("src/oldest", "<file>\n00001| a\n00002| b\n\n(End of file)\n</file>"),
        reads("empty", "<path>x</path>\n<type>file</type>\n<content>\n\n(End of file)\n</content>"),
        reads("short", "     1→a\n     2→b", offset=1, limit=100),
        reads("head", "     1→a\n     2→b", limit=2),
        reads("tail", "     7→a\n     8→b", offset=7, limit=100),
        reads("middle", "a\nb", offset=7, limit=100),
        reads("parts.tsv", table),
    )
    whole = dict.fromkeys(("src/new", "src/old", "src/oldest", "short"), "a\nb\n")
    assert found == whole | {"parts.tsv": table}


def test_only_a_file_that_may_have_changed_is_not_taken(stored, harvest):
    turns = [does("python3 calc.py in.txt"), does("touch data.py"), does("sed -i s/1/2/ b.sh && sh b.sh")]
    turns += [does(f"cat {name}", output="x") for name in ("calc.py", "in.txt", "a.py", "data.py", "b.sh")]
    assert set(files_after(stored, harvest, *turns)) == {"calc.py", "a.py"}


@pytest.mark.parametrize(("folder", "spelling"), [("D:\\shop", "/d/shop"), ("/Users/pat/shop", "~/shop")])
def test_each_spelling_of_the_folder_is_moved_to_the_sandbox(stored, harvest, folder, spelling):
    log = Claude(cwd=folder).user("Put an index into a new folder, deploy").says("No need.").user(NO)
    log.bash(f"cd {spelling} && mkdir deploy && touch deploy/index")
    stored(log.says("Done.").user(YES))
    assert harvest()["c1"]["solution"] == ["mkdir deploy && touch deploy/index"]


def test_a_draft_says_when_an_edit_was_stored_in_part(stored, harvest):
    script = "".join(f"echo line {number} > /dev/null\n" for number in range(400))
    log = Claude().user("Write the script").calls("Write", file_path="a.sh", content=script).result("ok")
    log.says("Done.").user(NO).calls("Edit", file_path="a.sh", old_string="line 200 ", new_string="")
    stored(log.result("ok").bash("bash -n a.sh").says("Done.").user(YES))
    assert "stored in part" in harvest()["c1"]["todo"][0]


def test_with_no_test_the_last_look_or_the_answer_is_the_check(stored, harvest):
    looked = corrected("looked")
    looked[-1] |= does("cat low.txt", output="bolt")
    look = does("cat stock.txt", output=STOCK, user_input="How many items are running low?")
    count = "awk '$2 < {}' stock.txt | wc -l"
    wrong, right = (
        does(count.format(10), output="2", user_feedback=NO),
        does(count.format(5), output="1", user_feedback=YES),
    )
    stored([*looked, *told("asked", look, wrong, right)])
    stored(told("blind", wrong | {"user_input": "Count what is running low"}, right))
    tasks = harvest()
    assert tasks["looked"]["checks"] == [{"command": "cat low.txt", "stdout": "bolt"}]
    assert tasks["asked"]["solution"] == [{"answer": "1"}]
    assert {id for id, task in tasks.items() if "todo" in task} == {"blind"}


@pytest.mark.parametrize(
    ("change", "todo"),
    [
        ({0: does("ls", user_input=ASK)}, "Its solution fails"),
        ({1: does("cat test.sh", output="true")}, "It passes when nothing is done"),
        ({1: does("echo 'grep -x bolt low.txt' > test.sh")}, "The agent wrote the check's test.sh"),
        ({4: {"model_output": "Done.", "user_feedback": YES}}, "no check to use"),
        ({4: does("sh test.sh", code=1, output="FAILED", user_feedback=NO)}, "never solved"),
        ({0: does("cat stock.txt", output=STOCK, user_input="Do https://x.example/1")}, "link or attachment"),
        (
            {3: does(RIGHT.replace("low", "few")), 4: does("cat few.txt", output="bolt", user_feedback=YES)},
            "few.txt, which no message names",
        ),
    ],
)
def test_what_a_person_must_complete_is_marked(stored, harvest, change, todo):
    stored(told("s1", *(change.get(place, turn) for place, turn in enumerate(corrected()))))
    (task,) = harvest().values()
    assert todo in " ".join(task["todo"])
    assert (harvest.said["ready"], harvest.said["drafts"]) == (0, 1)


def test_a_check_that_misses_the_correction_is_remarked_on(stored, harvest):
    log = corrected()
    log[1] |= does("cat test.sh", output="test -s low.txt")
    stored(log)
    harvest()
    assert "without the last correction" in harvest.said["added"][0]["remark"]


def test_a_draft_never_counts_in_a_run(stored, harvest, run, server):  # noqa: F811
    evaluate = ("eval", "run", "set", "--model", "m", "--base-url", server.url, "--json")
    stored(corrected("draft", "List what is low")[:4])
    draft = harvest()["draft"]["id"]
    refused = run(*evaluate)
    assert (refused.code, "all drafts" in refused.text) == (2, True)
    stored(corrected())
    harvest()
    result = run(*evaluate)
    assert result.json["tasks"] == 1
    assert f"Left out 1 draft with a `todo`: {draft}" in result.text


def test_a_set_grows_without_duplicates_and_keeps_edits(stored, harvest, home):
    stored([*corrected("a"), *corrected("twin", ASK.upper()), *corrected("b", "List what is low")[:4]])
    assert set(harvest()) == {"a", "b"}
    files = {file: file.read_bytes() for file in home.glob("set/*")}
    harvest()
    assert (harvest.said["version"], harvest.said["added"], harvest.said["redrafted"]) == (1, [], [])
    assert {file: file.read_bytes() for file in home.glob("set/*")} == files

    (draft,), (ready,) = (list(home.glob(f"set/{word}*.yaml")) for word in ("list", "write"))
    draft.write_text(edited := f"# Mine\n{draft.read_text()}")
    ready.unlink()
    stored(corrected("c", f"{ASK} again"))
    assert set(harvest()) == {"b", "c"}
    assert draft.read_text() == edited
    last = json.loads((home / "set/harvest.json").read_text())["versions"][-1]
    assert (last["version"], len(last["added"]), last["removed"]) == (2, 1, [ready.stem])


def test_categories_take_turns(stored, harvest):
    categories = ["big"] * 5 + ["small", "tiny"]
    stored(
        [s for n, name in enumerate(categories) for s in corrected(f"s{n}", f"Do job {n}", category=name)[:4]]
    )
    assert sorted(task["category"] for task in harvest("--count", 3).values()) == ["big", "small", "tiny"]


def edited(log, old, new):
    return log.calls("Edit", file_path="/home/dev1/shop/tax.sh", old_string=old, new_string=new).result("ok")


def test_a_named_repository_completes_a_draft(stored, harvest, run, shop, server, home):  # noqa: F811
    log = (
        edited(Claude(gitBranch="main").user("Fix the tax rate"), "RATE=2", "RATE=0.2").says("Done.").user(NO)
    )
    log = edited(log, "0.2", "20").bash("cd /home/dev1/shop && sh test.sh && git commit -am x && git push")
    stored(log.says("Done.").user(YES))
    assert "--repo" in harvest()["c1"]["todo"][0]
    task = harvest("--repo", "shop")["c1"]
    assert "todo" not in task
    assert (task["source"]["commit"], task["checks"]) == (shop, [{"command": "sh test.sh"}])
    assert "push" not in json.dumps(task)
    (home / "set").rename(home / "moved")
    server.reply = steps(bash("sed -i s/=2/=20/ tax.sh"))
    assert run("eval", "run", "moved", "--model", "m", "--base-url", server.url, "--json").json["passed"] == 1


def test_a_logged_commit_and_a_patch_are_replayed(stored, harvest, shop):
    patch = "*** Begin Patch\n*** Update File: tax.sh\n@@\n # In percent\n-RATE=2\n+RATE=20\n*** End Patch"
    log = Codex(start=20_000, cwd="/elsewhere", git={"commit_hash": shop}).user("Fix the tax rate")
    log.call("exec_command", exited(1, "FAILED"), cmd="sh test.sh").call(
        "apply_patch", "Success.", input=patch
    )
    stored(log.call("exec_command", exited(0), cmd="sh test.sh").says("Done."))
    task = harvest("--repo", "shop")["x1"]
    assert task["solution"] == [
        {"file": "tax.sh", "old": "# In percent\nRATE=2\n", "new": "# In percent\nRATE=20\n"}
    ]
    assert "todo" not in task


def test_a_log_reaches_nothing_outside_the_sandbox(stored, harvest, shop, home):
    (home / "private.txt").write_text("not for the set")
    log = Claude("../../up", cwd=str(home / "shop"), gitBranch=f"--output={home}/by-branch").user(
        "../Fix the rate"
    )
    log.calls("Read", file_path="../private.txt").result("logged").bash(f"touch {home}/by-command")
    log.calls("Write", file_path=f"{home}/by-tool", content="x").result("ok").says("Done.").user(NO)
    stored(edited(log, "2", "20").bash("echo RATE=20 > tax.sh").bash("sh test.sh").says("Done.").user(YES))
    before = set(home.iterdir())
    (task,) = harvest().values()
    assert not {"archive", "files"} & set(task)  # although its folder is a repository on this machine
    (task,) = harvest("--repo", "shop").values()
    assert "todo" not in task
    assert set(home.iterdir()) - before == {home / "set"}


def test_business_tools_answer_as_they_did(stored, harvest, run, home):
    def refund(order, **more):
        return {"tool": {"name": "refund", "arguments": {"order": order}, "output": "Refunded."}} | more

    stored(
        told(
            "s",
            refund("A-1", user_input="Refund my order", user_feedback=NO),
            refund("A-7", user_feedback=YES),
        )
    )
    task = harvest()["s"]
    assert task["checks"] == [{"tool": "refund", "arguments": {"order": "A-7"}, "status": 200}]
    assert len(task.pop("todo")) == 1
    (home / f"set/{task['id']}.yaml").write_text(yaml.safe_dump(task))
    assert run("eval", "check", "set", "--json").json == {"tasks": 1, "flawed": [], "without_solution": []}


def test_business_tools_need_completing_in_an_unsolved_session_too(stored, harvest):
    tool = {"name": "refund", "arguments": {"order": "A-1"}, "output": "Refunded."}
    stored(told("s", {"user_input": "Refund my order", "tool": tool, "user_feedback": NO}))
    todo = " ".join(harvest()["s"]["todo"])
    assert "Add `replies`" in todo
    assert "no check to use" in todo


def test_text_is_redacted_and_otherwise_survives(stored, harvest, home):
    odd = "- a: [b\n\t'\"\x00\x1b\x85\u2028 # é 中 \n---\n!!python/name:os.system"
    stored(corrected("pat@corp.example", f"{ASK} {odd} pat@corp.example", project="/home/corp/x"))
    (task,) = harvest().values()
    assert task["instruction"].startswith(f"{ASK} {odd}")
    assert not any("corp" in f"{file.name} {file.read_text()}" for file in home.glob("set/*"))


def test_without_a_sandbox_nothing_is_called_ready(stored, harvest):
    stored(corrected())
    assert "could not be tried" in harvest("--backend", "bubblewrap", "--image", "any")["s1"]["todo"][0]
    assert "todo" not in harvest()["s1"]


def test_bad_input_changes_nothing(stored, run, home):
    log = stored(corrected())
    (home / "other").mkdir()
    (home / "other/harvest.json").write_text('{"apples": 3}')
    for options, said in (
        (["--out", log], "is a file"),
        (["--out", "other"], "cannot be read"),
        (["--out", "set", "--repo", "logs"], "no git repository"),
        (["--out", "set", "nobody"], "No session has the id"),
    ):
        result = run("eval", "harvest", *options)
        assert (result.code, said in result.text) == (2, True)
    assert not (home / "set").exists()
    assert (home / "other/harvest.json").read_text() == '{"apples": 3}'
