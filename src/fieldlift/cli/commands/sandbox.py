import shlex
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Exit

from fieldlift.agent.files import gather
from fieldlift.cli import options, output
from fieldlift.cli.sandboxing import Copy, Sandboxing
from fieldlift.errors import InputError
from fieldlift.report.document import inert
from fieldlift.sandbox import Difference, Result, difference
from fieldlift.sandbox.state import CHANGES

_LISTED = 20


def command(
    words: Annotated[list[str], Argument(metavar="COMMAND", help="Shell text in quotes, after `--`.")],
    sandboxing: Sandboxing,
    given: Copy = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Run one shell command in a new sandbox, and say what it changed. Nothing is kept.

    It exits as the command did. With `--json` it exits with 0, and the document holds the exit code.

    Example: `fieldlift sandbox --copy notes.txt -- 'sort notes.txt > sorted.txt'`
    """
    text = words[0] if len(words) == 1 else shlex.join(words)
    if not text.strip():
        raise InputError("The command is empty. Give one, as in: fieldlift sandbox -- 'echo hello'")
    files = gather(given or [], sandboxing.settings.disk_mb)
    with sandboxing.open() as box:
        box.put(files)
        before = box.snapshot()
        result = box.run(text)
        box.stop()
        changes = difference(before, box.snapshot())
    if as_json:
        output.json(_document(result, changes) | {"backend": box.backend, "unenforced": box.unenforced})
        return
    for stream, printed in ((sys.stdout, result.stdout), (sys.stderr, result.stderr)):
        stream.write(inert(printed).removesuffix("\n") + "\n" if printed and stream.isatty() else printed)
        stream.flush()
    lines = list(_summary(changes))
    if len(lines) > _LISTED:
        lines[_LISTED:] = [f"and {len(lines) - _LISTED:,} more, which --json lists"]
    for line in (*lines, *box.unenforced):
        output.notice(line)
    raise Exit(result.exit_code)


def _document(result: Result, changes: Difference) -> dict[str, object]:
    return {
        "exit_code": result.exit_code,
        "stdout": result.stdout,
        "stderr": result.stderr,
        "timed_out": result.timed_out,
        "blocked": result.blocked is not None,
        "blocked_by": result.blocked,
        "stopped_by": result.stopped_by,
        "truncated": result.truncated,
        "seconds": round(result.seconds, 3),
        "changed_files": changes.changed_files,
        "changes": changes,
    }


def _summary(changes: Difference) -> Iterator[str]:
    for path, why in changes.unread.items():
        yield f"{'unknown':9}{path}: {why}"
    for kind in CHANGES:
        yield from (f"{kind:9}{path}" for path in getattr(changes, kind))
    for table in changes.tables:
        rows = ", ".join(f"{count:,} {kind}" for kind in CHANGES if (count := getattr(table, kind)))
        yield f"{table.change:9}{table.name}" + (f" (rows: {rows})" if rows else "")
