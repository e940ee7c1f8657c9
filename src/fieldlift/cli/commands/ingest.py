from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fieldlift.cli import options, output, sources
from fieldlift.report import data, intake


def command(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[PATH]...", readable=False, help="Files or folders. By default, the agents' own."),
    ] = None,
    user: Annotated[
        str | None, Option("--user", metavar="NAME", help="Whose sessions these are, whatever the logs say.")
    ] = None,
    keep_text: options.KeepText = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Read agent logs into the store. Only what is new is read.

    Example: `fieldlift ingest exports/ana --user ana`
    """
    with sources.opened(store) as source:
        report = sources.read(source.scorer, paths or [], person=user, keep_text=keep_text)
    if as_json:
        output.json(data.ingested(report))
    elif report.outcomes:
        output.say(intake.summary(report))
    # Files that were found but skipped are named above, and stop nothing.
    if not report.outcomes:
        sources.require_logs(report, paths or [])
