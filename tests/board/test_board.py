from random import Random

import pytest

from tests.logs import BAD, GOOD, PLAIN, rivals, shell, step, talk


def models(board):
    return {model["name"]: model for model in board["models"]}


def test_models_used_side_by_side_get_a_winner_and_a_caveat(run, stored):
    stored(rivals())
    board = run("board", "--json").json
    (pair,) = board["pairs"]
    assert (board["estimator"], pair["grade"], pair["winner"]) == ("within", "concurrent", "alpha-2")
    assert pair["net"]["estimate"] == pytest.approx(2 * models(board)["alpha-2"]["net"]["estimate"])
    assert [model["rank"] for model in board["models"]] == [[1, 1], [2, 2]]
    assert "the choice of task could explain it" in board["verdict"]


def test_a_replacement_gets_a_number_and_never_a_winner(run, stored):
    stored(rivals(together=False))
    (pair,) = run("board", "--json").json["pairs"]
    assert (pair["grade"], pair["winner"]) == ("sequential", None)
    assert pair["net"]["estimate"] > 0.1


def test_an_experiment_leads_and_is_not_pooled_with_the_rest(run, stored):
    draw = {"experiment": "e1", "probabilities": {"alpha-2": 0.5, "beta-1": 0.5}}
    stored(rivals(20, assignment=draw))
    stored(rivals(30, better="beta-1", worse="alpha-2", source="chosen"))
    board = run("board", "--json").json
    assert [group["pairs"][0]["winner"] for group in board["groups"]] == ["alpha-2", "beta-1"]
    assert board["pairs"][0]["grade"] == "randomised"
    assert "alpha-2 improves on beta-1" in board["verdict"]


@pytest.mark.parametrize("later_winner", ["gamma", "beta-1"])
def test_there_is_no_winner_when_another_experiment_beats_the_leader(run, stored, later_winner):
    for name, days, better, worse in (("e1", 30, "alpha-2", "beta-1"), ("e2", 20, later_winner, "alpha-2")):
        draw = {"experiment": name, "probabilities": {better: 0.5, worse: 0.5}}
        stored(rivals(days, better=better, worse=worse, assignment=draw, source=name))
    board = run("board", "--json").json
    assert board["winner"] is None
    assert f"In experiment e2, {later_winner} improves on alpha-2" in board["verdict"]
    assert run("compare", "alpha-2", "beta-1", "--json").json["winner"] == (
        "alpha-2" if later_winner == "gamma" else None
    )
    assert f"choose {later_winner} or alpha-2" in run("board").text


def test_an_experiment_between_two_providers_of_one_model_keeps_them_apart(run, stored):
    draw = {"experiment": "e1", "probabilities": {"one/m-1": 0.5, "two/m-1": 0.5}}
    stored(rivals(20, better="one/m-1", worse="two/m-1", assignment=draw))
    assert run("board", "--json").json["winner"] == "one/m-1"


def test_probabilities_that_are_none_lead_the_verdict(run, stored):
    stored(rivals(12, assignment={"probabilities": {"alpha-2": 50, "beta-1": 50}}))
    assert (
        "24 sessions had probabilities that are negative or do not sum to 1"
        in run("board", "--json").json["verdict"]
    )
    assert "keep the experiment running" not in run("board").text


def test_a_leader_s_loss_on_one_signal_is_named(run, stored):
    broken = shell("nope", 127, "bash: nope: command not found")
    stored(rivals())
    for model, call in (("alpha-2", broken), ("beta-1", shell("ls"))):
        stored(
            [
                {"session_id": f"{model}-{day}", "turn": 9} | (call if day % 4 == 0 else shell("ls"))
                for day in range(40)
            ]
        )
    assert (
        "alpha-2 leads, yet is 25.0 points behind beta-1 on bash." in run("board", "--json").json["warnings"]
    )


