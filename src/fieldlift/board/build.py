"""From the store's scorecards to finished boards."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean, median

from fieldlift import stats
from fieldlift.board import cautions, companions, measures, pace, treatment
from fieldlift.board.cohort import Cohort, one_population, select
from fieldlift.board.facts import facts_of
from fieldlift.board.failures import commonest
from fieldlift.board.records import Board, Entry, Standing
from fieldlift.board.request import Request
from fieldlift.config import Config, ModelFacts
from fieldlift.errors import InputError
from fieldlift.ingest import Scorer
from fieldlift.session import Mark, Scorecard


def boards(scorer: Scorer, request: Request, among: Iterable[int] | None = None) -> list[Board]:
    """One board for each component of the request, over the whole store or only some of its sessions."""
    config = scorer.config
    cohort = one_population(select(scorer.scorecards(among), request.filters, config))
    treatment.check_logged(cohort.cards, request.by)
    for by in request.by:
        cohort = cohort.keep(partial(treatment.level, component=by), f"did not log their {by}")
    weights = measures.weights(config.board, request.preset)
    signals = measures.signals(cohort.cards, config.board, weights)
    samples = {by: treatment.sample(cohort, by, signals) for by in request.by}
    analyses = _analyse(samples, cohort, request, config)
    return [_board(scorer, request, by, cohort, samples[by], analyses[by]) for by in samples]


def _analyse(
    samples: dict[str, stats.Sample], cohort: Cohort, request: Request, config: Config
) -> dict[str, stats.Analysis]:
    by, sample = next(iter(samples.items()))
    if len(samples) == 1:
        baseline = [cohort.model_name(name) for name in config.board.baseline] if by == "model" else []
        present = [name for name in baseline if name in set(sample.arm)]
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
    inseparable = by in ("model", "harness") and not treatment.harness_is_separable(cards)
    standings = [_standing(group, by, cards, sample, scorer.config, inseparable) for group in analysis.groups]
    lead = analysis.groups[0] if analysis.groups else None
    per_day = pace.sessions_a_day(cards)
    corrected = [card for card in cards if redirects(card)]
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
        most_corrected=tuple(heapq.nlargest(3, corrected, key=lambda card: (redirects(card), card.id))),
    )
    return _checked(board, inseparable)


def _checked(board: Board, inseparable: bool) -> Board:
    cards, request, pair = board.cohort.cards, board.request, board.top_pair
    warnings = list(board.warnings)
    if board.lead:
        ranked = {entry.name for entry in board.lead.ranked}
        pairings = {(card.harness, card.model) for card in cards if treatment.level(card, board.by) in ranked}
        mixed_in = inseparable and len({harness for harness, _ in pairings}) > 1
        warnings += cautions.cautions(board.lead, cards, harness_is_mixed_in=mixed_in)
    if pair:
        warnings += cautions.trade_offs(board.leading_pairs, board.weights)
        warnings += cautions.disagreements(board.sample, cards, pair, request.estimator, board.caps[0])
    board = replace(board, warnings=tuple(warnings))
    if not request.explain:
        return board
    shuffled = (
        stats.permutation_test(board.sample, pair.a, pair.b) if pair and request.estimator == "auto" else None
    )
    return replace(board, placebo=stats.placebo(board.sample), permutation=shuffled)


def redirects(card: Scorecard) -> int:
    return sum(bool(mark & Mark.REDIRECT.value) for mark in card.reply_marks)


def _standing(
    group: stats.Group,
    by: str,
    cards: Sequence[Scorecard],
    sample: stats.Sample,
    config: Config,
    inseparable: bool,
) -> Standing:
    """Cost and companions come from the same pool as the estimate: one experiment's sessions, or the rest."""
    by_arm: dict[str | None, list[Scorecard]] = defaultdict(list)
    own: dict[str | None, list[Scorecard]] = defaultdict(list)
    experiment = group.name if group.kind == "experiment" else None
    for card, draw in zip(cards, sample.assignment or (), strict=True):
        by_arm[treatment.level(card, by)].append(card)
        if (draw and draw.experiment) == experiment and (group.kind != "paired" or card.task):
            own[treatment.level(card, by)].append(card)

    entries = []
    for arm in group.arms:
        sessions = own[arm.name] or by_arm[arm.name]
        costs = [card.cost for card in sessions if card.cost is not None]
        times = [card.seconds for card in sessions if card.seconds is not None]
        usual = Counter(card.harness for card in sessions).most_common(1)
        entries.append(
            Entry(
                arm,
                label=f"{arm.name} + {usual[0][0]}" if inseparable and by == "model" and usual else arm.name,
                cost=fmean(costs) if costs else None,
                seconds=median(times) if times else None,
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
