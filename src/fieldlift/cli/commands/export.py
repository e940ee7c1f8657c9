from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fieldlift import locations
from fieldlift.cli import options, output, sources
from fieldlift.cli.selection import Selection
from fieldlift.config import load_config, store_in_use
from fieldlift.errors import InputError
from fieldlift.ingest import buckets
from fieldlift.report import words
from fieldlift.store.database import exists


def command(
    selection: Selection,
    destination: Annotated[
        Path, Argument(metavar="DESTINATION", readable=False, help="A folder, or s3://BUCKET/PREFIX.")
    ],
    real_names: Annotated[
        bool, Option("--real-names", help="Name people and projects, instead of using pseudonyms.")
    ] = False,
    no_text: Annotated[bool, Option("--no-text", help="Leave out messages, commands and output.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Write sessions, turns and shell calls as redacted Parquet. It replaces the last export there.

    Example: `fieldlift export s3://warehouse/agents --since 90d`
    """
    from fieldlift.warehouse import destinations
    from fieldlift.warehouse.export import export
    from fieldlift.warehouse.veil import Veil

    filters, to = selection.filters, destinations.at(destination)
    # A mistyped name must not replace an export with nothing.
    if not exists(location := store_in_use(store, load_config())):
        raise InputError(
            f"There is no store at {locations.shown(location)}, so nothing was written. "
            "Check the name, or make one with `fieldlift ingest`."
        )
    veil = Veil(real_names=real_names, with_text=not no_text)
    with sources.source(store) as source, output.progress() as progress:
        written = export(source.scorer, source.cohort(filters).cards, to, veil, progress)
    place = str(buckets.restored(destination))
    if as_json:
        output.json({"destination": place, **asdict(written)})
    else:
        counts = [words.count(rows, table[:-1].replace("_", " ")) for table, rows in written.rows.items()]
        output.say(f"Wrote {words.listed(counts)} to {place}.")
    if not written.rows["sessions"]:
        output.warning(f"The tables are empty. {words.NO_SESSIONS}")
