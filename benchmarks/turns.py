"""Accuracy and speed of the feedback labeller, on model-labelled turns: `python -m benchmarks.turns`.

It is trained again in each of five folds by repository owner. The peer is logistic regression on word and
character TF-IDF, with balanced classes and no tuning. Four owners were set aside before any row was read.
Their text was never read and no setting was chosen on their scores, which were seen for three versions of the
labeller. Cues, examples and thresholds were made with the working owners in view, so the set-aside rows are
the better guide to new logs. The 95% intervals resample turns, so they leave out how much owners differ. The
Chinese turns are nearly all from one owner, and mostly pushback, which raises F1. `--without vectors` or
`--without examples` shows what that part adds.
"""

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

from benchmarks import telling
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


def with_intervals(true: np.ndarray, given: np.ndarray) -> list[str]:
    draws = np.random.default_rng(0).integers(len(true), size=(1000, len(true)))
    low, high = np.percentile([headline(true[draw], given[draw]) for draw in draws], [2.5, 97.5], axis=0)
    cells = zip(headline(true, given), low, high, strict=True)
    return [f"{score:.3f} ({start:.2f} to {end:.2f})" for score, start, end in cells]


def speeds(models: dict[str, Predict], turns: list[Turn], rounds: int = 3) -> dict[str, float]:
    """Turns per second of processor time. The models alternate, so that load falls on both alike."""
    seconds = dict.fromkeys(models, np.inf)
    for _ in range(rounds):
        for name, predict in models.items():
            start = time.process_time()
            predict(turns)
            seconds[name] = min(seconds[name], time.process_time() - start)
    return {name: len(turns) / spent for name, spent in seconds.items()}


def accuracy(without: str | None):
    if without not in (None, "vectors", "examples"):
        sys.exit(f"--without is {without!r}. Give vectors or examples.")
    rows, ours = real_rows(), LocalLabeller.name
    true, given, models = targets(rows), {}, {}
    for name, train in ((ours, partial(local, without=without)), ("TF-IDF", tf_idf)):
        given[name], models[name] = cross_validate(rows, train)

    aside = np.array([row.owner in SET_ASIDE for row in rows])
    parts = {"All": np.ones(len(rows), bool), "Set aside": aside, "Working": ~aside}
    telling.table(
        ["Owners", "Turns", "Labeller", "Macro-F1", "Pushback F1"],
        [
            [part, f"{chosen.sum():,}", name, *with_intervals(true[chosen], given[name][chosen])]
            for part, chosen in parts.items()
            for name in given
        ],
    )
    by_label = []
    for column, label in enumerate(LABELS):
        wanted, found, peer = (table[:, column] for table in (true, *given.values()))
        hits = (wanted & found).sum()
        scores = (
            hits / max(found.sum(), 1),
            hits / wanted.sum(),
            f1(wanted, found),
            f1(wanted[aside], found[aside]),
        )
        by_label.append(
            [f"`{label}`", wanted.sum(), *(f"{score:.3f}" for score in (*scores, f1(wanted, peer)))]
        )
    telling.table(["Label", "Turns", "Precision", "Recall", "F1", "F1, set aside", "F1 of TF-IDF"], by_label)

    by_language = []
    for language, count in Counter(row.language for row in rows).most_common(2):
        chosen = np.array([row.language == language for row in rows])
        scores = (headline(true[chosen], table[chosen])[1] for table in given.values())
        by_language.append([language, f"{count:,}", *(f"{score:.3f}" for score in scores)])
    telling.table(["Language", "Turns", "Pushback F1", "TF-IDF"], by_language)

    (macro, pushback), (own, peer) = (
        headline(true, given[ours]),
        speeds(models, [row.turn for row in rows]).values(),
    )
    yield "Macro-F1", f"{macro:.3f}", "At least 0.65", macro >= 0.65
    yield "Pushback F1", f"{pushback:.4f}", "At least 0.70", pushback >= 0.7
    yield (
        f"Speed beside TF-IDF, at {own:,.0f} turns a second",
        f"{own / peer:.2f} times",
        "At least 0.5",
        2 * own >= peer,
    )


if __name__ == "__main__":
    telling.run(__doc__, [accuracy], without=None)
