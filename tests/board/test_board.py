from random import Random

import pytest

from tests.logs import BAD, GOOD, PLAIN, Claude, Codex, rivals, shell, step, talk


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


def checked(number, passed, **facts):
    """A session with nothing but its outcome. Six people take turns, over 45 days."""
    return talk(f"s{number}", day=number % 45, user_id=f"u{number % 6}", verified=passed, **facts)


@pytest.mark.parametrize("strays", [1, 15])
@pytest.mark.parametrize(("by", "other"), [("model", "harness"), ("harness", "model")])
def test_a_stray_in_a_harness_of_its_own_does_not_end_the_adjustment(run, stored, by, other, strays):
    """The two rivals are equal, and one of them mostly had the better partner."""
    random, records = Random(0), []
    for number in range(240):
        rival = random.choice("ab")
        is_helped = random.random() < (0.8 if rival == "a" else 0.2)
        passed = random.random() < (0.9 if is_helped else 0.2)
        records += checked(number, passed, **{by: rival, other: "good" if is_helped else "poor"})
    for number in range(strays):
        records += checked(1000 + number, number % 2 == 0, model="stray", harness="stray")
    stored(records)
    pair = run("compare", "a", "b", "--by", by, "--json").json
    assert pair["net"]["low"] < 0 < pair["net"]["high"]
    assert any("ran mostly" in warning for warning in pair["warnings"]) == (strays == 15)


@pytest.mark.parametrize("draw", [{}, {"assignment": {"probabilities": {"alpha-2": 0.5, "beta-1": 0.5}}}])
def test_a_few_replies_do_not_hide_what_the_commands_show(run, stored, draw):
    broken, records = shell("nope", 127, "bash: nope: command not found"), []
    for number in range(80):
        model = ("alpha-2", "beta-1")[number % 2]
        records += talk(f"s{number}", *[GOOD] * (number < 7), day=number // 2, model=model, **draw)
        call = broken if model == "beta-1" and number % 3 else shell("ls")
        records.append({"session_id": f"s{number}", "turn": 9} | call)
    stored(records)
    board = run("board", "--json").json
    assert (board["winner"], board["groups"][0]["headline"]) == ("alpha-2", ["bash"])
    assert any("on_course is left out of the headline" in warning for warning in board["warnings"])


def test_one_task_id_on_every_session_does_not_prevent_a_ranking(run, stored):
    stored(rivals(15, task_id="default"))
    board = run("board", "--json").json
    assert (board["estimator"], board["pairs"][0]["net"]["low"] > 0) == ("within", True)


@pytest.mark.parametrize("tasks", [2, 3])
def test_repeats_of_a_few_tasks_that_disagree_name_no_winner(run, stored, tasks):
    """Each model is the better one at some task, so the mean gap depends on which tasks were chosen."""
    random, records = Random(0), []
    for number in range(240):
        task, model = random.randrange(tasks), random.randrange(2)
        chance = (0.3, 0.5)[model] if task else (0.95, 0.05)[model]
        records += checked(number, random.random() < chance, model="ab"[model], task_id=f"t{task}")
    stored(records)
    board = run("board", "--json").json
    assert board["winner"] is None
    assert all(pair["net"]["low"] < 0 for pair in board["pairs"] if pair["net"])


def test_a_ranking_s_cost_is_that_of_its_own_sessions(run, stored):
    for number in range(2):
        records = []
        for task in range(24):
            facts = {"usage": {"cost": 0.01}} if number else {"usage": {"cost": 1}, "task_id": task // 2}
            records += checked(100 * number + task, task % 3 > 0, model="ab"[task % 2], **facts)
        stored(records)
    groups = run("board", "--json").json["groups"]
    assert {group["kind"] == "paired": group["models"][0]["cost"] for group in groups} == pytest.approx(
        {True: 1, False: 0.01}
    )


def test_sessions_without_times_are_told_so(run, stored):
    stored([record | {"timestamp": None} for record in rivals(12)])
    assert "The sessions have no times" in run("board").text


def test_an_experiment_that_loses_sessions_is_not_told_to_keep_running(run, stored):
    stored(rivals(20, assignment={"probabilities": {"alpha-2": 0.9, "beta-1": 0.1}}))
    shown = run("board").text
    assert "More sessions will not settle it" in shown
    assert "keep the experiment running" not in shown


def test_a_gap_that_was_shown_is_not_called_too_small_to_show(run, stored):
    stored(rivals(together=False))
    assert "To rule out other causes, run an experiment" in run("board").text


@pytest.mark.parametrize(("options", "is_warned"), [((), True), (("--half-life", 4), False)])
def test_a_leader_that_takes_more_replies_is_named_by_the_sessions_that_count(
    run, stored, options, is_warned
):
    """It needed many empty replies long ago, and no longer does."""
    records = []
    for day in [*range(20), *range(100, 120)]:
        extra = [PLAIN] * (day % 3 + 6 * (day < 100))
        records += talk(f"a{day}", PLAIN, GOOD, *extra, day=day)
        records += talk(f"b{day}", BAD, BAD, *[PLAIN] * (day % 4), day=day, model="beta-1")
    stored(records)
    assert ("more replies a session than beta-1" in run("board", *options).text) == is_warned


def test_show_names_a_session_as_the_list_does(run, stored):
    stored([*talk("a", model="gpt-4o-2024-05-13"), *talk("b", model="gpt-4o-2024-08-06")])
    stored(Claude("c").user("Fix it").says("Done."))
    stored(Codex("d", git={"repository_url": "https://example.com/acme/shop.git"}).user("Go").says("Done."))
    rows = run("sessions", "--json").json
    assert len({row["model"] for row in rows}) == 4
    assert [row["project"] for row in rows].count("example.com/acme/shop") == 2
    for row in rows:
        shown = run("show", row["id"], "--json").json
        assert {field: shown[field] for field in row} == row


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
