"""Ratings from the stored votes."""

from fieldlift.board.naming import ModelNames
from fieldlift.ingest import Scorer
from fieldlift.store import votes
from fieldlift.tables.results import Ratings

_WINNERS = {"a": "model_a", "b": "model_b", "tie": "tie", "both_bad": "tie"}


def ratings(scorer: Scorer) -> Ratings:
    """Each model's rating, under the name that the board uses."""
    from fieldlift.tables.votes import rate_votes  # the table library is slow to load

    with scorer.store.reading() as db:
        cast = votes.voted(db)
    if not cast:
        return Ratings(0, (), (), ())
    pairs = [(each.model_a or "", each.model_b or "") for each in cast]
    name = ModelNames({model for pair in pairs for model in pair}, scorer.config.aliases.models)
    for pair in sorted(set(pairs)):
        name.keep_apart(pair)
    return rate_votes(
        {
            "model_a": [name(a) for a, _ in pairs],
            "model_b": [name(b) for _, b in pairs],
            "winner": [_WINNERS[each.vote or ""] for each in cast],
        }
    )
