from typing import Annotated, cast, get_args

from typer import Option

from fieldlift.board import finding, indexing
from fieldlift.board.cards import Cards
from fieldlift.cli import options, output, sources
from fieldlift.cli.selection import Selection, filter_option
from fieldlift.errors import InputError
from fieldlift.report import data, listings
from fieldlift.store import ref

_SHOWN = 50
_TROUBLES = get_args(indexing.Trouble)


def command(
    selection: Selection,
    paths: options.Paths = None,
    search: Annotated[
        str, filter_option("--search", "WORDS", "Words that the person typed, or the start of an id.")
    ] = "",
    model: Annotated[list[str] | None, filter_option("--model", "NAME", "Only this model.")] = None,
    experiment: Annotated[
        list[str] | None, filter_option("--experiment", "NAME", "Only this experiment.")
    ] = None,
    has: Annotated[
        list[str] | None, filter_option("--has", "WHAT", f"Only with a {', '.join(_TROUBLES)}.")
    ] = None,
    limit: Annotated[
        int | None,
        Option(
            "--limit", metavar="N", min=1, help=f"Only the latest N. By default {_SHOWN}, and all in JSON."
        ),
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """List sessions, the latest first.

    Example: `fieldlift sessions --since 7d --search "flaky test" --has correction`
    """
    if unknown := set(troubles := options.listed(has)) - set(_TROUBLES):
        raise InputError(f"--has is '{min(unknown)}'. Give one or more of {', '.join(_TROUBLES)}.")
    wanted = cast("tuple[indexing.Trouble, ...]", troubles)
    query = finding.Query(selection.filters, search, tuple(model or ()), tuple(experiment or ()), wanted)
    with sources.source(store, paths) as source:
        scorer = source.scorer
        cards = finding.filtered(Cards.read(scorer, source.among), query, scorer.config)
        if search.strip():
            with output.progress() as progress:
                indexing.catch_up(scorer.store, progress)
            found = finding.matching(scorer, search)
            cards = cards[cards.among({id for id in cards.ids() if ref(id) in found})]
        shown = cards.latest(limit or (len(cards) if as_json else _SHOWN)).whole(scorer)
        if as_json:
            output.json(list(map(data.session, shown)))
        else:
            output.draw([listings.sessions(list(shown), len(cards))])
