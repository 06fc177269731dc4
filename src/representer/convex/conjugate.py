"""Conjugate gradients for Newton's step, with the inner product of the space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from representer.arrays import Array
from representer.convex.hessian import Hessian
from representer.convex.sampled import Sampled
from representer.convex.task import times
from representer.solvers.operator import Operator


@dataclass(frozen=True)
class System:
    """The step on the rows that have curvature, with the right sides for Δc and for the trend."""

    rows: Array
    S: Hessian
    Q: Array
    ridge: float
    right: Array
    along: Array


@dataclass(frozen=True)
class Change:
    """Δc on the rows of a system, K Δc on all the rows, and Δβ."""

    coef: Array
    image: Array
    beta: Array

    def plus(self, factor: float, other: Change) -> Change:
        return Change(*(a + factor * b for a, b in zip(vars(self).values(), vars(other).values())))


class Conjugate:
    """The iteration on one system, whose rows are those of `gram`.

    Attributes
    ----------
    total : Change
        The solution so far.
    gains : list of float
        Twice the fall in the quadratic at each iteration.
    """

    def __init__(self, gram: Operator, system: System, inverse: Sampled) -> None:
        self.gram, self.system, self.inverse = gram, system, inverse
        self.right, self.along, self.gains = system.right, system.along, list[float]()
        self._whole = np.zeros((gram.shape[0], self.right.shape[1]))
        self.total = self._last = Change(0 * self.right, self._whole.copy(), 0 * self.along)
        self._moved, self._turned, self._curvature = 0 * self.right, 0 * self.along, 1.0

    def advance(self) -> bool:
        """Iterate once, unless rounding has left no curvature. Say whether it did."""
        system, direction = self.system, self._preconditioned()
        # Conjugate to the last direction, whatever rounding did.
        overlap = self._inner(self._moved, self._turned, direction)
        direction = self._last = direction.plus(-overlap / self._curvature, self._last)

        values = direction.image[system.rows] + system.Q @ direction.beta
        pushed = system.S.spread(system.S.gather(values))
        self._moved, self._turned = pushed + system.ridge * direction.coef, system.Q.T @ pushed
        self._curvature = self._inner(self._moved, self._turned, direction)
        if not self._curvature > 0:
            return False
        length = self._inner(self.right, self.along, direction) / self._curvature
        self.total = self.total.plus(length, direction)
        self.right = self.right - length * self._moved
        self.along = self.along - length * self._turned
        self.gains.append(length**2 * self._curvature)
        return True

    def _preconditioned(self) -> Change:
        needed, places = np.unique(self.inverse.rows, return_inverse=True)
        coef, beta = self.inverse(self.right, self._times(self.right, needed)[places], self.along)
        return Change(coef, self._times(coef), beta)

    def _times(self, V: Array, *at: Array) -> Array:
        self._whole[self.system.rows] = V
        return times(self.gram, self._whole, *at)

    def _inner(self, coef: Array, beta: Array, change: Change) -> float:
        return float(np.vdot(coef, change.image[self.system.rows]) + np.vdot(beta, change.beta))
