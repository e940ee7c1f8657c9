"""Files of spans: OTLP JSON, Tempo, Jaeger, and what the SDKs dump."""

from collections.abc import Iterable, Iterator
from typing import Any

from fieldlift.readers.base import Entry, Reader, parse_time
from fieldlift.readers.log import Log, UnreadableError
from fieldlift.readers.messages.items import Json, mapping, number, objects, string
from fieldlift.readers.traces import otlp
from fieldlift.readers.traces.sessions import Traces
from fieldlift.readers.traces.span import Span

_BATCH = 5_000
_GROUP = {"resource", "scopeSpans", "scope_spans", "instrumentationLibrarySpans"}


def recognises(record: Json) -> bool:
    if any(next(objects(record.get(name)), {}).keys() & _GROUP for name in otlp.GROUPS):
        return True
    holder = next(objects(record.get("data")), record)
    return _is_span(next(objects(holder.get("spans")), record))


def read(log: Log) -> Iterator[Entry]:
    return sessions_of(_all_spans(log))


def sessions_of(spans: Iterable[Span]) -> Iterator[Entry]:
    """A long file goes through in batches, as it would through the server."""
    traces, batch, has_entries = Traces(may_wait=True), list[Span](), False
    for span in spans:
        if len(batch) == _BATCH:
            entries, batch = traces.add(batch), []
            has_entries |= bool(entries)
            yield from _earliest(entries)
        batch.append(span)
    entries = traces.close(batch)
    if batch and not (entries or has_entries):
        raise UnreadableError("a trace in which no span is about a model, a tool or an agent")
    yield from _earliest(entries)


def _earliest(entries: list[Entry]) -> Iterable[Entry]:
    found: dict[tuple[str, str], Entry] = {}
    for id, event in sorted(entries, key=lambda entry: entry[1].time or 0):
        found.setdefault((id, event.key), (id, event))
    return found.values()


def _all_spans(log: Log) -> Iterator[Span]:
    for record in log.records(dict[str, Any]):
        try:
            yield from _spans(record, log)
        except ValueError as error:
            log.skip(str(error))


def _is_span(record: Json) -> bool:
    is_dump = "span_id" in (mapping(record.get("context")) or record) and "attributes" in record
    return is_dump or {"spanID", "operationName"} <= record.keys()


def _spans(record: Json, log: Log) -> Iterator[Span]:
    if not record.keys().isdisjoint(otlp.GROUPS):
        spans, rejected = otlp.from_json(record, any_ids=True)
        yield from spans
        for reason in rejected:
            log.skip(reason)
        return
    for holder in list(objects(record.get("data"))) or [record]:
        for span in objects(holder["spans"]) if "spans" in holder else [holder]:
            try:
                yield _jaeger(span, holder) if "spanID" in span else _dumped(span)
            except ValueError as error:
                log.skip(str(error))


def _dumped(span: Json) -> Span:
    context, resource = mapping(span.get("context")) or span, mapping(span.get("resource"))
    parent = span.get("parent_id") or span.get("parent_span_id") or mapping(span.get("parent")).get("span_id")
    status = mapping(span.get("status")) or span | {"message": span.get("status_message")}  # Phoenix's
    return Span(
        *otlp.ids_of(context.get("trace_id"), context.get("span_id"), parent),
        string(span.get("name")),
        parse_time(span.get("start_time")),
        parse_time(span.get("end_time")),
        {"openinference.span.kind": span.get("span_kind")} | otlp.attributes_of(span.get("attributes")),
        otlp.attributes_of(resource.get("attributes", resource)),
        otlp.error_of(status),
        otlp.events_of(span.get("events")),
    )


def _jaeger(span: Json, trace: Json) -> Span:
    tags, start = otlp.attributes_of(span.get("tags")), parse_time(span.get("startTime"))
    process = mapping(span.get("process") or mapping(trace.get("processes")).get(str(span.get("processID"))))
    parent = next(objects(span.get("references")), {}).get("spanID")
    logs = [otlp.attributes_of(each.get("fields")) for each in objects(span.get("logs"))]
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return Span(
        *otlp.ids_of(span.get("traceID"), span.get("spanID"), parent),
        string(span.get("operationName")),
        start,
        start and start + number(span.get("duration")) / 1e6,
        tags,
        otlp.attributes_of(process.get("tags")) | {"service.name": process.get("serviceName")},
        string(tags.get("otel.status_description")) if failed else None,
        [(string(fields.get("event")), fields) for fields in logs],
        string(tags.get("otel.scope.name") or tags.get("otel.library.name")),
    )


READER = Reader("OpenTelemetry", read, ("models", "times", "people's replies", "tokens"), recognises)
