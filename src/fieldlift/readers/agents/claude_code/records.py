"""The fields of a Claude Code log that are worth decoding."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from fieldlift.readers.base import Count

# Line types that hold no part of the conversation. `progress` only mirrors a subagent's own log.
BOOKKEEPING = frozenset(
    {
        "agent-color",
        "agent-name",
        "agent-setting",
        "ai-title",
        "custom-title",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "progress",
        "summary",
        "system",
        "tag",
        "worktree-state",
    }
)


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: Count | None = None


class Tokens(Struct, gc=False):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheCreation | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[Block] | None = None
    usage: Tokens | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content or []


class Attachment(Struct, rename="camel", gc=False):
    type: str = ""
    prompt: Any = None
    command_mode: str | None = None


class Origin(Struct, gc=False):
    kind: str | None = None


class Fork(Struct, rename="camel", gc=False):
    session_id: str | None = None


class Details(Struct, rename="camel", gc=False):
    """The structured twin of a tool result."""

    background_task_id: str | None = None
    return_code_interpretation: str | None = None
    answers: dict[str, Any] | None = None


_details = msgspec.json.Decoder(Details).decode


class Line(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    entrypoint: str | None = None
    message: Message | str | None = None
    is_meta: bool | None = None
    is_sidechain: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    origin: Origin | str | None = None
    prompt_source: str | None = None
    forked_from: Fork | str | None = None
    tool_denial_kind: str | None = None
    tool_use_result: Raw = Raw(b"null")
    cost: float | None = msgspec.field(name="costUSD", default=None)
    operation: str | None = None
    content: Any = None
    attachment: Attachment | None = None

    @property
    def details(self) -> Details:
        try:
            return _details(self.tool_use_result)
        except ValueError:  # an error's is a string, and each tool has its own shape
            return Details()

    @property
    def injected(self) -> bool:
        """Whether the line's own flags say that no person typed it."""
        origin = self.origin.kind if isinstance(self.origin, Origin) else self.origin
        from_program = origin != "human" if origin else self.prompt_source == "system"
        return bool(self.is_meta or self.is_compact_summary or from_program)
