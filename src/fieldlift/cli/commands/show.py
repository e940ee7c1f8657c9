from typing import Annotated

from typer import Argument, Option

from fieldlift.board.naming import as_listed
from fieldlift.cli import options, output, sources
from fieldlift.report import transcript


def command(
    id: Annotated[str, Argument(metavar="ID", help="A session's id, or the start of it.")],
    paths: options.Paths = None,
    full: Annotated[bool, Option("--full", help="Show whole messages, commands and stored output.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Show one session as a transcript, with each label marked.

    Example: `fieldlift show 3f2a9c1e`
    """
    with sources.source(store, paths) as source:
        item = source.scorer.one(id)
        card = as_listed(source.scorer, source.scorer.score(item))
    if as_json:
        output.json(transcript.as_json(card, item))
    else:
        transcript.draw(output.console(), card, item, full=full)
