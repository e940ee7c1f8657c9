from typing import Annotated

import typer
from typer import Argument

from fieldlift import locations
from fieldlift.cli import options, output, sources
from fieldlift.config import load_config, store_in_use
from fieldlift.errors import InputError
from fieldlift.launcher import joins
from fieldlift.report import words
from fieldlift.store import copying
from fieldlift.store.database import exists

app = typer.Typer(no_args_is_help=True, help="Back up the store, or move it between SQLite and PostgreSQL.")


@app.command()
def copy(
    places: Annotated[
        list[str],
        Argument(
            metavar="[SOURCE] TARGET",
            help="Each a SQLite file or a PostgreSQL URL. The source is your store unless you name one.",
        ),
    ],
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Copy the whole store into a new file or an empty database. Servers may keep running.

    Example: `fieldlift store copy backup.db`
    """
    *named, target = places
    if len(named) + bool(store) > 1 or not all(places):
        raise InputError("Name one target, and one source at most: `fieldlift store copy [SOURCE] TARGET`.")
    origin = store_in_use(named[0] if named else store, load_config())
    if not exists(origin):
        raise InputError(f"There is no store at {locations.shown(origin)} to copy. Check the name.")
    with sources.opened(origin) as source, output.progress() as progress:
        if joins.outbox(source.scorer).notes():  # draws that wait beside the store would be left behind
            joins.join(source.scorer)
        tables = copying.copy(source.scorer.store, target, progress)
    names = {"source": locations.shown(origin), "target": locations.shown(target)}
    if as_json:
        output.json(names | {"sessions": tables["scorecards"], "tables": tables})
    else:
        sessions, rows = (
            words.count(tables["scorecards"], "session"),
            words.count(sum(tables.values()), "row"),
        )
        output.say(f"Copied {sessions} to {names['target']}")
        output.say(f"Every table's count matches: {rows} in all.")
