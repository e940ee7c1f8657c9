"""A trial's folder in a Harbor job, which holds the task's name and the reward."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fieldlift.readers.base import PART_OF, Find
from fieldlift.readers.benchmarks.run import side_file
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages import loose
from fieldlift.readers.messages.fields import at
from fieldlift.readers.messages.items import Json, Tokens, amount, mapping, number, string

TRAJECTORY = Path("agent", "trajectory.json")
FILES = ("result.json", "config.json", "verifier/reward.*", TRAJECTORY.as_posix())  # those that are read

_INNER = {"agent", "verifier"}


@dataclass(frozen=True)
class Trial:
    identity: tuple[object, ...] = ()
    task: str | None = None
    model: str | None = None
    reward: object = None
    result: Json = field(default_factory=dict)

    @property
    def tokens(self) -> Tokens:
        used = mapping(self.result.get("agent_result"))
        input, output, cached = (
            number(used.get(f"n_{name}_tokens")) for name in ("input", "output", "cache")
        )
        return loose.with_cache_inside(input, output, cached, 0, amount(used.get("cost_usd")))


def is_result(record: Json) -> bool:
    return "verifier_result" in record and not record.keys().isdisjoint(("trial_name", "task_name"))


def is_trial(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("result.json", "config.json", "verifier"))


def trial_in(folder: Path, log: Log, result: Json | None = None) -> Trial:
    result = result or side_file(folder / "result.json", log)
    config = mapping(result.get("config")) or side_file(folder / "config.json", log)
    name = string(result.get("trial_name") or config.get("trial_name")) or folder.name
    task = string(result.get("task_name")) or Path(string(at(config, "task", "path"))).name
    model = string(at(config, "agent", "model_name") or at(result, "agent_info", "model_info", "name"))
    rewards = mapping(at(result, "verifier_result", "rewards")) or _rewards(folder / "verifier", log)
    if len(rewards) > 1 and "reward" not in rewards:
        log.note("a trial has several rewards and none is named 'reward', so the first was taken")
    reward = rewards.get("reward", next(iter(rewards.values()), result.get("reward")))
    task = task or name.rpartition("__")[0] or name
    return Trial((name, config.get("job_id"), model), task, model or None, reward, result)


def _rewards(folder: Path, log: Log) -> Json:
    if not (folder / "reward.txt").is_file():
        return side_file(folder / "reward.json", log)
    with suppress(ValueError, OSError, UnreadableError):
        return {"reward": float(Log(folder / "reward.txt").head())}
    log.skip("reward.txt, which belongs to this log, holds no number")
    return {}


def trial_files(path: Path, find: Find) -> Iterator[Path]:
    """What `side_file_reason` needs beside a file of any format, to know it for a part of a trial."""
    for folder in path.parents:
        if folder.name in _INNER:
            yield from (file for pattern in FILES for file in find(folder.parent, pattern))


def side_file_reason(path: Path) -> str | None:
    """Why a file is not to be read, if it is a trial's reward or the agent's own log of it."""
    path = path.absolute()
    if path.parent.name == "agent" and path.name.startswith("trajectory."):
        return None
    for folder in path.parents if not _INNER.isdisjoint(path.parts) else ():
        if folder.name in _INNER and (folder.parent / TRAJECTORY).is_file() and is_trial(folder.parent):
            return f"{PART_OF} a Harbor trial, which is read from its agent/trajectory.json"
    return None
