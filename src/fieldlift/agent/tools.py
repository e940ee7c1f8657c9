"""What a tool is, and how a model's call reaches one. A call that makes no sense goes back to the model."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from fieldlift.llm import Function, ToolSpec
from fieldlift.session import Status, ToolCall

SHELL = "bash"


@dataclass(frozen=True)
class Result:
    status: Status
    output: str
    exit_code: int | None = None
    told: str | None = None  # what the model gets, if that is more than the output
    is_transient: bool = False  # the same call may well work next time


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def __call__(self, arguments: dict[str, Any], seconds: float) -> Result:
        """The arguments fit the spec. A failure that is not the model's is raised as a FieldliftError."""


# Given a shell command and its result, says what else the model should know, if anything.
Adviser = Callable[[str, Result], str | None]


class Toolbox:
    def __init__(self, tools: Iterable[Tool], adviser: Adviser | None = None) -> None:
        self._adviser = adviser
        self._tools = {tool.spec.name: tool for tool in tools}
        self.specs = [tool.spec for tool in self._tools.values()]

    def read(self, function: Function) -> tuple[ToolCall, str | None]:
        """The call as an event, and what is wrong with it. The wording is one that `signals` knows."""
        name, text = function.name, function.arguments
        try:
            arguments, fault = msgspec.json.decode(text.strip() or "{}"), None
        except (ValueError, RecursionError) as error:
            arguments, fault = text, f"Invalid arguments: {error}. Give one JSON object, not: {text[:200]}"
        if name not in self._tools:
            fault = f"Unknown tool '{name[:100]}'. The tools are: {', '.join(self._tools) or 'none'}."
        fault = fault or _argument_fault(arguments, self._tools[name].spec.parameters)
        if name == SHELL and not fault:
            return ToolCall(key="", name=name, command=arguments["command"]), None
        return ToolCall(key="", name=name, arguments=arguments), fault

    def run(self, call: ToolCall, seconds: float) -> Result:
        arguments = call.arguments if call.command is None else {"command": call.command}
        result = self._tools[call.name](arguments, seconds)
        if self._adviser and call.command is not None and (advice := self._adviser(call.command, result)):
            return replace(result, told=f"{result.told or result.output}\n\n{advice}")
        return result


def schema_fault(schema: dict[str, Any]) -> str | None:
    """Why this cannot describe a tool's arguments, if it cannot."""
    from jsonschema import SchemaError
    from referencing import Registry, Resource, exceptions, jsonschema

    if not isinstance(schema.get("$schema", ""), str):
        return "$schema is no URL"
    try:
        _validator(schema).check_schema(schema)
        resolver = Registry().resolver_with_root(Resource.from_contents(schema, jsonschema.DRAFT202012))
        for target in re.findall(rb'"\$ref":"([^"]*)"', msgspec.json.encode(schema)):
            resolver.lookup(target.decode())
    except SchemaError as error:
        return error.message
    except exceptions.Unresolvable as error:
        return f"the reference {error.ref} leads to nothing within the schema"
    return None if schema.get("type", "object") == "object" else "its type is not object"


def clash(some: dict[str, Any], schema: dict[str, Any]) -> str | None:
    """Why no call that fits the schema can have these among its arguments, if none can."""
    with suppress(RecursionError):
        for error in _validator(schema).iter_errors(some):
            if error.validator in ("type", "enum", "additionalProperties"):
                return str(error.message[:300])
    return None


def _argument_fault(arguments: Any, schema: dict[str, Any]) -> str | None:
    from jsonschema.exceptions import best_match

    if not isinstance(arguments, dict):
        return "Invalid arguments: give one JSON object."
    error = best_match(_validator(schema).iter_errors(arguments))
    return f"Invalid arguments at {error.json_path}: {error.message[:300]}" if error else None


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With a registry of its own, a validator fetches no schema from the network.
    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
