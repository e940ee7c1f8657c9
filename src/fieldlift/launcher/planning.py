"""Decides what a launch runs: the arm, the command line that sets it, and the record of the draw."""

import json
import os
import re
import sys
import time
import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fieldlift import locations
from fieldlift.errors import InputError
from fieldlift.experiments.definition import Arm
from fieldlift.experiments.launches import Launch, folder_key
from fieldlift.launcher import variables
from fieldlift.launcher.agents import Invocation, recognise
from fieldlift.launcher.outbox import Outbox
from fieldlift.session import names

_PLACEHOLDER = re.compile(r"\{([a-z][a-z0-9_]*)\}")


@dataclass
class Plan:
    command: list[str]
    launch: Launch | None = None
    folder: Path = field(default_factory=Path)
    variables: dict[str, str] = field(default_factory=dict)
    remark: str | None = None


def plan(outbox: Outbox, name: str, command: Sequence[str], session: str | None, user: str | None) -> Plan:
    experiment, call = outbox.experiment(name), recognise(command)
    if not call.starts_session:
        return Plan(list(command))
    varied = {setting for arm in experiment.arms for setting in arm.settings()}
    placed = {found for word in command for found in _PLACEHOLDER.findall(word)} & {*varied, "session"}
    if "model" not in varied and any("{model}" in word for word in command):
        raise InputError(f"The arms of '{name}' name no model, so {{model}} cannot be filled in.")

    now, folder = time.time(), Path(os.path.realpath(call.folder or "."))
    id, session = str(uuid.uuid4()), session or call.session
    project = names.project_folder(str(folder))
    launch = Launch(id, now, now, call.harness, folder_key(str(folder)), folder_key(project), session)
    # Nothing here may depend on the arm, or the launches that count would differ between arms.
    if obstacle := _obstacle(call, varied - placed):
        remark = f"{obstacle}, so this session is not part of '{name}'."
        return Plan(unfilled(command, placed), launch, folder, remark=remark)
    if earlier := session and outbox.earlier(name, session, is_prefix=call.is_prefix):
        launch.assignment, launch.is_resumed = earlier.assignment, True
        launch.session = earlier.session if call.is_prefix else session
    elif call.resumes:  # the agent restores its model; a draw would change it
        return Plan(unfilled(command, placed), launch, folder)
    else:
        launch.session = session or id
        launch.is_preset = "session" in call.settable | placed
        launch.assignment = experiment.draw(launch.session, user or Path.home().name, now)
    assert launch.assignment
    arm = experiment.arm(launch.assignment.arm) or experiment.arms[0]
    settings = {key: _as_argument(value) for key, value in arm.settings().items()}
    settings["session"] = launch.session or id
    armed = _armed(command, call, settings, placed, is_resumed=launch.is_resumed)
    chosen = Plan(armed, launch, folder, _variables(call, name, arm, settings, outbox.store))
    if not (call.harness or placed - {"session"}) and sys.stderr.isatty():
        chosen.remark = "The command has no {model}, so it must read its arm from FIELDLIFT_LAUNCH_MODEL."
    return chosen


def unfilled(command: Sequence[str], placed: Collection[str]) -> list[str]:
    """With no arm to fill in, an option that needs one is left out, and the agent uses its own default."""
    marks = [f"{{{name}}}" for name in placed]
    kept = list(command[:1])
    for word in command[1:]:
        if word in marks and kept[-1].startswith("-") and "=" not in kept[-1]:
            kept.pop()
        elif not (word.startswith("-") and word.partition("=")[2] in marks):
            kept.append(_PLACEHOLDER.sub(lambda found: "" if found[0] in marks else found[0], word))
    return kept


def _as_argument(text: str) -> str:
    """As UTF-8 whatever the locale, in which it might otherwise have no spelling."""
    return os.fsdecode(text.encode())


def _variables(
    call: Invocation, experiment: str, arm: Arm, settings: dict[str, str], store: str
) -> dict[str, str]:
    facts = {
        "experiment": experiment,
        "arm": _as_argument(arm.name),
        "components": json.dumps(arm.components),
        "store": store,
    }
    if call.harness:  # it has no Recorder to need the password, and may print its variables into a log
        facts |= {"harness": call.harness, "store": locations.shown(store)}
    own = {variable: settings[key] for key, variable in call.variables.items() if key in settings}
    return variables.named(settings | facts) | own


def _obstacle(call: Invocation, needed: set[str]) -> str | None:
    """Why the command cannot be given these settings, if it cannot."""
    if call.harness is None:
        return None  # it can read the variables
    if chosen := needed & call.chosen:
        return f"You chose the {' and '.join(sorted(chosen))} yourself"
    if missing := needed - call.settable:
        return f"This command has no option for the {' or '.join(sorted(missing))}"
    return None


def _armed(
    command: Sequence[str], call: Invocation, settings: dict[str, str], placed: set[str], *, is_resumed: bool
) -> list[str]:
    words = [
        _PLACEHOLDER.sub(lambda found: settings.get(found[1], "") if found[1] in placed else found[0], word)
        for word in command
    ]
    wanted = call.settable - placed - call.chosen - ({"session"} if is_resumed else set())
    words[call.position : call.position] = call.options({n: settings[n] for n in wanted if n in settings})
    return words
