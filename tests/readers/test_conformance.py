"""What every reader owes, checked on each log under `samples/*/` and on the smallest real ones."""

import gzip
import json
import random
import shutil
from collections import Counter
from functools import cache
from itertools import islice
from typing import Any

import msgspec
import pytest

from fieldlift.ingest.cleaning import clean
from fieldlift.readers import READERS, Log, UnreadableError, messages, recognised
from fieldlift.session import Check, Event, Header, Prompt, Response, ToolCall, ToolResult, Usage
from tests.conftest import SHARED
from tests.readers.transcripts import SAMPLES, Reading, read


def smallest(folder):
    """Two real logs of a format. A run that goes on in a file of the same stem is no log by itself."""
    found = sorted((file.stat().st_size, file) for file in folder.rglob("*") if file.is_file())
    stems = Counter(file.name.split(".")[0] for _, file in found)
    return [file for size, file in found if size < 300_000 and stems[file.name.split(".")[0]] == 1][:2]


OWN = sorted(SAMPLES.glob("*/*"))
REAL = [file for folder in sorted(SHARED.glob("corpus/*/")) for file in smallest(folder)]
JUNK = [None, -1, 0.5, 1e300, 10**30, True, "", " ", "\0", "<" * 9000, [], [[]], [None], {}, {"a": []}]


def each_of(logs):
    return pytest.mark.parametrize("log", logs, ids=lambda log: f"{log.parent.name}/{log.name[:40]}")


def files(log):
    return sorted(file for file in log.rglob("*") if file.is_file()) if log.is_dir() else [log]


def whole(log):
    """A folder is read file by file, as `ingest` does. The files that only serve another are refused."""
    readings = [read(file) for file in files(log)]
    found = [reading for reading in readings if reading.events] or readings
    return Reading(
        found[0].reader,
        {slot: event for reading in found for slot, event in reading.events.items()},
        [problem for reading in found for problem in reading.problems],
        next(filter(None, (reading.refusal for reading in found)), None),
    )


original = cache(whole)


@pytest.fixture
def copy(log, tmp_path):
    """Under the same names, since a few formats have the model or the task nowhere else."""
    target = tmp_path.joinpath(*log.parts[-4:])
    target.parent.mkdir(parents=True)
    return (shutil.copytree if log.is_dir() else shutil.copyfile)(log, target)


def is_text(data):
    return b"\0" not in data[:512]


def values(data):
    """The JSON values of a file, if that is what it holds: one document, or one a line."""
    for pieces in ([data], data.splitlines()):
        try:
            return [json.loads(piece) for piece in pieces if piece.strip()]
        except ValueError:
            continue
    return []


def dumped(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records).encode()


def claimants(file):
    log = Log(file)
    if known := [reader for reader in READERS if reader.knows_head(log.head())]:
        return known
    try:
        records = list(islice(log.records(dict[str, Any]), 200))
    except UnreadableError:
        return []
    return [reader for reader in READERS if any(map(reader.knows_record, records))]


def assert_storable(reading):
    events = [clean(event) for event in reading.events.values()]
    msgspec.json.decode(msgspec.json.encode(events), type=list[Event])
    assert all(isinstance(id, str) and id for id, _ in reading.events)


@each_of(OWN + REAL)
def test_a_log_is_read_whole_and_alike_each_time(log):
    assert original(log).events
    assert not original(log).losses
    assert whole(log) == original(log)
    assert_storable(original(log))


@each_of(OWN + REAL)
def test_each_result_has_its_call(log):
    events = original(log).events
    calls = {slot for slot, event in events.items() if isinstance(event, ToolCall)}
    assert {(id, event.call) for (id, _), event in events.items() if isinstance(event, ToolResult)} <= calls


@each_of(OWN + REAL)
def test_only_one_reader_claims_it(log):
    """Many formats have plain API messages inside, so their reader is asked last and may claim them too."""
    for file in files(log):
        claiming = claimants(file)
        particular = [reader.name for reader in claiming if reader not in messages.READERS]
        assert len(particular or claiming) <= 1
        assert not particular or particular == [recognised(file, READERS).name]


@each_of(OWN + REAL)
def test_a_copy_under_another_name_counts_once(log, copy):
    assert whole(copy.rename(copy.with_name("renamed.txt"))).events.keys() == original(log).events.keys()


SAVED = {
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "UTF-16": lambda data: data.decode().encode("utf-16"),
    "gzip": gzip.compress,
    "pretty": lambda data: dumped(values(data), indent=2) or data,
    "compact": lambda data: dumped(values(data), separators=(",", ":"), ensure_ascii=False) or data,
}


