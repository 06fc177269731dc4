"""Newton's step: the weighted ridge problem that a loss's second-order expansion poses.

With H = S S' and e = c + w slope / (2 ridge), the step solves
(H K + 2 ridge) Δc + H Q Δβ = -2 ridge e with Q'(c + Δc) = 0.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from representer.arrays import EPS, Array
from representer.convex.conjugate import Conjugate, System
from representer.convex.hessian import Hessian
from representer.convex.sampled import Sampled, chances
from representer.convex.task import Matrix, Task, times
from representer.machine import memory
from representer.solvers import CG, Solver, solve
from representer.solvers.factor import factor_bytes
from representer.solvers.operator import Operator
from representer.solvers.stages import DEAR, OVERHEAD

# Rows of little curvature are left out of the system, until they could change the step this much.
IDLE = 0.02
# Up to this many rows, the step for a single output is solved directly.
DIRECT_ROWS = 700
# A kernel of at most this many features has its steps solved in the primal.
FEW_FEATURES = 400
# The iterations of one step: far from the minimum, and before a stronger solver takes over.
HASTY, PATIENCE = 6, 40
# The sampled Hessian costs as much as this many iterations, and has at most so many terms.
WORTH, MOST_TERMS = 1.0, 16_000
# It is used in float32 while the trace of the Hessian is below this many ridges.
SINGLE = 3e6


class Step(NamedTuple):
    """Δc, its image K Δc if that is known already, and Δβ."""

    coef: Array
    image: Array | None
    beta: Array


class Steps:
    """Solves the steps on one matrix: by its own conjugate gradients, or else by a ridge solver."""

    def __init__(self, matrix: Matrix, outputs: int, solver: Solver = "auto") -> None:
        self.matrix, self.outputs, self.solver, self.worth = matrix, outputs, solver, WORTH
        self.own = solver == "auto" and matrix.exact.rank > FEW_FEATURES

    def __call__(
        self,
        task: Task,
        gram: Operator,
        coef: Array,
        excess: Array,
        hessian: Hessian,
        share: float,
        far: bool,
    ) -> Step:
        """Return a step with an error of about that share, or a rougher one if the goal is far."""
        ridge, traces = 2 * task.ridge, hessian.traces()
        leverage = traces * np.square(task.trend).sum(axis=1)
        influence = traces * self.matrix.diagonal / ridge + leverage / (leverage.sum() or 1)
        order = np.argsort(influence)
        rows = np.sort(order[np.cumsum(influence[order]) > IDLE])
        change, beta = -excess, np.zeros((task.trend.shape[1], self.outputs))
        if not len(rows):
            return Step(change, None, beta)
        change[rows] = 0
        S, Q, image = hessian[rows], task.trend[rows], times(gram, change)
        pushed = S.spread(S.gather(image[rows]))
        along = ridge * task.trend.T @ (coef - excess) - Q.T @ pushed
        system = System(rows, S, Q, ridge, -ridge * excess[rows] - pushed, along)

        if self.outputs > 1 or (self.own and len(rows) > DIRECT_ROWS):
            step = self._iterated(gram, system, share, HASTY if far else PATIENCE)
        else:
            step = self._solved(system, share)
        change[rows] = step.coef
        return Step(change, None if step.image is None else image + step.image, step.beta)

    def _solved(self, system: System, share: float) -> Step:
        gram, solver, rows, h = self.matrix.exact, self.solver, system.rows, system.S.h
        gram = gram if len(rows) == gram.shape[0] else gram.take(rows)
        if solver == "auto" and len(rows) > 3 * DIRECT_ROWS and gram.rank > len(rows) / 10:
            solver = CG(min(share, 1e-2) / 10)
        sizes, axes = np.linalg.svd(system.S.root * system.Q, full_matrices=False)[1:]
        kept = sizes > 1e-7 * sizes.max(initial=0)  # the part that these rows determine
        axes = axes[kept].T / sizes[kept]
        Q, ridge = system.Q @ axes, system.ridge
        # A ridge solve gives Q'Δc = 0, so this first part makes up what the sum should be.
        first = h * Q @ (Q.T @ system.right - axes.T @ system.along) / ridge
        y = (system.right - ridge * first) / h - times(gram, first)
        solution = solve(gram, y, np.full((1, 1), ridge), h[:, 0], Q, solver, True)
        return Step(first + solution.coef, None, axes @ solution.trend)

    def _iterated(self, gram: Operator, system: System, share: float, most: int) -> Step:
        """Run conjugate gradients in the space. If they are slow, later steps go to a solver."""
        diagonal, n = self.matrix.diagonal, len(system.rows)
        sizes = system.S.terms() * (diagonal[system.rows, None] + EPS * diagonal.max())
        if sizes.sum() > SINGLE * system.ridge:
            gram = self.matrix.exact
        entry = (gram.cost if gram.cost <= DEAR else 30) + 5 * self.outputs
        count = int((3 * self.worth * (gram.shape[0] * n * entry / 2 + OVERHEAD)) ** (1 / 3))
        odds = chances(sizes, min(count, MOST_TERMS))
        inverse = _sampled(gram, system, odds, 10 * EPS * sizes.sum())
        whole = odds.min() == 1 and inverse.ridge == system.ridge

        iteration = Conjugate(gram, system, inverse)
        gains = iteration.gains
        while len(gains) < most and iteration.advance():
            if whole or sum(gains[-2:]) <= share**2 * sum(gains):
                break
        if len(gains) == PATIENCE and self.outputs == 1:
            self.own = False
        if len(gains) > 6 * self.worth and memory.fits(4 * factor_bytes(count)):
            self.worth *= 2
        total = iteration.total
        return Step(total.coef, total.image, total.beta)


def _sampled(gram: Operator, system: System, odds: Array, floor: float) -> Sampled:
    """Raise the ridge until it stands clear of rounding. That slows, but changes no answer."""
    while True:
        try:
            return Sampled(gram, system.rows, system.S, system.Q, max(system.ridge, floor), odds)
        except np.linalg.LinAlgError:
            floor = 10 * max(system.ridge, floor)
