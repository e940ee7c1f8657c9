import pytest
from msgspec.structs import replace

from fieldlift import store
from fieldlift.store import Store
from tests.evals.samples import asked, chore, question


def test_whatever_had_to_change_is_to_blame(evaluate, server, run, home):
    tasks = [*map(question, ("easy", "hard", "vague", "hopeless")), chore("broken", setup="false")]
    (home / "hint.md").write_text("Answer yes.\n")

    def model(request):
        said, is_strong = asked(request), request["model"] == "strong"
        return (
            "yes"
            if said.endswith("easy") or said == "Answer yes.\n\nvague" or (is_strong and said == "hard")
            else "no"
        )

    server.reply = model
    thrice = ("--repeats", 3)
    first, strong = (evaluate(tasks, *thrice, model=name).json["run_id"] for name in ("weak", "strong"))
    hinted = evaluate(tasks, *thrice, "--prompt", "hint.md", model="weak").json["run_id"]
    found = run("eval", "blame", first, strong, hinted, "--json").json["tasks"]
    assert {each["task"]: (*each["causes"], each["sure"]) for each in found} == {
        "hard": ("model", True),
        "vague": ("prompt", True),
        "hopeless": ("unsolved", False),
        "broken": ("environment", True),
    }
    assert "other settings" in evaluate(tasks, "--resume", hinted, model="weak").text


def test_one_trial_or_two_changes_settle_nothing(evaluate, server, run):
    server.script("no", "yes", "yes", "yes", "yes")
    tasks, short = [question("t")], ("--max-steps", 3)
    first, *replays = (
        evaluate(tasks, *more, model=model).json["run_id"]
        for model, more in (("a", ()), ("b", ()), ("b", short), ("a", short), ("a", ()))
    )
    for replay, verdict in zip(replays, ("model?", "mixed", "environment?", "chance"), strict=True):
        assert f"t {verdict} 0/1 1/1" in run("eval", "blame", first, replay).text
    assert "same run" in run("eval", "blame", first, first).text
    assert "Run the same tasks" in run("eval", "blame", first, evaluate([question("u")]).json["run_id"]).text


def test_a_prompt_must_be_a_text(evaluate, home):
    (home / "empty.md").write_text(" \n")
    assert "is empty" in evaluate([question("t")], "--prompt", "empty.md").text
    assert "cannot be read" in evaluate([question("t")], "--prompt", "absent.md").text


@pytest.mark.parametrize("setting", ["--mount .", "--secret WORD", "--max-output 1", "--backend docker"])
def test_every_sandbox_setting_is_the_environment(evaluate, server, run, setting):
    server.script("no", "yes")
    tasks = [question("t")]
    first, replay = (evaluate(tasks, *more).json["run_id"] for more in ((), setting.split()))
    assert run("eval", "blame", first, replay, "--json").json["tasks"][0]["causes"] == ["environment"]
    assert setting.split()[0] in run("eval", "compare", first, replay, "--json").json["warnings"][0]
    assert "other settings" in evaluate(tasks, "--resume", replay).text


def test_a_setting_that_an_older_run_did_not_record_is_no_change(evaluate, server, run, location):
    server.script("no", "yes")
    tasks = [question("t")]
    older = evaluate(tasks).json["run_id"]
    with Store(location) as home, home.writing() as db:
        (saved,) = store.evals.runs(db)
        store.evals.save(db, replace(saved, settings={"--max-steps": 50}))
    replay = evaluate(tasks).json["run_id"]
    assert run("eval", "blame", older, replay, "--json").json["tasks"][0]["causes"] == ["chance"]
    assert evaluate(tasks, "--resume", older).code == 0
