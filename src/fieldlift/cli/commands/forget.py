from typing import Annotated

from typer import Option

from fieldlift.board import Filters
from fieldlift.board.dates import moment
from fieldlift.cli import options, output, sources
from fieldlift.errors import InputError
from fieldlift.report import listings, words
from fieldlift.session import Scorecard
from fieldlift.store import forgetting


def command(
    session: Annotated[
        list[str] | None, Option("--session", metavar="ID", help="This session. Repeat for more.")
    ] = None,
    person: Annotated[list[str] | None, Option("--person", metavar="NAME", help="This person's.")] = None,
    project: Annotated[list[str] | None, Option("--project", metavar="NAME", help="This project's.")] = None,
    older_than: Annotated[
        str | None,
        Option("--older-than", metavar="WHEN", help="Last active before an age (90d) or a day (2026-03-01)."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be removed.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Remove the sessions that fit every option, for good. A later ingest does not bring them back.

    Example: `fieldlift forget --project billing --older-than 90d`
    """
    before = moment(older_than, "--older-than")
    if not (session or person or project or before is not None):
        raise InputError("Say what to forget: --session, --person, --project or --older-than.")
    filters = Filters(people=tuple(person or ()), projects=tuple(project or ()), exact=True)
    with sources.source(store) as source:
        cards: list[Scorecard] = []
        try:
            cards = _chosen(source, session, filters, before)
        finally:
            # The rerun of one that was cut short finds no session, or no such person, and must still finish.
            if not (cards or dry_run) and forgetting.finish(source.scorer.store):
                output.notice("An earlier `forget` was cut short. Its sessions' bytes are now gone too.")
        if cards and not dry_run:
            forgetting.forget(source.scorer.store, [card.id for card in cards])
            source.scorer.refresh()
    if as_json:
        output.json({"sessions": len(cards), "ids": sorted(card.id for card in cards), "dry_run": dry_run})
    elif dry_run and cards:
        output.draw([listings.sessions(cards, len(cards))])
        output.say(f"Without --dry-run, this would forget {words.count(len(cards), 'session')}.")
    else:
        output.say(f"Forgot {words.count(len(cards), 'session')}. Your agents' own logs are untouched.")


def _chosen(
    source: sources.Source, prefixes: list[str] | None, filters: Filters, before: float | None
) -> list[Scorecard]:
    # A forgotten id must not be taken for the start of another, as `run-1` is of `run-12`.
    left = [prefix for prefix in prefixes or () if not forgetting.is_forgotten(source.scorer.store, prefix)]
    ids = {source.scorer.one(prefix).session.id for prefix in left}
    found = source.cohort(filters).cards
    if before is not None:
        found = found[(found.ended != 0) & (found.ended < before)]
    if prefixes:
        found = found[found.among(ids)]
    return list(found.whole(source.scorer))
