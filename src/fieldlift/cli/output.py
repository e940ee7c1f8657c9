"""Results go to standard output; progress, notices and errors to standard error."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from fieldlift.errors import InputError
from fieldlift.report import terminal
from fieldlift.report.document import Section, inert

_PATIENCE = 5  # seconds between lines of progress, where there is no terminal to draw a bar on


def tolerate_any_encoding() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def draw(sections: Iterable[Section]) -> None:
    terminal.draw(console(), sections)


def say(text: str) -> None:
    draw([Section("", [text])])


def json(document: object, indent: int = 2) -> None:
    """Always UTF-8, whatever the terminal's encoding."""
    encoded = msgspec.json.encode(document)
    text = (msgspec.json.format(encoded, indent=indent) if indent else encoded).decode()
    # JSON leaves some control characters as they are, and a terminal would obey them.
    sys.stdout.buffer.write(inert(text, lambda found: f"\\u{ord(found[0]):04x}").encode() + b"\n")


def notice(text: str, style: str = "dim") -> None:
    """Never wrapped, since it often holds a path."""
    console(stderr=True).print(Text(inert(text), style), soft_wrap=True)


def warning(text: str) -> None:
    notice(text, "yellow")


def error(text: str) -> None:
    notice(f"Error: {text}", "red")


def write_page(path: Path, text: str) -> None:
    """Replaces only another page: `--html logs/*.jsonl` is an easy slip, and would destroy a log."""
    try:
        if path.is_file():
            with path.open("rb") as old:
                if old.read(1024).strip()[:1] not in (b"", b"<"):
                    raise InputError(
                        f"{path} exists and is no HTML page, so it was left alone. Name another file."
                    )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as problem:
        raise InputError(f"{path} cannot be written: {problem.strerror}. Name another file.") from None


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    screen = console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=screen, transient=True, redirect_stdout=False)
    tasks: dict[str, TaskID] = {}
    spoke = screen.get_time()

    def report(what: str, done: int, total: int) -> None:
        nonlocal spoke
        if screen.is_terminal:
            bar.start()
            if what not in tasks:
                for finished in tasks.values():
                    bar.update(finished, visible=False)
                tasks[what] = bar.add_task(what)
            bar.update(tasks[what], completed=done, total=total or None, visible=True)
        elif total and screen.get_time() - spoke > _PATIENCE:
            spoke = screen.get_time()
            notice(f"{what}: {done / total:.0%}")

    try:
        yield report
    finally:
        if tasks:
            bar.stop()
