"""What the benchmarks' readers share: one run of one task, and the files beside its log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import structs

from fieldlift.readers.agents.talk import Talk
from fieldlift.readers.base import Entry, decoded, first_record
from fieldlift.readers.log import Log
from fieldlift.readers.messages import outcomes
from fieldlift.readers.messages.fields import at
from fieldlift.readers.messages.items import Call, Item, Json, Result, Tokens
from fieldlift.readers.report import Report
from fieldlift.session import Check, Event, Header, Usage, stable_key

# Where SWE-bench's verdicts are found, from the folder of a run's log
VERDICTS = ("report.json", "results.json", "../results.json")

_JUDGED = ("submitted_ids", "unresolved_ids", "empty_patch_ids", "error_ids")


class Run(Talk):
    """One run of a task. Its events are held until `finish` gives them all."""

    def __init__(
        self, log: Log, session: str, model: str | None, agent: str | None = None, alias: str | None = None
    ) -> None:
        """`alias` is for a run whose model, and so whose id, comes from its file's path.

        It is the same under any path. A copy whose path names no model joins the original through it, and
        as a second-hand account then gives way.
        """
        super().__init__(log, session, agent, "traffic" if alias and not model else "file")
        self.model, self._alias = model, alias
        self._closing: list[Event] = []

    def tell(self, items: Iterable[Item]) -> None:
        """A result answers the nearest earlier call with its id."""
        for item in items:
            if isinstance(item, Call):
                self.call(item.id, item.name, item.arguments, outcomes.command(item))
            elif isinstance(item, Result):
                self.result(item.id, self.report(item))
            elif item.role == "assistant":
                self.response(item.text)
            else:
                self.prompt(item.text)

    def report(self, result: Result) -> Report:
        name = self.calls[result.id].name if result.id in self.calls else ""
        return outcomes.outcome(result, name, shell=self.is_shell(result.id))

    def spent(self, tokens: Tokens | None) -> None:
        if tokens:
            self.usage(tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, tokens.cost)

    def reward(self, value: object, after: float = 0) -> None:
        """Only a full reward passes. `after` is the seconds from the run's start to its scoring, if known."""
        if not isinstance(value := decoded(value), int | float):
            if value is not None:
                self.log.note("a score is neither a grade nor a number, so its run has no outcome")
            return
        if not 0 <= value <= 1 + 1e-6:
            self.log.note("a score outside 0 to 1 was not taken for a pass or a fail")
            return
        if 0 < value < 1 - 1e-6:
            self.log.note("a partial reward was counted as a fail")
        stamp = self.clock.stamp(self.scope, "reward")
        stamp["seq"] += int(after)  # the store keeps the copy that stands latest in its log
        self._closing.append(Check(**stamp, passed=value >= 1 - 1e-6))

    def finish(self, total: Tokens | None = None) -> list[Entry]:
        """The run's own total stands for its requests where they lack their tokens or their cost."""
        events = [event for _, event in self.entries()]
        usages = [event for event in events if isinstance(event, Usage)]
        lacks_cost = total and total.cost and any(usage.cost is None for usage in usages)
        if total and total != Tokens() and (lacks_cost or not usages):
            if any(usage.input or usage.output for usage in usages):
                total = replace(summed(usages), cost=total.cost)
            events = [event for event in events if not isinstance(event, Usage)]
            self.at("total")
            self.spent(total)
            # One place later, so that it beats the unmarked copy that an earlier release stored.
            events += [
                structs.replace(event, is_total=True, seq=event.seq + 1) for _, event in self.entries()
            ]
        closing = [structs.replace(event, time=self.clock.time) for event in self._closing]
        return [(self.session, event) for event in events + closing] + self._link()

    def _link(self) -> list[Entry]:
        """Makes the original the parent of its alias, or the alias the parent of a copy."""
        if not self._alias:
            return []
        child, parent = (self._alias, self.session) if self.model else (self.session, self._alias)
        return [(child, Header(key=stable_key(child, "same run", parent), via="traffic", parent=parent))]


def summed(parts: Sequence[Tokens | Usage]) -> Tokens:
    names = ("input", "output", "cache_read", "cache_write")
    counts = {name: sum(getattr(part, name) for part in parts) for name in names}
    return Tokens(**counts, cost=sum(part.cost or 0 for part in parts) or None)


def run_id(label: str | None, *identity: object) -> str:
    """A readable id. The same run gives the same one, whatever its file is called."""
    digest = stable_key(msgspec.json.encode(identity, order="sorted").decode())
    return f"{digest}-{label[:80]}" if label else digest


def side_file(path: Path, log: Log) -> Json:
    """The object in a file beside a log. One that is there but cannot be read is reported."""
    record = first_record(path)
    if record is None and path.is_file():
        log.skip(f"{path.name}, which belongs to this log, cannot be read")
    return record or {}


class Verdicts:
    """What SWE-bench's evaluation said of the runs in a folder."""

    def __init__(self, log: Log) -> None:
        folder = log.path.absolute().parent
        # Such names may be anyone's files, so one that cannot be read is no fault of the log.
        self._reports = [first_record(folder / name) or {} for name in VERDICTS]

    def of(self, task: str | None) -> bool | None:
        for report in self._reports if task else ():
            if isinstance(own := at(report, task or "", "resolved"), bool):
                return own
            if isinstance(resolved := report.get("resolved_ids", report.get("resolved")), list):
                judged = [report[name] for name in _JUDGED if isinstance(report.get(name), list)]
                if task in resolved or not judged or any(task in each for each in judged):
                    return task in resolved
        return None


def task_in_name(path: Path) -> str | None:
    """A batch run names each log, and its folder, after the task."""
    stem, found, _ = path.name.partition(".traj")
    return stem if found and ("__" in stem or path.absolute().parent.name == stem) else None
