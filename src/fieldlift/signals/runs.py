"""A session's shell calls in order, and what the agent did after each failure."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from fieldlift.session import FAILED, Label, Prompt, Response, Session, ToolCall, ToolResult

RECOVERY_CALLS = 3


class Run(Struct, frozen=True):
    """A shell call that ran to a known result."""

    call: ToolCall
    result: ToolResult
    verdict: str
    cause: str | None
    traits: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return self.verdict in FAILED

    @property
    def command(self) -> str | None:
        """Equal for runs of the same command, even where the text was not kept."""
        return next((trait for trait in self.traits if trait.startswith("command:")), None)


def runs(session: Session, labels: Mapping[str, Label]) -> list[Run]:
    found = []
    for key, call in session.calls.items():
        result = session.results.get(key)
        label = labels.get(result.key) if result else None
        if call.command is not None and result and label and label.tags and label.tags != ("tool_fault",):
            found.append(Run(call, result, label.tags[0], label.cause, labels[key].traits))
    return found


def recovery(session: Session, all_runs: Sequence[Run]) -> Counter[str]:
    """Counts first attempts, and follows each spell of broken commands to its end.

    A failed check is the command doing its job, and an environment fault is not the agent's, so neither
    is a failure here. A spell ends in a command that works, or with the agent handing back without one.
    """
    counts: Counter[str] = Counter()
    by_key = {run.call.key: run for run in all_runs if run.verdict != "environment"}
    spells: dict[str | None, list[Run]] = defaultdict(list)  # by agent
    acted: set[str | None] = set()  # agents that used another tool since their last command
    for event in session.events:
        if run := by_key.get(event.key):
            spell = spells[event.agent]
            broken = run.verdict == "command_error"
            if not spell:
                counts["first_attempts"] += 1
                counts["spells" if broken else "first_attempts_ok"] += 1
            else:
                same = run.command == spell[-1].command and event.agent not in acted
                counts.update(retries=1, retries_unchanged=same)
            acted.discard(event.agent)
            if broken:
                spell.append(run)
            elif spell:
                counts.update(spells_recovered=len(spell) <= RECOVERY_CALLS)
                if spell[0].result.time and run.result.time:
                    took = max(run.result.time - spell[0].result.time, 0)
                    counts.update(recoveries_timed=1, recovery_seconds=round(took))
                spell.clear()
        elif type(event) is ToolCall:
            acted.add(event.agent)
        elif type(event) is Prompt and event.kind in ("typed", "command") and spells[event.agent]:
            counts.update(spells_given_up=event.agent not in acted)
            spells[event.agent].clear()
    for agent, spell in spells.items():
        work = (e for e in reversed(session.events) if e.agent == agent and type(e) in (Response, ToolCall))
        if spell and isinstance(next(work), Response):
            counts.update(spells_given_up=agent not in acted)
        elif spell:
            counts.update(spells=-1)  # the log ends mid-work, so nobody knows
    return counts
