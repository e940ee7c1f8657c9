"""The typed, frozen records that every other package speaks in."""

from fieldlift.session.events import (
    PERSON,
    Assignment,
    Check,
    Event,
    Header,
    Interrupt,
    Label,
    Notice,
    Population,
    Prompt,
    PromptKind,
    Response,
    Status,
    ToolCall,
    ToolResult,
    Usage,
    stable_key,
)
from fieldlift.session.scorecard import FAILED, VERDICTS, Mark, Scorecard
from fieldlift.session.transcript import Session

__all__ = [
    "FAILED",
    "PERSON",
    "VERDICTS",
    "Assignment",
    "Check",
    "Event",
    "Header",
    "Interrupt",
    "Label",
    "Mark",
    "Notice",
    "Population",
    "Prompt",
    "PromptKind",
    "Response",
    "Scorecard",
    "Session",
    "Status",
    "ToolCall",
    "ToolResult",
    "Usage",
    "stable_key",
]
