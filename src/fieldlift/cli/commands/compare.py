from typing import Annotated

from typer import Argument

from fieldlift.cli import options, output, sources
from fieldlift.cli.selection import Method, Selection
from fieldlift.errors import InputError
from fieldlift.report.comparison import Comparison


def command(
    selection: Selection,
    method: Method,
    a: Annotated[str, Argument(metavar="A", help="A model, in any spelling.")],
    b: Annotated[str | None, Argument(metavar="[B]", help="Another. By default, A's predecessor.")] = None,
    paths: options.Paths = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Compare two models, signal by signal.

    Example: `fieldlift compare claude-opus-4-6 gpt-5.4`
    """
    request = method.request(selection)
    if len(request.by) > 1:
        raise InputError("A and B are two values of one component. Give --by once.")
    with sources.source(store, paths) as source:
        comparison = Comparison(source.boards(request)[0], a, b)
    if as_json:
        output.json(comparison.json())
    else:
        output.draw(comparison.sections())