@each_of([log for log in OWN + REAL if all(is_text(file.read_bytes()) for file in files(log))])
def test_the_way_that_it_was_saved_changes_nothing(log, copy):
    for way, saved in SAVED.items():
        for source, target in zip(files(log), files(copy), strict=True):
            target.write_bytes(saved(source.read_bytes()))
        reading = whole(copy)
        assert (way, reading.losses, reading.events) == (way, [], original(log).events)


@each_of(OWN)
def test_sessions_that_say_the_same_things_share_no_event(log, copy):
    """A shared key would make one a fork of the other, and its work would not be counted."""
    ids = sorted({id for id, _ in original(log).events})
    for file in files(copy):
        data = file.read_bytes()
        for id in ids if is_text(data) else ():
            data = data.replace(id.encode(), f"{id}9".encode())
        file.write_bytes(data)
    others = {key for id, key in whole(copy).events if id not in ids}
    assert not others & {key for _, key in original(log).events}
    assert max(Counter(key for _, key in original(log).events).values()) == 1


@each_of([log for log in OWN + REAL if log.is_file()])
def test_a_cut_file_gives_some_of_its_events_and_says_what_was_lost(log, copy):
    data, chance = log.read_bytes(), random.Random(0)
    is_prose = is_text(data) and not values(data)
    for _ in range(12 if log in OWN else 3):
        cut = data[: chance.randrange(1, len(data.rstrip()))]
        # Nothing marks the end of a line of prose, and a writer adds whole lines.
        copy.write_bytes(cut := cut[: cut.rfind(b"\n") + 1] if is_prose else cut)
        reading = whole(copy)
        assert reading.events.keys() <= original(log).events.keys(), len(cut)
        assert reading.losses or is_prose or values(cut) or reading == original(log), len(cut)


@each_of([log for log in OWN if log.is_file() and len(values(log.read_bytes())) > 1])
def test_a_broken_line_is_never_passed_over_in_silence(log, copy):
    lines = log.read_bytes().splitlines(keepends=True)
    for place, line in enumerate(lines):
        copy.write_bytes(b"".join([*lines[:place], line[: len(line) // 2], b"\n", *lines[place + 1 :]]))
        assert whole(copy).losses, place


def commands(reading):
    return {event.command for event in reading.events.values() if isinstance(event, ToolCall)}


@each_of([log for log in OWN if log.is_file() and len(values(log.read_bytes())) > 1])
def test_lines_out_of_order_lose_no_command_in_silence(log, copy):
    for seed in range(10):
        first, *rest = values(log.read_bytes())
        random.Random(seed).shuffle(rest)
        copy.write_bytes(dumped([first, *rest]))
        assert_storable(reading := whole(copy))
        assert reading.losses or commands(reading) >= commands(original(log)), seed


def places(value):
    """Each container inside a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def mutated(data, chance):
    if (records := values(data)) and chance.random() < 0.85:
        holder, key = chance.choice(places(records))
        if chance.random() < 0.15:
            del holder[key]
        else:
            holder[key] = chance.choice(JUNK)
        return dumped(records)
    start, end = sorted(chance.sample(range(len(data)), 2))
    end = min(end, start + 200)
    middle = chance.choice([b"", data[start:end] * 2, chance.randbytes(end - start), data[start:end][::-1]])
    return data[:start] + middle + data[end:]


@each_of(OWN)
def test_no_damage_crashes_a_reader(log, copy):
    for seed in range(100):
        chance = random.Random(seed)
        file = chance.choice(files(copy))
        sound = file.read_bytes()
        file.write_bytes(mutated(sound, chance))
        assert_storable(whole(copy))
        file.write_bytes(sound)


TOLD = {
    "models": lambda event: isinstance(event, Header | Response | ToolCall | Usage) and event.model,
    "times": lambda event: event.time,
    "people's replies": lambda event: isinstance(event, Prompt) and event.kind == "typed",
    "exit codes": lambda event: isinstance(event, ToolResult) and event.exit_code is not None,
    "tokens": lambda event: isinstance(event, Usage) and event.output,
    "cost": lambda event: isinstance(event, Usage) and event.cost,
    "rewards": lambda event: isinstance(event, Check),
}


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: reader.name)
def test_each_reader_has_samples_that_show_what_it_claims_to_tell(reader):
    events = [e for log in OWN if original(log).reader == reader.name for e in original(log).events.values()]
    assert events, "add a small log of this format under tests/readers/samples"
    assert [fact for fact in reader.tells if not any(map(TOLD[fact], events))] == []
