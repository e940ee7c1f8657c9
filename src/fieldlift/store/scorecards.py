"""The derived rows: which are out of date, saving them, and reading them back."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from fieldlift.errors import InputError
from fieldlift.session import Scorecard
from fieldlift.store import backends, schema
from fieldlift.store.backends.base import to_json
from fieldlift.store.database import among, batches, delete_in, insert, ref, select_in, upsert
from fieldlift.store.loading import Family, roots

_EDITION = "edition"
_BATCH = 2000
_FIELDS = Scorecard.__struct_fields__
_JSON = {column.name for column in schema.scorecards.c if isinstance(column.type, sa.JSON)}
_ALL = sa.select(*(schema.scorecards.c[name] for name in _FIELDS))


def stale(db: sa.Connection) -> list[int]:
    return list(db.scalars(sa.select(schema.sessions.c.ref).where(schema.sessions.c.stale > 0)))


def save(db: sa.Connection, families: Sequence[Family], cards: Iterable[Scorecard]) -> None:
    """A transcript that changed while it was being scored stays stale."""
    table = schema.sessions
    now = changes(db, [member for family in families for member in family.stale])
    seen = {
        member: count for family in families if _is_due(family, now) for member, count in family.stale.items()
    }
    if not seen:
        return
    delete_in(db, schema.scorecards.c.session, seen)
    rows = [{"session": ref(card.id), **msgspec.structs.asdict(card)} for card in cards]
    insert(db, schema.scorecards, [row for row in rows if row["session"] in seen])
    for unchanged in among(db, table.c.ref, [member for member in seen if 0 < seen[member] == now[member]]):
        db.execute(sa.update(table).where(unchanged).values(stale=-table.c.stale))
    mark_changed(db)


def changes(db: sa.Connection, sessions: Iterable[int]) -> dict[int, int]:
    """How often each transcript has changed, negated if it is scored."""
    row = schema.sessions.c
    return dict(select_in(db, sa.select(row.ref, row.stale), row.ref, sessions))


def _is_due(family: Family, now: dict[int, int]) -> bool:
    """Not if it was forgotten meanwhile, or another process has scored it, perhaps in a later state."""
    counts = [(then, now.get(member)) for member, then in family.stale.items()]
    return any(then > 0 for then, _ in counts) and all(
        count is not None and (count > 0 or count == then) for then, count in counts
    )


def mark_changed(db: sa.Connection) -> None:
    upsert(db, schema.settings, [{"name": _EDITION, "value": secrets.token_hex(8)}])


def edition(db: sa.Connection) -> str:
    """Differs whenever a scorecard does, so whatever is made from them can be kept until then."""
    return str(db.scalar(sa.select(schema.settings.c.value).where(schema.settings.c.name == _EDITION)))


def read(db: sa.Connection, refs: Iterable[int] | None = None) -> Iterator[Scorecard]:
    """Every scorecard, or those of the sessions that these transcripts belong to. The order is stable."""
    for query in _parts(db, _ALL, refs):
        yield from _cards(db, query)


def these(db: sa.Connection, sessions: Iterable[int]) -> Iterator[Scorecard]:
    """Of exactly these sessions, in any order."""
    for chosen in among(db, schema.scorecards.c.session, sessions):
        yield from _cards(db, _ALL.where(chosen))


def columns(
    db: sa.Connection, fields: Sequence[str], refs: Iterable[int] | None = None
) -> Iterator[dict[str, Sequence[Any]]]:
    """Some fields of what `read` gives, a batch at a time. Their JSON is left as text."""
    row = schema.scorecards.c
    chosen = sa.select(*(sa.cast(row[name], sa.Text) if name in _JSON else row[name] for name in fields))
    for query in _parts(db, chosen, refs):
        with db.execute(query) as result:
            for rows in result.partitions(_BATCH):
                batch: dict[str, Sequence[Any]] = dict(zip(fields, zip(*rows, strict=True), strict=True))
                yield batch | {name: backends.of(db).json_texts(batch[name]) for name in _JSON & batch.keys()}


def as_columns(cards: Sequence[Scorecard], fields: Sequence[str]) -> dict[str, Sequence[Any]]:
    """As `columns` would give these."""
    values = {name: map(attrgetter(name), cards) for name in fields}
    return {name: list(map(to_json, each) if name in _JSON else each) for name, each in values.items()}


def _parts(
    db: sa.Connection, query: sa.Select[*tuple[Any, ...]], refs: Iterable[int] | None
) -> list[sa.Select[*tuple[Any, ...]]]:
    session = schema.scorecards.c.session
    query = query.order_by(session)
    if refs is None:
        return [query.execution_options(stream_results=True)]
    return [query.where(session.in_(batch)) for batch in batches(sorted(set(roots(db, refs).values())))]


def latest(db: sa.Connection, population: str, since: float, until: float, most: int) -> list[Scorecard]:
    """The last `most` sessions of a population that started between two times, the earliest first."""
    table = schema.scorecards
    query = _ALL.where(table.c.population == population, table.c.started.between(since, until))
    return list(_cards(db, query.order_by(table.c.started.desc(), table.c.session.desc()).limit(most)))[::-1]


def last_start(db: sa.Connection, until: float, skip: int = 0) -> float:
    """When the last session before a time started, or the one `skip` sessions before it. 0 if none did."""
    started = schema.scorecards.c.started
    return (
        db.scalar(sa.select(started).where(started <= until).order_by(started.desc()).offset(skip).limit(1))
        or 0
    )


def count(db: sa.Connection, since: float, until: float) -> int:
    return db.scalar(sa.select(sa.func.count()).where(schema.scorecards.c.started.between(since, until))) or 0


def starts(db: sa.Connection, after: float, until: float) -> dict[str, list[float]]:
    """By population, when each session started, in order."""
    row = schema.scorecards.c
    query = sa.select(row.population, row.started).where(row.started > after, row.started <= until)
    found: dict[str, list[float]] = {}
    for population, started in db.execute(query.order_by(row.started)):
        found.setdefault(population, []).append(started)
    return found


def _cards(db: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> Iterator[Scorecard]:
    with db.execute(query) as result:
        for rows in result.partitions(_BATCH):
            yield from msgspec.convert(
                [dict(zip(_FIELDS, row, strict=True)) for row in rows], list[Scorecard]
            )


def find(db: sa.Connection, prefix: str) -> str:
    """The id of the one session whose id is this, or starts with it. A subagent's id leads to its parent."""
    table = schema.sessions
    if not prefix:
        raise InputError("The session id is empty. `fieldlift sessions` lists the ids.")
    matches = set((roots(db, [ref(prefix)]) or roots(db, starting(db, prefix, 50))).values())
    ids = sorted(db.scalars(sa.select(table.c.id).where(table.c.ref.in_(matches))))
    if not ids:
        raise InputError(f"No session has the id '{prefix}'. `fieldlift sessions` lists the ids.")
    if len(ids) > 1:
        raise InputError(
            f"Several sessions' ids start with '{prefix}' ({', '.join(ids[:3])}). Give more of it."
        )
    return str(ids[0])


def starting(db: sa.Connection, prefix: str, most: int) -> list[int]:
    """Some of the transcripts whose ids start so, by the index of ids."""
    starts = schema.sessions.c.id.between(prefix, f"{prefix}\U0010ffff")
    return list(db.scalars(sa.select(schema.sessions.c.ref).where(starts).limit(most)))
