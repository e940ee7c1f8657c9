"""Weighted least squares of session rates on arms, absorbed cells and covariates, with CR2 errors.

The cells make the estimator: person × project for `within`, the task for `paired`, the period of constant
probabilities for a small experiment, and one cell for `naive`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve_triangular

from fieldlift.stats.arrays import MISSING, gram, quadratic, total
from fieldlift.stats.batches import Batch, Spanning, batches
from fieldlift.stats.cr2 import Hat, LargeDf
from fieldlift.stats.design import Design, Part
from fieldlift.stats.fit import Fit, drift_scale, kish
from fieldlift.stats.outcome import Outcome
from fieldlift.stats.plan import Plan
from fieldlift.stats.sample import Floats, Mask

_SPARE = 3  # Sessions needed beyond the parameters, to say anything about the noise.


class Regression:
    """What the fits of a board's signals share."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.batches = batches(plan.table.cluster, len(plan.arms) + len(plan.covariates.names))
        self.cells = Spanning(plan.table.cell, self.batches)
        self.drift = [Spanning(cells, self.batches) for cells in plan.drift]

    def start(self, outcomes: Sequence[Outcome], present: Mask, contrasts: Floats) -> "_Fitting | None":
        """None if the sessions are too few."""
        design = Design(self.plan, self.batches, self.cells, outcomes, present)
        arms, p = len(design.free), design.width - len(outcomes)
        products, sizes, rows = np.zeros((design.width,) * 2), np.zeros(design.width), 0
        for part in map(design.centred, self.batches):
            products += part.matrix.T @ part.matrix
            sizes += part.sizes
            rows += len(part.rows)
        own = products[:p, :p]
        kept = _independent(own, sizes, range(p))
        if rows - np.count_nonzero(design.mass) - len(kept) < _SPARE or kept[:arms] != list(range(arms)):
            return None
        tangled: dict[str, Mask] = {}
        for column, shift in _tangles(own, sizes, kept, arms):
            name = self.plan.covariates.names[column - arms]
            tangled[name] = tangled.get(name, False) | (np.abs(contrasts[:, design.free] @ shift) > 1e-6)
        whitener = np.zeros_like(own)  # It makes the columns orthonormal; those to spare become zero.
        lower = np.linalg.cholesky(own[np.ix_(kept, kept)])
        whitener[np.ix_(kept, kept)] = solve_triangular(lower, np.eye(len(kept)), lower=True).T
        return _Fitting(self, design, whitener, products, contrasts, tangled)


