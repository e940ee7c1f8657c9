import pytest

from fieldlift.signals.tools import api_error, fault


@pytest.mark.parametrize(
    ("name", "failed", "output", "kind"),
    [
        ("Fly", True, "<tool_use_error>Error: No such tool available: Fly</tool_use_error>", "made_up"),
        ("fly", False, "unsupported call: fly", "made_up"),
        ("fly", True, 'Tool "fly" not found in registry.', "made_up"),
        ("fly", True, "Tool fly is not registered.", "made_up"),
        ("fly", True, "Unknown tool 'fly'", "made_up"),
        ("invalid", False, "Model tried to call unavailable tool 'fly'.", "made_up"),
        ("invalid", False, "JSON parsing failed", "bad_arguments"),
        ("Read", True, "<tool_use_error>InputValidationError: Read failed", "bad_arguments"),
        ("shell", False, "failed to parse function arguments: missing field `cmd`", "bad_arguments"),
        ("mcp__db__query", True, "MCP error -32602: Invalid arguments", "bad_arguments"),
        ("WebFetch", True, "Request failed with status code 404", "http_error"),
        ("mcp__tracker__get", False, "Error: 503 Service Unavailable", "http_error"),
        ("tracker_get_issue", True, "HTTP 429", "http_error"),
        ("Skill", True, "Unknown skill: fly", "other"),
        ("Edit", True, "String to replace not found.\nString: status 404, invalid input", "other"),
        ("Edit", True, "", "other"),
        ("Read", False, "Error: No such tool available: Fly", None),
        ("WebFetch", False, "A guide to HTTP 404 pages", None),
        ("Read", False, "", None),
    ],
)
def test_fault(name, failed, output, kind):
    assert fault(name, failed, output) == kind


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('API Error: 429 {"type":"rate_limit_error"}', "rate_limit"),
        ("You've hit your usage limit.", "rate_limit"),
        ("API Error: 529 Overloaded", "overloaded"),
        ("Invalid API key · Please run /login", "auth"),
        ("API Error: 400 prompt is too long: 201000 tokens", "context_length"),
        ("stream disconnected before completion", "network"),
        ("API Error: 500 Internal server error", "server"),
        ("API Error: 400 messages must alternate", "other"),
        ("No response requested.", None),
        ("", None),
    ],
)
def test_api_error(text, kind):
    assert api_error(text) == kind
