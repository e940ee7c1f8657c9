"""The parser. It imports only the command that was asked for, so that each starts quickly."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.main import get_command

from fieldlift import runtime
from fieldlift.cli import options, output
from fieldlift.errors import FieldliftError

COMMANDS = {
    "Rank models": ("board", "compare", "evidence", "failures", "plan", "demo"),
    "Get the answer": ("experiment", "launch", "serve", "monitor"),
    "Try a model first": ("run", "eval", "stress", "sandbox", "worker"),
    "Sessions": ("ingest", "sessions", "show", "export", "forget", "store", "doctor"),
    "Labels": ("review", "relabel", "label"),
    "Learn from mistakes": ("flywheel",),
    "Your own tables": ("estimate", "votes"),
}
_PANELS = {name: panel for panel, names in COMMANDS.items() for name in names}
_HELP = ["-h", "--help"]


def run(args: list[str]) -> int:
    output.tolerate_any_encoding()
    if "launch" not in args:  # whose agent gets the environment as it is
        runtime.keep_numpy_to_one_thread()
    if sys.stdin is None:  # closed by the caller; the next file to be opened would take its number
        sys.stdin = Path(os.devnull).open()  # noqa: SIM115
        os.set_inheritable(sys.stdin.fileno(), True)
    try:
        typed = args or _being_completed()
        parser = get_command(build(typed[:1] if typed and typed[0] in _PANELS else _PANELS))
        _show_flags_bare(parser)
        parser(args, prog_name="fieldlift")
    except FieldliftError as error:
        output.error(str(error))
        return 2
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _show_flags_bare(command: Any) -> None:
    """Typer's help has `--json <bool>`, as if it took a value."""
    for option in command.get_params(typer.Context(command, help_option_names=_HELP)):
        if getattr(option, "is_flag", False):
            option.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _show_flags_bare(inner)


def _being_completed() -> list[str]:
    """The words that a shell wants completed, after the program's name."""
    if "_FIELDLIFT_COMPLETE" not in os.environ:
        return []
    return os.environ.get("COMP_WORDS", os.environ.get("_TYPER_COMPLETE_ARGS", "")).split()[1:]


def build(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        pretty_exceptions_enable=False,  # they would print local variables, which hold people's text
        rich_markup_mode="markdown",
        context_settings={"help_option_names": _HELP},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in names:
        module = import_module(f"fieldlift.cli.commands.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name, rich_help_panel=_PANELS[name])
        else:
            app.command(name, rich_help_panel=_PANELS[name])(options.ungrouped(module.command))
    return app


def _root(
    context: typer.Context,
    store: options.Store = None,
    as_json: options.Json = False,
    keep_text: options.KeepText = None,
    html: options.Html = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Which model really works best as your agent, from your own agent logs.

    With no command, it reads your agents' logs and ranks the models in them.

    Example: `fieldlift --html board.html`
    """
    if version:
        from importlib import metadata

        print(f"fieldlift {metadata.version('fieldlift')}")
        raise typer.Exit
    if name := context.invoked_subcommand:
        own = {"store": store, "as_json": as_json, "keep_text": keep_text, "html": html}
        given = {option: value for option, value in own.items() if value is not None}
        # They go on to the command, and in a group such as `experiment` to each of its own.
        command = getattr(context.command, "commands", {})[name]
        context.default_map = {name: given | dict.fromkeys(getattr(command, "commands", ()), given)}
    else:
        from fieldlift.cli.commands.board import read_and_rank

        read_and_rank(store, keep_text, html, as_json=as_json)
