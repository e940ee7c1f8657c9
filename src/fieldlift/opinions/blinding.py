"""Hides which model did the work, so that its reputation cannot sway a label."""

import re
from collections.abc import Iterable

from fieldlift.session import Session
from fieldlift.signals.feedback import Turn

HIDDEN = "[agent]"

_MAKERS = (
    "claude code|claude|opus|sonnet|haiku|fable|anthropic|chatgpt|gpt|codex|openai|gemini|gemma|deepseek"
    "|qwen|kimi|glm|llama|mistral|devstral|grok|minimax|copilot"
)
_VERSION = r"(?: ?\d\w{0,9})?(?:[-.][a-z\d]{1,12}){0,6}"


def hide(text: str, names: Iterable[str | None] = ()) -> str:
    """The text without these names or any known maker's, and the versions that follow them."""
    own = [re.escape(name) for name in sorted(filter(None, names), key=len, reverse=True) if len(name) > 1]
    pattern = rf"(?<![a-z\d])(?:{'|'.join([*own, _MAKERS])})(?![a-z]){_VERSION}"
    return re.sub(pattern, HIDDEN, text, flags=re.I)


def own_names(session: Session) -> set[str | None]:
    assigned = session.header.assignment.model if session.header.assignment else None
    return {*session.models(), session.header.model, assigned, session.header.harness}


def blinded(turn: Turn, session: Session) -> Turn:
    names = own_names(session)
    return Turn(hide(turn.text, names), hide(turn.context, names))
