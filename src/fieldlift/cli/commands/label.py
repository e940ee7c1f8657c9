import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from fieldlift.cli import options, output
from fieldlift.ingest import rows

app = typer.Typer(no_args_is_help=True, help="Label turns or shell calls of your own, with no store.")

File = Annotated[
    Path, typer.Argument(metavar="FILE", readable=False, help="JSON Lines, or - for standard input.")
]


@app.command()
def turns(file: File, store: options.Store = None, as_json: options.Json = False) -> None:
    """Read `{text, context}` on each line, and print `{labels}` for each.

    Example: `fieldlift label turns turns.jsonl`
    """
    _answer(file, rows.label_turns)


@app.command()
def shell(file: File, store: options.Store = None, as_json: options.Json = False) -> None:
    """Read `{command, exit_code, output}` on each line, and print `{verdict, cause}` for each.

    An `exit_code` of null means a call that its harness flagged as an error without giving a code.

    Example: `fieldlift label shell calls.jsonl`
    """
    _answer(file, rows.label_shell)


def _answer(file: Path, label: Callable[[Path], Iterator[dict[str, Any]]]) -> None:
    with _on_disk(file) as path:
        for row in label(path):
            output.json(row, indent=0)
            if "error" in row:
                output.warning(f"{file}, {row['error']}")


@contextmanager
def _on_disk(file: Path) -> Iterator[Path]:
    """Standard input and pipes are copied to a file, which is what the reader takes."""
    if str(file) != "-" and (file.is_file() or not file.exists() or file.is_dir()):
        yield file
        return
    with TemporaryDirectory(prefix="fieldlift-") as folder:
        source = nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb")
        with source as stream, Path(folder, "rows").open("wb") as copy:
            copyfileobj(stream, copy)
        yield Path(copy.name)