class _Fitting:
    def __init__(
        self,
        board: Regression,
        design: Design,
        whitener: Floats,
        products: Floats,
        contrasts: Floats,
        tangled: dict[str, Mask],
    ) -> None:
        p, k, count = len(whitener), len(design.present), len(design.outcomes)
        self._board, self._design, self._contrasts, self._tangled = board, design, contrasts, tangled
        self._whitener, self._projected = whitener, whitener.T @ products[:p, p:]
        self._variation = np.diag(products)[p:]  # of each outcome, inside the cells
        self._to_arms = np.zeros((p, k))
        self._to_arms[:, design.free] = whitener[: len(design.free)].T
        # Sums over the batches
        self._unit, self._doubts = np.zeros((k, k)), np.zeros((count, k, k))
        self._drift = [(np.zeros((k, k)), np.zeros((cells.count, k))) for cells in board.drift]
        self._own, self._squares, self._freedom = np.zeros((2, k)), np.zeros(count), np.zeros(2)
        self._df = np.ones(len(contrasts))
        self._large = (
            LargeDf((board.plan.informative + 1.0) * design.present) if len(board.batches) > 1 else None
        )

    def scores(self, batch: Batch) -> Iterator[Floats]:
        part, hat, weights = self._solved(batch)
        decay = self._board.plan.table.decay[part.rows]
        self._note(part, hat, weights, decay)
        if self._large:
            self._large.add(hat, weights, np.sqrt(decay))
            hat.adjust(weights)
        else:
            rough = kish(*hat.spread(weights, np.sqrt(decay), self._contrasts))
            hat.adjust(weights)
            self._df = hat.df(rough, weights, np.sqrt(decay), self._contrasts)
        residuals = part.matrix[:, len(self._whitener) :] - hat.basis @ self._projected
        self._squares += np.einsum("ij,ij->j", residuals, residuals)
        for residual in residuals.T:
            scores = np.zeros((batch.last - batch.first, weights.shape[1]))
            scores[hat.cluster[hat.edges[:-1]] - batch.first] = hat.sum(residual, weights)
            yield scores

    def fits(self, robust: Sequence[Floats]) -> Iterator[Fit]:
        plan, contrasts = self._board.plan, self._contrasts
        df = self._large.df(contrasts, self._again()) if self._large else self._df
        unit, effective = quadratic(contrasts, self._unit), kish(*self._own)
        drift = np.zeros((len(self._drift), len(contrasts)))
        for index, (inside, spanning) in enumerate(self._drift):
            drift[index] = np.sqrt(quadratic(contrasts, inside + spanning.T @ spanning))
        rows = np.flatnonzero((self._design.outcomes[0].w > 0) & self._design.present[plan.arm])
        for index, outcome in enumerate(each.take(rows) for each in self._design.outcomes):
            effects, floor = self._projected[:, index] @ self._to_arms, outcome.floor
            if plan.kind == "paired" and floor:
                # Tasks explain most of the variance, so the floor is the disagreement within them.
                floor = min(floor, (self._variation[index] + 1) / (self._freedom[0] + 2))
            noise = max(floor, self._squares[index] / self._freedom[1])
            top_up = np.maximum(noise * unit - quadratic(contrasts, robust[index]), 0)
            top_up += quadratic(contrasts, self._doubts[index])
            level = np.average(
                outcome.y / outcome.w - effects[plan.arm[rows]], weights=outcome.w * plan.table.decay[rows]
            )
            yield Fit(
                effects + level,
                robust[index],
                top_up,
                drift * drift_scale(outcome),
                df,
                effective,
                self._tangled,
            )

    def _solved(self, batch: Batch) -> tuple[Part, Hat, Floats]:
        """Each arm's coefficient is the last of these times the whitened rates."""
        part = self._design.centred(batch)
        basis = part.matrix[:, : len(self._whitener)] @ self._whitener
        hat = Hat(basis, np.sqrt(part.share), part.cell, self._board.plan.table.cluster[part.rows])
        return part, hat, basis @ self._to_arms

    def _again(self) -> Iterator[tuple[Hat, Floats, Floats]]:
        for part, hat, weights in map(self._solved, self._board.batches):
            yield hat, weights, np.sqrt(self._board.plan.table.decay[part.rows])

    def _note(self, part: Part, hat: Hat, weights: Floats, decay: Floats) -> None:
        """Adds to the sums that need the weights as they are before the CR2 adjustment."""
        arm, root, present = self._board.plan.arm[part.rows], np.sqrt(part.w), self._design.present
        self._unit += gram(weights, decay)
        self._freedom += decay @ (1 - hat.level**2), decay @ (1 - hat.leverage)
        for doubts, outcome in zip(self._doubts, self._design.outcomes, strict=True):
            if outcome.doubt is not None:
                doubts += gram(weights, outcome.doubt[part.rows] * decay)
        for cells, (inside, spanning) in zip(self._board.drift, self._drift, strict=True):
            sums, _, slots = cells.sums(part.rows, root, weights)
            inside += gram(sums[slots == MISSING])
            spanning[slots[slots != MISSING]] += sums[slots != MISSING]
        # For Kish's count of each arm's own sessions, in its contrast with the mean of the arms.
        own = (weights[np.arange(len(arm)), arm] - weights @ (present / present.sum())) * root
        self._own += total(arm, own, len(present)), total(arm, own**2, len(present))


def _independent(products: Floats, sizes: Floats, columns: range) -> list[int]:
    """The columns, in order, that the cells and the earlier ones do not already explain."""
    rest, kept = products.copy(), []
    for column in columns:
        if rest[column, column] > 1e-9 * sizes[column]:
            kept.append(column)
            rest -= np.outer(rest[column], rest[column] / rest[column, column])
    return kept


def _tangles(products: Floats, sizes: Floats, kept: list[int], arms: int) -> Iterator[tuple[int, Floats]]:
    """Covariates that repeat the arms, each with the shift in the arms' effects that would mimic it."""
    for column in sorted(set(_independent(products, sizes, range(arms, len(products)))) - set(kept)):
        shift = np.linalg.solve(products[np.ix_(kept, kept)], products[kept, column])
        yield column, shift[:arms].astype(np.float64)
