import math

import polars as pl
import pytest

from fieldlift import InputError, rate_votes

WINNERS = ["model_a"] * 60 + ["model_b"] * 20 + ["tie"] * 10 + ["tie (bothbad)"] * 10
VOTES = {"model_a": ["b"] * 100, "model_b": ["x"] * 100, "winner": WINNERS}


def test_arena_columns_give_the_odds_of_winning(run, home):
    pl.DataFrame(VOTES).write_csv(home / "votes.csv", separator=";")
    first, second = run("votes", "votes.csv", "--json").json["models"]
    assert (first["name"], first["wins"], first["ties"], first["losses"]) == ("b", 60, 20, 20)
    assert first["rating"]["estimate"] - second["rating"]["estimate"] == pytest.approx(
        400 * math.log10(7 / 3)
    )
    assert run("votes", "votes.csv").out.startswith("b is preferred")


def test_the_winner_may_be_a_name_or_three_flags():
    named = [{"model_a": "b", "model_b": "x"}.get(winner, "Draw") for winner in WINNERS]
    flags = {
        f"winner_{side}": [int(w.startswith(side)) for w in WINNERS] for side in ("model_a", "model_b", "tie")
    }
    sides = {name: VOTES[name] for name in ("model_a", "model_b")}
    assert rate_votes(VOTES) == rate_votes(sides | {"winner": named}) == rate_votes(sides | flags)


def test_a_model_that_never_loses_gets_no_rating_and_an_odd_vote_is_counted(run, home):
    more = {"model_a": ["top", "top", "b"], "model_b": ["b", "x", "x"], "winner": ["top", "model_a", "dunno"]}
    pl.DataFrame({name: VOTES[name] + more[name] for name in VOTES}).write_ndjson(home / "votes.jsonl")
    found = rate_votes(home / "votes.jsonl")
    assert (found.votes, found.models[-1].rating, sum(each.rows for each in found.left_out)) == (100, None, 3)
    shown = run("votes", "votes.jsonl").text
    assert all(part in shown for part in ("No clear winner", "top never lost", "dunno"))


def test_winners_in_an_unknown_code_are_refused():
    with pytest.raises(InputError, match="such as '1'"):
        rate_votes(VOTES | {"winner": [1, 0] * 50})
