"""One sample of an Inspect log: one epoch of one task."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from fieldlift.readers.base import Entry, parse_time, text_of
from fieldlift.readers.benchmarks.run import Run, run_id
from fieldlift.readers.log import Log
from fieldlift.readers.messages import loose
from fieldlift.readers.messages.fields import at
from fieldlift.readers.messages.items import Json, Result, Tokens, amount, mapping, number, objects, string
from fieldlift.readers.report import Report
from fieldlift.session.names import resolves

_GRADES = {"c": 1, "i": 0, "p": 0.5, "n": 0, "yes": 1, "no": 0, "true": 1, "false": 0}
_ATTACHED = "attachment://"
_DEPTH = 20


def events_of(sample: Json, spec: Json, log: Log) -> list[Entry]:
    """`spec` is the log's `eval`."""
    model = None if spec.get("model") == "none/none" else string(spec.get("model")) or None
    task = f"{string(spec.get('task')).rpartition('/')[2]}-{sample.get('id')}"
    # A retry copies the finished samples into a new log, where they keep their uuid.
    origin = sample.get("uuid") or [spec.get("task_id"), spec.get("run_id"), parse_time(spec.get("created"))]
    run = Run(log, run_id(task, task, number(sample.get("epoch")), model, origin), model)
    events = list(objects(sample.get("events") or at(sample, "transcript", "events")))
    requests = list(_own_requests(events, model))
    run.advance((events[0].get("timestamp") if events else None) or spec.get("created"))
    run.facts(harness="inspect", population="benchmark", task=task, model=model)
    _messages(run, sample, events, requests)
    for position, request in enumerate(requests):
        run.at(("request", position))
        run.model = model or string(request.get("model")) or None
        run.spent(_tokens(mapping(at(request, "output", "usage"))))
        if error := string(request.get("error")):
            run.notice("api_error", error)
    run.reward(_score(mapping(sample.get("scores")) or {"": sample.get("score")}, log), _scored_after(events))
    run.model = model
    return run.finish(_tokens(mapping(at(sample, "model_usage", model or ""))))


def _own_requests(events: list[Json], model: str | None) -> Iterator[Json]:
    """Not a grader's, which may be the same model."""
    for event in events:
        if event.get("event") in ("span_begin", "step") and event.get("type") in ("scorer", "scorers"):
            return
        is_own = model in (None, event.get("model")) and event.get("role") != "grader"
        if event.get("event") == "model" and is_own:
            yield event


def _messages(run: Run, sample: Json, events: list[Json], requests: list[Json]) -> None:
    times: defaultdict[str, deque[object]] = defaultdict(deque)  # by the id of a message or a call
    for event in [*requests, *(each for each in events if each.get("event") == "tool")]:
        id = at(next(objects(at(event, "output", "choices")), {}), "message", "id") or event.get("id")
        times[string(id)].append(event.get("completed") or event.get("timestamp"))
    attachments, model = mapping(sample.get("attachments")), run.model
    for position, given in enumerate(objects(sample.get("messages"))):
        message, role = _resolved(given, attachments, 0), given.get("role")
        known = times[string(given.get("tool_call_id") if role == "tool" else given.get("id"))]
        run.at(position, known.popleft() if known and role in ("tool", "assistant") else None)
        if role == "tool":
            result = Result(string(message.get("tool_call_id")), text_of(message.get("content")))
            if result.id not in run.calls:  # the history was trimmed
                run.call(result.id, string(message.get("function")), None)
            run.result(result.id, _report(run, result, message.get("error")))
        elif role != "assistant" or message.get("source") != "input":  # else a worked example
            named = string(message.get("model"))
            run.model = named if named and not (model and resolves(model, named)) else model
            run.tell(loose.items(message))


def _report(run: Run, result: Result, error: object) -> Report:
    """The stock `bash` tool gives no exit code, and sets no error when a command fails."""
    if not error:
        return run.report(result) if run.is_shell(result.id) else Report("ok", result.text)
    kind, text = at(error, "type"), string(at(error, "message") or error) or result.text
    if kind == "approval":
        return Report("refused", "")
    if kind in ("parsing", "limit", "cancelled"):
        return Report("blocked", text)
    return Report("unknown" if kind == "output_limit" else "failed", text)


def _resolved(value: Any, attachments: Json, depth: int) -> Any:
    if isinstance(value, str):
        return attachments.get(value.removeprefix(_ATTACHED), value) if value.startswith(_ATTACHED) else value
    if not attachments or depth == _DEPTH:
        return value
    if isinstance(value, list):
        return [_resolved(each, attachments, depth + 1) for each in value]
    if isinstance(value, dict):
        return {name: _resolved(each, attachments, depth + 1) for name, each in value.items()}
    return value


def _tokens(usage: Json) -> Tokens:
    """Providers and versions differ in what the input and the output hold. The total tells."""
    input, output, total = (number(usage.get(f"{name}_tokens")) for name in ("input", "output", "total"))
    read, written = (number(usage.get(f"input_tokens_cache_{name}")) for name in ("read", "write"))
    reasoning, rest = number(usage.get("reasoning_tokens")), total - input - output
    if rest in (0, reasoning) and rest != read + written and input >= read + written:
        input -= read + written
    if total - input - read - written - output == reasoning:
        output += reasoning
    return Tokens(input, output, read, written, cost=amount(usage.get("total_cost")))


def _scored_after(events: list[Json]) -> float:
    """Seconds from the first event to the last score, which are more once the sample is scored again."""
    scores = [event for event in events if event.get("event") in ("score", "score_edit")]
    if not scores:
        return 0
    start, end = (parse_time(event.get("timestamp")) for event in (events[0], scores[-1]))
    return max(end - start, 0) if start and end else 0


def _score(scores: Json, log: Log) -> object:
    """The first scorer's, which is the one that Inspect shows first."""
    value = at(next(iter(scores.values())), "value")
    if len(scores) > 1 or (isinstance(value, dict) and len(value) > 1):
        log.note("a sample has several scores, and the first was taken")
    if isinstance(value, dict):
        value = next(iter(value.values()), None)
    return _GRADES.get(value.strip().lower(), value) if isinstance(value, str) else value
