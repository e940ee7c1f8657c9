import sys
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import msgspec
import typer
from typer import Option

from fieldlift.board.facts import facts_of
from fieldlift.cli import options, output, sources
from fieldlift.cli.calling import amount
from fieldlift.config import Price
from fieldlift.errors import InputError
from fieldlift.ingest import JUDGE, Scorer
from fieldlift.ingest.workers import Workers, at_scheduler, hired
from fieldlift.llm import Endpoint, EndpointError
from fieldlift.opinions import judge
from fieldlift.report import words


def _option(name: str, help: str, **more: Any) -> Any:
    return Option(name, help=help, rich_help_panel="LLM judge", **more)


@dataclass(frozen=True)
class Judging:
    model: Annotated[str | None, _option("--judge", "Have this model label replies.", metavar="MODEL")] = None
    base_url: Annotated[
        str | None,
        _option(
            "--base-url", "Its OpenAI-compatible endpoint. FIELDLIFT_API_KEY holds the key.", metavar="URL"
        ),
    ] = None
    uncertain: Annotated[bool, _option("--uncertain", "Only replies that the local labeller doubts.")] = False
    max_cost: Annotated[float, _option("--max-cost", "The spending cap.", metavar="DOLLARS")] = 1.0
    price: Annotated[
        str | None, _option("--price", "Dollars a million tokens, if not listed.", metavar="IN,OUT")
    ] = None
    workers: Annotated[int, _option("--workers", "Requests at once.", min=1, max=64)] = 4
    dry_run: Annotated[bool, _option("--dry-run", "Only estimate the cost.")] = False
    yes: Annotated[bool, _option("--yes", "Do not ask before sending.")] = False
    off: Annotated[bool, _option("--no-judge", "Go back to local labels. The answers stay cached.")] = False


def command(
    judging: Judging,
    scheduler: options.Scheduler = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Label every stored session again, as a fresh ingest would. People's labels stay.

    Example: `fieldlift relabel --judge qwen3:8b --base-url http://localhost:11434/v1 --price 0,0`
    """
    if judging.model is None and (judging.base_url or judging.uncertain or judging.dry_run or judging.price):
        raise InputError("Those options are for a judge. Name one with --judge MODEL.")
    if judging.model == "":
        raise InputError("--judge is empty. Give the model's name, as its endpoint lists it.")
    if judging.model and judging.off:
        raise InputError("--judge and --no-judge contradict each other. Give one.")
    with hired(at_scheduler(scheduler), 0) as helpers, sources.source(store, helpers=helpers) as source:
        scorer = source.scorer
        if judging.off:
            scorer.store.remember(JUDGE, "")
        if not judging.model:
            with output.progress() as progress:
                scorer.refresh(progress, everything=True, workers=helpers)
        judged = _judge(scorer, judging.model, judging, helpers) if judging.model else None
        sessions = sum(1 for _ in scorer.scorecards())
        labellers = list(filter(None, [scorer.labelling.feedback.name, scorer.store.setting(JUDGE)]))
    if as_json:
        output.json({"sessions": sessions, "labellers": labellers, "judge": judged})
    elif not judged or "labelled" in judged:  # else it was a dry run, or the person said no
        output.say(f"Labelled {words.count(sessions, 'session')}; replies by {words.listed(labellers)}.")
    if judged and judged.get("failure"):
        raise EndpointError(f"{judged['failure']} Finished labels are kept: run the command again to go on.")


def _judge(scorer: Scorer, model: str, judging: Judging, helpers: Workers) -> dict[str, Any]:
    if not judging.base_url:
        raise InputError("Say where the judge runs with --base-url, such as http://localhost:11434/v1.")
    amount(judging.max_cost, "--max-cost")
    price = _price(judging.price) if judging.price else facts_of(model, scorer.config.models).price
    if price is None:
        raise InputError(
            f"The price of {model} is unknown, so no cap can hold. Give --price IN,OUT (0,0 if free)."
        )
    with Endpoint(model, judging.base_url) as endpoint:
        with output.progress() as progress:
            pending = judge.pending(scorer, model, only_uncertain=judging.uncertain, progress=progress)
        estimate = pending.cost(price)
        found = {"to_ask": pending.turns, "cached": pending.cached, "estimated_cost": estimate}
        output.notice(
            f"{words.count(pending.turns, 'turn')} to send, redacted, to {model} "
            f"({pending.cached:,} cached): about {words.dollars(estimate)}, more if it reasons. "
            f"The cap is {words.dollars(judging.max_cost)}.",
            style="",
        )
        asks = pending.turns and sys.stdin.isatty() and not judging.yes
        if judging.dry_run or (asks and not typer.confirm("Send them?", err=True)):
            return found
        with output.progress() as progress:
            outcome = judge.ask(
                scorer,
                pending,
                endpoint,
                price,
                cap=judging.max_cost,
                workers=judging.workers,
                progress=progress,
            )
            scorer.refresh(progress, workers=helpers)
    output.notice(
        f"The judge labelled {words.count(outcome.labelled, 'turn')} for {words.dollars(outcome.spent)}. "
        f"Left to the local labeller: {outcome.unparsable:,} unparsable, {outcome.left:,} unanswered.",
        style="",
    )
    if outcome.capped:
        output.warning("It stopped at the spending cap. Run it again, or raise --max-cost, to go on.")
    return found | asdict(outcome)


def _price(text: str) -> Price:
    try:
        tokens_in, tokens_out = text.split(",")
        return msgspec.convert({"input": float(tokens_in), "output": float(tokens_out)}, Price)
    except ValueError:
        raise InputError(
            f"--price is '{text}'. Give dollars a million tokens in and out, as in 0.25,2."
        ) from None
