"""SWE-agent's trajectories. They hold no exit codes and no times, and `submitted` does not mean solved."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from fieldlift.readers.base import Entry, Reader, decoded, text_of
from fieldlift.readers.benchmarks.run import VERDICTS, Run, Verdicts, run_id, task_in_name
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.fields import at
from fieldlift.readers.messages.items import Json, Tokens, amount, mapping, number, objects, string
from fieldlift.readers.report import Report

_TOOLS = re.compile(
    r"(str_replace_editor|open|goto|scroll_up|scroll_down|create|edit|insert|submit|search_dir|search_file"
    r"|find_file|filemap|set_cursors|view_image|exit_\w+|skip)(?:\s+|$)"
)
_FOLDER = re.compile(r"(.+?)__.+__t-\d\.\d+__p-")  # a run's, in 0.x


def recognises(record: Json) -> bool:
    step, message = next(objects(record.get("trajectory")), {}), next(objects(record.get("history")), {})
    return {"action", "observation"} <= step.keys() or {"role", "agent"} <= message.keys()


def read(log: Log) -> Iterator[Entry]:
    verdicts = Verdicts(log)
    for record in log.records(dict[str, Any]):
        if recognises(record):
            yield from _run(record, log, verdicts)
        else:
            log.skip("a record is not a SWE-agent trajectory")


def _run(record: Json, log: Log, verdicts: Verdicts) -> list[Entry]:
    config, info = decoded(record.get("replay_config")), mapping(record.get("info"))
    history = [each for each in objects(record.get("history")) if not each.get("is_demo")]
    steps = list(objects(record.get("trajectory"))) or _steps_in(history)
    model, named = string(at(config, "agent", "model", "name")), string(at(config, "problem_statement", "id"))
    request = next((text_of(each.get("content")) for each in history if each.get("role") == "user"), "")
    # The first step's duration tells two trials apart. Without it, only all their steps do.
    identity = steps[:1] if steps and steps[0].get("execution_time") else steps
    is_unfinished = info and not info.get("exit_status") and "swe_agent_version" not in info
    if is_unfinished and len(identity) == len(steps):
        raise UnreadableError("a SWE-agent run that has not finished")
    said = [[step.get(name) for name in ("response", "action", "execution_time")] for step in identity]
    alias = None if model else run_id(named, named, request, said)
    model = model or _model_in_path(log.path)
    task = named or task_in_name(log.path)
    run = Run(log, run_id(named, named, model, request, said), model or None, alias=alias)
    run.facts(harness="swe_agent", population="benchmark", task=task, model=run.model)
    run.prompt(string(at(config, "problem_statement", "text")) or request)
    for position, step in enumerate(steps):
        run.at(position)
        run.response(string(step.get("thought")))
        if action := string(step.get("action")).strip():
            tool, output = _TOOLS.match(action), text_of(step.get("observation"))
            if tool:
                run.call(position, tool[1], action[tool.end() :])
            else:
                run.call(position, "bash", None, action)
            if "observation" in step:
                run.result(position, Report("unknown", output, seconds=amount(step.get("execution_time"))))
    run.reward(verdicts.of(task))
    stats = mapping(info.get("model_stats"))
    sent, received = number(stats.get("tokens_sent")), number(stats.get("tokens_received"))
    return run.finish(Tokens(sent, received, cost=amount(stats.get("instance_cost"))))


def _model_in_path(path: Path) -> str:
    named = (_FOLDER.match(folder.name) for folder in path.absolute().parents[:2])
    return next((found[1] for found in named if found), "")


def _steps_in(history: list[Json]) -> list[Json]:
    """A demonstration has only the chat."""
    return [
        message | ({"observation": answer.get("content")} if answer else {})
        for message, answer in pairwise([*history, {}])
        if message.get("role") == "assistant"
    ]


READER = Reader("SWE-agent", read, ("models", "tokens", "cost", "rewards"), recognises, side_files=VERDICTS)
