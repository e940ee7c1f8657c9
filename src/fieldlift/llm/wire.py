"""The records of a chat, and reading them from an answer. Compatible servers vary, so little is required."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import msgspec
from msgspec import Struct

from fieldlift.errors import FieldliftError
from fieldlift.session import Usage


class EndpointError(FieldliftError):
    """The endpoint gave no answer. `kind` is an HTTP status, or a word such as "timeout"."""

    def __init__(self, message: str, kind: str = "other", wait: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait  # the seconds after which it asked to be tried again

    @property
    def is_passing(self) -> bool:
        return self.kind in ("408", "409", "429", "unreachable", "broken") or self.kind.startswith("5")

    @property
    def is_misuse(self) -> bool:
        """Whether a wrong address, key or model name is the likely cause."""
        return self.kind in ("401", "403", "404", "unreachable")


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema


class Function(Struct, frozen=True):
    name: str
    arguments: str  # as the model wrote them, so perhaps no JSON


class Call(Struct, frozen=True, omit_defaults=True, tag="function"):
    id: str
    function: Function
    extra_content: Any = None  # Gemini wants its thought signature back


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[dict[str, Any]]
    tool_calls: tuple[Call, ...] = ()
    tool_call_id: str | None = None
    reasoning_content: str | None = None  # some reasoning models want it back

    @classmethod
    def user(cls, text: str, pictures: Sequence[str] = ()) -> Self:
        """`pictures` are data URLs."""
        shown = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
        return cls("user", [{"type": "text", "text": text}, *shown] if shown else text)


@dataclass(frozen=True)
class Completion:
    text: str
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    usage: Usage | None = None  # if the endpoint counted
    seconds: float = 0.0  # of the try that succeeded
    first_token: float | None = None  # seconds, if it was streamed

    @property
    def tokens(self) -> tuple[int, int] | None:
        """The tokens in, cached ones included, and out."""
        return (self.usage.input + self.usage.cache_read, self.usage.output) if self.usage else None

    def in_words(self) -> Self:
        """The same completion, with each call turned into a line of its text."""
        lines = [self.text, *(f"{call.function.name} {call.function.arguments}" for call in self.calls)]
        return replace(self, text="\n".join(filter(None, lines)), calls=())


class _FunctionPiece(Struct):
    name: str | None = None
    arguments: Any = None


class _CallPiece(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _FunctionPiece | None = None
    extra_content: Any = None


class _Part(Struct):
    text: str | None = None


class _Piece(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    tool_calls: list[_CallPiece] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content)
        return self.content or self.refusal or ""


class _Choice(Struct):
    message: _Piece | None = None
    delta: _Piece | None = None
    finish_reason: str | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: Any = None
    error: Any = None


_DECODER = msgspec.json.Decoder(_Chunk)
_GAVE_UP = ("error", "abort", "insufficient_system_resource")  # the server did, and not the model


class Answer:
    """Puts a completion together from one whole body, or from the chunks of a stream."""

    def __init__(self, *, streamed: bool) -> None:
        self.began = False  # a token came: text, reasoning or part of a call
        self.ended = False
        self._streamed, self._answered, self._called = streamed, False, False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[list[_CallPiece]] = []
        self._usage: Usage | None = None

    def add(self, data: bytes) -> str:
        """Returns the text that is new."""
        if data == b"[DONE]":
            self.ended = True
            return ""
        try:
            chunk = _DECODER.decode(data)
        except (ValueError, RecursionError):
            raise _unreadable() from None
        choice = chunk.choices[0] if chunk.choices else _Choice()
        if chunk.error or choice.finish_reason in _GAVE_UP:
            raise EndpointError(f"failed while answering ({chunk.error or choice.finish_reason})", "broken")
        self._usage = _usage(chunk.usage) or self._usage
        self.ended |= bool(choice.finish_reason)
        self._called |= choice.finish_reason == "tool_calls"
        # Some servers send both fields, of which only one belongs.
        piece = (self._streamed and choice.delta) or choice.message or choice.delta
        if piece is None:
            return ""
        self._answered = True
        self.began |= bool(piece.text or piece.reasoning_content or piece.reasoning or piece.tool_calls)
        self._text.append(piece.text)
        self._reasoning.append(piece.reasoning_content or "")
        for call in piece.tool_calls or ():
            if piece is choice.delta and (begun := self._begun(call)):
                begun.append(call)
            else:
                self._calls.append([call])
        return piece.text

    def completion(self, seconds: float, first_token: float | None) -> Completion:
        if not self._answered:
            raise _unreadable()
        if self._called and not self._calls and not any(self._text):
            raise EndpointError("said that the model called a tool, and left the call out", "broken")
        calls = tuple(map(_call, self._calls))
        return Completion(
            "".join(self._text), calls, "".join(self._reasoning), self._usage, seconds, first_token
        )

    def _begun(self, piece: _CallPiece) -> list[_CallPiece] | None:
        """The call that this piece goes on with. Some servers number no calls, or give all one number."""
        is_named = piece.id and (piece.index is None or (piece.function and piece.function.name))
        for call in reversed(self._calls):
            if call[0].index == piece.index and not (is_named and call[0].id and call[0].id != piece.id):
                return call
        return None


def events(body: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each server-sent event, and nothing for each piece of the body that held none."""
    rest = b""
    for received in body:
        *lines, rest = (rest + received).split(b"\n")
        yield from [line[5:].strip() for line in lines if line.startswith(b"data:")] or [b""]
    if rest.strip() == b"data: [DONE]":
        yield b"[DONE]"


def _unreadable() -> EndpointError:
    return EndpointError("sent something that is no chat completion", "unreadable")


def _call(pieces: Sequence[_CallPiece]) -> Call:
    functions = [piece.function for piece in pieces if piece.function]
    arguments = (function.arguments for function in functions if function.arguments is not None)
    return Call(
        next((str(piece.id) for piece in pieces if piece.id), ""),
        Function(
            next((function.name for function in functions if function.name), ""),
            "".join(
                part if isinstance(part, str) else msgspec.json.encode(part).decode() for part in arguments
            ),
        ),
        next((piece.extra_content for piece in pieces if piece.extra_content), None),
    )


def _usage(counted: Any) -> Usage | None:
    try:
        sent, output = (
            min(max(int(counted[name]), 0), 10**9) for name in ("prompt_tokens", "completion_tokens")
        )
        cached = min(
            max(int((counted.get("prompt_tokens_details") or {}).get("cached_tokens") or 0), 0), sent
        )
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    cost = counted.get("cost")
    charged = float(cost) if isinstance(cost, int | float) and cost >= 0 else None
    usage = Usage(key="", input=sent - cached, output=output, cache_read=cached, cost=charged)
    return usage if sent or output else None
