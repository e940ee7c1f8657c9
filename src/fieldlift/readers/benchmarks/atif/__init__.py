"""The Agent Trajectory Interchange Format, alone or as part of a Harbor job."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fieldlift.readers.base import Entry, Find, Reader, first_record, parse_time, text_of
from fieldlift.readers.benchmarks.atif.steps import Steps, tokens_in
from fieldlift.readers.benchmarks.atif.trial import FILES, TRAJECTORY, Trial, is_result, is_trial, trial_in
from fieldlift.readers.benchmarks.run import Run, run_id, side_file
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.fields import at, first
from fieldlift.readers.messages.items import UNIQUE_ID, Json, Tokens, mapping, objects, string
from fieldlift.session import Usage
from fieldlift.session.names import plain_key

_PART = re.compile(r"(.*trajectory)\..+\.json")  # a continuation's or a subagent's file
_REFERENCE = re.compile(rb'"(?:trajectory_path|continued_trajectory_ref)"\s*:\s*"(?:[^"]*/)?([^"/]+)"')
_MAX_DEPTH = 20


def recognises(record: Json) -> bool:
    return _is_trajectory(record) or is_result(record)


def read(log: Log) -> Iterator[Entry]:
    """Any file of a run gives the whole run, under the same keys."""
    path = log.path.absolute()
    for record in log.records(dict[str, Any]):
        if is_result(record):
            yield from _from_result(record, path.parent, log)
        elif not _is_trajectory(record):
            log.skip("a record is not an ATIF trajectory")
        elif whole := _from_part(path, log):
            yield from whole
        else:
            yield from _Files(path, log).run(record)


def _is_trajectory(record: Json) -> bool:
    has_parts = isinstance(record.get("steps"), list) and isinstance(record.get("agent"), dict)
    return has_parts and ("schema_version" in record or "source" in next(objects(record["steps"]), {}))


def _from_result(result: Json, folder: Path, log: Log) -> list[Entry]:
    """A trial without a trajectory counts too, or the runs that crashed would be missing."""
    trial = trial_in(folder, log, result)
    if _is_trajectory(trajectory := side_file(folder / TRAJECTORY, log)):
        return _Files(folder / TRAJECTORY, log).run(trajectory, trial)
    run = Run(log, run_id(trial.task, trial.identity, result.get("id")), trial.model)
    run.advance(result.get("started_at"))
    run.facts(
        harness=_harness(at(result, "agent_info")), population="benchmark", task=trial.task, model=run.model
    )
    run.reward(trial.reward)
    return run.finish(trial.tokens)


def _from_part(path: Path, log: Log) -> list[Entry]:
    if not (part := _PART.fullmatch(path.name)):
        return []
    files = _Files(path.with_name(f"{part[1]}.json"), Log(path))
    head = first_record(files.path) or {}
    entries = files.run(head) if _is_trajectory(head) else []
    return entries if path.name in files.read else []


def _harness(agent: object) -> str:
    return string(at(agent, "name")).replace("-", "_") or "atif"


def _model(trajectory: Json) -> str | None:
    named = (step.get("model_name") for step in objects(trajectory.get("steps")))
    default = first(mapping(trajectory.get("agent")), ("model_name", "model"))
    return string(default or next(filter(None, named), None)) or None


def _identity(trajectory: Json) -> list[object]:
    """`session_id` is optional and need not be unique, so the opening counts too."""
    steps = [step for step in objects(trajectory["steps"]) if not step.get("is_copied_context")]
    asked, answer = (next((s for s in steps if s.get("source") == who), {}) for who in ("user", "agent"))
    calls = [first(call, ("tool_call_id", "id")) for call in objects(answer.get("tool_calls"))]
    opening = [plain_key(_model(trajectory) or ""), text_of(asked.get("message")).strip(), calls]
    if calls and _harness(trajectory["agent"]).startswith("hermes"):
        return [*opening]  # each of its exporters makes up its own session id
    own = [trajectory.get(name) for name in ("session_id", "trajectory_id")]
    time = parse_time(answer.get("timestamp"))
    if time or any(len(string(id)) >= UNIQUE_ID for id in (*own, *calls)):
        return [*opening, *own, answer.get("message"), time]
    return [*opening, *own, steps]  # only the rest tells two trials of one task apart


class _Files:
    """A trajectory with its continuations and its subagents."""

    def __init__(self, path: Path, log: Log) -> None:
        self.path, self.log = path, log
        self.read = {path.name}

    def run(self, trajectory: Json, trial: Trial | None = None) -> list[Entry]:
        folder = self.path.parent.parent
        if trial is None:
            in_job = self.path.parent.name == "agent" and is_trial(folder)
            trial = trial_in(folder, self.log) if in_job else Trial()
        model = _model(trajectory) or trial.model
        run = Run(self.log, run_id(trial.task, trial.identity, _identity(trajectory)), model)
        run.advance(next(objects(trajectory["steps"]), {}).get("timestamp"))
        run.facts(harness=_harness(trajectory["agent"]), population="benchmark", task=trial.task, model=model)
        helpers, total = self._follow(run, trajectory, 0)
        run.reward(trial.reward)
        if any(isinstance(event, Usage) for _, event in helpers):  # the totals may or may not hold theirs
            return run.finish() + helpers
        return run.finish(trial.tokens if total == Tokens() else total) + helpers

    def _follow(self, run: Run, trajectory: Json, depth: int) -> tuple[list[Entry], Tokens]:
        """Tells a trajectory to its end. Returns its subagents' events, and its last totals."""
        steps, helpers, total = Steps(run, string(at(trajectory, "agent", "name"))), [], Tokens()
        while trajectory:
            own = list(objects(trajectory.get("subagent_trajectories")))
            for step in objects(trajectory.get("steps")):
                steps.add(step)
                for result in objects(at(step, "observation", "results")):
                    refs = objects(result.get("subagent_trajectory_ref"))
                    own += filter(None, (self._open(ref.get("trajectory_path")) for ref in refs))
            for helper in own if depth < _MAX_DEPTH else ():
                helpers += self._helper(run, helper, depth)
            total = tokens_in(mapping(trajectory.get("final_metrics")), "total_")
            trajectory = self._open(trajectory.get("continued_trajectory_ref"))
        return helpers, total

    def _helper(self, parent: Run, trajectory: Json, depth: int) -> list[Entry]:
        if not _is_trajectory(trajectory):
            self.log.skip("a subagent's record is not an ATIF trajectory")
            return []
        name = run_id(None, _identity(trajectory))
        run = Run(self.log, parent.session, _model(trajectory) or parent.model, name)
        run.scope = f"{parent.session} {name}"
        if parent.clock.time and not at(next(objects(trajectory["steps"]), {}), "timestamp"):
            run.advance(parent.clock.time)
        helpers, _ = self._follow(run, trajectory, depth + 1)
        return run.finish() + helpers

    def _open(self, reference: object) -> Json:
        """Only from the log's own folder, where a copied set of files may share a prefix."""
        name = Path(string(reference)).name
        prefix = self.path.name.rpartition("trajectory")[0]
        for each in (prefix + name, name) if name.isprintable() and 0 < len(prefix + name) < 200 else ():
            if name and each not in self.read and (self.path.parent / each).is_file():
                self.read.add(each)
                return side_file(self.path.parent / each, self.log)
        return {}


def _linked_files(log: Path, find: Find) -> list[Path]:
    """Every trajectory of the run that this file is a part or the result of."""
    files = [log, *find(log.parent, TRAJECTORY.as_posix())]
    for file in files:  # which grows
        files += set(_referred(file, find)).difference(files)
    return files


def _referred(trajectory: Path, find: Find) -> Iterator[Path]:
    """Its first part, its continuation and its subagents' runs."""
    prefix, names = trajectory.name.rpartition("trajectory")[0], {TRAJECTORY.name}
    with suppress(UnreadableError, OSError):
        for line in Log(trajectory).lines():
            names.update(name.decode(errors="replace") for name in _REFERENCE.findall(line))
    for name in {*names, *(prefix + name for name in names)}:
        yield from find(trajectory.parent, glob.escape(name))


READER = Reader(
    "ATIF (Harbor)",
    read,
    ("models", "times", "tokens", "cost", "rewards"),
    recognises,
    # The log is a trial's result, or a trajectory one folder below it.
    side_files=(*FILES, "../result.json", "../config.json", "../verifier/reward.*", "*trajectory.*.json"),
    linked_files=_linked_files,
)
