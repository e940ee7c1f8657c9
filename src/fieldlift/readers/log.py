"""One log file, read a record at a time, with an account of every line that gave trouble."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fieldlift.readers import documents, streams
from fieldlift.readers.documents import MAX_RECORD
from fieldlift.readers.streams import UnreadableError

__all__ = ["UNKNOWN", "Log", "Problem", "UnreadableError"]

T = TypeVar("T")

UNKNOWN = "unknown record type"
MAX_BAD_LINES = 50_000  # in a row

_HEAD, _FIRST_RUN, _LONGEST_RUN = 2**16, 2**8, 2**18  # bytes
_EXAMPLES = 5
_SURROGATE = re.compile("[\ud800-\udfff]")
_OPENS_JSON = re.compile(rb'[\0\s\[]*+\{\s*+"')
_AT_MARGIN = re.compile(rb"(?<=\n)(?=\{)")
_PADDING = re.compile(r"[\s\0\ufeff\x1e]*+,?[\s\0\ufeff\x1e]*+")
_LENIENT = json.JSONDecoder(strict=False)


class Problem(msgspec.Struct):
    """Lines of one file that share a fault."""

    reason: str
    skipped: bool  # otherwise they were mended and read
    count: int = 0
    lines: list[int] = []  # the first few


class Log:
    def __init__(self, path: Path, *, origin: Path | None = None, patience: int = MAX_BAD_LINES) -> None:
        """`patience` is how many lines in a row may hold no record."""
        self.path = path
        self.origin = None if origin == path else origin  # in an archive or a bucket, if `path` is a copy
        self.line = 0
        self.size = 0  # bytes read so far
        self.arrays = 0  # top-level arrays that have ended, so that a reader can tell one from the next
        self.problems: dict[str, Problem] = {}
        self._patience = patience
        self._failures = 0  # in a row

    def skip(self, reason: str) -> None:
        """Counts the current line as lost."""
        self._count(reason, skipped=True)

    def note(self, reason: str) -> None:
        """Counts the current line as read despite a fault."""
        self._count(reason, skipped=False)

    def unknown(self, kind: str) -> None:
        """Counts the current record as not understood, which is a sign that the format changed."""
        self.skip(f"{UNKNOWN} '{kind}'")

    def head(self) -> bytes:
        """The first 64 KB, decompressed and as UTF-8 if it is text."""
        return self._head

    def lines(self) -> Iterator[bytes]:
        """Each line, ended by a line feed alone."""
        with self._text() as stream:
            for run in self._runs_of_lines(stream):
                for line in self._counted(run):
                    yield line[:-2] + b"\n" if line.endswith(b"\r\n") else line

    def records(self, shape: type[T]) -> Iterator[T]:
        """Each JSON record, with only the fields that `shape` names decoded.

        A record is a line, a pretty-printed object, or an element of a top-level array.
        """
        decoder, self._failures = msgspec.json.Decoder(shape, strict=False), 0
        with self._text() as stream:
            if documents.is_document(self.head()):
                yield from self._one_by_one(self._elements(stream), decoder, is_document=True)
                return
            for run in self._runs_of_lines(stream):
                try:
                    records = list(map(decoder.decode, run))
                except (ValueError, RecursionError):
                    yield from self._one_by_one(self._counted(run), decoder, is_document=False)
                else:
                    self._failures = 0
                    for record in records:
                        self.line += 1
                        yield record

    @cached_property
    def _head(self) -> bytes:
        head = b""
        try:
            with streams.as_utf8(self.path) as stream:
                while len(head) < _HEAD and (piece := stream.read1(_HEAD - len(head))):
                    head += piece
        except streams.DAMAGE:
            if not head:
                raise UnreadableError("the compressed file is damaged") from None
        return head

    @contextmanager
    def _text(self) -> Iterator[BufferedIOBase]:
        self.line, start = 0, self.head()[:512]
        if b"\0" in start and not _OPENS_JSON.match(start):
            raise UnreadableError("a binary file, not a text log")
        try:
            with streams.as_utf8(self.path) as stream:
                yield stream
        except streams.DAMAGE:
            self.line += 1
            self.skip("the compressed file is damaged from here on")

    def _runs_of_lines(self, stream: BufferedIOBase) -> Iterator[list[bytes]]:
        """The first are short, since whoever only wants to know the format stops early."""
        size = _FIRST_RUN
        pieces, length = list[bytes](), 0  # of the line that is still open
        while block := stream.read1(size):
            size, lines = min(4 * size, _LONGEST_RUN), BytesIO(block).readlines()
            self.size += len(block)
            if length + len(lines[0]) >= MAX_RECORD:
                raise UnreadableError(f"line {self.line + 1} is longer than {MAX_RECORD >> 20} MB")
            rest = b"" if block.endswith(b"\n") else lines.pop()
            if lines:
                lines[0], pieces, length = b"".join([*pieces, lines[0]]), [], 0
                yield lines
            pieces.append(rest)
            length += len(rest)
        if length:
            yield [b"".join(pieces)]

    def _counted(self, run: list[bytes]) -> Iterator[bytes]:
        for line in run:
            self.line += 1
            yield line

    def _one_by_one(
        self, pieces: Iterator[bytes], decoder: msgspec.json.Decoder[T], *, is_document: bool
    ) -> Iterator[T]:
        for piece in pieces:
            try:
                record = decoder.decode(piece)
            except (ValueError, RecursionError):
                if piece.isspace():
                    continue
                self._failures += 1
                for record in self._salvage(piece, decoder, is_document):
                    self._failures = 0
                    yield record
                if self._failures > self._patience:
                    reason = f"not JSON Lines ({self._patience:,} lines in a row hold no JSON object)"
                    raise UnreadableError(reason) from None
            else:
                self._failures = 0
                yield record

    def _elements(self, stream: BufferedIOBase) -> Iterator[bytes]:
        for self.line, piece in documents.split(stream):
            if piece is None:
                self.skip("the array is cut off")
            elif piece:
                self.size += len(piece)
                yield piece
            else:
                self.arrays += 1

    def _salvage(self, piece: bytes, decoder: msgspec.json.Decoder[T], is_document: bool) -> Iterator[T]:
        if not is_document:
            yield from self._mended(piece, decoder, None if piece.endswith(b"\n") else "the last line")
            return
        # A document that was never closed has swallowed those after it, which start at the margin.
        is_whole = piece.count(b"{") == piece.count(b"}") and piece.rstrip().endswith((b"}", b"]"))
        is_indented = b"\n " in piece[:_HEAD] or b"\n\t" in piece[:_HEAD]
        for part in [piece] if is_whole or not is_indented else _AT_MARGIN.split(piece):
            is_cut = part.startswith(b"{") and not (is_whole or part.rstrip().endswith(b"\n}"))
            yield from self._mended(part, decoder, "the record" if is_cut else None)
            self.line += part.count(b"\n")

    def _mended(self, piece: bytes, decoder: msgspec.json.Decoder[T], cut: str | None) -> Iterator[T]:
        """`cut` names the piece if it looks cut off."""
        try:
            text = piece.decode()
        except UnicodeDecodeError:
            text = piece.decode(errors="replace")
            if not cut:
                self.note("bytes that are not UTF-8 were replaced")
        # A crash can leave zeros, or two records with no newline between them.
        position = 0
        while (padding := _PADDING.match(text, position)) and padding.end() < len(text):
            try:
                value, position = _LENIENT.raw_decode(text, padding.end())
                clean, replaced = _SURROGATE.subn("\ufffd", json.dumps(_finite(value), ensure_ascii=False))
                record = decoder.decode(clean)
            except msgspec.ValidationError as error:
                self.skip(f"a record has an unexpected shape: {error}")
                if not isinstance(value, dict):
                    return None
            except RecursionError:
                return self.skip("the JSON is nested too deeply")
            except ValueError:
                return self.skip(f"{cut} is cut off" if cut else "not valid JSON")
            else:
                if replaced:
                    self.note("a lone surrogate was replaced")
                yield record
        return None

    def _count(self, reason: str, *, skipped: bool) -> None:
        reason = reason[:200]
        if len(self.problems) >= 50 and reason not in self.problems:
            reason = "other faults" if skipped else "other faults were mended"
        problem = self.problems.setdefault(reason, Problem(reason, skipped))
        problem.count += 1
        if len(problem.lines) < _EXAMPLES:
            problem.lines.append(self.line)


def _finite(value: Any) -> Any:
    """Python writes NaN and Infinity into JSON, where they mean "missing"."""
    if isinstance(value, dict):
        return {name: _finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and value - value != 0 else value
