"""OpenCode: its database, an export of one session, or the older folder with one file an object."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldlift.readers.agents.opencode import conversation, database
from fieldlift.readers.agents.opencode.records import Info
from fieldlift.readers.agents.talk import agent_folder, shaped
from fieldlift.readers.base import Entry, Find, Reader, first_record, parse_time
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import mapping

_ID = re.compile(r"(ses|msg|prt)_[\w-]{1,100}")
_MESSAGES = ("../../message/{stem}/*.json", "../message/{stem}/*.json")  # the second is the first layout's


def folders() -> list[Path]:
    """Not the whole data folder, which also holds snapshots and worktrees of any size."""
    root = agent_folder("XDG_DATA_HOME", ".local", "share") / "opencode"
    databases = sorted({root / "opencode.db", *root.glob("opencode*.db")})
    return [*databases, root / "storage" / "session"]


def recognises(record: dict[str, Any]) -> bool:
    if "info" in record and "messages" in record:
        return _kind(mapping(record["info"])) == "ses"
    return {"version", "time"} <= record.keys() if _kind(record) == "ses" else _is_piece(record)


def read(log: Log) -> Iterator[Entry]:
    is_database = log.head().startswith(database.MAGIC)
    for given, messages in database.sessions(log.path) if is_database else _files(log):
        for info in shaped([given], Info, log):
            yield from conversation.events(info, messages, log)


def _kind(record: dict[str, Any]) -> str | None:
    found = _ID.fullmatch(str(record.get("id")))
    return found[1] if found else None


def _is_piece(record: dict[str, Any]) -> bool:
    return _kind(record) in ("msg", "prt") and "sessionID" in record


def _files(log: Log) -> Iterator[database.Stored]:
    for record in log.records(dict[str, Any]):
        if isinstance(messages := record.get("messages"), list):
            yield mapping(record.get("info")), map(_flat, messages)
        elif _kind(record) == "ses":
            yield record, iter(_stored_messages(log, record["id"]))
        elif _is_piece(record):
            raise UnreadableError("a piece of an OpenCode session, which is read through storage/session")
        else:
            log.skip("a record is no OpenCode session")


def _flat(message: object) -> object:
    fields = mapping(message)
    return mapping(fields["info"]) | {"parts": fields.get("parts")} if "info" in fields else message


def _stored_messages(log: Log, session: str) -> list[dict[str, Any]]:
    root = log.path.absolute().parent.parent
    if (root / "message" / session).is_dir():  # the first layout kept everything under storage/session
        messages, parts = root / "message" / session, root / "part" / session
    else:
        messages, parts = root.parent / "message" / session, root.parent / "part"
    if not messages.is_dir():
        raise UnreadableError("an OpenCode session with no messages in the storage/message folder beside it")
    found = [
        message | {"parts": list(_objects(parts / name, log).values())}
        for name, message in _objects(messages, log).items()
    ]
    return sorted(found, key=lambda message: parse_time(mapping(message.get("time")).get("created")) or 0)


def _objects(folder: Path, log: Log) -> dict[str, dict[str, Any]]:
    """The object in each file of a folder, by the file's name."""
    found = {}
    for path in sorted(filter(Path.is_file, folder.glob("*.json"))):
        if (record := first_record(path)) is None:
            log.skip(f"the file {folder.name}/{path.name} is broken")
        else:
            found[path.stem] = record
    return found


def _part_files(log: Path, find: Find) -> Iterator[Path]:
    """The parts of each of a session's messages, in either layout of the storage folder."""
    for pattern in _MESSAGES:
        for message in find(log.parent, pattern.format(stem=glob.escape(log.name.partition(".")[0]))):
            for folder in (message.stem, f"{message.parent.name}/{message.stem}"):
                yield from find(message.parent, f"../../part/{folder}/*.json")


READER = Reader(
    "OpenCode",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens", "cost"),
    recognises,
    knows_head=lambda head: head.startswith(database.MAGIC),
    folders=folders,
    patterns=("*.db", "ses_*.json"),
    side_files=("{stem}.db-wal", "{stem}.db-journal", *_MESSAGES),
    linked_files=_part_files,
)
