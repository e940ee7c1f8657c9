"""Fit the feedback labeller: `python -m training.train`."""

import json
from pathlib import Path

import numpy as np
from scipy.sparse import lil_matrix
from sklearn.linear_model import LogisticRegression

from fieldlift.signals.feedback import LABELS, Turn
from fieldlift.signals.feedback.features import BUCKETS, features
from fieldlift.signals.feedback.local import WEIGHTS

DATA = Path(__file__).resolve().parents[2] / "shared/labels/turns.jsonl"


def main():
    rows = [json.loads(line) for line in DATA.read_bytes().splitlines()]
    table = lil_matrix((len(rows), BUCKETS))
    for index, row in enumerate(rows):
        found = features(Turn(row["text"], row["context"]))
        table[index, list(found)] = list(found.values())
    fits = [
        LogisticRegression(class_weight="balanced", solver="liblinear").fit(
            table.tocsr(), [label in row["labels"] for row in rows]
        )
        for label in LABELS
    ]
    linear = np.vstack([fit.coef_ for fit in fits]).T.astype(np.float16)
    np.savez_compressed(WEIGHTS, linear=linear, bias=np.hstack([fit.intercept_ for fit in fits]))


if __name__ == "__main__":
    main()
