"""Goes through the sessions, and keeps an account of what they gave and what was left out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from fieldlift import store
from fieldlift.board.cohort import Cohort
from fieldlift.errors import InputError
from fieldlift.evals import held_out
from fieldlift.flywheel.lessons import Correction, lessons_of
from fieldlift.flywheel.outcomes import Outcomes
from fieldlift.flywheel.saving import replacing
from fieldlift.flywheel.training import formats
from fieldlift.flywheel.training.examples import supervised
from fieldlift.flywheel.training.formats import Format, Json
from fieldlift.flywheel.training.pairs import preferences
from fieldlift.ingest import Progress, Scorer, silent
from fieldlift.ingest.scorer import Labelled
from fieldlift.redact import redacted
from fieldlift.session import Mark, Prompt, Scorecard, stable_key

Kind = Literal["corrections", "sft", "preference"]

CARD_MARK = "<!-- fieldlift flywheel export -->"
_LONGEST_LINE = 64 << 20
_NOTHING_FOUND: dict[Kind, str] = {
    "corrections": "had no correction in words",
    "sft": "had no confirmed or repaired work",
    "preference": "had no correction",
}


@dataclass(frozen=True)
class Plan:
    kind: Kind
    out: Path
    format: Format = "trl"
    validation: float = 0.0  # the share of sessions that go to a file of their own
    max_chars: int = 32_000
    keep_out: Collection[int] = ()  # marks of eval sets that the store does not know

    @property
    def card(self) -> Path:
        return self.out.with_name(f"{self.out.name}.card.md")

    @property
    def validation_file(self) -> Path:
        return self.out.with_name(f"{self.out.stem}.validation{self.out.suffix}")

    @property
    def files(self) -> list[Path]:
        return [self.out, self.validation_file] if self.validation else [self.out]


@dataclass
class Account:
    """What an export wrote, and what it left out. The names in it are redacted."""

    plan: Plan
    files: Counter[Path] = field(default_factory=Counter)  # examples, as in the next three
    models: Counter[str] = field(default_factory=Counter)
    harnesses: Counter[str] = field(default_factory=Counter)
    populations: Counter[str] = field(default_factory=Counter)
    sessions: list[Scorecard] = field(default_factory=list)  # those that gave an example
    sessions_left_out: Counter[str] = field(default_factory=Counter)  # by reason
    examples_left_out: Counter[str] = field(default_factory=Counter)

    @property
    def examples(self) -> int:
        return self.files.total()

    def add(self, file: Path, model: str, session: Scorecard) -> None:
        self.files[file] += 1
        self.models[redacted(model)] += 1
        self.harnesses[redacted(session.harness)] += 1
        self.populations[session.population] += 1


@dataclass(frozen=True)
class _Row:
    fields: Json
    model: str | None  # that wrote it
    likeness: str  # equal for rows of which one is enough


def export(
    scorer: Scorer, cohort: Cohort, plan: Plan, card: Callable[[Account], str], progress: Progress = silent
) -> Account:
    """No file is touched until every example is ready. `card` words the data card."""
    for path in (*plan.files, plan.card):
        _require_replaceable(path, str(scorer.store.name))
    account, written = Account(plan), set()
    families = _families({each.id: each for each in scorer.scorecards()})
    with ExitStack() as stack:
        described, *opened = (stack.enter_context(replacing(p.resolve())) for p in (plan.card, *plan.files))
        for item, facts in _sessions(scorer, cohort, account, families, progress):
            side = int(int(stable_key("split", families[facts.id]), 16) / 2**64 < plan.validation)
            found, before = list(_rows(item, plan)), account.examples
            for each in found:
                if isinstance(each, str):
                    account.examples_left_out[each] += 1
                elif each.likeness in written:
                    account.examples_left_out["were the same as another"] += 1
                else:
                    written.add(each.likeness)
                    origin = {"session_id": redacted(facts.id)} if plan.format == "trl" else {}
                    opened[side].write(msgspec.json.encode(each.fields | origin) + b"\n")
                    model = cohort.model_name(each.model or facts.model or "unknown")
                    account.add(plan.files[side], model, facts)
            if account.examples > before:
                account.sessions.append(facts)
            elif not found:
                account.sessions_left_out[_NOTHING_FOUND[plan.kind]] += 1
        described.write(f"{CARD_MARK}\n{card(account)}".encode())
    return account


def _sessions(
    scorer: Scorer, cohort: Cohort, account: Account, families: Mapping[str, str], progress: Progress
) -> Iterator[tuple[Labelled, Scorecard]]:
    marks = held_out.all_marks(scorer.store) | {*account.plan.keep_out}
    tested = {
        family
        for id, family in families.items()
        if marks and marks & held_out.either(held_out.session_mark, id)
    }
    cohort = cohort.keep(
        (~held_out.trials(cohort.cards), "were trials of an eval run"),
        (
            [families[id] not in tested for id in cohort.cards.ids()],
            "gave an eval task, or had a fork that did",
        ),
        (~cohort.cards.mixed.array(bool), "looked like several sessions under one id"),
    )
    if account.plan.kind != "sft":
        cohort = cohort.keep((cohort.cards.reply_marks.having(Mark.CORRECTION) > 0, "had no correction"))
    account.sessions_left_out.update({each.reason: each.sessions for each in cohort.left_out})
    cards = {card.id: card for card in cohort.cards.whole(scorer)}
    for done, item in enumerate(scorer.labelled(map(store.ref, cards))):
        progress("Exporting", done, len(cards))
        said = [each.text for each in item.session.each(Prompt) if each.text and not each.agent]
        if not said:
            account.sessions_left_out["had no message of the user's, or no stored text"] += 1
        elif marks and marks & held_out.either(held_out.instruction_mark, *said):
            account.sessions_left_out["had the instruction of an eval task"] += 1
        elif item.session.id in cards:
            yield item, cards[item.session.id]


def _rows(item: Labelled, plan: Plan) -> Iterator[_Row | str]:
    """Each line, or the reason why there is none."""
    if plan.kind == "corrections":
        for lesson in lessons_of(item):
            if isinstance(lesson, Correction):
                yield _Row(_correction(lesson), lesson.model, lesson.likeness)
        return
    find = supervised if plan.kind == "sft" else preferences
    for found in find(Outcomes(item.session, item.labels), plan.max_chars):
        if isinstance(found, str):
            yield found
        else:
            fields = formats.row(found, plan.format)
            yield _Row(fields, found.model, stable_key(fields))


def _correction(lesson: Correction) -> Json:
    """Where the log says nothing the value is empty, not null, so that each column has one type."""
    return {
        "kind": lesson.kind,
        "session_id": redacted(lesson.session_id),
        "key": lesson.key,
        "model": redacted(lesson.model or ""),
        **{name: getattr(lesson, name) for name in ("asked", "did", "said", "then", "result")},
    }


def _families(cards: Mapping[str, Scorecard]) -> dict[str, str]:
    """A name that each session shares with its forks and the other runs of its task, whenever they come."""

    def family(id: str) -> str:
        line: Sequence[str] = [id]
        while (card := cards.get(line[-1])) and card.forked_from:
            if card.forked_from in line:  # broken logs that name each other
                return min(line[line.index(card.forked_from) :])
            line = [*line, card.forked_from]
        return f"task {card.task}" if card and card.task else line[-1]

    return {id: family(id) for id in cards}


def _require_replaceable(path: Path, database: str) -> None:
    """`--out logs/*.jsonl` is an easy slip, so only an earlier export is ever replaced."""
    try:
        target, own = str(path.resolve()), str(Path(database).resolve())
        if target not in (own, f"{own}-wal", f"{own}-shm", f"{own}-journal") and _is_export(path):
            return
    except (OSError, RuntimeError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written: {reason}. Give another --out.") from None
    raise InputError(f"{path} is in use and is no earlier export, so it was left alone. Give another --out.")


def _is_export(path: Path) -> bool:
    """Whether the file is an earlier export, or is absent or empty."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        line = file.readline(_LONGEST_LINE)
    try:
        return not line or line.strip() == CARD_MARK.encode() or formats.is_ours(msgspec.json.decode(line))
    except (ValueError, RecursionError):
        return False
