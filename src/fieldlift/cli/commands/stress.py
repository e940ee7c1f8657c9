from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Annotated, Any

import typer
from msgspec import to_builtins
from typer import Option

from fieldlift import stress
from fieldlift.agent import Pricing
from fieldlift.cli import calling, options, output
from fieldlift.config import load_config
from fieldlift.errors import InputError
from fieldlift.llm import Endpoint
from fieldlift.report import stress as report
from fieldlift.report import words

_MOST_AT_ONCE, _MOST_CONTEXT = 512, 2_000_000
_USUAL_TASKS, _ROUNDS = 20, 3


def _option(panel: str, name: str, metavar: str, help: str, **more: Any) -> Any:
    return Option(name, metavar=metavar, help=help, rich_help_panel=panel, **more)


_load, _sla = partial(_option, "Load at each level"), partial(_option, "SLA")


@dataclass(frozen=True)
class Loading:
    concurrency: Annotated[str, _load("--concurrency", "N,N", "Tasks at once.")] = "4"
    context: Annotated[str, _load("--context", "N,N", "Tokens in a task's first request.")] = "1000"
    tasks: Annotated[
        int | None, _load("--tasks", "N", "Else 20, or 3 times the concurrency.", min=1, max=100_000)
    ] = None
    steps: Annotated[int, _load("--steps", "N", "Requests in a task.", min=1, max=100)] = 1
    max_tokens: Annotated[int, _load("--max-tokens", "N", "The longest answer.", min=1)] = 128
    max_time: Annotated[str, _load("--max-time", "TIME", "Begin no request after it.")] = "60s"
    timeout: Annotated[str, _load("--timeout", "TIME", "A slower request is an error.")] = "60s"

    def loads(self) -> list[stress.Load]:
        seconds = calling.time_span(self.max_time, "--max-time")
        at_once = _numbers(self.concurrency, "--concurrency", _MOST_AT_ONCE)
        if self.tasks and self.tasks < max(at_once):
            raise InputError(f"{self.tasks} tasks cannot run {max(at_once)} at once. Raise --tasks.")
        return [
            stress.Load(
                n, size, self.tasks or max(_USUAL_TASKS, _ROUNDS * n), self.steps, self.max_tokens, seconds
            )
            for size, n in product(_numbers(self.context, "--context", _MOST_CONTEXT), at_once)
        ]


@dataclass(frozen=True)
class Limits:
    sla_errors: Annotated[float, _sla("--sla-errors", "PERCENT", "Requests that may fail.")] = 1
    sla_first_token: Annotated[str | None, _sla("--sla-first-token", "TIME", "At p95, such as 0.8s.")] = None
    sla_latency: Annotated[str | None, _sla("--sla-latency", "TIME", "The whole answer, at p95.")] = None
    sla_cost: Annotated[float | None, _sla("--sla-cost", "DOLLARS", "For a task.")] = None

    def sla(self) -> stress.Sla:
        if not 0 <= self.sla_errors < 100:
            raise InputError(
                f"--sla-errors is {self.sla_errors:g}. Give a percentage below 100, such as 0.5."
            )
        return stress.Sla(
            self.sla_errors / 100,
            calling.time_span(self.sla_first_token, "--sla-first-token") if self.sla_first_token else None,
            calling.time_span(self.sla_latency, "--sla-latency") if self.sla_latency else None,
            calling.amount(self.sla_cost, "--sla-cost"),
        )


def command(
    model: calling.Model,
    base_url: calling.BaseUrl,
    loading: Loading,
    limits: Limits,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Put a bounded load on an endpoint of your own, and judge it against an SLA. A miss exits with 1.

    Example: `fieldlift stress --model qwen3 --base-url http://localhost:8000/v1 --concurrency 1,8
    --sla-latency 5s`
    """
    loads, sla, pricing = loading.loads(), limits.sla(), Pricing(load_config())
    if sla.cost is not None:
        pricing.require(model, "--sla-cost")
    timeout, levels = calling.time_span(loading.timeout, "--timeout"), []
    with Endpoint(model, base_url, timeout=timeout, retry=False) as endpoint, output.progress() as progress:
        requests = sum(load.tasks * load.steps for load in loads)
        tokens = sum(load.tasks * load.steps * load.context for load in loads)
        output.notice(f"Sending at most {words.count(requests, 'request')}, about {tokens:,} tokens in all.")
        for load in loads:
            title = f"{load.concurrency} at once, {load.context:,} tokens"
            conversations, seconds = stress.generate(endpoint, load, partial(progress, title))
            levels.append(
                stress.measure(load, conversations, seconds, sla, partial(pricing.cost, model=model))
            )
    met = all(term.met for level in levels for term in level.sla)
    if as_json:
        output.json({"model": model, "met": met, "levels": to_builtins(levels)})
    else:
        output.draw(report.sections(model, levels))
    raise typer.Exit(0 if met else 1)


def _numbers(text: str, option: str, most: int) -> list[int]:
    parts = options.listed([text])
    if not parts or not all(part.isdecimal() and len(part) < 10 and 1 <= int(part) <= most for part in parts):
        raise InputError(
            f"{option} is '{text}'. Give whole numbers from 1 to {most}, with commas between them."
        )
    return list(map(int, parts))
