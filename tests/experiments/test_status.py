import time

import pytest

from tests.experiments.traffic import traffic
from tests.logs import BAD, at
from tests.servers import free_port

EQUAL = {"alpha-2": 0.9, "beta-1": 0.9}


@pytest.mark.parametrize(
    ("passing", "cost", "decision", "words"),
    [
        ((0.5, 0.8), None, "promote", "beta-1 is better than alpha-2"),
        ((0.8, 0.5), None, "rollback", "beta-1 is worse than alpha-2"),
        ((0.7, 0.7), None, "hold", "has yet to clear -2"),
        ((0.5, 0.8), (1, 3), "rollback", "over the limit of 1.5"),
    ],
)
def test_the_decision_and_why(trial, stored, run, passing, cost, decision, words):
    status = trial()
    by_model = [values and dict(zip(EQUAL, values, strict=True)) for values in (passing, cost)]
    stored(traffic(400, by_model[0], cost=by_model[1]))
    found = status()
    assert (found["decision"], sum(arm["assigned"] for arm in found["arms"])) == (decision, 400)
    assert words in found["reason"]
    assert words in run("experiment", "status", "trial").text
    assert (found["remaining"] > 0) == (decision == "hold")
    assert len(found["log"]) == 1  # looking changes nothing


def test_sessions_count_as_they_stood_a_day_after_their_draw(trial, stored):
    status, steps = trial(), traffic(200, EQUAL)
    stored(steps)
    before = status()["candidates"]
    late = {"timestamp": at(2 * 86_400), "verified": False, "user_feedback": BAD}
    stored([late | {"session_id": each["session_id"]} for each in steps if each["model"] == "beta-1"])
    stored(traffic(200, {"alpha-2": 1, "beta-1": 0}, seed=1, timestamp=time.time() - 3600))
    found = status()
    assert (found["candidates"], found["waiting"]) == (before, 200)


def test_a_person_s_labels_do_not_reach_the_test(trial, stored, run):
    status = trial()
    stored(traffic(60, EQUAL, user_feedback=BAD))
    before = status()["candidates"]
    key = run("show", "0-0-0", "--json").json["events"][-1]["key"]
    assert run("review", "--session", "0-0-0", "--event", key, "--as", "praise").code == 0
    assert status()["candidates"] == before


def test_lost_sessions_block_a_promotion(trial, stored):
    status, steps = trial(), traffic(900, {"alpha-2": 0.5, "beta-1": 0.5})
    stored([each for each in steps if each["verified"] or each["model"] == "alpha-2"])
    assert (status()["decision"], status()["candidates"][0]["cause"]) == ("hold", "sample_ratio")


def test_a_ramp_goes_stage_by_stage_to_a_promotion(trial, stored, run):
    status = trial("--stages", "20,50")
    assert [arm["weight"] for arm in status("--apply")["arms"]] == [0.8, 0.2]
    stored(traffic(300, EQUAL, {"alpha-2": 0.8, "beta-1": 0.2}))
    assert "experiment status trial --apply" in run("experiment", "status", "trial").out
    assert [arm["weight"] for arm in status("--apply")["arms"]] == [0.5, 0.5]
    stored(traffic(600, {"alpha-2": 0.8, "beta-1": 0.98}, day=1))
    assert [each["action"] for each in status("--apply")["log"]] == ["start", "advance", "promote"]
    stored(traffic(600, {"alpha-2": 1, "beta-1": 0}, day=2))
    assert (status("--apply")["decision"], status()["arms"][1]["weight"]) == ("promote", 1)
    assert run("experiment", "rollback", "trial", "--json").json["arms"][0]["weight"] == 1


def test_a_bad_candidate_is_dropped_and_the_others_go_on(trial, stored):
    status = trial(arms=("alpha-2=2", "beta-1=1", "gamma-1=1"))
    stored(traffic(300, EQUAL | {"gamma-1": 0.2}, {"alpha-2": 0.5, "beta-1": 0.25, "gamma-1": 0.25}))
    found = status("--apply")
    assert (found["decision"], [arm["weight"] for arm in found["arms"]]) == ("hold", [0.75, 0.25, 0])


def test_history_from_before_the_draw_is_not_the_arm_s(trial, serve):
    status, server = trial("--score-after", "0"), serve("--experiment", "trial")
    for number in range(30):
        server.chat(f"s{number}", "Fix it", "Done.", BAD)
    server.stop()
    found = status()
    assert (sum(arm["late"] for arm in found["arms"]), found["candidates"][0]["net"]) == (30, None)


def test_sessions_that_fit_no_arm_are_named(trial, stored):
    status = trial()
    stored(traffic(5, {"other-1": 1}))
    stored(traffic(7, {"openai/Alpha-2": 1, "beta-1-20260101": 1}, seed=1))
    assert status()["warnings"][0].startswith("5 sessions")
    assert sum(arm["assigned"] for arm in status()["arms"]) == 7


def test_a_new_labeller_is_logged(trial, monkeypatch):
    status = trial()
    monkeypatch.setattr("fieldlift.signals.shell.NAME", "rules/99")
    for _ in range(2):
        assert [each["action"] for each in status()["log"]] == ["start", "relabel"]


def test_a_candidate_that_did_not_run_is_not_promoted(trial, stored, home):
    status, steps = trial(), traffic(400, {"alpha-2": 0.5, "beta-1": 0.8})
    for each in steps:
        each["assignment"] |= {"model": each["model"]}
        each["model"] = "alpha-2" if each["model"] == "alpha-2" else "deployment-7"
    stored(steps)
    found = status("--apply")
    assert (found["decision"], len(found["log"])) == ("hold", 1)
    assert "100% of beta-1's sessions used another model" in found["warnings"][0]
    (home / "fieldlift.toml").write_text('[aliases.models]\n"deployment-7" = "beta-1"')
    assert (status()["decision"], status()["arms"][1]["switched"]) == ("promote", 0)


def test_an_arm_whose_requests_all_fail_is_rolled_back(trial, serve):
    status = trial("--score-after", "0")
    server = serve("--experiment", "trial", "--upstream", f"beta-1=http://127.0.0.1:{free_port()}/v1")
    for number in range(80):
        server.chat(f"s{number}", "An example", "Its answer", "Fix it")
    server.stop()
    assert (status()["decision"], "API errors" in status()["reason"]) == ("rollback", True)


def test_the_rules_do_not_promote_a_candidate_that_a_person_paused(trial, stored, run):
    status = trial()
    stored(traffic(400, {"alpha-2": 0.5, "beta-1": 0.8}))
    run("experiment", "weights", "trial", "--arm", "alpha-2=1", "--arm", "beta-1=0")
    found = status("--apply")
    assert (found["decision"], [arm["weight"] for arm in found["arms"]]) == ("promote", [1, 0])
    assert "beta-1 is paused" in found["warnings"][0]


def test_an_agent_that_logs_round_probabilities_moves_through_the_stages(trial, stored):
    status = trial("--stages", "70,90")  # 1 - 0.7 is not 0.3
    stored(traffic(140, EQUAL, {"alpha-2": 0.3, "beta-1": 0.7}))
    assert status("--apply")["log"][-1]["action"] == "advance"