def test_rates_are_ratios_of_sums_over_the_capped_start(run, stored, home):
    stored([*talk("long", *[BAD] * 10, *[GOOD] * 30), *talk("short", GOOD, PLAIN)])
    offline = shell("curl example.com", 6, "curl: (6) Could not resolve host: example.com")
    calls = [shell("ls"), offline, shell("nope", 127, "bash: nope: command not found"), shell("grep x y", 1)]
    stored([step(turn, "calls", **call) for turn, call in enumerate(calls)])
    rates = run("board", "--json").json["models"][0]["rates"]
    assert [rates[name] for name in ("confirmed", "on_course", "bash")] == pytest.approx(
        [1 / 12, 2 / 12, 2 / 3]
    )
    (home / "fieldlift.toml").write_text("[board]\nreply_cap = 40")
    assert run("board", "--json").json["models"][0]["rates"]["confirmed"] == pytest.approx(31 / 42)


def test_one_population_is_ranked_and_the_rest_is_named(run, stored):
    stored([*talk("a", GOOD), *talk("b", population="headless"), *talk("c", population="headless")])
    assert run("board", "--json").json["sessions"] == 1
    assert "2 sessions were headless" in run("board").text
    assert run("board", "--population", "headless", "--json").json["sessions"] == 2


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("--since 2026-03-03", "bc"),
        ("--until 2026-03-03", "ab"),
        ("--person ana", "b"),
        ("--project billing", "c"),
        ("--harness in-house", "c"),
        ("--category work", "b"),
        ("--open-weights", "c"),
    ],
)
def test_filters(run, stored, options, ids):
    stored(talk("a") + talk("b", day=1, user_id="ana", opener="Summarise the invoices for the meeting"))
    stored(talk("c", day=2, project="acme/billing", harness="in_house", model="gpt-oss-120b"))
    assert "".join(sorted(row["id"] for row in run("sessions", *options.split(), "--json").json)) == ids
    assert run("board", *options.split(), "--json").json["sessions"] == len(ids)


def test_spellings_and_aliases_are_one_model(run, stored, home):
    names = [
        "claude-opus-4-5-20251101",
        "anthropic/claude-opus-4.5",
        "us.anthropic.claude-opus-4-5-v1:0",
        "house",
    ]
    stored([record for name in names for record in talk(name, model=name)])
    assert [model["sessions"] for model in run("board", "--json").json["models"]] == [3, 1]
    (home / "fieldlift.toml").write_text('[aliases.models]\nhouse = "claude-opus-4.5"')
    assert [model["sessions"] for model in run("board", "--json").json["models"]] == [4]


def test_a_model_is_shown_with_a_harness_that_it_cannot_be_told_from(run, stored):
    stored([record | {"harness": f"{record['model'][0]}-cli"} for record in rivals()])
    board = run("board", "--json").json
    assert [model["label"] for model in board["models"]] == ["alpha-2 + a-cli", "beta-1 + b-cli"]
    assert any("harness" in warning for warning in board["warnings"])


