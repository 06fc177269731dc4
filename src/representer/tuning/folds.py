"""Leave parts of a sample out in turn, and predict them, for any loss."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np

from representer.arrays import Array
from representer.convex import AnySolver
from representer.losses import Loss, Squared
from representer.solvers.choice import Approximation
from representer.space import RKHS, Function
from representer.space.minimizing import Minimizers
from representer.space.posterior import EXACT_ROWS
from representer.space.routes import routed
from representer.tuning.ridges import HELD_ROWS, HELD_SHARE
from representer.tuning.sample import Sample

# A small sample has folds until they hold this many rows between them, or all.
ENOUGH = 1000
# A large one holds out a tenth, up to this many. Where few rows are wrong, fewer say too little.
MOST_HELD = 5000
# Repeated inputs count as separate draws if this share of the repeats is at inputs whose targets
# differ. Otherwise they may be copies, which must stay together.
DISAGREEING = 0.25
# The gap, as a share of the objective, to which a fold is fitted.
ROUGH = 2e-3
# Ridges are compared after fits to at most so many rows, in steps of this factor, so many times.
SEARCH_ROWS, STRIDE, MOST_STRIDES = 8000, 5.0, 8
# A step must cut the loss by this share, and by that of two rows.
GAIN = 0.003

T = TypeVar("T")


@dataclass(frozen=True)
class Folds:
    """The share of each row's weight that each fold holds out.

    Attributes
    ----------
    shares : ndarray of shape (folds, rows)
    strata : ndarray of shape (rows,)
        Labels, such as classes. Every fit keeps some of each.
    """

    shares: Array
    strata: Array

    @classmethod
    def of(cls, sample: Sample, strata: Array, random: np.random.Generator) -> Folds:
        """Deal out a sample of distinct, sorted rows."""
        n, inputs = len(sample), sample.inputs()
        share = min(HELD_SHARE, np.clip(n / 10, HELD_ROWS, MOST_HELD) / n)
        count = 1 if n > EXACT_ROWS else min(round(1 / share), math.ceil(ENOUGH / (share * n)))
        whole = not (sample.weights % 1).any() and sample.weights.max() < 2**53
        draws = sample.weights.astype(np.int64) if whole else np.ones(n, np.int64)
        repeats = np.bincount(inputs, draws) - 1
        if (repeats @ (np.bincount(inputs) > 1)) > DISAGREEING * repeats.sum():
            chances = [share] * count + [max(1 - share * count, 0)]
            shares = random.multinomial(draws, chances).T[:count] / draws
        else:
            first = np.flatnonzero(np.diff(inputs, prepend=-1))
            places = np.argsort(np.lexsort([random.random(len(first)), strata[first]]))
            shares = 1.0 * (places[inputs] % round(1 / share) == np.arange(count)[:, None])
        for held in shares:
            held[(np.bincount(strata, 1 - held) == 0)[strata]] = 0
        return cls(shares[shares.any(axis=1)], strata)

    @property
    def rows(self) -> Array:
        """The held rows of one fold after another."""
        return np.nonzero(self.shares)[1]

    @property
    def first(self) -> Array:
        """Marks the rows of the first fold."""
        return np.asarray(self.shares[:1].any(axis=0))

    def held(self, sample: Sample) -> Sample:
        part = sample[self.rows]
        return replace(part, weights=part.weights * self.shares[self.shares > 0])

    def thinned(self, sample: Sample, random: np.random.Generator) -> tuple[Sample, Folds]:
        """Keep all that is held out, and only enough other inputs to compare settings on."""
        inputs = sample.inputs()
        if len(self.shares) > 1 or inputs[-1] < SEARCH_ROWS + HELD_ROWS:
            return sample, self
        held, places = self.shares.sum(axis=0), random.permutation(inputs[-1] + 1)[inputs]
        kept, others = places < SEARCH_ROWS, np.flatnonzero(held < 1)
        kept[others[np.unique(self.strata[others], return_index=True)[1]]] = True
        left = np.where(kept, 1, held)
        rows = np.flatnonzero(left)
        folds = Folds(self.shares[:, rows] / left[rows], self.strata[rows])
        return sample.without(1 - left), folds


def improved(
    start: T, moves: Sequence[Callable[[T], T]], score: Callable[[T], float], folds: Folds
) -> T:
    """Repeat the first of some moves that helps, while the score on the folds clearly falls."""
    best, gain = start, GAIN + 2 / len(folds.rows)
    for move in moves:
        for _ in range(MOST_STRIDES if best is start else 0):
            if not score(trial := move(best)) < score(best) - gain * abs(score(best)):
                break
            best = trial
    return best


class Rehearsal:
    """The fits of one kernel and loss, with an intercept: without each fold, and to all the rows.

    Where the solver allows, each starts from an earlier one.
    """

    def __init__(
        self, space: RKHS, sample: Sample, loss: Loss, folds: Folds, solver: AnySolver = "auto"
    ) -> None:
        self.space, self.sample, self.loss, self.folds = space, sample, loss, folds
        self.solver, whole = solver, sample.merged() if type(loss) is Squared else sample
        self.fits = routed(space, whole.X, whole.y, loss, whole.weights, 0, solver)
        self._unseen: dict[float, Array] = {}

    def unseen(self, ridge: float) -> Array:
        """Return the values on `folds.rows`, each from the fit that left it out."""
        if ridge not in self._unseen:
            parts = [self._without(k, ridge) for k in range(len(self.folds.shares))]
            self._unseen[ridge] = np.vstack([self.sample.y[:0], *parts])
        return self._unseen[ridge]

    def final(self, ridge: float) -> tuple[Function, str | None]:
        return self.fits(ridge)

    def searched(
        self, ridge: float, score: Callable[[Array], float], random: np.random.Generator
    ) -> float:
        """Step down from a ridge, or else up, while the unseen values' score clearly falls."""
        (sample, folds), trials = self.folds.thinned(self.sample, random), self
        if not (len(folds.shares) and np.ptp(sample.y, axis=0).any()):
            return ridge
        if sample is not self.sample or isinstance(self.solver, Approximation):
            trials = Rehearsal(RKHS(self.space.kernel), sample, self.loss, folds)
        scored = cache(lambda ridge: score(trials.unseen(ridge)))
        scored(ridge)  # first, since the others start from its fits
        return improved(ridge, [lambda r: r / STRIDE, lambda r: r * STRIDE], scored, self.folds)

    def _without(self, k: int, ridge: float) -> Array:
        shares = self.folds.shares[k]
        if isinstance(self.fits, Minimizers) and type(self.loss) is not Squared:
            values = self.fits.rehearsed(k, ridge, self.sample.weights * (1 - shares), ROUGH)
            return np.compress(shares > 0, values, axis=0)
        rest = self.sample.without(shares)
        if isinstance(self.solver, Approximation):
            fits = routed(self.space, rest.X, rest.y, self.loss, rest.weights, 0, self.solver)
            f = fits(ridge)[0]
        else:
            f = rest.trial(self.space.kernel, ridge, self.space.engine)
        return np.asarray(f(self.sample.X[shares > 0]))
