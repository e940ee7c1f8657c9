"""The command line. Each module in `commands` parses, calls the library and prints."""

from fieldlift.cli.app import main

__all__ = ["main"]
