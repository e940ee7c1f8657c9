"""Accuracy and speed of the feedback labeller on model-labelled turns: `python -m benchmarks.turns`."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union

from fieldlift.signals.feedback import LABELS, LocalLabeller, Turn
from training.data import Row, real_rows, targets
from training.train import fit

# A quarter of the owners, chosen from row counts before any row was read. Never read their rows.
SET_ASIDE = frozenset({"Neurotypic-ai", "melagiri", "obsessiondb", "7MPra"})
FOLDS = 5
PUSHBACK = [LABELS.index("complaint"), LABELS.index("correction")]

Predict = Callable[[Sequence[Turn]], np.ndarray]


def folds(rows: list[Row]) -> np.ndarray:
    """Each row's fold. Owners go whole, largest first, to the emptiest fold."""
    sizes, fold_of = [0] * FOLDS, {}
    for owner, count in Counter(row.owner for row in rows).most_common():
        fold_of[owner] = sizes.index(min(sizes))
        sizes[fold_of[owner]] += count
    return np.array([fold_of[row.owner] for row in rows])


def local(rows: list[Row], without: str | None = None) -> Predict:
    labeller = LocalLabeller(fit(rows, examples=without != "examples", vectors=without != "vectors"))
    return lambda turns: np.array(
        [[label in reading.labels for label in LABELS] for reading in labeller.label(turns)]
    )


def tf_idf(rows: list[Row]) -> Predict:
    model = make_pipeline(
        make_union(
            TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True),
        ),
        OneVsRestClassifier(LogisticRegression(class_weight="balanced", solver="liblinear", random_state=0)),
    ).fit([row.turn.text for row in rows], targets(rows))
    return lambda turns: model.predict([turn.text for turn in turns]).astype(bool)


def cross_validate(rows: list[Row], train: Callable[[list[Row]], Predict]) -> tuple[np.ndarray, Predict]:
    """Each row's labels from a model that never saw its owner, and the last of those models."""
    fold_of, given = folds(rows), np.zeros((len(rows), len(LABELS)), bool)
    for fold in range(FOLDS):
        predict = train([row for row, at in zip(rows, fold_of, strict=True) if at != fold])
        given[fold_of == fold] = predict([rows[at].turn for at in np.flatnonzero(fold_of == fold)])
    return given, predict


def f1(true: np.ndarray, given: np.ndarray) -> np.ndarray:
    return 2 * (true & given).sum(0) / np.maximum(true.sum(0) + given.sum(0), 1)


def headline(true: np.ndarray, given: np.ndarray) -> tuple[float, float]:
    """Macro-F1 and pushback F1."""
    return f1(true, given).mean(), f1(true[:, PUSHBACK].any(1), given[:, PUSHBACK].any(1))


def with_intervals(true: np.ndarray, given: np.ndarray) -> str:
    """The intervals resample rows, so they leave out how much owners differ."""
    draws = np.random.default_rng(0).integers(len(true), size=(1000, len(true)))
    low, high = np.percentile([headline(true[draw], given[draw]) for draw in draws], [2.5, 97.5], axis=0)
    cells = zip(headline(true, given), low, high, strict=True)
    return "   ".join(f"{score:.3f} ({start:.2f} to {end:.2f})" for score, start, end in cells)


def speeds(models: dict[str, Predict], turns: list[Turn], rounds: int = 3) -> dict[str, float]:
    """Turns per second of processor time. The models alternate, so that load falls on both alike."""
    seconds = dict.fromkeys(models, np.inf)
    for _ in range(rounds):
        for name, predict in models.items():
            start = time.process_time()
            predict(turns)
            seconds[name] = min(seconds[name], time.process_time() - start)
    return {name: len(turns) / spent for name, spent in seconds.items()}


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without", choices=["examples", "vectors"], help="train without this part")
    without = parser.parse_args(arguments).without
    rows, ours = real_rows(), LocalLabeller.name
    true, given, models = targets(rows), {}, {}
    for name, train in ((ours, partial(local, without=without)), ("TF-IDF", tf_idf)):
        given[name], models[name] = cross_validate(rows, train)

    aside = np.array([row.owner in SET_ASIDE for row in rows])
    parts = {"all": np.ones(len(rows), bool), "set aside": aside, "working": ~aside}
    print(f"Model-labelled turns, {FOLDS} folds by repository owner, with 95% intervals")
    print(f"{'owners':<11}{'turns':<7}{'labeller':<10}{'macro-F1':<23}pushback F1")
    for part, chosen in parts.items():
        for name in given:
            print(f"{part:<11}{chosen.sum():<7}{name:<10}{with_intervals(true[chosen], given[name][chosen])}")

    print(f"\n{'owners':<11}{'label':<12}{'turns':<7}{'precision':<11}{'recall':<8}{'F1':<7}TF-IDF F1")
    for part in ("all", "set aside"):
        for column, label in enumerate(LABELS):
            wanted, found, peer = (table[parts[part], column] for table in (true, *given.values()))
            hits = (wanted & found).sum()
            print(
                f"{part:<11}{label:<12}{wanted.sum():<7}{hits / max(found.sum(), 1):<11.3f}"
                f"{hits / wanted.sum():<8.3f}{f1(wanted, found):<7.3f}{f1(wanted, peer):.3f}"
            )

    print(f"\n{'language':<11}{'turns':<7}{'pushback F1':<13}TF-IDF")
    for language, count in Counter(row.language for row in rows).most_common():
        chosen = np.array([row.language == language for row in rows])
        own, peer = (headline(true[chosen], table[chosen])[1] for table in given.values())
        print(f"{language:<11}{count:<7}{own:<13.3f}{peer:.3f}")

    own, peer = speeds(models, [row.turn for row in rows]).values()
    print(f"\nSpeed: {own:,.0f} turns a second, {own / peer:.2f} times TF-IDF's {peer:,.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
