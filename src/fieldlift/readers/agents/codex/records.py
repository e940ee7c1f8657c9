"""The fields of a Codex rollout that are worth decoding."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Total = Annotated[int, Meta(ge=0, le=10**15)]  # of tokens, over a whole thread

# Records that repeat another, or hold no part of the conversation.
BOOKKEEPING = frozenset(
    """
    agent_message agent_reasoning agent_reasoning_raw_content collab_agent_interaction_end
    collab_agent_spawn_end collab_close_end collab_resume_end collab_waiting_end compacted compaction
    context_compacted dynamic_tool_call_request dynamic_tool_call_response exec_command_begin ghost_snapshot
    guardian_assessment image_generation_end inter_agent_communication_metadata item_started
    patch_apply_end reasoning state sub_agent_activity task_complete task_started thread_goal_updated
    thread_name_updated thread_settings_applied turn_diff view_image_tool_call warning web_search_end
    world_state
    """.split()  # noqa: SIM905
)


class Tokens(Struct, frozen=True):
    input_tokens: Total = 0  # cached ones included
    cached_input_tokens: Total = 0
    cache_write_input_tokens: Total = 0
    output_tokens: Total = 0


class Info(Struct):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Git(Struct):
    repository_url: str | None = None
    branch: str | None = None
    commit_hash: str | None = None


class Payload(Struct):
    type: str | None = None
    id: str | None = None
    # The session and its settings
    cwd: str | None = None
    git: Git | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    model: str | None = None
    effort: Any = None
    # Messages
    role: str | None = None
    content: Any = None
    message: Any = None
    images: Any = None
    local_images: Any = None
    item: Any = None
    # Calls and their results
    call_id: str | None = None
    name: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    result: Any = None
    status: Any = None
    command: Any = None
    exit_code: int | None = None
    aggregated_output: str | None = None
    # The rest
    info: Info | None = None
    reason: Any = None
    success: bool | None = None


class Line(Payload):
    """Early rollouts have no envelope, so a line may be its own payload."""

    timestamp: str | float | None = None
    payload: Payload | None = None
    record_type: str | None = None

    @property
    def body(self) -> Payload:
        return self.payload or self

    @property
    def kind(self) -> str:
        bare_meta = "session_meta" if self.id and self.timestamp else ""
        return self.body.type or self.type or self.record_type or bare_meta
