import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fieldlift.agent import Agent, Bash, Journal, Pricing, Stop, Toolbox, Transcript, files
from fieldlift.cli import calling, options, output, sources
from fieldlift.cli.at_terminal import AtTerminal
from fieldlift.cli.rescue import Rescuing
from fieldlift.cli.sandboxing import Copy, Sandboxing
from fieldlift.errors import InputError
from fieldlift.flywheel.hints import Hints
from fieldlift.llm import Endpoint, EndpointError
from fieldlift.report import words
from fieldlift.report.document import Block, Command, Headline, Section
from fieldlift.sandbox import Difference, difference
from fieldlift.session import Header, Population, Response

_STOPS: dict[Stop | None, str] = {
    "done": "Done",
    "steps": "Stopped at --max-steps",
    "time": "Stopped at --max-time",
    "cost": "Stopped at --max-cost",
    "retries": "Stopped, since its calls kept failing",
    "repetition": "Stopped, since it kept repeating itself",
    "interrupted": "Interrupted",
    "declined": "The plan was not confirmed",
    "handover": "Handed over to a person",
    None: "The endpoint failed",
}


def command(
    task: Annotated[str, Argument(metavar="TASK", help="What to do, in words.")],
    model: calling.Model,
    base_url: calling.BaseUrl,
    budgeting: calling.Budgeting,
    sandboxing: Sandboxing,
    rescuing: Rescuing,
    plan: Annotated[bool, Option("--plan", help="Run nothing until you have confirmed a plan.")] = False,
    hints: Annotated[
        bool, Option("--hints", help="When a command fails, tell the model how similar ones were fixed.")
    ] = False,
    given: Copy = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="FOLDER", help="For changed files, instead of fieldlift-SESSION."),
    ] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Have a model do a task in a sandbox, and keep the session.

    Example: `fieldlift run "Total the sales by month" --copy sales.csv --model qwen3
    --base-url http://localhost:11434/v1`
    """
    if not (task := task.encode(errors="replace").decode().strip()):
        raise InputError("The task is empty. Say in words what the model is to do.")
    budget, rescue, settings = budgeting.budget(), rescuing.rule(), sandboxing.settings
    inputs, attended = files.gather(given or (), settings.disk_mb), plan or sys.stdin.isatty()
    with (
        Endpoint(model, base_url, timeout=budget.request_seconds) as endpoint,
        sources.opened(store) as source,
        sandboxing.open() as box,
    ):
        pricing = Pricing(source.scorer.config)
        if budget.cost is not None:
            for name in filter(None, [model, rescuing.fallback]):
                pricing.require(name, "--max-cost")
        for limit in box.unenforced:
            output.notice(f"{box.backend}: {limit}")
        population: Population = "interactive" if attended else "headless"
        header = Header(
            key="", population=population, model=model, folder=str(Path.cwd()), home=Path.home().name
        )
        transcript = Transcript(Journal(source.scorer), header)
        files.require_room(out := out or Path(f"fieldlift-{transcript.id}"))
        sources.say_what_is_kept(source.scorer.store)
        box.put(inputs)
        before = box.snapshot()
        person = AtTerminal(output.console(stderr=as_json), answers=attended)
        tools = Toolbox([Bash(box, settings.timeout)], Hints.of(source.scorer) if hints else None)
        agent = Agent(endpoint, tools, transcript, pricing, person, budget, plan, rescue)
        try:
            stop, failure = agent.run(task), None
        except EndpointError as error:  # what was done so far is handed back all the same
            stop, failure = None, error
        box.stop()
        after = box.snapshot()
        changes = difference(before, after)
        kept = files.hand_back(box, after, [*changes.added, *changes.modified], out)
        cost = source.scorer.score(source.scorer.one(transcript.id)).cost
    if why := changes.unread.get("."):
        output.warning(
            f"Some changed files may be missing from {out}, since /work cannot be read whole: {why}."
        )
    outcome = _Outcome(agent, stop, cost, changes, kept, out)
    if as_json:
        output.json(outcome.as_json())
    else:
        output.draw([Section("", [*outcome.blocks(), Command(source.show_command(transcript.id))])])
    if failure:
        raise failure


@dataclass(frozen=True)
class _Outcome:
    agent: Agent
    stop: Stop | None  # None if the endpoint failed
    cost: float | None
    changes: Difference
    kept: list[str]  # the files that were written to `out`
    out: Path

    def as_json(self) -> dict[str, object]:
        transcript, spent = self.agent.transcript, self.agent.spent
        answer = next((e.text for e in reversed(transcript.events) if isinstance(e, Response)), "")
        return {
            "session_id": transcript.id,
            "stop": self.stop or "error",
            "answer": answer if self.stop == "done" else None,
            "steps": spent.steps,
            "seconds": spent.seconds,
            "cost": self.cost,
            "changed_files": self.changes.changed_files,
            "out": str(self.out) if self.kept else None,
        }

    def blocks(self) -> list[Block]:
        spent = [words.count(self.agent.spent.steps, "step"), words.duration(self.agent.spent.seconds)]
        if self.cost is not None:
            spent.append(words.dollars(self.cost))
        blocks: list[Block] = ["", Headline(f"{_STOPS[self.stop]}: {', '.join(spent)}.")]
        if self.kept:
            blocks.append(f"Written to {self.out}: {words.listed(self.kept)}.")
        if others := sorted(set(self.changes.changed_files) - set(self.kept)):
            blocks.append(f"Not written, since removed or not regular files: {words.listed(others)}.")
        return blocks
