"""Single keys from the terminal, or characters from a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


@contextmanager
def keyboard() -> Iterator[Callable[[], str]]:
    """Gives a function that waits for a key. At the end of the input it returns nothing."""
    if not sys.stdin.isatty():
        yield lambda: sys.stdin.read(1)
    elif sys.platform == "win32":
        yield typer.getchar
    else:
        import termios
        import tty

        # Switching modes for each key, as `getchar` does, would drop those of a quick typist.
        usual = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield lambda: sys.stdin.read(1).replace("\x04", "")
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)
