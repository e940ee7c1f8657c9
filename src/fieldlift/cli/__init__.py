"""The command line. Each module in `commands` parses, calls the library and prints."""

import sys
from collections.abc import Sequence

from fieldlift import runtime
from fieldlift.errors import InputError

__all__ = ["main"]


def main(args: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit code."""
    words = list(sys.argv[1:] if args is None else args)
    # The usual launch stands before every session, so it does not wait for the option parser to load.
    match words:
        case ["launch", name, "--", *command] if not name.startswith("-"):
            return _launch(name, command, None)
        case ["launch", name, "--store", store, "--", *command] if not name.startswith("-"):
            return _launch(name, command, store)
    runtime.collect_garbage_rarely()
    from fieldlift.cli import first_run

    if args is None:  # this process is ours, so it may fork
        first_run.start_workers_if_due(words)
    from fieldlift.cli import app

    return app.run(words)


def _launch(name: str, command: list[str], store: str | None) -> int:
    from fieldlift.launcher.running import exit_like, launch

    try:
        return exit_like(launch(name, command, store)[0])
    except InputError as error:
        from fieldlift.cli import output

        output.error(str(error))
        return 2
