"""Opens the store that a command works on, and reads into it the logs that the command names."""

import shlex
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from fieldlift import locations
from fieldlift.cli import consent, output
from fieldlift.config import default_store, load_config, named_store, store_in_use
from fieldlift.errors import InputError
from fieldlift.ingest import Report, Scorer, buckets, ingest, keeps_text, usual_folders, workers
from fieldlift.report import intake, words
from fieldlift.store import Store
from fieldlift.store.database import exists

# The statistics take half a second to load, which an ingest need not wait for.
if TYPE_CHECKING:
    from fieldlift.board import Board, Filters, Request
    from fieldlift.board.cohort import Cohort


@dataclass(frozen=True)
class Source:
    scorer: Scorer
    among: set[int] | None = None  # the sessions of the named logs, else all
    # What another command needs to see the same sessions
    store: str | None = None
    paths: Sequence[Path] = ()

    def cohort(self, filters: "Filters") -> "Cohort":
        from fieldlift.board.cards import Cards
        from fieldlift.board.cohort import select

        return select(Cards.read(self.scorer, self.among), filters, self.scorer.config)

    def boards(self, request: "Request") -> list["Board"]:
        from fieldlift.board import boards

        with output.progress() as progress:
            progress("Estimating", 0, 0)
            return boards(self.scorer, request, self.among)

    @property
    def options(self) -> list[str]:
        return ["--store", locations.shown(self.store)] if self.store else []

    def show_command(self, session: str) -> str:
        id = words.short_id(session)
        places, option = [id, *(str(buckets.restored(path)) for path in self.paths)], self.options
        # An id that starts with a dash would be read as an option.
        parts = [*option, "--", *places] if id.startswith("-") else [*places, *option]
        return shlex.join(["fieldlift", "show", *parts])


@contextmanager
def opened(option: str | None) -> Iterator[Source]:
    """The named store, else the default one."""
    config = load_config()
    with Store(store_in_use(option, config)) as store:
        yield Source(Scorer(store, config), store=option)


@contextmanager
def source(
    option: str | None,
    paths: Sequence[Path] | None = None,
    model: str | None = None,
    helpers: workers.Workers | None = None,
) -> Iterator[Source]:
    """Someone else's logs go into a temporary store, unless one is named, and leave one's own alone."""
    check_model(model, paths)
    named = named_store(option, load_config())
    # Only reading logs makes a store, so a mistyped name leaves nothing behind.
    is_temporary = not named if paths else not exists(named or default_store())
    if named and is_temporary:
        name = locations.shown(named)
        output.warning(f"There is no store at {name}. Check the name, or make one with `fieldlift ingest`.")
    with ExitStack() as stack:
        if is_temporary:
            option = str(
                Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fieldlift-")), "store.db")
            )
        whole = stack.enter_context(opened(option))
        if not paths:
            with output.progress() as progress:
                whole.scorer.refresh(progress, workers=helpers or workers.Workers())
            if not is_temporary:
                join_launches(whole.scorer)
            yield whole
        else:
            report = read(whole.scorer, paths, model=model, announce=not is_temporary)
            output.notice(intake.summary(report))
            require_logs(report, paths)
            found = replace(whole, among=report.refs)
            yield replace(found, store=None, paths=paths) if is_temporary else found


def read(
    scorer: Scorer,
    paths: Sequence[Path],
    *,
    person: str | None = None,
    team: Path | None = None,
    model: str | None = None,
    keep_text: bool | None = None,
    scheduler: str | None = None,
    announce: bool = True,
    troubles: Callable[[Report], Iterable[str]] = intake.troubles,
) -> Report:
    """Ingests, and names whatever could not be read."""
    if not paths:
        consent.ask_before_sharing(scorer)
    with output.progress() as progress:
        report = ingest(
            scorer,
            paths,
            person=person,
            team=team,
            model=model,
            keep_text=keep_text,
            progress=progress,
            pool=workers.at_scheduler(scheduler, workers.processes),
        )
    join_launches(scorer)
    for line in troubles(report):
        output.warning(line)
    if announce and report.sessions:
        say_what_is_kept(scorer.store)
    return report


def check_model(model: str | None, paths: Sequence[Path] | None) -> None:
    if model is not None and not (paths and model.strip()):
        raise InputError(
            "--model names the model of logs that name none. Give a name and those logs, "
            "as in `--model gpt-4o results.json`."
        )


def say_what_is_kept(store: Store) -> None:
    """Once for each store."""
    if not store.setting("announced"):
        output.notice(intake.what_is_kept(store.name, keeps_text(store), store.is_shared))
        store.remember("announced", "yes")


def require_logs(report: Report, paths: Sequence[Path]) -> None:
    if not report.refs:
        raise InputError(no_logs(paths))


def no_logs(paths: Sequence[Path]) -> str:
    places = "".join(f"\n  {buckets.restored(place)}" for place in paths or usual_folders())
    return (
        f"No agent logs were found. fieldlift looked in:{places}\n"
        "Name an agent's log, as in `fieldlift board PATH`, or try `fieldlift demo`."
    )


def join_launches(scorer: Scorer) -> None:
    """Gives each log that `fieldlift launch` started its draw."""
    from fieldlift.launcher import joins

    joins.join(scorer)
