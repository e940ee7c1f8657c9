"""What comes out. Rates and effects are fractions; a number that cannot be had is None, never NaN."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

from fieldlift.errors import InputError
from fieldlift.stats.sample import Ints

Grade = Literal["randomised", "concurrent", "sequential", "descriptive"]
Kind = Literal["experiment", "paired", "observed", "descriptive"]

MISMATCH = 0.001  # The p-value below which shares contradict their probabilities.


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval, which always has some width."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Counts:
    """A signal's numerator in an arm's sessions, against what the baseline would have had in them.

    Corrections or errors are `total` minus these.
    """

    total: float
    observed: float
    expected: Effect


@dataclass(frozen=True)
class Arm:
    """One model on one board. The mappings have a key for every signal of the sample.

    sessions, rates: all of its sessions in this experiment, task set or pool of unrandomised sessions,
        used or not, and their raw rates (None where the denominator is 0).
    used, informative: the sessions that entered the estimate, and those of them that are informative.
    net, signals: the headline's and each signal's effect against the baseline.
    mean, means: the headline and each signal, adjusted to the same sessions for every arm.
    rank: best and worst rank (1 is best) that simultaneous 95% intervals allow. Only pairs with a
        winner narrow it.
    missing: for an arm without `net`, what it lacks, to follow its name: "has 4 of the 10 ...".
    counts: the counterfactual view, for each signal with an effect.
    pass_k: on paired tasks, the chance of passing a task in all of 1, 2, ... trials.
    """

    name: str
    sessions: int
    rates: Mapping[str, float | None]
    signals: Mapping[str, Effect | None]
    means: Mapping[str, float | None]
    used: int = 0
    net: Effect | None = None
    mean: float | None = None
    rank: tuple[int, int] | None = None
    missing: str | None = None
    counts: Mapping[str, Counts] = field(default_factory=dict)
    pass_k: tuple[Effect, ...] = ()
    informative: int = 0


@dataclass(frozen=True)
class Pair:
    """Arm `a` minus arm `b`. In a group, `a` is the one with the higher estimate.

    reason: one sentence on what keeps the pair from a better grade (or why it has the best).
    reach: half the width of the headline's interval after Bonferroni over the board's pairs.
    separated: that interval leaves out zero.
    winner: set only if the pair is separated and its grade is `randomised` or `concurrent`.
    smallest_gap: the true headline gap that these data would separate four times in five.
    p_value: two-sided, for the headline, before Bonferroni.
    overturned_by: for a separated pair that was not randomised, how far a hidden trait would have to move
        a session's headline to undo that, if 60% of one arm's sessions had it and 40% of the other's.
    companions: the gap in each of the sample's companions that could be estimated.
    """

    a: str
    b: str
    grade: Grade
    reason: str
    net: Effect | None = None
    signals: Mapping[str, Effect | None] = field(default_factory=dict)
    reach: float = 0.0
    separated: bool = False
    winner: str | None = None
    smallest_gap: float | None = None
    p_value: float | None = None
    overturned_by: float | None = None
    companions: Mapping[str, Effect | None] = field(default_factory=dict)

    def reversed(self) -> "Pair":
        """The same comparison as `b` minus `a`."""
        signals, companions = (
            {name: _negated(effect) for name, effect in effects.items()}
            for effects in (self.signals, self.companions)
        )
        return replace(
            self, a=self.b, b=self.a, net=_negated(self.net), signals=signals, companions=companions
        )


def _negated(effect: Effect | None) -> Effect | None:
    return effect and Effect(-effect.estimate, -effect.high, -effect.low)


@dataclass(frozen=True)
class Exclusion:
    """Sessions left out, with a reason that follows the count: "31 sessions" + " had no reply"."""

    sessions: int
    reason: str


@dataclass(frozen=True)
class Balance:
    """A covariate's largest gap between two arms, in standard deviations, before and after weighting.

    `after` is None where no weights were used.
    """

    covariate: str
    before: float
    after: float | None


@dataclass(frozen=True)
class Diagnostics:
    """The figures behind a board's warnings.

    overlap: the share of these arms' sessions that had a counterpart and were kept.
    effective_sessions: by arm, how many equally weighted sessions its estimate is worth.
    sample_ratio_p: the p-value of the arms' shares against the logged probabilities.
    response_rates, response_p: by arm, the share of sessions with a reply, and the p-value (after
        Bonferroni) of the largest difference, by the board's own estimator.
    """

    overlap: float
    effective_sessions: Mapping[str, float]
    balance: tuple[Balance, ...]
    sample_ratio_p: float | None
    response_rates: Mapping[str, float]
    response_p: float | None


@dataclass(frozen=True)
class Group:
    """A board: arms that can be compared with each other, best first and unestimated ones last.

    kind: "experiment" (randomised), "paired" (the same tasks), "observed" (people chose), or
        "descriptive" (the unrandomised arms that no board could take; raw rates only).
    name: the experiment's name, "same tasks", "group 1", "group 2" or "not compared".
    estimator, why: the method ("descriptive" if nothing was estimated), and one sentence on the choice.
    rows: positions in the sample of the sessions used (or, if nothing was estimated, described).
    pool: positions of all the sessions of its experiment, its task set or the unrandomised rest.
    excluded: the other sessions of these arms.
    baseline: the arms whose equal mean is zero. headline: the signals in `net`.
    pairs: every pair of estimated arms. smallest_gap: the least of the pairs' smallest gaps.
    corrected: the signals that a review corrected for the labeller's errors.
    """

    kind: Kind
    name: str
    estimator: str
    why: str
    rows: Ints = field(compare=False, repr=False)
    pool: Ints = field(compare=False, repr=False)
    arms: tuple[Arm, ...]
    pairs: tuple[Pair, ...] = ()
    excluded: tuple[Exclusion, ...] = ()
    baseline: tuple[str, ...] = ()
    headline: tuple[str, ...] = ()
    smallest_gap: float | None = None
    warnings: tuple[str, ...] = ()
    corrected: tuple[str, ...] = ()
    diagnostics: Diagnostics | None = None

    @property
    def has_mismatch(self) -> bool:
        """Whether the arms' shares contradict the logged probabilities."""
        p = self.diagnostics.sample_ratio_p if self.diagnostics else None
        return p is not None and p < MISMATCH


