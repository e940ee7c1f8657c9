"""From a labelled session to its scorecard."""

from collections.abc import Mapping

from msgspec.structs import replace

from fieldlift.config import Price
from fieldlift.session import VERDICTS, Check, Label, Mark, Prompt, Scorecard, Session, Usage, names
from fieldlift.signals import companions, prices
from fieldlift.signals.exchanges import exchanges
from fieldlift.signals.feedback import LocalLabeller, Turn
from fieldlift.signals.labelling import Labels
from fieldlift.signals.runs import runs
from fieldlift.signals.steering import corrections

VERSION = 3  # raise it when a scorecard's meaning changes, so that stored ones are derived again

_STEERED = {"landed": Mark.LANDED, "repeated": Mark.MISSED, "gave_up": Mark.MISSED, "unknown": Mark(0)}


def overruled(labels: Labels, opinions: Mapping[str, Label]) -> Labels:
    """The labels with others' verdicts in their place. What was read from the text besides stays."""
    return labels | {
        key: replace(opinion, traits=labels[key].traits if key in labels else ())
        for key, opinion in opinions.items()
    }


def score(
    session: Session, machine: Labels, people: Mapping[str, Label], own_prices: Mapping[str, Price]
) -> Scorecard:
    labels = overruled(machine, people)
    header, opener = session.header, session.opener
    stretches, shell_runs = exchanges(session), runs(session, labels)
    replies = [exchange for exchange in stretches if exchange.reply]
    steering = corrections(stretches, labels)
    steered = {id(correction.before): _STEERED[correction.result] for correction in steering}

    used = session.models(subagents=False) or session.models() or list(filter(None, [header.model]))
    model = (header.assignment and header.assignment.model) or next(iter(used), None)
    usages = session.each(Usage)
    if totalled := {usage.agent for usage in usages if usage.is_total}:  # an earlier reading had no total yet
        usages = [usage for usage in usages if usage.is_total or usage.agent not in totalled]
    times = [event.time for event in session.events if event.time]
    typed = [e for e in session.each(Prompt) if e.kind in ("typed", "midturn")]
    counts = companions.count(session, labels, stretches, shell_runs, steering)
    if judged := sum(label.labeller.startswith("judge") for label in machine.values()):
        counts["judged"] = judged
    if people:
        counts["reviewed"] = len(people)

    return Scorecard(
        id=session.id,
        harness=header.harness or "step_log",
        population=header.population or "interactive",
        person=header.person or names.home_name(header.folder or "") or header.home,
        project=header.project or (names.project_remote(header.remote) if header.remote else None),
        folder=names.project_folder(header.folder) if header.folder else None,
        task=header.task,
        forked_from=header.forked_from,
        mixed=session.mixed,
        started=min(times, default=None),
        ended=max(times, default=None),
        model=model,
        models=session.models() or used,
        switched=model is not None and not all(names.resolves(model, name) for name in used),
        assignment=header.assignment,
        opener=opener.kind if opener else "none",
        opener_length=opener.length if opener else 0,
        category=header.category or _category(labels.get(opener.key) if opener else None),
        components=header.components,
        covariates=header.covariates,
        human_turns=len(typed) if session.attended else 0,
        tool_calls=len(session.calls),
        shell_calls=sum(call.command is not None for call in session.calls.values()),
        reply_marks=bytes(reply.mark(labels) | steered.get(id(reply), 0) for reply in replies),
        call_marks=bytes(VERDICTS.index(run.verdict) for run in shell_runs),
        verified=_verified(session),
        sampled=[
            (position, int(reply.mark(machine)))
            for position, reply in enumerate(replies)
            if any(people[event.key].sampled for event in reply.reply if event.key in people)
        ],
        counts=counts,
        input_tokens=sum(usage.input for usage in usages),
        output_tokens=sum(usage.output for usage in usages),
        cache_read_tokens=sum(usage.cache_read for usage in usages),
        cache_write_tokens=sum(usage.cache_write for usage in usages),
        cost=prices.cost(usages, model, own_prices),
        seconds=companions.working_seconds(session.events),
    )


def preload() -> None:
    """Loads the labeller's model and the price table, which otherwise load on first use."""
    LocalLabeller().label([Turn("Thanks")])
    prices.listing("gpt-4o")


def _category(label: Label | None) -> str:
    traits = label.traits if label else ()
    return next((trait.partition(":")[2] for trait in traits if trait.startswith("category:")), "unknown")


def _verified(session: Session) -> bool | None:
    """The last verdict logged, else the last state check."""
    checks = [event for event in session.each(Check) if event.passed is not None]
    telling = [check for check in checks if check.state is None] or checks
    return telling[-1].passed if telling else None
