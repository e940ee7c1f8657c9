"""Ratings from a table of pairwise votes."""

import numpy as np
import polars as pl

from fieldlift import stats
from fieldlift.errors import InputError
from fieldlift.stats.sample import Floats
from fieldlift.tables import files
from fieldlift.tables.cells import Cells
from fieldlift.tables.results import LeftOut, Ratings

_FLAGS = {"winner_model_a": 1.0, "winner_model_b": 0.0, "winner_tie": 0.5}
_SCORES = {
    **dict.fromkeys(["modela", "a", "left", "leftvote"], 1.0),
    **dict.fromkeys(["modelb", "b", "right", "rightvote"], 0.0),
    **dict.fromkeys(["tie", "draw", "tiebothbad", "bothbad", "bothgood", "tievote", "bothbadvote"], 0.5),
}


def rate_votes(
    table: files.Source, *, a: str = "model_a", b: str = "model_b", winner: str = "winner"
) -> Ratings:
    """Bradley-Terry ratings from a file, a data frame or columns by name.

    `winner` holds model_a, model_b, tie or the winning model's name. Raises `InputError` for a table
    that cannot be used, and counts in `left_out` every vote that was not.
    """
    sheet = files.read(table, list(dict.fromkeys([a, b, winner, *_FLAGS])))
    frame, warnings = sheet.frame, sheet.warnings
    is_flagged = winner not in frame.columns and set(_FLAGS) <= set(frame.columns)
    sheet.require([a, b] if is_flagged else [a, b, winner])
    cells = Cells(sheet, list(_FLAGS) if is_flagged else [])
    if is_flagged:
        flags = np.column_stack([cells.numbers(name) == 1 for name in _FLAGS])
        score = np.where(flags.sum(axis=1) == 1, flags @ list(_FLAGS.values()), np.nan)
    else:
        score = _scores(frame[a], frame[b], frame[winner])
        said = frame[winner].filter(
            np.isnan(score) & (frame[winner].str.len_bytes() > 0).fill_null(False).to_numpy()
        )
        if len(said):
            problem = f"{len(said):,} of the votes have a winner such as '{said[0][:40]}'"
            if len(said) > len(frame) / 10:
                raise InputError(f"{problem}. Write model_a, model_b, tie or the winning model's name.")
            warnings.append(f"{problem}, which is neither model nor a tie.")
    left, right = cells.arms(a, b)
    found = stats.bradley_terry(left, right, score)
    return Ratings(
        found.votes,
        found.models,
        tuple(LeftOut(exclusion.sessions, exclusion.reason) for exclusion in found.excluded),
        (*warnings, *found.warnings),
    )


def _scores(a: pl.Series, b: pl.Series, winner: pl.Series) -> Floats:
    """A model's own name comes first, since a model may be called "A" or "B"."""
    words = winner.str.to_lowercase().str.replace_all("[^a-z]", "")
    score = words.replace_strict(_SCORES, default=None, return_dtype=pl.Float64).to_numpy()
    names = pl.concat([a, b]).unique().to_list()
    is_named = winner.is_in(names).fill_null(False).to_numpy()
    is_a, is_b = ((winner == side).fill_null(False).to_numpy() for side in (a, b))
    return np.select([is_a, is_b, is_named], [1.0, 0.0, np.nan], score)
