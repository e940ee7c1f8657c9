"""OpenHands: a list of events, a folder with one file an event, or an evaluation's `output.jsonl`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldlift.readers.base import PART_OF, Entry, Reader, parse_time, text_of
from fieldlift.readers.benchmarks.openhands import classic, sdk
from fieldlift.readers.benchmarks.openhands.terminal import FAKE_REPLY
from fieldlift.readers.benchmarks.run import VERDICTS, Run, Verdicts, run_id, side_file
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.fields import at, first, name_in
from fieldlift.readers.messages.items import Json, Tokens, mapping, objects, string

_EVENT_FILE = re.compile(r"(?:event-)?(\d{1,9})(?:-[\w-]+)?\.json")
_STATE = "base_state.json"
_SAID = ("message", "args", "llm_message")


def recognises(record: Json) -> bool:
    is_state = "llm" in mapping(record.get("agent"))
    return is_state or _is_event(record) or _is_evaluation(record)


def read(log: Log) -> Iterator[Entry]:
    if folder := _conversation(log.path.absolute()):
        yield from _from_folder(folder, log)
        return
    verdicts, lists = Verdicts(log), defaultdict[int, list[Json]](list)
    for record in log.records(dict[str, Any]):
        if _is_evaluation(record):
            yield from _run(log, _history(record), record, verdicts)
        elif _is_event(record) or "kind" in record:
            lists[log.arrays].append(record)
        else:
            log.skip("a record is not an OpenHands event")
    for events in lists.values():
        yield from _run(log, events, {}, verdicts)


def _is_event(record: Json) -> bool:
    return classic.is_event(record) or sdk.is_event(record)


def _is_evaluation(record: Json) -> bool:
    is_marked = "instance_id" in record and not record.keys().isdisjoint(("test_result", "metadata"))
    return "history" in record and (is_marked or any(map(_is_event, _history(record)[:1])))


def _history(record: Json) -> list[Json]:
    """Early versions keep each action in a pair with its observation."""
    listed = record["history"] if isinstance(record["history"], list) else []
    return [event for each in listed for event in objects(each if isinstance(each, list) else [each])]


def _conversation(path: Path) -> Path | None:
    """The folder of the conversation whose state or event a file is, if it is either."""
    if path.name == _STATE:
        return path.parent
    return path.parent.parent if path.parent.name == "events" and _EVENT_FILE.fullmatch(path.name) else None


def _event_files(folder: Path) -> list[Path]:
    names = ((_EVENT_FILE.fullmatch(file.name), file) for file in folder.glob("events/*.json"))
    return [file for _, file in sorted((int(named[1]), file) for named, file in names if named)]


def _skip_reason(path: Path) -> str | None:
    """One file stands for a conversation: its state if it has one, else its first event."""
    if not (folder := _conversation(path.absolute())):
        return None
    # The usual names are tried first, which saves listing the folder for each of its files.
    usual = [file for file in (folder / _STATE, folder / "events" / "0.json") if file.is_file()]
    main = next(iter(usual or _event_files(folder)), path).name
    return (
        None if path.name == main else f"{PART_OF} an OpenHands conversation, which is read from its {main}"
    )


def _from_folder(folder: Path, log: Log) -> list[Entry]:
    if not (files := _event_files(folder)):
        raise UnreadableError("the state of an OpenHands conversation, without its events folder")
    events = [event for file in files if (event := side_file(file, log))]
    return _run(log, events, side_file(folder / _STATE, log), None)


def _run(log: Log, events: list[Json], about: Json, verdicts: Verdicts | None) -> list[Entry]:
    """`about` is an evaluation's record, a conversation's state, or empty."""
    is_sdk = any("kind" in event for event in events[:1])
    task = name_in(about, ("instance_id",))
    asked = (
        string(at(about, "metadata", "llm_config", "model") or at(about, "metadata", "llm", "model")) or None
    )
    model = (sdk.model_in(events, about) if is_sdk else classic.model_in(events)) or asked
    opening = [
        (name_in(event, ("id",)), parse_time(event.get("timestamp")), first(event, _SAID))
        for event in events[:1]
    ]
    identity = opening or (at(about, "metadata", "start_time"), about.get("error"), about.get("attempt"))
    run = Run(log, run_id(task, task, asked, identity), model)
    said = (at(each, "args", "content") or at(each, "llm_message", "content") for each in events)
    is_faked = any(text_of(text).startswith(FAKE_REPLY) for text in said)
    run.advance(events[0].get("timestamp") if events else None)
    folder = string(at(about, "workspace", "working_dir")) or None
    population = "benchmark" if task or is_faked or "history" in about else "interactive"
    run.facts(harness="openhands", population=population, task=task, model=model, folder=folder)
    metrics = mapping(about.get("metrics"))
    total = sdk.tell(run, events, about) if is_sdk else classic.tell(run, events, metrics)
    if task and verdicts:
        stated = (
            at(about, "report", "resolved"),
            at(about, "test_result", "report", "resolved"),
            at(about, "test_result", "result"),
        )
        run.reward(next((each for each in stated if isinstance(each, bool)), verdicts.of(task)))
    return run.finish(classic.totals_in(metrics) if total == Tokens() else total)


READER = Reader(
    "OpenHands",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens", "cost", "rewards"),
    recognises,
    folders=lambda: [Path.home() / ".openhands" / name for name in ("conversations", "sessions")],
    patterns=(_STATE, "0.json"),
    side_files=(*VERDICTS, "events/*.json", "../events/*.json", f"../{_STATE}"),
    skip_reason=_skip_reason,
)
