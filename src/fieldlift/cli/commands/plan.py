from typing import Annotated

from msgspec import to_builtins
from typer import Option

from fieldlift.board import measures, pace
from fieldlift.board.cohort import one_population
from fieldlift.cli import options, output, sources
from fieldlift.cli.selection import PresetOption, Selection
from fieldlift.errors import InputError
from fieldlift.report import advice, words
from fieldlift.report.document import Block, Headline, Note, Section
from fieldlift.stats import Sample

_SMALLEST = 0.25  # points; below it, someone has probably typed a fraction
_ENOUGH = 20  # sessions, for their own rates to outweigh the typical ones


def command(
    selection: Selection,
    paths: options.Paths = None,
    gaps: Annotated[
        list[float] | None, Option("--gap", metavar="POINTS", help="The gap to look for. Repeat for more.")
    ] = None,
    power: Annotated[float, Option("--power", help="The chance of seeing a true gap.")] = 0.8,
    per_day: Annotated[
        float | None, Option("--per-day", metavar="N", help="Sessions a day, instead of your recent pace.")
    ] = None,
    preset: PresetOption = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Say how many sessions and days an experiment needs, at your own rates and pace.

    Example: `fieldlift plan --gap 3`
    """
    for gap in gaps or ():
        if not _SMALLEST <= gap <= 100:
            raise InputError(
                f"--gap is {gap:g}. Give percentage points from {_SMALLEST} to 100: 5, not 0.05."
            )
    if per_day is not None and not 1e-3 <= per_day <= 1e9:
        raise InputError(f"--per-day is {per_day:g}. Give the sessions that a day brings, such as 12.")
    with sources.source(store, paths) as source:
        cohort, settings = one_population(source.cohort(selection.filters)), source.scorer.config.board
    signals = measures.signals(cohort.cards, settings, measures.weights(settings, preset))
    sample = Sample(cohort.cards.model.array(), signals)
    per_day = per_day or pace.sessions_a_day(cohort.cards.started)
    needs = pace.needs(sample, per_day, [gap / 100 for gap in gaps] if gaps else pace.GAPS, power)
    sessions = len(cohort.cards)
    if as_json:
        plans = to_builtins(needs)
        output.json({"based_on": sessions, "sessions_a_day": per_day, "power": power, "plans": plans})
        return
    need = needs[0] if gaps else needs[1]
    time = f", or {words.span(need.days)}" if need.days else ""
    filled = ", filled out with typical ones" if sessions < _ENOUGH else ""
    blocks: list[Block] = [
        Headline(f"Seeing a gap of {words.size(need.gap)} points takes {need.sessions:,} sessions{time}."),
        *advice.needs_table(needs, per_day),
        Note(
            f"Two models together, split 50:50 by a coin for each session, with {power:.0%} power at the 5% "
            f"level. Silent sessions are included. The rates come from your "
            f"{words.count(sessions, 'session')}{filled}."
        ),
    ]
    output.draw([Section("", blocks)])
