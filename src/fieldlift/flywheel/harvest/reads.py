"""Recovers a file from a call that showed all of it."""

import re

from fieldlift.flywheel import deeds
from fieldlift.session import ToolCall

_SHOWS = re.compile(r"""(?:cat(?: -n)?|nl -ba|sed -n ['"]1,(\d{1,6})p['"]) +["']?([\w./][\w./-]*)["']?""")
_READERS = ("read", "read_file", "read_files", "readfile")
_LIMITS = ("limit", "end_line")
_RANGES = {"offset", "start_line", *_LIMITS}
_NUMBERED = re.compile(r"^ *(\d{1,6})(?:→|\t|[:|] ?|$)(.*)", re.M)
_OPENING_TAGS = re.compile(r"\A(?:<file>|<path>.*\n<type>file</type>\n<content>)\n?")  # OpenCode's
_NO_FILE = ("<path>", "<file>", "<system-reminder>")  # with no lines after it: a folder, or the tool's remark


def by_command(command: str, output: str) -> tuple[str, str] | None:
    """The path and text of the file, if this command prints one whole and nothing else."""
    if not (found := _SHOWS.fullmatch(command)):
        return None
    limit, path = found.groups()
    if limit and output.count("\n") + 1 >= int(limit):
        return None
    lines = _numbered_lines(output) if command.startswith(("nl", "cat -n")) else None
    return path, "\n".join(lines) if lines else output


def by_tool(call: ToolCall, output: str) -> tuple[str, str] | None:
    """The path and text of the file, if this call of a reading tool gave all of it."""
    path = deeds.path_of(call)
    if not path or call.name.lower() not in _READERS:
        return None
    lines = _numbered_lines(_OPENING_TAGS.sub("", output))
    if not lines:
        is_plain = _RANGES.isdisjoint(call.arguments) and not output.startswith(_NO_FILE)
        return (path, output) if is_plain else None
    # The lines count from 1, so they are the whole file unless a limit ended them.
    limits = [call.arguments[name] for name in _LIMITS if call.arguments.get(name) is not None]
    is_whole = all(isinstance(limit, int) and len(lines) < limit for limit in limits)
    return (path, "\n".join(lines)) if is_whole else None


def _numbered_lines(output: str) -> list[str] | None:
    """The lines without their numbers, if those count from 1 on the very first line."""
    found = _NUMBERED.findall(output) if _NUMBERED.match(output) else []
    counts_up = [int(number) for number, _ in found] == list(range(1, len(found) + 1))
    return [line for _, line in found] if found and counts_up else None
