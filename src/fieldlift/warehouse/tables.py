"""The exported tables. Their columns are a released format: add one, but never rename or retype one."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fieldlift.ingest import Labelled
from fieldlift.session import Mark, Prompt, Scorecard, ToolCall
from fieldlift.signals.exchanges import Exchange, exchanges
from fieldlift.signals.runs import runs
from fieldlift.warehouse.veil import Veil

Row = dict[str, Any]
Schema = dict[str, pl.DataType]

_TEXT = pl.String()
_COUNT = pl.Int64()
_NUMBER = pl.Float64()
_FLAG = pl.Boolean()
_TIME = pl.Datetime("us", "UTC")
_MARKS = {
    "confirm": Mark.CONFIRM,
    "praise": Mark.PRAISE,
    "complaint": Mark.COMPLAINT,
    "correction": Mark.CORRECTION,
    "stopped": Mark.STOPPED,
}
_COUNTS = (
    *("human_turns", "tool_calls", "shell_calls"),
    *("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"),
)

SCHEMAS: dict[str, Schema] = {
    "sessions": {
        "session_id": _TEXT,
        **dict.fromkeys(("started", "ended"), _TIME),
        **dict.fromkeys(("model", "harness", "population", "person", "project"), _TEXT),
        **dict.fromkeys(("category", "task", "experiment", "prompt"), _TEXT),
        **dict.fromkeys(("switched", "verified"), _FLAG),
        **dict.fromkeys(("replies", *_COUNTS), _COUNT),
        **dict.fromkeys(("cost", "seconds"), _NUMBER),
    },
    "turns": {
        "session_id": _TEXT,
        "turn": _COUNT,
        "time": _TIME,
        "tool_calls": _COUNT,
        "agent_text": _TEXT,
        "reply": _COUNT,
        "reply_text": _TEXT,
        **dict.fromkeys((*_MARKS, "landed"), _FLAG),
    },
    "shell_calls": {
        "session_id": _TEXT,
        **dict.fromkeys(("turn", "call"), _COUNT),
        "time": _TIME,
        "subagent": _FLAG,
        **dict.fromkeys(("command", "output"), _TEXT),
        "exit_code": _COUNT,
        **dict.fromkeys(("verdict", "cause"), _TEXT),
        "seconds": _NUMBER,
    },
}


def rows(item: Labelled, card: Scorecard, veil: Veil) -> Iterator[tuple[str, Row]]:
    """One session's rows, each with its table's name."""
    own, stretches = {"session_id": veil.id(card)}, exchanges(item.session)
    yield "sessions", own | _session(item, card, veil)
    yield from (("turns", own | row) for row in _turns(stretches, card, veil))
    yield from (("shell_calls", own | row) for row in _calls(item, stretches, veil))


def frame(table: str, held: list[Row]) -> pl.DataFrame:
    """A number that does not fit its column, as a damaged log may give, becomes null."""

    def column(name: str, kind: pl.DataType) -> pl.Series:
        values = pl.Series(
            name, [row.get(name) for row in held], _NUMBER if kind == _TIME else kind, strict=False
        )
        return (values * 1e6).round().cast(_COUNT, strict=False).cast(kind) if kind == _TIME else values

    return pl.DataFrame([column(name, kind) for name, kind in SCHEMAS[table].items()])


def _session(item: Labelled, card: Scorecard, veil: Veil) -> Row:
    opener = item.session.opener
    plain = ("started", "ended", "population", "switched", "verified", "cost", "seconds", *_COUNTS)
    return {
        **{name: getattr(card, name) for name in plain},
        **{name: veil.label(getattr(card, name)) for name in ("model", "harness", "category", "task")},
        "person": veil.name("person", card.person),
        "project": veil.name("project", card.project),
        "experiment": veil.label(card.assignment.experiment) if card.assignment else None,
        "prompt": veil.text(opener.text) if opener else None,
        "replies": len(card.reply_marks),
    }


def _turns(stretches: list[Exchange], card: Scorecard, veil: Veil) -> Iterator[Row]:
    marks = enumerate(card.reply_marks, 1)
    for turn, exchange in enumerate(stretches, 1):
        row = {
            "turn": turn,
            "time": exchange.work[0].time,
            "tool_calls": sum(isinstance(event, ToolCall) for event in exchange.work),
            "agent_text": veil.text(exchange.closing.text) if exchange.closing else None,
        }
        if exchange.reply:
            reply, mark = next(marks)
            said = "\n".join(
                event.text for event in exchange.reply if isinstance(event, Prompt) and event.text
            )
            row |= {"reply": reply, "reply_text": veil.text(said)}
            row |= {name: bool(mark & flag.value) for name, flag in _MARKS.items()}
            row["landed"] = bool(mark & Mark.LANDED) if mark & (Mark.LANDED | Mark.MISSED) else None
        yield row


def _calls(item: Labelled, stretches: list[Exchange], veil: Veil) -> Iterator[Row]:
    session = item.session
    turns = {event.key: turn for turn, exchange in enumerate(stretches, 1) for event in exchange.work}
    judged = {
        run.call.key: {"call": number, "verdict": run.verdict, "cause": run.cause}
        for number, run in enumerate(runs(session, item.labels), 1)
    }
    for key, call in session.calls.items():
        if call.command is None:
            continue
        row = {
            "turn": turns.get(key),
            "time": call.time,
            "subagent": bool(call.agent),
            "command": veil.text(call.command),
        }
        if result := session.results.get(key):
            row |= {
                "output": veil.text(result.output),
                "exit_code": result.exit_code,
                "seconds": result.seconds,
            }
        yield row | judged.get(key, {})
