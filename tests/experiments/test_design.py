import shlex
from collections import Counter

import pytest
from msgspec.structs import replace
from scipy.stats import chi2_contingency, chisquare

from fieldlift.experiments.definition import Change, Rules
from fieldlift.experiments.design import design
from tests.logs import BAD, Claude, Codex, rivals

UNITS = [f"session-{number}" for number in range(6000)]


def experiment(salt, *arms):
    return replace(design("e", arms, "session", Rules(), "labeller"), salt=salt)


def arms(experiment):
    return [experiment.draw(unit, None, 0).arm for unit in UNITS]


def test_draws_follow_the_weights_and_differ_between_experiments():
    first, second = (arms(experiment(salt, "a=70", "b=25", "c=5")) for salt in ("one", "two"))
    counts, both = Counter(first), Counter(zip(first, second, strict=True))
    assert chisquare([counts[arm] for arm in "abc"], [4200, 1500, 300]).pvalue > 0.01
    assert chi2_contingency([[both[x, y] for x in "abc"] for y in "abc"]).pvalue > 0.01
    assert first == arms(experiment("one", "a=70", "b=25", "c=5"))


def test_the_draw_is_the_same_in_every_release():
    assert "".join(arms(experiment("salt", "a", "b"))[:24]) == "aabababbbbbabbaaabbabbbb"


def test_a_ramp_moves_units_only_towards_the_candidate():
    small = experiment("salt", "a=95", "b=5")
    large = small.changed(Change(0, "weights", "person", "", {"a": 0.5, "b": 0.5}))
    assert set(zip(arms(small), arms(large), strict=True)) == {("a", "a"), ("a", "b"), ("b", "b")}


def test_arms_with_components_name_every_level(run, home):
    (home / "v2.md").write_text("Be terse.")
    given = ["--arm", "llama3:8b=3", "--arm", "llama3:8b+prompt:v2.md+effort:low"]
    found = run("experiment", "create", "e", *given, "--json").json
    assert [(arm["name"], arm["weight"]) for arm in found["arms"]] == [
        ("llama3:8b+default+default", 0.75),
        ("llama3:8b+v2+low", 0.25),
    ]
    assert [each["name"] for each in run("experiment", "list", "--json").json] == ["e"]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("create e --arm a", "two arms"),
        ("create e --arm a=x --arm b", "not a number"),
        ("create e --arm a=-1 --arm b", "not a number"),
        ("create e --arm a=nan --arm b", "not a number"),
        ("create e --arm a=0 --arm b", "above 0"),
        ("create e --arm =1 --arm b", "Name a model"),
        ("create e --arm a --arm A", "Two arms"),
        ("create e --arm a --arm a+high", "NAME:VALUE"),
        ("create e --arm a --arm a+prompt:missing.md", "cannot be read"),
        ("create e --arm a --arm a+temperature:warm", "not a number"),
        ("create e --arm a --arm effort:low", "every arm names a model"),
        ("create e --arm a --arm b --stages 50,5", "rising"),
        ("create e --arm a --arm b --stages many", "rising"),
        ("create e --arm a --arm b --margin nan", "points"),
        ("create e --arm a --arm b --cost-limit 0", "inf"),
        ("create e --arm a --arm b --score-after 1", "unit"),
        ("create ../e --arm a --arm b", "letters"),
        ("create trial --arm a --arm b", "already"),
        ("status e", "The store has: trial"),
        ("weights trial --arm alpha-2=1", "--arm beta-1=1"),
        ("weights trial --arm alpha-2=0 --arm beta-1=0", "Every weight is 0"),
        ("promote trial --arm alpha-2", "beta-1"),
    ],
)
def test_mistakes_are_named_and_change_nothing(run, trial, line, advice):
    status = trial()
    result = run("experiment", *line.split())
    assert (result.code, advice in result.text) == (2, True), result.text
    assert len(run("experiment", "list", "--json").json) == len(status()["log"]) == 1


def test_the_board_s_command_starts_the_experiment(run, stored):
    for number, model in enumerate(["claude-opus-4-5-20251101", "claude-sonnet-4-6", "claude-sonnet-4-6"]):
        stored(Claude(f"c{number}", model).user("Fix it").says("Done").user(BAD), "--store", "my store.db")
    lines = run("board", "--store", "my store.db").out.splitlines()
    create, launch = (shlex.split(line) for line in lines if " trial " in line)
    assert launch == ["fieldlift", "launch", "trial", "--store", "my store.db", "--", "claude"]
    assert [arm["name"] for arm in run(*create[1:], "--json").json["arms"]] == [
        "claude-sonnet-4-6",
        "claude-opus-4-5-20251101",
    ]


def test_the_board_suggests_two_models_that_one_agent_can_run(run, stored):
    for number, model in enumerate(["claude-opus-4-6"] * 3 + ["claude-haiku-4-5"]):
        stored(Claude(f"c{number}", model).user("Fix it").says("Done"))
    for number in range(2):
        stored(Codex(f"x{number}").user("Fix it").model("gpt-5.4").says("Done"))
    assert "create trial --arm claude-opus-4-6=1 --arm claude-haiku-4-5=1" in run("board").out


def test_the_board_of_an_agent_of_one_s_own_names_the_placeholder(run, stored):
    stored(rivals(3))
    assert "fieldlift launch trial -- YOUR-AGENT '{model}'" in run("board").out
