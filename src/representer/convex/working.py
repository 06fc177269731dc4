"""Working sets: solve for the rows that violate the optimum most, then update the others."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from representer.arrays import ALL, Array
from representer.convex.task import times
from representer.engines.cpu.descent import COEF, DOWN, FAR, HIGH, LOW, UP, VALUE, Descent
from representer.solvers.operator import Operator

# The rows of a working set. A larger one needs fewer rounds, but each of its steps costs more.
WORKING = 1024
# A working set is solved until its violation is this share of that of all the rows.
INNER = 0.07
# The most steps on one working set.
STEPS = 30_000
# The rounds between extrapolations, how far past the best length those go, and the rows that
# take up the sum of one.
SWEEP, OVERSHOOT, SPARE = 8, 2.0, 64
# The operations of a matrix product that take as long as a step does per row, and as a round does.
STEP_COST, ROUND_COST = 60, 5e7
GOLDEN = (5**0.5 - 1) / 2


class Active:
    """The rows that may still move, with their state. `whole` gets that of the others.

    `free` means that there is no intercept, so that the coefficients need not sum to zero.
    """

    def __init__(self, gram: Operator, whole: Array, free: bool) -> None:
        self.gram, self.whole, self.free = gram, whole, free
        self.rows, self.state = np.arange(whole.shape[1]), whole
        self.age = np.zeros(len(self.rows))  # the rounds that each has been in the working set
        self.marks = [whole[[VALUE, COEF]]] * 2

    def rounds(self, share: float) -> Iterator[tuple[float, float]]:
        """Cut the violation to that share. Yield each working set's cost, and the share it met."""
        goal, start = 0.0, 0 if self.free else FAR
        for done in count(1):
            # At the optimum no rise is above any fall, and the intercept lies between them.
            rise, fall = self.state[[UP, DOWN]] - self.state[VALUE]
            top, bottom = rise.max(initial=-start), fall.min(initial=start)
            if not top - bottom > (goal := goal or share * (top - bottom)) > 0:
                return
            needed = (rise > bottom) | (fall < top)
            if len(needed) >= WORKING and needed.mean() < 0.8:
                self._keep(needed)
                rise, fall = rise[needed], fall[needed]

            state, chosen = self.state, self._chosen(rise, fall, top - bottom)
            alone, part = len(chosen) == len(self.rows), state[:, chosen]
            steps = self._solve(chosen, part, goal if alone else INNER * (top - bottom))
            change = np.zeros(len(self.rows))
            change[chosen] = part[COEF] - state[COEF, chosen]
            if not change.any():
                return
            if not alone:
                state[VALUE] += self._image(change)
                part[VALUE] = state[VALUE, chosen]
            state[:, chosen] = part
            if done % SWEEP == 0:
                self._extrapolate(*(state[[VALUE, COEF]] - self.marks[0]))
                self.marks = [self.marks[1], state[[VALUE, COEF]]]
            entries = len(chosen) ** 2 + len(self.rows) * np.count_nonzero(change)
            cost = ROUND_COST + STEP_COST * steps * len(chosen) + entries * self.gram.cost / 2
            yield cost, float(share * (top - bottom) / goal)

    def _keep(self, needed: Array) -> None:
        """Set aside the rows that stand clear of their bounds. Their values go stale."""
        self.whole[:, self.rows] = self.state
        self.rows, self.state, self.age = self.rows[needed], self.state[:, needed], self.age[needed]
        self.marks = [self.state[[VALUE, COEF]]] * 2

    def _image(self, change: Array) -> Array:
        spread = np.zeros((self.whole.shape[1], 1))
        spread[self.rows, 0] = change
        return times(self.gram, spread, ALL if self.state is self.whole else self.rows)[:, 0]

    def _chosen(self, rise: Array, fall: Array, violation: float) -> Array:
        """Return the worst violators on each side, and the newest loose rows of the last set."""
        if len(rise) < WORKING:
            return np.arange(len(rise))
        last = np.flatnonzero(self.age)
        last = last[self.state[UP, last] == self.state[DOWN, last]]
        kept = last[np.argsort(self.age[last], kind="stable")[: WORKING // 2]]
        each = (WORKING - 1 - len(kept)) // 2
        # Ties are broken evenly, since the first rows of a sorted table are a poor sample.
        nudge = 1e-9 * violation * np.modf(self.rows * GOLDEN)[0]
        rise, fall = rise + nudge, fall - nudge
        rise[kept], fall[kept] = -FAR, FAR
        risers, fallers = np.argpartition(-rise, each)[:each], np.argpartition(fall, each)[:each]
        fresh = np.union1d(risers[rise[risers] > -FAR], fallers[fall[fallers] < FAR])
        older = self.age[kept] + 1
        self.age[:] = 0
        self.age[fresh], self.age[kept] = 1, older
        return np.concatenate([kept, fresh])

    def _solve(self, chosen: Array, part: Array, tolerance: float) -> int:
        descent, rows = Descent(self.gram.dtype.itemsize), self.rows[chosen]
        return descent(
            lambda out: self.gram.block(rows, rows, out), part, self.free, tolerance, STEPS
        )

    def _extrapolate(self, image: Array, change: Array) -> None:
        """Go on along the change of the last two sweeps, which mimics conjugate directions.

        Its image is known already, but for the few rows that meet a bound on the way.
        """
        state, coef = self.state, self.state[COEF]
        loose = state[UP] == state[DOWN]
        if loose.sum() < SPARE or len(coef) <= SPARE or not change @ image > 0:
            return
        low, high = np.where(coef > 0, 0, state[LOW]), np.where(coef < 0, 0, state[HIGH])
        rate = np.where(loose, state[UP] - state[VALUE], 0)
        rate[loose] -= 0 if self.free else rate[loose].mean()
        length = OVERSHOOT * (rate @ change) / (change @ image)
        step = loose * np.clip(length * change, low - coef, high - coef)
        excess = 0 if self.free else step.sum()
        room = loose * (coef + step - low if excess > 0 else high - coef - step)
        spare = np.argpartition(-room, SPARE)[:SPARE]
        if not (length > 0.1 and room[spare].sum() > abs(excess)):
            return
        step[spare] -= excess * room[spare] / room[spare].sum()
        image = length * image + self._image(step - length * change)
        if (curvature := step @ image) > 0:
            t = np.clip(0.9 * OVERSHOOT * (rate @ step) / curvature, 0, 1)
            state[COEF] = np.clip(coef + t * step, low, high)
            state[VALUE] += t * image
            Descent.set_slopes(state)
