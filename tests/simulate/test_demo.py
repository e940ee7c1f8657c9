from fieldlift.signals.feedback import LocalLabeller, Turn
from fieldlift.simulate import Model, Team, script
from tests.logs import GOOD, talk


def test_the_board_recovers_what_plain_averages_rank_low(run, stored):
    stored(talk("mine", GOOD))
    demo = run("demo", "--json").json
    best = demo["truth"][0]
    assert (demo["population"], demo["winner"]) == ("simulated", best["name"])
    assert best["estimated"]["low"] < 0.051 < best["estimated"]["high"] < best["estimated"]["low"] + 0.03
    assert sum(other["plain"] > best["plain"] for other in demo["truth"]) >= 2
    assert [row["id"] for row in run("sessions", "--json").json] == ["mine"]


def test_the_demo_is_marked_and_never_joins_real_sessions(run, home):
    from_real = ["--store", home / "real.db"]
    (home / "log.jsonl").write_text('{"session_id": "mine", "user_input": "Hello"}')
    run("ingest", home / "log.jsonl", *from_real)
    assert run("demo", "--sessions", 30, *from_real).out.startswith("SIMULATED DATA")
    assert len(run("sessions", "--json", *from_real).json) == 1


def test_the_labeller_reads_the_script_as_it_is_meant():
    for kind, texts in script.REPLIES.items():
        turns = [Turn(text, answer) for text in texts for answer in script.ANSWERS]
        readings = LocalLabeller().label(turns)
        assert {
            turn.text
            for turn, reading in zip(turns, readings, strict=True)
            if (reading.labels or ("none",)) != (kind,)
        } == set()


def test_a_randomised_team_is_graded_so(run, home):
    team = Team([Model("new", 0.05), Model("old", -0.05)], sessions=300, randomised=True, seed=1)
    (pair,) = run("board", team.write(home / "team.jsonl"), "--json").json["pairs"]
    assert (pair["grade"], pair["winner"]) == ("randomised", "new")
    assert pair["net"]["low"] < 0.1 < pair["net"]["high"]
