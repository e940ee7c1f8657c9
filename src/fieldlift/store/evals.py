"""Eval runs and their trials. No row holds a word of a transcript, so `forget` has nothing to find here."""

from collections.abc import Iterable
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from fieldlift.store import schema
from fieldlift.store.database import upsert

_runs = sa.Table(
    "eval_runs",
    schema.metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("repeats", sa.Integer, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    sa.Column("tasks", sa.JSON, nullable=False),
)

_trials = sa.Table(
    "eval_trials",
    schema.metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("task", sa.Text, primary_key=True),
    sa.Column("repeat", sa.Integer, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("session", sa.Text, nullable=False),
    sa.Column("steps", sa.Integer, nullable=False),
    sa.Column("stop", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("scored", sa.Boolean),
    sa.Column("judged", sa.Boolean, nullable=False),
    sa.Column("reviewed", sa.Boolean),
)


class TaskFacts(Struct, frozen=True):
    digest: str  # differs once the task does
    steered: bool  # it has corrections


class Run(Struct, frozen=True):
    """One model on one set of tasks."""

    id: str
    started: float
    model: str
    repeats: int
    settings: dict[str, Any]  # whatever else can change a score
    tasks: dict[str, TaskFacts]


class Trial(Struct, frozen=True):
    """One go at one task. It has a score or an error."""

    run: str
    task: str
    repeat: int
    digest: str
    session: str
    steps: int = 0
    stop: str | None = None
    error: str | None = None  # whose failure it was
    scored: bool | None = None  # by the rules and the judge
    judged: bool = False
    reviewed: bool | None = None  # by a person

    @property
    def passed(self) -> bool | None:
        return self.scored if self.reviewed is None else self.reviewed


def save(db: sa.Connection, record: Run | Trial) -> None:
    upsert(db, _runs if isinstance(record, Run) else _trials, [msgspec.to_builtins(record)])


def runs(db: sa.Connection) -> list[Run]:
    """The latest first."""
    rows = db.execute(sa.select(_runs).order_by(_runs.c.started.desc(), _runs.c.id))
    return msgspec.convert(_plain(rows), list[Run])


def trials(db: sa.Connection, run: Run) -> list[Trial]:
    """The run's trials, without those of tasks that have changed since."""
    query = sa.select(_trials).where(_trials.c.run == run.id, _trials.c.repeat < run.repeats)
    found = msgspec.convert(_plain(db.execute(query.order_by(_trials.c.task, _trials.c.repeat))), list[Trial])
    return [each for each in found if each.task in run.tasks and each.digest == run.tasks[each.task].digest]


def _plain(rows: Iterable[Any]) -> list[dict[str, Any]]:
    return [{str(name): value for name, value in row._mapping.items()} for row in rows]
