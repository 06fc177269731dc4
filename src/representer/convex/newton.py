"""Newton's method for smooth losses."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from representer.arrays import EPS, Array
from representer.convex.hessian import Hessian
from representer.convex.steps import Steps
from representer.convex.task import Checked, Point, Run, Task, times
from representer.solvers.operator import Operator

# The most steps at one ridge, and those after which a walk is taken to crawl.
MOST_STEPS, CRAWL = 500, 120
# It then starts again from a ridge of this share of the trace of K, which falls by this factor.
EASY, EASING = 1e-5, 10.0
# For this many steps, a short one narrows the reach. Later ones are short because of kinks.
CAUTIOUS = 12
# The error allowed in a step, as a share of it: near the minimum, and far from it.
ACCURACY = (1e-2, 0.3)


class Walk:
    """A point on its way down.

    Where a loss is nearly straight, its expansion would send a value arbitrarily far. So each row
    gets at least the curvature that stops it at `reach`. That floor vanishes at the minimum.

    Attributes
    ----------
    promised : float
        The fall in the objective that the last step promised.
    length : float
        The share of that step that was taken.
    """

    def __init__(self, task: Task, steps: Steps, point: Point, reach: float) -> None:
        self.task, self.steps, self.point, self.reach = task, steps, point, reach
        self.promised, self.length = math.inf, 0.0

    def dual(self) -> Array:
        """Return the coefficients that the present slopes ask for."""
        return self.task.forces(self.task.values(self.point)) / (-2 * self.task.ridge)

    def hessian(self, z: Array) -> Array:
        task = self.task
        return task.weighted(np.broadcast_to(task.loss.curvature(task.y, z), z.shape))

    def step(self, gram: Operator, cautious: bool = True) -> None:
        task, point = self.task, self.point
        z, ridge = task.values(point), 2 * task.ridge
        excess = point.coef - self.dual()
        h = np.maximum(self.hessian(z), ridge * np.abs(excess) / self.reach)
        share = np.clip(math.sqrt(self.promised / (task.scale(point) or 1)), *ACCURACY)
        hessian, far = Hessian(h, task.loss.coupled), share == ACCURACY[1]
        coef, image, beta = self.steps(task, gram, point.coef, excess, hessian, share, far)
        image = times(gram, coef) if image is None else image
        change = image + task.trend @ beta

        def slope(t: float) -> float:
            forces = task.forces(z + t * change)
            return float(np.vdot(change, forces + ridge * (point.coef + t * coef)))

        self.promised = max(-slope(0) / 2, 0)
        t = self.length = _length(slope)
        self.reach *= 4 if t >= 1 else max(t, 0.1) ** 0.5 if cautious else 1
        self.point = point._replace(
            coef=point.coef + t * coef, image=point.image + t * image, beta=point.beta + t * beta
        )

    def settle(self) -> None:
        """Minimise over the trend alone, which makes Q'd = 0 for the dual coefficients d."""
        task, Q, before = self.task, self.task.trend, math.inf
        for _ in range(100 * bool(Q.size)):
            z = task.values(self.point)
            forces = task.forces(z)
            gradient, size = Q.T @ forces, np.linalg.norm(np.abs(Q).T @ np.abs(forces))
            now = float(np.linalg.norm(gradient))
            if now <= 4 * EPS * size or before / 2 < now < 1e-7 * size:
                return
            square = Hessian(self.hessian(z), task.loss.coupled).pulled(Q)
            values, axes = np.linalg.eigh(square)
            values = np.maximum(values, 1e-13 * values[-1]) + now / (self.reach * len(z) ** 0.5)
            beta = -(axes @ (axes.T @ gradient.T.ravel() / values)).reshape(z.shape[1], -1).T
            change = Q @ beta
            t = _length(lambda t: float(np.vdot(change, task.forces(z + t * change))))  # noqa: B023
            if not t or np.all(z + t * change == z):
                return
            self.point, before = self.point._replace(beta=self.point.beta + t * beta), now

    def matched(self) -> Walk:
        """Return a walk whose values are moved to where their slopes ask for these coefficients.

        Through the slopes, a small ridge magnifies any rounding of the values, or any step that is
        left to take. The moved values give a dual point that is free of both.
        """
        task, point = self.task, self.point
        z, wanted = task.values(point), -2 * task.ridge * point.coef
        if task.loss.coupled:  # the curvature is an exponential of the value
            moved = z + np.log1p(np.maximum((wanted - task.forces(z)) / self.hessian(z), EPS - 1))
        else:
            radius = np.abs(z).max() + reach_of(task, point)
            moved = crossing(lambda t: task.forces(t) > wanted, z - radius, z + radius)
            moved = np.where(task.forces(moved) == task.forces(z), z, moved)
        image = np.where(np.isfinite(moved), moved, z) - task.trend @ point.beta
        walk = Walk(task, self.steps, point._replace(image=image), self.reach)
        walk.settle()
        return walk

    def stray(self) -> bool:
        """Say whether a row on a flat part of the loss still has a coefficient."""
        return bool(self.point.coef[self.dual() == 0].any())


