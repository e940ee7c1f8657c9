from typing import Annotated

from msgspec import to_builtins
from typer import Option

from fieldlift.cli import options, output
from fieldlift.report import tables
from fieldlift.tables.votes import rate_votes


def command(
    table: options.TableFile,
    a: Annotated[str, Option("--a", metavar="COLUMN", help="The first model.")] = "model_a",
    b: Annotated[str, Option("--b", metavar="COLUMN", help="The second model.")] = "model_b",
    winner: Annotated[
        str, Option("--winner", metavar="COLUMN", help="model_a, model_b, tie or a model's name.")
    ] = "winner",
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Rate models from pairwise votes (Bradley-Terry).

    Example: `fieldlift votes battles.csv`
    """
    found = rate_votes(table, a=a, b=b, winner=winner)
    if as_json:
        output.json(to_builtins(found))
    else:
        output.draw(tables.ratings(found))
