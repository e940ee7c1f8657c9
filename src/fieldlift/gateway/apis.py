"""The three APIs: how each is read, and where an arm's settings go in its requests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Raw

from fieldlift.gateway import folding
from fieldlift.readers.base import lenient_json
from fieldlift.readers.messages import anthropic, chat, responses
from fieldlift.readers.messages.items import Json, Reply, Request, mapping, string

SETTINGS = ("model", "effort", "prompt", "temperature")

Body = dict[str, Any]  # its values stay as the client's bytes until one is changed


@dataclass(frozen=True)
class Api:
    request: Callable[[Json], Request]
    reply: Callable[[Json], Reply]
    fold: Callable[[], folding.Fold]
    effort: tuple[str, ...]  # the field, or the object and its field
    add_prompt: Callable[[Body, str], None]
    history: str | None  # the list that a request must have

    def with_settings(self, body: bytes, settings: Mapping[str, str]) -> bytes:
        """The request with these changed, and every other value byte for byte."""
        try:
            fields: Body = msgspec.json.decode(body, type=dict[str, Raw])
        except ValueError:  # NaN or half a surrogate pair, which only a lenient reader takes
            return self.with_settings(msgspec.json.encode(lenient_json(body)), settings)
        if "model" in settings:
            fields["model"] = settings["model"]
        if "temperature" in settings:
            fields["temperature"] = float(settings["temperature"])
        if "effort" in settings:
            outer, *inner = self.effort
            effort = settings["effort"]
            fields[outer] = mapping(_value(fields, outer)) | {inner[0]: effort} if inner else effort
        if "prompt" in settings:
            self.add_prompt(fields, settings["prompt"])
        return msgspec.json.encode(fields)


def _value(fields: Body, name: str) -> Any:
    return msgspec.json.decode(fields[name]) if name in fields else None


class _Message(msgspec.Struct):
    role: Any = None
    content: Any = None


def _chat_prompt(fields: Body, prompt: str) -> None:
    messages: list[Any] = msgspec.json.decode(fields["messages"], type=list[Raw])
    first = msgspec.json.decode(messages[0], type=_Message) if messages else _Message()
    if first.role not in chat.SYSTEM_ROLES:
        messages.insert(0, {"role": "system", "content": prompt})
    else:
        # Many open models' templates refuse a second system message.
        messages[0] = msgspec.json.decode(messages[0]) | {"content": _followed(first.content, prompt)}
    fields["messages"] = messages


def _responses_prompt(fields: Body, prompt: str) -> None:
    fields["instructions"] = _followed(string(_value(fields, "instructions")), prompt)


def _anthropic_prompt(fields: Body, prompt: str) -> None:
    # A block of its own, since text that is merged into Claude Code's first block is discarded.
    system = _value(fields, "system") or []
    blocks = system if isinstance(system, list) else [{"type": "text", "text": system}]
    fields["system"] = _followed(blocks, prompt)


def _followed(content: Any, prompt: str) -> Any:
    if isinstance(content, list):
        return [*content, {"type": "text", "text": prompt}]
    return f"{content}\n\n{prompt}" if content else prompt


CHAT = Api(chat.request, chat.reply, folding.Chat, ("reasoning_effort",), _chat_prompt, "messages")
RESPONSES = Api(
    responses.request, responses.reply, folding.Responses, ("reasoning", "effort"), _responses_prompt, None
)
ANTHROPIC = Api(
    anthropic.request,
    anthropic.reply,
    folding.Anthropic,
    ("output_config", "effort"),
    _anthropic_prompt,
    "messages",
)

BY_PATH = {
    "/v1/chat/completions": CHAT,
    "/v1/responses": RESPONSES,
    "/v1/responses/compact": RESPONSES,
    "/v1/messages": ANTHROPIC,
    "/v1/messages/count_tokens": ANTHROPIC,
}
