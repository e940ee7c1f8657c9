"""The environment variables in which a launch tells its agent about the draw."""

import os
from collections.abc import Mapping

_PREFIX = "FIELDLIFT_LAUNCH_"


def named(facts: Mapping[str, str]) -> dict[str, str]:
    return {_PREFIX + name.upper(): value for name, value in facts.items()}


def inherited() -> dict[str, str]:
    """This process's variables, without those of a launch that it runs inside."""
    return {name: value for name, value in os.environ.items() if not name.startswith(_PREFIX)}


def of_own_agent() -> dict[str, str]:
    """The facts of this process's launch. A known agent's launch is its own, not that of programs it runs."""
    ours = ((name, value) for name, value in os.environ.items() if name.startswith(_PREFIX))
    facts = {name.removeprefix(_PREFIX).lower(): value for name, value in ours}
    return {} if "harness" in facts else facts
