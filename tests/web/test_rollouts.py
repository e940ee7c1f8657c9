"""The pages for experiments, monitoring and eval runs."""

import time

import pytest
from playwright.sync_api import expect

import fieldlift
from fieldlift.report.document import address
from tests.agent.fixtures import server as endpoint  # noqa: F401
from tests.evals.samples import asked, questions
from tests.experiments.traffic import traffic
from tests.logs import BAD, talk, write
from tests.web.browsing import HOSTILE, submit


@pytest.fixture
def worse(trial, stored):
    status = trial()
    stored(traffic(600, {"alpha-2": 0.9, "beta-1": 0.5}))
    return status


def test_a_person_sees_the_bounds_narrow_and_rolls_back(worse, serve, visit, api):
    server = serve()
    shown = api(server, "/api/experiments/trial", "/api/experiments/{name}")
    first, *_, last = (look["net"] for look in shown["history"])
    assert shown["history"] == worse()["history"]
    assert last == shown["candidates"][0]["net"]
    assert last["high"] - last["low"] < first["high"] - first["low"]

    page = visit(server)
    page.goto("/experiments")
    page.get_by_role("link", name="trial: roll back").click()
    expect(page.get_by_alt_text("beta-1 against alpha-2")).to_be_visible()
    page.get_by_role("button", name="Roll back to alpha-2").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("trial: beta-1 was rolled back")
    assert server.chat("next").status == 200
    assert [arm["weight"] for arm in api(server, "/api/experiments")["experiments"][0]["arms"]] == [1, 0]


def test_a_change_from_a_page_that_is_out_of_date_is_refused(trial, serve):
    status, server = trial(), serve()
    assert submit(server, "/experiments", name="trial", action="rollback", seen=1).status == 303
    assert submit(server, "/experiments", name="trial", action="promote", seen=1).status == 409
    assert status()["decision"] == "rollback"
    assert submit(server, "/experiments", name="trial", action="promote", arm="beta-1", seen=2).status == 303
    assert status()["decision"] == "promote"


def test_the_next_stage_can_be_applied(trial, stored, serve):
    status = trial("--stages", "50,80")
    stored(traffic(140, {"alpha-2": 0.8, "beta-1": 0.8}))
    server = serve()
    assert b"Move to alpha-2 20%, beta-1 80%" in server.get("/experiments/trial").body
    submit(server, "/experiments", name="trial", action="apply", seen=1)
    assert status()["log"][-1]["action"] == "advance"


def test_a_session_waits_for_a_person_until_one_takes_it_over(serve, visit, api, run):
    server = serve("--rescue-after", "1")
    with fieldlift.Recorder(server=server.url) as recorder:
        for id in (HOSTILE, "other"):
            recorder.session(id, model=HOSTILE).step(model_output="I changed it.", user_feedback=BAD)
    page = visit(server)
    page.goto("/monitoring")
    expect(page.locator(".alert")).to_have_count(2)
    expect(page.get_by_alt_text("Corrections a session")).to_be_visible()
    page.locator(".alert", has_text="onerror").get_by_role("button").click()
    expect(page.locator(".alert")).to_have_count(1)
    assert [alert["sessions"] for alert in api(server, "/api/monitoring")["alerts"]] == [["other"]]
    assert run("monitor", "--resolve", "other", "--json").json["alerts"] == []


def test_only_a_session_that_was_handed_over_can_be_resolved(run, stored):
    stored([{"session_id": "s1", "user_input": "Hi", "timestamp": time.time()}])
    assert "was not handed over" in run("monitor", "--resolve", "s1").text


def test_two_runs_are_compared_down_to_the_session_of_a_flipped_task(run, home, endpoint, serve, visit, api):  # noqa: F811
    tasks = write(home / "tasks.jsonl", questions(12))
    for model, fails in (("old", ()), (HOSTILE, [f"t{number}" for number in range(7)])):
        endpoint.reply = lambda request, fails=fails: "no" if asked(request) in fails else "yes"
        assert run("eval", "run", tasks, "--model", model, "--base-url", endpoint.url).code == 0
    server = serve()
    page = visit(server)
    page.goto("/evals")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(
        f"Regression: {HOSTILE} passes fewer tasks than old."
    )
    page.get_by_role("link", name="failed").first.click()
    assert "/sessions/" in page.url

    new, old = (each["run_id"] for each in api(server, "/api/evals")["runs"])
    assert len(api(server, f"/api/evals/compare?baseline={old}&candidate={new}")["flipped"]) == 7
    assert api(server, f"/api/evals/{new}", "/api/evals/{name}")["failed"] == 7
    page.goto(f"/evals/{new}")
    for title, count in (("Failed by", 7), ("Passed by", 5)):
        expect(page.locator("section", has_text=title).get_by_role("link")).to_have_count(count)


def test_a_count_opens_the_sessions_of_its_own_arm(trial, stored, serve, visit):
    arms = [arm["name"] for arm in trial(arms=("alpha-2", "alpha-2+tools:v2"))()["arms"]]
    draw = {"experiment": "trial", "probabilities": dict.fromkeys(arms, 0.5)}
    usual = traffic(53, {"alpha-2": 0.5}, assignment=draw)
    stored(usual + traffic(4, {"alpha-2": 0.5}, seed=1, assignment=draw, components={"tools": "v2"}))
    page = visit(server := serve())
    page.goto("/experiments/trial")
    page.get_by_role("link", name="4", exact=True).first.click()
    assert page.locator("td a").all_inner_texts() == ["1-0-3", "1-0-2", "1-0-1", "1-0-0"]
    page.go_back()
    page.get_by_role("link", name="53", exact=True).last.click()
    page.get_by_role("link", name="Older").click()
    expect(page.locator("td a")).to_have_count(3)
    assert len(server.get(address("api", "experiments", "trial", arm=arms[1])).json["counted"]) == 4
    assert server.get("/experiments/trial?arm=other").status == 400


def test_a_monitored_figure_opens_only_its_own_sessions(stored, serve, visit):
    stored(talk("a", BAD) + talk("b", BAD, model="beta-1") + talk("nameless", BAD, model=None, day=1))
    page = visit(serve())
    page.goto("/monitoring")
    expect(page.get_by_role("row", name="unknown").get_by_role("cell").first).to_be_visible()
    expect(page.get_by_role("row", name="unknown").get_by_role("link")).to_have_count(0)
    page.get_by_role("row", name="beta-1").get_by_role("link", name="1.00").click()
    expect(page.locator(".sessions b")).to_have_text(["beta-1"])


def test_the_button_for_the_next_stage_never_promotes(trial, stored, serve):
    status, server = trial("--stages", "50,80"), serve()
    stored(traffic(400, {"alpha-2": 0.5, "beta-1": 0.8}))  # since the page was loaded
    assert submit(server, "/experiments", name="trial", action="apply", seen=1).status == 409
    assert (status()["decision"], status()["ended"]) == ("promote", False)
