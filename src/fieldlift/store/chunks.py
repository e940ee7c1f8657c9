"""Events as stored bytes, and which of two copies of an event is the one to keep."""

import struct
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec
import sqlalchemy as sa
import zstandard
from msgspec.structs import replace

from fieldlift.errors import StoreError
from fieldlift.session import Event, Header, ToolCall, Usage
from fieldlift.store import schema
from fieldlift.store.database import insert, key_ref, select_in

Transcript = dict[str, Event]  # by key

_LEVEL = 1  # of compression
_HAS_TEXT, _IS_ORIGINAL = 1 << 61, 1 << 60  # the highest bits of a rank
_encode = msgspec.json.Encoder(order="deterministic").encode
_decode = msgspec.json.Decoder(list[Event]).decode


def _version(event: Event, encoded: bytes) -> int:
    """The greatest wins, so that the result does not depend on which copy came first.

    In order: it has its text, it is no copy, it counts more tokens, it came from a longer log, and at last by
    its bytes. An event that was stamped on arrival gets a later time whenever it is sent again, so there the
    earliest wins.
    """
    rank = (0 if event.label else _HAS_TEXT) + (0 if event.copied else _IS_ORIGINAL)
    if event.via != "file":
        earliness = 2**44 - 1 - int((event.time or 0) * 1000)
        return rank | earliness << 16 | 2**16 - 1 - min(event.seq, 2**16 - 1)
    if type(event) is Usage:
        rank |= (event.output if event.output < 2**20 else 2**20 - 1) << 40
    return rank | (event.seq if event.seq < 2**24 else 2**24 - 1) << 16 | zlib.crc32(encoded) >> 16


def _beats(event: Event, rival: Event) -> bool:
    lead = _version(event, b"") - _version(rival, b"")  # mostly there is no need to encode them
    return (lead or _version(event, _encode(event)) - _version(rival, _encode(rival))) > 0


def best(events: Iterable[Event]) -> list[Event]:
    """The best copy of each event, as unpacking it would give it back."""
    found: Transcript = {}
    for event in events:
        if event.key not in found or _beats(event, found[event.key]):
            found[event.key] = event
    # Storing puts a header's names in order, and a scorecard shows them so.
    return [_decode(_encode([e]))[0] if type(e) is Header else e for e in found.values()]


def pack(events: Sequence[Event]) -> tuple[bytes, dict[int, int]]:
    """A chunk with these events, each of another key, and their versions by the events' refs."""
    encoded = list(map(_encode, events))
    # As `key_ref` of each, all at once
    refs = struct.unpack(f">{len(events)}q", bytes.fromhex("".join([event.key for event in events])))
    versions = dict(zip(refs, map(_version, events, encoded), strict=True))
    return _compress(b"[%b]" % b",".join(encoded)), versions


def only(chunk: bytes, refs: Collection[int]) -> bytes:
    """The chunk with just these of its events."""
    return _compress(_encode([event for event in _unpack(chunk) if key_ref(event.key) in refs]))


@dataclass(frozen=True)
class Packed:
    """A transcript as it is stored. It is unpacked on first use."""

    chunks: Sequence[bytes]

    @cached_property
    def events(self) -> Transcript:
        # Only a greater version is ever appended, so the last copy is the one to keep.
        return {event.key: event for chunk in self.chunks for event in _unpack(chunk)}

    @cached_property
    def lean(self) -> Transcript:
        """Without the tools' arguments, which take a third of the memory and which no signal reads."""
        return {
            event.key: replace(event, arguments=None) if type(event) is ToolCall else event
            for chunk in self.chunks
            for event in _unpack(chunk)
        }


def add(db: sa.Connection, chunks: Mapping[int, bytes]) -> None:
    insert(db, schema.chunks, [{"session": session, "data": data} for session, data in chunks.items()])


def write(db: sa.Connection, events: Mapping[int, Sequence[Event]]) -> None:
    add(db, {session: _compress(_encode(new)) for session, new in events.items() if new})


def fetch(db: sa.Connection, sessions: Collection[int]) -> dict[int, Packed]:
    table = schema.chunks
    query = sa.select(table.c.session, table.c.data).order_by(table.c.number)
    found: dict[int, list[bytes]] = {session: [] for session in sessions}
    for session, data in select_in(db, query, table.c.session, found):
        found[session].append(data)
    return {session: Packed(chunks) for session, chunks in found.items()}


def read(db: sa.Connection, sessions: Collection[int]) -> dict[int, Transcript]:
    return {session: packed.events for session, packed in fetch(db, sessions).items()}


def _compress(data: bytes) -> bytes:
    # The library's result holds on to a buffer as large as its input, so it is copied.
    return bytes(memoryview(zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(data)))


def _unpack(chunk: bytes) -> list[Event]:
    try:
        return _decode(zstandard.decompress(chunk))
    except (zstandard.ZstdError, msgspec.DecodeError) as error:
        raise StoreError(
            f"A stored transcript is damaged ({error}). Restore the store, or ingest into a new one."
        ) from error
