"""The dual of a kinked loss.

Each coefficient lies in a box, and the dual is the quadratic that `engines.cpu.descent` describes.
A row whose value lies inside its tube has coefficient zero; one outside it is at a bound.
"""

import numpy as np

from representer.arrays import Array
from representer.convex.task import Point, Run, Task
from representer.convex.working import Active
from representer.engines.cpu.descent import COEF, FAR, VALUE, Descent
from representer.losses import Tube

# All the rows are checked in float64 once the violation has fallen to this share: at first, and
# later. The gap falls about as the violation does, and the last goal leaves this much room.
FIRST, LATER, ROOM = 3e-3, 1e-4, 0.3


def suits(task: Task) -> bool:
    """Pairs of coordinates keep Σc = 0, which serves an intercept but no other trend."""
    Q = task.trend
    return not Q.size or (Q.shape[1] == 1 and np.ptp(Q) <= 1e-12 * np.abs(Q).max())


def descend(task: Task, tube: Tube, start: Point, tolerance: float, budget: float) -> Run:
    """Run until the gap is within the tolerance, stalls, or has had its budget of operations."""
    floor, ceiling, below, above = (np.broadcast_to(part, task.y.shape)[:, 0] for part in tube)
    unit, free = task.weights[:, 0] / (2 * task.ridge), not task.trend.size
    low, high = -above * unit, below * unit
    coef = _feasible(start.coef[:, 0], low, high, free)
    state = Descent.state(coef, low, high, floor, ceiling, task.matrix.diagonal)
    gram, point, relative, least, most = task.matrix.fast, start, 1.0, np.inf, -np.inf
    # A start from nothing is not worth a check.
    share = 0.0 if coef.any() else max(ROOM * tolerance, FIRST)
    while True:
        if share:
            active = Active(gram, state, free)
            for cost, left in active.rounds(share):
                yield relative * left
                if (budget := budget - cost) < 0:
                    break
            state[:, active.rows] = active.state
        coef = state[COEF].copy()
        point = task.advanced(point, coef[:, None], point.beta)
        state[VALUE] = point.image[:, 0]
        if not free:
            b = _intercept(floor - state[VALUE], ceiling - state[VALUE], high, -low)
            point = point._replace(beta=b / task.trend[:1])
            state[VALUE] += b
        inside = np.clip(state[VALUE], np.where(high, floor, -FAR), np.where(low, ceiling, FAR))
        touching = np.where(coef > 0, floor, np.where(coef < 0, ceiling, inside))
        yield (checked := task.checked(point, point.coef, touching[:, None]))

        if (relative := checked.relative) <= tolerance or budget < 0:
            return
        if not (checked.gap < 0.9 * least or checked.lower > most + 1e-10 * checked.objective):
            if gram is task.matrix.exact:
                return
            gram = task.matrix.exact
        least, most = min(least, checked.gap), max(most, checked.lower)
        share = np.clip(ROOM * tolerance / relative, LATER, ROOM)


def _feasible(coef: Array, low: Array, high: Array, free: bool) -> Array:
    """Clip to the box, and shrink the larger side so that the sum is zero."""
    coef = np.clip(coef, low, high)
    plus, minus = coef[coef > 0].sum(), -coef[coef < 0].sum()
    if free or abs(plus - minus) <= 1e-13 * plus:
        return coef
    return np.where((coef > 0) == (plus > minus), coef * min(plus, minus) / max(plus, minus), coef)


def _intercept(floor: Array, ceiling: Array, below: Array, above: Array) -> float:
    """Return the b of least loss: a weighted quantile of the kinks, or the middle of a tie."""
    kinks, prices = np.concatenate([floor, ceiling]), np.concatenate([below, above])
    kinks, prices = kinks[prices > 0], prices[prices > 0]
    order = np.argsort(kinks)
    ends = np.searchsorted(np.cumsum(prices[order]), below.sum() * (1 + np.array([-1, 1]) * 1e-12))
    return float(kinks[order.take(ends, mode="clip")].mean())
