"""Fit the feedback labeller: `python -m training.train`."""

import numpy as np
from scipy.sparse import lil_matrix
from sklearn.linear_model import LogisticRegression

from fieldlift.signals.feedback.features import BUCKETS, features
from fieldlift.signals.feedback.local import WEIGHTS
from training.data import Row, real_rows, targets


def fit(rows: list[Row]) -> dict[str, np.ndarray]:
    table = lil_matrix((len(rows), BUCKETS))
    for index, row in enumerate(rows):
        found = features(row.turn)
        table[index, list(found)] = list(found.values())
    fits = [
        LogisticRegression(class_weight="balanced", solver="liblinear").fit(table.tocsr(), column)
        for column in targets(rows).T
    ]
    linear = np.vstack([fit.coef_ for fit in fits]).T.astype(np.float16)
    return {"linear": linear, "bias": np.hstack([fit.intercept_ for fit in fits])}


def main() -> None:
    np.savez_compressed(WEIGHTS, **fit(real_rows()))


if __name__ == "__main__":
    main()
