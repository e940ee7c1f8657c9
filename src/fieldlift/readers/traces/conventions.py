"""What a span's attributes mean, in the GenAI conventions, OpenInference and their dialects."""

from contextlib import suppress
from typing import Any, Literal

import msgspec

from fieldlift.readers.base import decoded
from fieldlift.readers.messages import loose
from fieldlift.readers.messages.fields import first, name_in
from fieldlift.readers.messages.items import (
    Call,
    Json,
    Result,
    Tokens,
    amount,
    mapping,
    number,
    string,
    with_reasoning,
)
from fieldlift.readers.steps import Draw
from fieldlift.readers.traces.span import Span
from fieldlift.session import Assignment

Kind = Literal["model", "tool", "agent", "other"]  # an agent's span is any step of one that holds others

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "text_completion", "completion", "generate_content"), "model"),
    **dict.fromkeys(("call_llm", "generation", "responses", "response"), "model"),
    **dict.fromkeys(("tool", "execute_tool", "ai.toolcall"), "tool"),
    **dict.fromkeys(("agent", "chain", "invoke_agent", "invoke_workflow", "workflow", "task"), "agent"),
    **dict.fromkeys(("embedding", "embeddings", "rerank", "reranker", "retriever", "retrieval"), "other"),
    **dict.fromkeys(("create_agent", "guardrail", "evaluator", "prompt"), "other"),
}
_KIND = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
    "langfuse.observation.type",
    "ai.operationId",
)
_SESSION = (
    "gen_ai.conversation.id",
    "session.id",
    "gen_ai.session.id",
    "langfuse.session.id",
    "gcp.vertex.agent.session_id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
)
_PERSON = (
    "user.id",
    "enduser.id",
    "enduser.pseudo.id",
    "gen_ai.user.id",
    "langfuse.user.id",
    "traceloop.association.properties.user_id",
    "ai.telemetry.metadata.userId",
)
_PROMPT = (
    "gen_ai.prompt.version",
    "llm.prompt_template.version",
    "prompt.version",
    "langfuse.observation.prompt.version",
    "traceloop.prompt.version",
)
_FACTS = frozenset((*_PERSON, *_PROMPT, "openinference.project.name", "fieldlift.assignment"))
_MODEL = (
    "gen_ai.response.model",
    "llm.model_name",
    "gen_ai.request.model",
    "langfuse.observation.model.name",
)
_INPUT = ("gen_ai.usage.input_tokens", "llm.token_count.prompt", "gen_ai.usage.prompt_tokens")
_OUTPUT = ("gen_ai.usage.output_tokens", "llm.token_count.completion", "gen_ai.usage.completion_tokens")
_REASONING = (
    "gen_ai.usage.reasoning.output_tokens",
    "llm.token_count.completion_details.reasoning",
    "gen_ai.usage.reasoning_tokens",
)
_TOTAL = ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens")
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "llm.token_count.prompt_details.cache_read",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "llm.token_count.prompt_details.cache_write",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
)
_COST = ("gen_ai.usage.cost", "llm.cost.total", "gen_ai.cost.total_cost", "operation.cost")
_TOOL = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "ai.toolCall.args",
    "input.value",
    "traceloop.entity.input",
    "langfuse.observation.input",
)
_RESULT = (
    "gen_ai.tool.call.result",
    "gen_ai.output",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "ai.toolCall.result",
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
)


def kind_of(span: Span) -> Kind:
    attributes = span.attributes
    for name in _KIND:
        if name in attributes and (kind := _KINDS.get(string(attributes[name]).lower())):
            # Google's ADK sums up parallel calls in one more span.
            return "other" if attributes.get("gen_ai.tool.name") == "(merged tools)" else kind
    if "gen_ai.tool.name" in attributes:
        return "tool"
    model = name_in(attributes, _MODEL)
    return "model" if model and "embed" not in model else "other"


def session_of(span: Span) -> str | None:
    return name_in(span.attributes, _SESSION) or name_in(span.resource, _SESSION)


def model_of(span: Span) -> str | None:
    if model := name_in(span.attributes, _MODEL):
        return model
    return string(mapping(decoded(span.attributes.get("llm.invocation_parameters"))).get("model")) or None


def has_facts(span: Span) -> bool:
    return not _FACTS.isdisjoint(span.attributes)


def facts_of(span: Span) -> Json:
    """The fields of a header."""
    given = span.resource | span.attributes
    service = string(given.get("service.name")).strip()
    harness = service if service and not service.startswith("unknown_service") else "traces"
    if _FACTS.isdisjoint(given):
        return {"harness": harness}
    prompt = name_in(given, _PROMPT)
    return {
        "harness": harness,
        "person": name_in(given, _PERSON),
        "project": name_in(given, ("openinference.project.name",)),
        "components": {"prompt": prompt} if prompt else {},
        "assignment": _assignment(given.get("fieldlift.assignment")),
    }


def tokens_of(attributes: Json) -> Tokens | None:
    input, output = number(first(attributes, _INPUT)), number(first(attributes, _OUTPUT))
    if reasoning := first(attributes, _REASONING):
        output = with_reasoning(input, output, number(reasoning), first(attributes, _TOTAL))
    read, written = number(first(attributes, _CACHE_READ)), number(first(attributes, _CACHE_WRITE))
    cost = amount(first(attributes, _COST))
    if not cost and "gen_ai.usage.input_cost" in attributes:
        cost = sum(amount(attributes.get(f"gen_ai.usage.{side}_cost")) or 0 for side in ("input", "output"))
    if not (input or output or read or written or cost):
        return None
    return loose.with_cache_inside(input, output, read, written, cost or None)


def failure_of(span: Span) -> str | None:
    kind = string(span.attributes.get("error.type"))
    if span.error is None and not kind:
        return None
    raised = next((fields for name, fields in span.events if name == "exception"), {})
    kind = kind or string(raised.get("exception.type"))
    message = span.error or string(raised.get("exception.message"))
    named = kind.rpartition(".")[2] in message
    return (message if named else ": ".join(filter(None, (kind, message)))) or "error"


def tool_use(span: Span) -> tuple[Call, Result]:
    """A span with no error is a success, unless its output says otherwise. Failures alone make no rate."""
    attributes, failure = span.attributes, failure_of(span)
    name = name_in(attributes, _TOOL) or span.name.removeprefix("execute_tool ") or "tool"
    id = name_in(attributes, _CALL) or ""
    text = loose.as_text(first(attributes, _RESULT)) or failure or ""
    return Call(id, name, decoded(first(attributes, _ARGUMENTS))), Result(id, text, bool(failure))


def _assignment(given: Any) -> Assignment | None:
    if given is not None:
        with suppress(msgspec.ValidationError):
            return msgspec.convert(decoded(given), Draw, strict=False).assignment()
    return None
