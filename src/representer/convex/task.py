"""The problem that the solvers of convex losses get, and the duality gap that judges them.

With z = K c + Q β, the objective is Σ wᵢ loss(yᵢ, zᵢ) + ridge c'Kc. At its minimum,
c = -w slope(y, z) / (2 ridge) and Q'c = 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from representer.arrays import ALL, EPS, Array, Index
from representer.losses import Binary, Loss
from representer.machine import memory
from representer.solvers.operator import Operator
from representer.solvers.stages import DEAR, KEPT_BYTES

# In the size that a gap is compared with, a row counts for at most this many typical ones.
WILD = 20.0


class Matrix:
    """K, and a copy in float32 for the steps whose rounding is corrected later."""

    def __init__(self, gram: Operator) -> None:
        self.exact, self.diagonal = gram, gram.diagonal()
        self.roots = np.sqrt(np.abs(self.diagonal))
        self.rounding = (gram.rounding + 8) * EPS
        suits = gram.compiled and 1e-10 < self.diagonal.max() < 1e10
        self.fast = gram.astype(np.float32) if suits else gram

    @cached_property
    def kept(self) -> Operator:
        """`fast`, with entries stored for many whole products."""
        room = memory.available() if self.fast.compiled else 0
        self.fast.keep(0.6 * room if self.fast.cost > DEAR else min(KEPT_BYTES, room / 3))
        return self.fast


def times(gram: Operator, V: Array, rows: Index = ALL) -> Array:
    """Return K[rows] V, at a cost in proportion to the rows of V that are not zero."""
    used = np.flatnonzero(V.any(axis=1))
    if not len(used):
        return np.zeros(V[rows].shape)
    size = np.abs(V).max()  # keeps float32 in range
    if 2 * len(used) * len(V[rows]) > len(V) ** 2:  # symmetry halves the whole product
        return np.asarray(size * (gram @ (V / size))[rows].astype(np.float64))
    return np.asarray(size * gram.product(V[used] / size, rows, used))


class Point(NamedTuple):
    """Coefficients c, their image K c, and the trend's coefficients β.

    Attributes
    ----------
    travelled : ndarray of shape (outputs,)
        Σⱼ √Kⱼⱼ |Δcⱼ| over the products that were added up to give the image. It sets its rounding.
    """

    coef: Array
    image: Array
    beta: Array
    travelled: Array


class Checked(NamedTuple):
    """A point in float64, its objective, `Task.scale` and gap, and the dual point behind that."""

    point: Point
    objective: float
    scale: float
    gap: float
    dual: Array
    touching: Array

    @classmethod
    def unknown(cls, point: Point) -> Checked:
        return cls(point, 1.0, 1.0, math.inf, point.coef, point.image)

    @property
    def upper(self) -> float:
        """A value that the least objective is not above."""
        return self.objective if math.isfinite(self.gap) else math.inf

    @property
    def lower(self) -> float:
        """One that it is not below."""
        return self.objective - self.gap if math.isfinite(self.gap) else -math.inf

    @property
    def relative(self) -> float:
        """The gap as a share of the objective, less the part that wild targets make."""
        return self.gap / self.scale if self.gap else 0.0


# A solver yields an estimate of its relative gap after each step, and its result whenever it has
# checked one.
Run = Iterator[Checked | float]


@dataclass(frozen=True)
class Task:
    """One target, or the columns of a coupled loss.

    Attributes
    ----------
    y : ndarray of shape (n, outputs)
    weights : ndarray of shape (n, 1)
        A row of weight zero is predicted, but not fitted.
    trend : ndarray of shape (n, p)
        Q, with orthonormal columns.
    """

    matrix: Matrix
    loss: Loss
    y: Array
    weights: Array
    ridge: float
    trend: Array

    def __len__(self) -> int:
        return len(self.y)

    def origin(self) -> Point:
        zeros, outputs = np.zeros(self.y.shape), self.y.shape[1]
        return Point(zeros, zeros, np.zeros((self.trend.shape[1], outputs)), np.zeros(outputs))

    def values(self, point: Point) -> Array:
        return np.asarray(point.image + self.trend @ point.beta)

    def weighted(self, terms: Any) -> Array:
        weighted = np.asarray(self.weights * terms)
        weighted[self._left_out] = 0  # their terms may be infinite
        return weighted

    @cached_property
    def _left_out(self) -> Array:
        return np.flatnonzero(self.weights == 0)

    def forces(self, z: Array) -> Array:
        """Return the derivative of the weighted loss with respect to each fitted value."""
        return self.weighted(self.loss.slope(self.y, z))

    def losses(self, point: Point) -> Array:
        return np.asarray(self.loss.value(self.y, self.values(point)))

    def total(self, losses: Array) -> float:
        """Return the weighted sum, with any negative loss counted as positive."""
        return float(self.weighted(np.abs(losses)).sum())

    def size(self, point: Point) -> float:
        """Return the objective, as `total` counts it."""
        return self.total(self.losses(point)) + self.penalty(point)

    def penalty(self, point: Point) -> float:
        return self.ridge * abs(float(np.vdot(point.coef, point.image)))

    def tamed(self, losses: Array, penalty: float) -> float:
        """Return their total, with wild rows cut down. Beside one, any fit looks exact."""
        if self.loss.coupled or isinstance(self.loss, Binary):
            return self.total(losses)
        used = np.abs(losses[self.weights > 0])
        typical = np.partition(used, len(used) * 3 // 4)[len(used) * 3 // 4]
        cap = WILD * max(typical, penalty / self.weights.sum())
        return self.total(np.minimum(np.abs(losses), cap or math.inf))

    def scale(self, point: Point) -> float:
        """Return what a gap is compared with."""
        return self._sizes(self.losses(point), self.penalty(point))[1]

    def _sizes(self, losses: Array, penalty: float) -> tuple[float, float]:
        whole, tame = self.total(losses), self.tamed(losses, penalty)
        return max(whole + penalty, self.least), max(tame + penalty, self._least_scale)

    def advanced(self, anchor: Point, coef: Array, beta: Array) -> Point:
        """Return a point with a float64 image, from an earlier one and the change since."""
        change, roots = coef - anchor.coef, self.matrix.roots
        travelled = anchor.travelled + roots @ np.abs(change)
        if travelled.sum() > 8 * np.sum(roots @ np.abs(coef)):
            return self.advanced(self.origin(), coef, beta)
        return Point(coef, anchor.image + times(self.matrix.exact, change), beta, travelled)

    def checked(self, point: Point, dual: Array, touching: Array) -> Checked:
        """Compare a point with dual coefficients d, which have Q'd = 0.

        `touching` holds values t at which -2 ridge d is a slope of the weighted loss. The gap is
        then how far each loss at z lies above its tangent at t, plus ridge (c - d)'K(c - d).
        """
        z, apart = self.values(point), point.coef - dual
        gap = self.ridge * max(float(np.vdot(apart, times(self.matrix.exact, apart))), 0)
        forces = self.forces(z)  # where d is the slope at z itself, nothing need cancel
        same = np.abs(forces + 2 * self.ridge * dual) <= 4 * EPS * np.abs(forces)
        touching = np.where(same.all(axis=1, keepdims=True), z, touching)
        losses, tangents = (self.loss.value(self.y, at) for at in (z, touching))
        above = self.weighted(losses - tangents) + 2 * self.ridge * dual * (z - touching)
        gap += max(float(above.sum()), 0)
        return Checked(point, *self._sizes(losses, self.penalty(point)), gap, dual, touching)

    @cached_property
    def least(self) -> float:
        """Where the trend alone fits, what is left of the objective is rounding."""
        return 1e-18 * self.size(self.origin())

    @cached_property
    def _least_scale(self) -> float:
        """At a kink, rounding a value costs in proportion, and not by its square."""
        kinks = 0 if self.loss.smooth else self.tamed(self.losses(self.origin()), 0)
        return max(self.least, 1e-9 * kinks)

    def bound(self, checked: Checked) -> float:
        """Return √(gap / ridge), which bounds the distance to the minimiser, plus rounding."""
        point, _, _, gap, dual, touching = checked
        matrix, z, Q = self.matrix, self.values(point), np.abs(self.trend)
        blur = matrix.rounding * np.outer(matrix.roots, point.travelled)
        blur += 4 * EPS * (Q @ np.abs(point.beta) + np.abs(z))
        turns = [np.abs(self.forces(z + s * blur) + 2 * self.ridge * dual) for s in (-1, 1)]
        gap += np.sum(blur * np.maximum(*turns) + self.loss.coupled * self.weights * blur**2)
        losses = sum(np.abs(self.weighted(self.loss.value(self.y, at))) for at in (z, touching))
        gap += 4 * EPS * np.sum(losses * (z != touching))
        apart = matrix.roots @ np.abs(point.coef - dual)
        gap += self.ridge * matrix.rounding * np.vdot(apart, apart)
        drift = Q @ (np.abs(self.trend.T @ dual) + 8 * EPS * Q.T @ np.abs(dual))
        moved = 2 * np.linalg.norm(matrix.roots @ (drift + 4 * EPS * np.abs(dual)))
        return float(math.sqrt(gap / self.ridge) + moved)
