"""From the store's scorecards to finished boards."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from fieldlift import stats
from fieldlift.board import cautions, companions, measures, pace, treatment
from fieldlift.board.cards import Cards
from fieldlift.board.cohort import Cohort, one_population, select
from fieldlift.board.columns import least
from fieldlift.board.facts import facts_of
from fieldlift.board.failures import commonest
from fieldlift.board.harnesses import PARTNER
from fieldlift.board.records import Board, Entry, Standing
from fieldlift.board.request import Request
from fieldlift.config import Config, ModelFacts
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.session import Mark


def boards(scorer: Scorer, request: Request, among: Iterable[int] | None = None) -> list[Board]:
    """One board for each component of the request, over the whole store or only some of its sessions."""
    config = scorer.config
    cohort = one_population(select(Cards.read(scorer, among), request.filters, config))
    treatment.check_logged(cohort.cards, request.by)
    cohort = cohort.keep(
        *((treatment.levels(cohort.cards, by).where(bool), f"did not log their {by}") for by in request.by)
    )
    weights = measures.weights(config.board, request.preset)
    checks = cautions.companion_signals(cohort.cards, config.board.reply_cap)
    samples = {
        by: replace(
            treatment.sample(cohort, by, measures.signals(cohort.cards, config.board, weights)),
            companions=checks,
        )
        for by in request.by
    }
    analyses = _analyse(samples, cohort, request, config)
    return [_board(scorer, request, by, cohort, samples[by], analyses[by]) for by in samples]


def _analyse(
    samples: dict[str, stats.Sample], cohort: Cohort, request: Request, config: Config
) -> dict[str, stats.Analysis]:
    by, sample = next(iter(samples.items()))
    if len(samples) == 1:
        baseline = [cohort.model_name(name) for name in config.board.baseline] if by == "model" else []
        present = [name for name in baseline if name in cohort.cards.model.distinct()]
        return {
            by: stats.analyse(
                sample, request.estimator, baseline=present or None, half_life=request.half_life
            )
        }
    if request.estimator != "auto":
        raise InputError(
            "Several components are estimated with `auto` only. Leave out --estimator, or name one."
        )
    # A component that was chosen, not drawn, is no covariate of the others: it may be a reaction to them.
    bare = replace(sample, categorical={k: v for k, v in sample.categorical.items() if k not in samples})
    components = {name: stats.Component(each.arm, each.assignment) for name, each in samples.items()}
    return stats.analyse_components(bare, components, half_life=request.half_life)


def _board(
    scorer: Scorer, request: Request, by: str, cohort: Cohort, sample: stats.Sample, analysis: stats.Analysis
) -> Board:
    cards, settings = cohort.cards, scorer.config.board
    links = treatment.links(cards, by) if by in PARTNER else None
    arms = [arm for group in analysis.groups for arm in group.arms]
    compared = [arm.name for arm in arms if arm.rank] or [arm.name for arm in arms]
    with_harness = by == "model" and links is not None and links.are_unlinked(compared)
    standings = [_standing(group, by, cards, scorer.config, with_harness) for group in analysis.groups]
    lead = analysis.groups[0] if analysis.groups else None
    per_day = pace.sessions_a_day(cards.started)
    board = Board(
        request=request,
        by=by,
        cohort=cohort,
        sample=sample,
        analysis=analysis,
        standings=tuple(standings),
        weights={signal.name: signal.weight for signal in sample.signals},
        caps=(settings.reply_cap, settings.call_cap),
        warnings=(*analysis.warnings, *(lead.warnings if lead else ())),
        pace=per_day,
        needs=tuple(pace.needs(sample, per_day)),
        smallest_gap=(lead.smallest_gap or stats.smallest_gap(sample, len(cards))) if lead else None,
        failures=tuple(commonest(scorer, cards, most=5, examples=1)),
        most_corrected=tuple(_most_corrected(cards, 3).whole(scorer)),
    )
    board = replace(board, warnings=(*board.warnings, *cautions.cautions(board, links)))
    return _with_slow_checks(board) if request.explain else board


def _with_slow_checks(board: Board) -> Board:
    pair, sample = board.top_pair, replace(board.sample, companions=())
    can_shuffle = board.request.estimator == "auto"
    shuffled = stats.permutation_test(sample, pair.a, pair.b) if pair and can_shuffle else None
    return replace(board, placebo=stats.placebo(sample), permutation=shuffled)


def _most_corrected(cards: Cards, most: int) -> Cards:
    counts = cards.reply_marks.having(Mark.REDIRECT)
    rows = least(-counts, most)
    rows = rows[counts[rows] > 0]
    worst = heapq.nlargest(most, zip(counts[rows], cards[rows].ids(), rows, strict=True))
    return cards[np.array([row for *_, row in worst], np.intp)]


def _standing(group: stats.Group, by: str, cards: Cards, config: Config, with_harness: bool) -> Standing:
    """Cost and companions come from the same pool as the raw rates, unless an arm has no session there."""
    pooled = np.zeros(len(cards), bool)
    pooled[group.pool] = True
    by_arm = treatment.levels(cards, by).groups()

    entries = []
    for arm in group.arms:
        rows = by_arm.get(arm.name, np.zeros(0, np.intp))
        rows = rows[pooled[rows]] if pooled[rows].any() else rows.copy()
        sessions = cards[rows]
        costs, times = (column[~np.isnan(column)] for column in (sessions.cost, sessions.seconds))
        usual = sessions.harness.sizes().most_common(1)
        entries.append(
            Entry(
                arm,
                rows,
                label=f"{arm.name} + {usual[0][0]}" if with_harness and usual else arm.name,
                cost=math.fsum(costs) / len(costs) if len(costs) else None,
                seconds=float(np.median(times)) if len(times) else None,
                totals=companions.totals(sessions),
                facts=facts_of(arm.name, config.models) if by == "model" else ModelFacts(),
            )
        )
    return Standing(group, tuple(_with_frontier(entries) if group.pairs else entries))


def _with_frontier(entries: Sequence[Entry]) -> Iterable[Entry]:
    """Entries come best first, so one is on the frontier if it is cheaper than all before it."""
    cheapest = float("inf")
    for entry in entries:
        if entry.arm.rank and entry.cost is not None and entry.cost < cheapest:
            cheapest = entry.cost
            entry = replace(entry, on_frontier=True)
        yield entry
