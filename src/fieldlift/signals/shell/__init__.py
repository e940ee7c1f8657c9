"""Judge one shell call from its parsed command, exit code and output."""

from fieldlift.signals.shell.clipping import clip, plain
from fieldlift.signals.shell.parsing import Step, steps, tree
from fieldlift.signals.shell.programs import PASSIVE, Role
from fieldlift.signals.shell.purposes import Traits, traits
from fieldlift.signals.shell.requests import asks_for
from fieldlift.signals.shell.verdicts import NAME, Verdict, evidence, judge

CAUSES = {
    "command_error": (
        "syntax",
        "usage",
        "not_found",
        "path",
        "dependency",
        "permission",
        "script",
        "state",
        "other",
    ),
    "environment": ("network", "auth", "timeout", "killed", "sandbox", "other"),
}

__all__ = [
    "CAUSES",
    "NAME",
    "PASSIVE",
    "Role",
    "Step",
    "Traits",
    "Verdict",
    "asks_for",
    "clip",
    "evidence",
    "judge",
    "plain",
    "steps",
    "traits",
    "tree",
]
