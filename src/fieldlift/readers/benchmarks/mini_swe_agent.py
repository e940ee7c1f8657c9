"""mini-swe-agent's trajectories, from a batch of tasks or from a person's own session."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from fieldlift.readers.base import Entry, Reader, text_of
from fieldlift.readers.benchmarks.run import VERDICTS, Run, Verdicts, run_id, task_in_name
from fieldlift.readers.log import Log
from fieldlift.readers.messages import loose, outcomes
from fieldlift.readers.messages.fields import at, first
from fieldlift.readers.messages.items import (
    Call,
    Json,
    Result,
    Said,
    Tokens,
    amount,
    mapping,
    objects,
    string,
)
from fieldlift.readers.report import Report, exit_code, exited
from fieldlift.session import Population

_OWN_FILE = "last_mini_run.traj.json"
_OLDEST = "Your response must contain exactly ONE bash code block"
_BARE = re.compile(rb'\s*+\[\s*+\{\s*+"(?:role|content)"')
_RESULT = re.compile(rb'": ?"<returncode>-?\d')
_BY_PERSON = ("UserInterruption", "UserRejection", "UserNewTask")
_INTERRUPTED, _NEW_TASK = "Interrupted by user: ", "The user added a new task: "
_REJECTED = re.compile(r"Commands? not executed\. (?:The user rejected your commands? [^:\n]*: )?")
_NO_WORDS = ("Temporary interruption caught.", "Switching to human mode")
_UNKNOWN_TOOL = re.compile(r"Unknown tool '([^'\n]{1,100})'")


def knows_head(head: bytes) -> bool:
    """The oldest files are a bare list of messages, which its results tell from any other."""
    return bool(_BARE.match(head) and _RESULT.search(head)) and b'"messages"' not in head


def recognises(record: Json) -> bool:
    is_marked = string(record.get("trajectory_format")).startswith("mini-swe-agent")
    is_oldest = record.get("role") == "system" and _OLDEST in text_of(record.get("content"))
    return is_marked or is_oldest or ("messages" in record and "model_stats" in mapping(record.get("info")))


def read(log: Log) -> Iterator[Entry]:
    verdicts, bare = Verdicts(log), defaultdict[int, list[Json]](list)
    for record in log.records(dict[str, Any]):
        if "messages" in record:
            yield from _run(record, log, verdicts)
        elif "role" in record:
            bare[log.arrays].append(record)
        else:
            log.skip("a record is neither a trajectory nor a message")
    for array, messages in bare.items():
        if array < log.arrays or not log.problems:  # a list that is cut off would pass for another run
            yield from _run({"messages": messages}, log, verdicts)


def _run(record: Json, log: Log, verdicts: Verdicts) -> list[Entry]:
    info, messages = mapping(record.get("info")), list(objects(record["messages"]))
    opening = next((position for position, each in enumerate(messages) if _is_reply(each)), len(messages))
    if opening == len(messages) and not info.get("exit_status"):
        return []  # only its first reply tells a run from another
    named = string(record.get("instance_id"))
    model = string(at(info, "config", "model", "model_name")) or None
    # A reply's time tells two trials apart. Without it, only all their messages do.
    is_timed = opening < len(messages) and _time(messages[opening])
    run = Run(log, run_id(named, named, model, messages[: opening + 1] if is_timed else messages), model)
    population = "benchmark" if named else _population(info, messages, log.path)
    task = named or task_in_name(log.path)
    run.facts(harness="mini_swe_agent", population=population, task=task, model=model)
    if opening < len(messages):
        run.advance(_time(messages[opening]))
    asked = [each for each in messages[:opening] if each.get("role") == "user"]
    run.prompt(text_of(asked[-1].get("content")) if asked else "")
    waiting: list[str] = []
    for position, message in enumerate(messages[opening:], opening):
        run.at(position, _time(message))
        if _is_reply(message):
            waiting = _reply(run, message)
        elif message.get("role") != "exit":
            _answer(run, message, waiting, messages[position + 1 : position + 1 + len(waiting)])
        _spend(run, message)
    run.reward(info["resolved"] if "resolved" in info else verdicts.of(task))
    return run.finish(Tokens(cost=amount(at(info, "model_stats", "instance_cost"))))


def _population(info: Json, messages: list[Json], path: Path) -> Population:
    agent = string(at(info, "config", "agent_type")).lower()
    if at(info, "config", "agent", "mode") == "yolo" and at(info, "config", "agent", "confirm_exit") is False:
        return "headless"
    has_person = any(at(message, "extra", "interrupt_type") in _BY_PERSON for message in messages)
    return "interactive" if has_person or "interactive" in agent or path.name == _OWN_FILE else "benchmark"


def _is_reply(message: Json) -> bool:
    return message.get("role") == "assistant" or isinstance(message.get("output"), list)


def _time(message: Json) -> object:
    return (
        at(message, "extra", "timestamp")
        or message.get("timestamp")
        or at(message, "extra", "response", "created")
    )


def _spend(run: Run, message: Json) -> None:
    """A reply that could not be parsed is kept, with its cost, only on the complaint about it."""
    extra = mapping(message.get("extra"))
    tokens = loose.tokens(mapping(at(extra, "response", "usage") or message.get("usage")))
    cost = amount(extra.get("cost"))
    run.spent(replace(tokens or Tokens(), cost=cost) if cost else tokens)


def _reply(run: Run, message: Json) -> list[str]:
    """Returns the ids of its calls."""
    run.model = run.model or string(at(message, "extra", "response", "model")) or None
    items = loose.all_items(list(objects(message.get("output"))) or [message])
    text = "\n".join(item.text for item in items if isinstance(item, Said))
    calls = [item for item in items if isinstance(item, Call)]
    if not calls:
        commands = [action.get("command") for action in objects(at(message, "extra", "actions"))]
        commands = commands or list(filter(None, [outcomes.fenced_command(text)]))
        # With no command or several, the harness complains and runs nothing.
        calls = [Call("", "bash", {"command": string(commands[0]).strip()})] if len(commands) == 1 else []
    run.response(text)
    run.tell(calls)
    return [call.id for call in calls]


def _answer(run: Run, message: Json, waiting: list[str], later: list[Json]) -> None:
    extra, text = mapping(message.get("extra")), text_of(first(message, ("content", "output")))
    kind, rejected = extra.get("interrupt_type"), _REJECTED.match(text)
    if rejected or kind == "UserRejection":
        for id in waiting:
            run.result(id, Report("refused", ""))
        waiting.clear()
        run.prompt("" if text.endswith(_NO_WORDS) else text[rejected.end() if rejected else 0 :], "refusal")
    elif text.startswith(_INTERRUPTED) or kind == "UserInterruption":
        run.interrupt()
        run.prompt("" if text.endswith(_NO_WORDS) else text.removeprefix(_INTERRUPTED))
        waiting.clear()
    elif text.startswith(_NEW_TASK) or kind == "UserNewTask":
        run.prompt(text.removeprefix(_NEW_TASK))
    elif kind == "FormatError":
        if made_up := _UNKNOWN_TOOL.search(text):
            run.call("made up", made_up[1], None)
            run.result("made up", Report("blocked", made_up[0]))
    elif waiting and not any(_REJECTED.match(text_of(each.get("content"))) for each in later):
        id = string(first(message, ("tool_call_id", "call_id")))
        id = waiting.pop(waiting.index(id) if id in waiting else 0)
        if report := _report(run, Result(id, text), extra):
            run.result(id, report)


def _report(run: Run, result: Result, extra: Json) -> Report | None:
    """None for the patch that follows the last command."""
    code, fault = exit_code(extra.get("returncode")), string(extra.get("exception_info"))
    output = string(extra.get("raw_output", result.text))
    if code == -1 and "not executed" in fault:
        return Report("blocked", "")
    if code == -1 or result.text.startswith("The last command <command>"):
        return Report("failed", "\n".join(filter(None, (output, fault))))
    if ended := exited(code, output):
        return ended
    return run.report(result) if outcomes.is_observation(result.text) or result.id else None


READER = Reader(
    "mini-swe-agent",
    read,
    ("models", "times", "people's replies", "exit codes", "tokens", "cost", "rewards"),
    recognises,
    knows_head,
    folders=lambda: [platformdirs.user_config_path("mini-swe-agent")],
    patterns=("*.traj.json",),
    side_files=VERDICTS,
)
