"""Hides which model did the work, so that its reputation cannot sway a label."""

import re

from fieldlift.session import Session
from fieldlift.signals.feedback import Turn

HIDDEN = "[agent]"

_MAKERS = (
    "claude code|claude|opus|sonnet|haiku|fable|anthropic|chatgpt|gpt|codex|openai|gemini|gemma|deepseek"
    "|qwen|kimi|glm|llama|mistral|devstral|grok|minimax|copilot"
)
_VERSION = r"(?: ?\d\w{0,9})?(?:[-.][a-z\d]{1,12}){0,6}"


def blinded(turn: Turn, session: Session) -> Turn:
    assigned = session.header.assignment.model if session.header.assignment else None
    own = {*session.models(), session.header.model, assigned, session.header.harness}
    names = [re.escape(name) for name in sorted(filter(None, own), key=len, reverse=True) if len(name) > 1]
    pattern = re.compile(rf"(?<![a-z\d])(?:{'|'.join([*names, _MAKERS])})(?![a-z]){_VERSION}", re.I)
    return Turn(pattern.sub(HIDDEN, turn.text), pattern.sub(HIDDEN, turn.context))