def crossing(past: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Bisect for where each entry of `past` turns true."""
    for _ in range(60):
        middle = (low + high) / 2
        beyond = past(middle)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return np.asarray((low + high) / 2)


def reach_of(task: Task, point: Point) -> float:
    """Return a distance in the fitted values over which the loss changes much."""
    forces = np.abs(task.forces(task.values(point))).sum()
    return float(4 * task.tamed(task.losses(point), task.penalty(point)) / (forces or 1)) or 1.0


def minimize(task: Task, steps: Steps, start: Point, tolerance: float) -> Run:
    """Take steps until the gap is within the tolerance, or rounding stops them.

    At a tiny ridge, each step may settle which piece of the loss just one row is on. The fit at a
    larger ridge has nearly all of them right.
    """
    if not (yield from _descend(task, steps, start, tolerance, CRAWL)):
        return
    point, ridge = task.origin(), EASY * float(task.matrix.diagonal @ task.weights[:, 0])
    while ridge > 2 * task.ridge:
        for result in _descend(replace(task, ridge=ridge), steps, point, 1e-3, CRAWL):
            point = result.point if isinstance(result, Checked) else point
            yield math.nan
        ridge /= EASING
    yield from _descend(task, steps, point, tolerance, MOST_STEPS)


def _descend(
    task: Task, steps: Steps, start: Point, tolerance: float, most: int
) -> Generator[Checked | float, None, bool]:
    """Walk at one ridge. Say whether the steps ran out."""
    matrix, anchor = task.matrix, task.advanced(start, start.coef, start.beta)
    walk = Walk(task, steps, anchor, reach_of(task, anchor))
    walk.settle()
    walk.reach = reach_of(task, walk.point)
    gram, stalls = matrix.kept, 0
    best, lowest = math.inf, math.inf
    for count in range(most):
        walk.step(gram, count < CAUTIOUS)
        size, point = task.scale(walk.point), walk.point
        rounding = max(EPS**2 * size, 1e-10 * task.least)
        stuck = not (walk.length and walk.promised > rounding) or count == most - 1
        if not stuck and walk.promised > 1e-1 * tolerance**0.5 * size:
            yield walk.promised / (size or 1)
            continue
        if gram is not matrix.exact and not stuck and walk.promised > 1e-3 * tolerance * size:
            walk.settle()
            excess = point.coef - walk.dual()
            if task.ridge * np.vdot(excess, times(gram, excess)) > tolerance * size / 2:
                yield walk.promised / (size or 1)
                continue
        walk.point = anchor = task.advanced(anchor, point.coef, walk.point.beta)
        walk.settle()
        yield (checked := task.checked(walk.point, walk.dual(), task.values(walk.point)))
        if checked.relative <= tolerance and not walk.stray():
            return False
        if stuck or not checked.gap < best / 2:
            other = walk.matched()
            yield (closer := task.checked(walk.point, other.dual(), task.values(other.point)))
            falling = not stuck and checked.objective < (1 - 1e-2 * tolerance) * lowest
            stalls += not falling and (walk.length >= 1 or stuck or gram is not matrix.exact)
            gram = matrix.exact
            if stalls > 4 or (closer.relative <= tolerance and not walk.stray()):
                return False
        best, lowest = min(best, checked.gap), min(lowest, checked.objective)
    return True


def _length(slope: Callable[[float], float]) -> float:
    """Minimise a convex function of t >= 0, given its derivative. Prefer t = 1."""
    first, low, high = slope(0), 0.0, 1.0
    if not first < 0:
        return 0.0
    last = slope(1)
    if 0.2 * first <= last <= 0 or (0 < last < -0.2 * first and slope(0.5) + last < 0):
        return 1.0
    while last < 0 and high < 1e30:
        low, high = high, 4 * high
        last = slope(high)
    while not (low or high < 1e-30) and not slope(high / 4) < 0:
        high /= 4
    low = low or high / 4
    if not slope(low) < 0 or slope(high) < 0:
        return low * (slope(low) < 0)
    return float(
        brentq(lambda t: np.nan_to_num(slope(t), nan=1e300, posinf=1e300), low, high, rtol=1e-4)
    )
