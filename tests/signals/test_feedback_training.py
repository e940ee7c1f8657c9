import numpy as np
import pytest

from benchmarks import turns as benchmark
from fieldlift.signals.feedback import LocalLabeller, Turn
from fieldlift.signals.feedback.network import batch, encode, logits
from fieldlift.signals.feedback.parse import parse
from training import network
from training.data import Row, real_rows
from training.train import fit


def test_gradients_match_the_slope_of_the_products_forward_pass():
    rng = np.random.default_rng(0)
    weights = {name: array.astype(float) for name, array in network.initial(rng).items()}
    turns = batch([encode(parse(Turn(text))) for text in ("it works, but slowly", "no", "try a map")])
    wanted, trust = rng.random((2, 3, 4))

    def loss(moved):
        odds = logits({name: array[None] for name, array in (weights | moved).items()}, turns)
        return (trust * (np.logaddexp(0, odds) - wanted * odds)).sum() / len(wanted)

    slopes = network.gradients(weights, turns, wanted, trust, np.ones(1))
    for name, array in weights.items():
        step = rng.normal(0, 1e-7, array.shape)
        change = (loss({name: array + step}) - loss({name: array - step})) / 2
        assert (slopes[name] * step).sum() == pytest.approx(change, rel=1e-4), name


def test_training_learns_its_rows_and_repeats_exactly():
    taught = {"apple": "confirm", "river": "praise", "candle": "complaint", "tiger": "correction"}
    rows = [Row(Turn(word), frozenset([label])) for word, label in taught.items()] * 40
    weights, again = fit(rows, examples=False), fit(rows, examples=False)
    readings = LocalLabeller(weights).label([Turn(word) for word in taught])
    assert [reading.labels for reading in readings] == [(label,) for label in taught.values()]
    assert all(np.array_equal(weights[name], again[name]) for name in weights)


def test_no_owner_is_scored_by_a_model_that_saw_them():
    rows = [Row(Turn(f"{n % 7} {n}"), frozenset(), owner=str(n % 7)) for n in range(40)]

    def train(seen):
        owners = {row.owner for row in seen}
        return lambda turns: np.array([[turn.text[0] not in owners] * 4 for turn in turns])

    unseen, _ = benchmark.cross_validate(rows, train)
    assert unseen.all()


def test_pushback_counts_a_complaint_taken_for_a_correction():
    true = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], bool)
    given = np.array([[1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1]], bool)
    assert benchmark.headline(true, given) == pytest.approx(((1 + 0 + 0 + 2 / 3) / 4, 1))


def test_missing_data_says_where_to_put_it(tmp_path):
    with pytest.raises(SystemExit, match="Put them at"):
        real_rows(tmp_path / "turns.jsonl")