@dataclass(frozen=True)
class Analysis:
    """The boards, in the order in which they should lead: those with estimates come first.

    Every arm is in at least one group, and in several if it has both randomised and other sessions.
    `excluded` and `warnings` are about the whole sample; each group has its own as well.
    """

    groups: tuple[Group, ...]
    excluded: tuple[Exclusion, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def left_out(self) -> list[Exclusion]:
        """The exclusions of the whole sample and of every group, summed by reason."""
        reasons: Counter[str] = Counter()
        for exclusion in (*self.excluded, *(each for group in self.groups for each in group.excluded)):
            reasons[exclusion.reason] += exclusion.sessions
        return [Exclusion(sessions, reason) for reason, sessions in reasons.items()]

    def every_pair(self) -> list[Pair]:
        """Each pair once: from the first board that compares it, else with what it lacks."""
        pairs: dict[frozenset[str], Pair] = {}
        for group in self.groups:
            for found in group.pairs:
                pairs.setdefault(frozenset((found.a, found.b)), found)
        names = dict.fromkeys(arm.name for group in self.groups for arm in group.arms)
        rest = [self.pair(a, b) for a, b in combinations(names, 2) if frozenset((a, b)) not in pairs]
        return [*pairs.values(), *rest]

    def pair(self, a: str, b: str) -> Pair:
        """`a` minus `b` from the first board that compares them, else a `descriptive` pair that says why."""
        for group in self.groups:
            for pair in group.pairs:
                if {pair.a, pair.b} == {a, b}:
                    return pair if pair.a == a else pair.reversed()
        # Reversed, so that an arm's entry on the leading board wins.
        arms = {arm.name: arm for group in reversed(self.groups) for arm in group.arms}
        for name in (a, b):
            if name not in arms:
                raise InputError(f"No session used {name!r}. Choose from: {', '.join(sorted(arms))}.")
        if a == b:
            raise InputError(f"Both sides are {a!r}. Name two different ones to compare.")
        lacks = [f"{name} {arms[name].missing}" for name in (a, b) if arms[name].missing]
        reason = (
            "; ".join(lacks)
            or f"No experiment, task, or person's unrandomised sessions on one project link {a} with {b}"
        )
        return Pair(a, b, "descriptive", f"{reason}.", signals=dict.fromkeys(arms[a].rates))