def test_randomised_components_are_estimated_together(run, stored):
    random, records = Random(1), []
    arms = {f"{model}+{prompt}": 0.25 for model in ("alpha-2", "beta-1") for prompt in ("v1", "v2")}
    for number in range(240):
        model, prompt = random.choice(list(arms)).split("+")
        replies = [BAD if random.random() < (0.2 if prompt == "v2" else 0.6) else PLAIN for _ in range(3)]
        facts = {"components": {"prompt": prompt}, "assignment": {"experiment": "e", "probabilities": arms}}
        records += talk(str(number), *replies, day=number // 8, model=model, **facts)
    stored(records)
    boards = run("board", "--by", "model,prompt", "--json").json["components"]
    assert [(board["pairs"][0]["grade"], board["winner"]) for board in boards.values()] == [
        ("randomised", None),
        ("randomised", "v2"),
    ]
    gap = run("compare", "v2", "v1", "--by", "prompt", "--json").json["signals"]["on_course"]
    assert gap["low"] < 0.4 < gap["high"]


def test_compare_takes_either_order_and_reports_a_generation_s_gain(run, stored, home):
    stored(rivals())
    (home / "fieldlift.toml").write_text('[models."alpha-2"]\npredecessor = "beta-1"')
    forward, backward = (
        run("compare", "Alpha-2", "--json").json,
        run("compare", "beta-1", "alpha-2", "--json").json,
    )
    assert forward["net"]["low"] == -backward["net"]["high"] > 0
    assert backward["generation"] == {"from": "beta-1", "to": "alpha-2", "gain": forward["net"]}
    assert "From beta-1 to alpha-2: -" in run("compare", "alpha-2").text


def test_weights_presets_and_a_baseline_change_the_headline(run, stored, home):
    stored(rivals())
    usual = run("board", "--json").json["pairs"][0]
    signals = {name: effect["estimate"] for name, effect in usual["signals"].items() if effect}
    coding = run("board", "--preset", "coding", "--json").json["pairs"][0]["net"]["estimate"]
    assert coding == pytest.approx(
        (signals["confirmed"] + signals["praise"] / 2 + 2 * signals["on_course"]) / 3.5
    )
    (home / "fieldlift.toml").write_text(
        '[board]\nbaseline = ["beta-1"]\nweights = {confirmed = 0, praise = 0}'
    )
    assert models(run("board", "--json").json)["alpha-2"]["net"]["estimate"] == pytest.approx(
        signals["on_course"]
    )


@pytest.mark.parametrize(("budget", "choice"), [(5, "alpha-2"), (0.5, "beta-1"), (0.01, None)])
def test_a_budget_gets_the_best_model_that_fits(run, stored, budget, choice):
    stored(rivals(15))
    board = run("board", "--budget", budget, "--json").json
    assert board["recommendation"]["name"] == choice
    assert all(model["on_frontier"] for model in board["models"])


def test_explain_gives_the_counterfactual_and_every_check(run, stored):
    stored(rivals())
    board = run("board", "--explain", "--json").json
    counts = models(board)["alpha-2"]["counterfactual"]["on_course"]
    assert counts["total"] - counts["observed"] == 20
    assert counts["expected"]["high"] < counts["observed"]
    assert board["permutation"]["p_value"] < 0.01
    shown = run("board", "--explain").text
    assert all(word in shown for word in ("Overlap", "Effective", "Hidden confounding", "Placebo"))


@pytest.mark.parametrize("estimator", ["naive", "ipw", "aipw", "matching", "within"])
def test_every_estimator_finds_a_plain_gap_and_gives_it_again(run, stored, estimator):
    stored(rivals())
    board = run("board", "--estimator", estimator, "--json").json
    assert board["estimator"] == estimator
    assert board["pairs"][0]["signals"]["on_course"]["estimate"] == pytest.approx(0.45, abs=0.05)
    assert board == run("board", "--estimator", estimator, "--json").json


def test_the_same_tasks_are_compared_in_pairs(run, stored):
    stored(
        step(
            0,
            f"{model}{task}-{trial}",
            model=model,
            task_id=task,
            population="benchmark",
            model_output="Done",
        )
        | {"verified": (task + trial) % 4 < passes}
        for model, passes in (("alpha-2", 3), ("beta-1", 1))
        for task in range(30)
        for trial in range(4)
    )
    board = run("board", "--json").json
    assert (board["estimator"], board["pairs"][0]["net"]["estimate"]) == ("paired", pytest.approx(0.5))
    assert [each["estimate"] for each in board["models"][0]["pass_k"]] == pytest.approx([0.75, 0.5, 0.25, 0])
    assert "k = 4" in run("board").out


def test_the_real_logs_support_no_winner(run, shared, home):
    corpus = shared / "corpus"
    board = run("board", corpus / "claude_code", corpus / "codex", "--html", home / "out.html", "--json").json
    assert board["sessions"] > 30
    assert not any(pair["winner"] for pair in board["pairs"])
    assert "No clear winner" in (home / "out.html").read_text()
