"""tau-bench's results: one record a trial. The user is another model, so only the reward judges the work."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fieldlift.readers.base import Entry, Reader, text_of
from fieldlift.readers.benchmarks.run import Run, run_id
from fieldlift.readers.log import Log
from fieldlift.readers.messages import loose, prompted
from fieldlift.readers.messages.fields import at, name_in
from fieldlift.readers.messages.items import Json, Result, amount, number, objects, string

# The model is only in the file's name: the one that a run writes, or that of the published results.
_NAMED = re.compile(
    r"(?:tool-calling|act|react|few-shot)-(.+)-\d+\.\d+_range_|(.+?)[-_](airline|retail)(?![a-z])"
)
_DOMAIN = re.compile(r"# (\w+) agent policy", re.I)


def recognises(record: Json) -> bool:
    return {"task_id", "reward", "traj"} <= record.keys()


def read(log: Log) -> Iterator[Entry]:
    model = named[1] or named[2] if (named := _NAMED.match(log.path.name)) else None
    # Each domain numbers its tasks from 0, and a trial that crashed does not say which it was in.
    domain = _first(log, _domain) or (named and named[3]) or ""
    opening = _first(log, _messages)  # tells this file from another, whatever it is called
    for record in log.records(dict[str, Any]):
        if not recognises(record) or (task := name_in(record, ("task_id",))) is None:
            log.skip("a record is not a tau-bench trial")
            continue
        domain = _domain(record) or domain
        task, messages = f"{domain}-{task}" if domain else task, _messages(record)
        # Only what was said tells one model's trial from another's.
        trial = number(record.get("trial")), amount(record["reward"])
        id = run_id(task, task, model, (*trial, messages or model or log.path.name))
        run = Run(log, id, model, alias=opening and run_id(task, task, trial, messages or opening))
        run.facts(harness="tau_bench", population="benchmark", task=task, model=model)
        run.clock.copied = not (model or messages)  # with no transcript to give way to, it must say so itself
        for position, item in enumerate(prompted.unfold(loose.all_items(messages))):
            run.at(position)
            if isinstance(item, Result):
                item = replace(item, error=item.text.startswith(("Error", "Unknown action")))
            run.tell([item])
        if error := string(at(record, "info", "error")):
            run.notice("api_error", error)
        run.reward(record["reward"])
        yield from run.finish()


def _first(log: Log, part: Callable[[Json], Any]) -> Any:
    """That part of the first trial that has it."""
    return next(filter(None, map(part, Log(log.path).records(dict[str, Any]))), None)


def _messages(record: Json) -> list[Json]:
    return list(objects(record.get("traj")))


def _domain(record: Json) -> str:
    found = _DOMAIN.match(text_of(next(objects(record.get("traj")), {}).get("content")).lstrip())
    return found[1].lower() if found else ""


READER = Reader("tau-bench", read, ("models", "rewards"), recognises)
