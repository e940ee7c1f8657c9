"""How a tool call went, as a reader makes it out from a log's flags and text."""

from dataclasses import dataclass
from typing import Any

from fieldlift.readers.base import status_of
from fieldlift.session import Status, ToolResult


@dataclass
class Report:
    status: Status
    output: str
    exit_code: int | None = None
    seconds: float | None = None
    process: str | None = None  # its id, while it runs

    def event(self, call: str, **stamp: Any) -> ToolResult:
        """`call` is the call's key."""
        return ToolResult(
            **stamp,
            call=call,
            status=self.status,
            exit_code=self.exit_code,
            output=self.output,
            seconds=self.seconds,
        )


def exit_code(value: object) -> int | None:
    """From a number or a string."""
    text = str(value).strip().removesuffix(".0")
    return int(text) if len(text) <= 11 and text.removeprefix("-").isdecimal() else None


def exited(code: object, output: str, seconds: float | None = None) -> Report | None:
    """None unless `code` is an exit code."""
    number = exit_code(code)
    return None if number is None else Report(status_of(number), output, number, seconds)
