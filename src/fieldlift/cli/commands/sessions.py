from typing import Annotated

from typer import Option

from fieldlift.cli import options, output, sources
from fieldlift.cli.selection import Selection
from fieldlift.report import data, listings

_SHOWN = 50


def command(
    selection: Selection,
    paths: options.Paths = None,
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

    Example: `fieldlift sessions --since 7d --harness codex`
    """
    with sources.source(store, paths) as source:
        cards = sorted(
            source.cohort(selection.filters).cards, key=lambda card: (-(card.started or 0), card.id)
        )
    if as_json:
        output.json([data.session(card) for card in cards[:limit]])
    else:
        output.draw([listings.sessions(cards, limit or _SHOWN)])
