"""What `fieldlift doctor` says."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, get_args

from fieldlift.ingest import KEEP_TEXT
from fieldlift.ingest.checkup import Format
from fieldlift.readers.base import Fact
from fieldlift.report import words
from fieldlift.report.document import Block, Bullets, Note, Section, Table
from fieldlift.store.survey import Survey

_FACTS: tuple[str, ...] = get_args(Fact)
_SHOWN = 5


@dataclass(frozen=True)
class Part:
    """Something optional, which some commands need."""

    name: str
    purpose: str
    ready: bool
    remedy: str


def document(formats: Sequence[Format], store: Survey, parts: Sequence[Part]) -> dict[str, Any]:
    return {
        "formats": [
            {
                "name": format.name,
                "tells": format.tells,
                "cannot_tell": _untold(format),
                "folders": format.folders,
                "logs": format.logs,
                "checked": format.checked,
                "unknown_records": dict(format.unknown),
                "skipped_lines": format.skipped_lines,
                "skipped_files": [{"path": path, "reason": why} for path, why in format.refused.items()],
            }
            for format in formats
        ],
        "store": {name: getattr(store, name) for name in ("path", "state", "fault", "bytes", "sessions")},
        "optional": [asdict(part) for part in parts],
    }


def sections(formats: Sequence[Format], store: Survey, parts: Sequence[Part]) -> list[Section]:
    gaps = [(format.name, ", ".join(_untold(format)) or words.NONE) for format in formats]
    ready = [(part.name, part.purpose, "ready" if part.ready else part.remedy) for part in parts]
    return [
        Section("Agents' logs on this machine", list(_logs(formats))),
        Section("Records that were not understood", list(_faults(formats))),
        Section(
            "Formats",
            [
                Table(("Format", "Cannot tell"), gaps, words=(0, 1)),
                Note(f"Otherwise each tells {words.listed(_FACTS, len(_FACTS))}."),
                Note("Where a log holds more than its format usually does, that is read too."),
                Note("Where a log has tokens but no cost, the cost comes from list prices."),
            ],
        ),
        Section("The store", [_store(store)]),
        Section("Optional parts", [Table(("Part", "For", "State"), ready, words=(0, 1, 2))]),
    ]


def _untold(format: Format) -> list[str]:
    return [fact for fact in _FACTS if fact not in format.tells]


def _logs(formats: Sequence[Format]) -> Iterator[Block]:
    rows = [
        (format.name, f"{format.logs:,}", ", ".join(_short(f) for f in format.folders if Path(f).exists()))
        for format in formats
        if format.logs
    ]
    yield Table(("Agent", "Logs", "In"), rows, words=(0, 2)) if rows else "None was found."
    if absent := [format.name for format in formats if format.folders and not format.logs]:
        yield Note(
            f"No logs of {words.listed(absent, len(absent))} are in the usual folders, which `--json` lists. "
            "`fieldlift ingest PATH` reads logs from anywhere."
        )


def _faults(formats: Sequence[Format]) -> Iterator[Block]:
    items = []
    for format in formats:
        if format.unknown:
            kinds = [f"'{kind}' ({count:,})" for kind, count in format.unknown.most_common()]
            items.append(f"{format.name}: records of an unknown type, {words.listed(kinds)}")
        if format.skipped_lines:
            items.append(f"{format.name}: {words.count(format.skipped_lines, 'line')} broken or misshapen")
        items += [f"{_short(path)}: {why}" for path, why in list(format.refused.items())[:_SHOWN]]
    checked = sum(format.checked for format in formats)
    newest = f"the {words.count(checked, 'newest log')} and " * bool(checked)
    yield Bullets(items) if items else f"None, in {newest}the logs already ingested."
    if any(format.unknown for format in formats):
        yield Note("An unknown type is a sign that a format changed. Upgrade fieldlift, then ingest again.")


def _store(store: Survey) -> str:
    path = _short(store.path)
    if store.state == "absent":
        return f"There is none yet at {path}. `fieldlift ingest` makes it."
    if store.state == "newer":
        return f"{path} was written by a newer fieldlift. Upgrade fieldlift to open it."
    if store.state == "unusable":
        return str(store.fault)
    text = "without their text" if store.settings.get(KEEP_TEXT) == "no" else "with their text"
    return (
        f"{path} holds {words.count(store.sessions, 'session')}, {text}, in {store.bytes / 1e6:,.1f} MB."
        + " The next command brings it to today's format." * (store.state == "older")
        + f" The next command scores {store.unscored:,} that changed." * bool(store.unscored)
    )


def _short(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path
