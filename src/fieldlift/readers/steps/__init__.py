"""The step log: fieldlift's own format for any in-house agent, as JSON Lines, a JSON array or a table."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from fieldlift.readers.base import Entry, Reader
from fieldlift.readers.log import Log
from fieldlift.readers.steps import table
from fieldlift.readers.steps.events import Batch, Progress
from fieldlift.readers.steps.fields import FIELDS, Draw, Step, parse, remarks
from fieldlift.readers.steps.names import Names, is_step

__all__ = ["Batch", "Draw", "Progress", "Step", "parse", "reader", "remarks", "table"]


def reader(fields: Mapping[str, str]) -> Reader:
    """`fields` maps a dotted field of the step log to what the user's logs call it."""
    names = Names(fields)
    return Reader(
        "the step log",
        lambda log: _read(log, names),
        ("models", "times", "people's replies", "exit codes", "tokens", "cost", "rewards"),
        lambda record: _recognises(names.renamed(record)),
        knows_head=lambda head: table.layout(head, names) is not None,
    )


def _recognises(record: dict[str, Any]) -> bool:
    return is_step(record, has_others=not record.keys() <= FIELDS)


def _read(log: Log, names: Names) -> Iterator[Entry]:
    sessions: defaultdict[str, Progress] = defaultdict(Progress)
    batch, layout = Batch(sessions), table.layout(log.head(), names)
    for given in table.records(log, layout, names) if layout else log.records(dict[str, Any]):
        record = given if layout else names.renamed(given)
        try:
            step = parse(record)
        except msgspec.ValidationError as error:
            log.skip(f"not a valid step: {error}")
            continue
        for remark in remarks(record, step):
            log.note(remark)
        # A line is known by what it says as written, so that a change to the mapping adds no second copy.
        yield from batch.add(given, step)
