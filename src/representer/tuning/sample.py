"""Training rows in a canonical form, and fits to parts of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from representer.arrays import Array
from representer.engines import Engine
from representer.kernels import Kernel
from representer.solvers import CG, Solver
from representer.solvers.choice import DIRECT_ROWS
from representer.space import RKHS, Function, Posterior
from representer.space.fitting import fitted, owned
from representer.space.trend import Monomials
from representer.tuning.ridges import HELD_TOLERANCE

# In tuning, an input counts for at most HEAVY times the FEWth heaviest, and HEAVIEST times the one
# that a tenth of them outweigh.
FEW, HEAVY, HEAVIEST = 10, 10.0, 1e4


def tempered(weights: Array, inputs: Array) -> Array:
    """Cut down the weights of the few inputs that would decide any comparison by themselves.

    `inputs` numbers the rows' distinct inputs. Rows that share one keep their proportions.
    """
    totals = np.bincount(inputs, weights)
    falling = np.sort(totals[totals > 0])[::-1]
    if not (n := len(falling)):
        return weights
    cap = min(HEAVY * falling[min(FEW - 1, n // 4)], HEAVIEST * falling[n // 10])
    return weights if falling[0] <= cap else weights * (cap / np.maximum(totals, cap))[inputs]


@dataclass(frozen=True)
class Sample:
    """Points, a column of y per target, and positive weights."""

    X: Array
    y: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Sample:
        return Sample(self.X[rows], self.y[rows], self.weights[rows])

    def without(self, shares: Array) -> Sample:
        """Take those shares off the weights, and drop the rows that have none left."""
        return replace(self, weights=self.weights * (1 - shares))[shares < 1]

    def distinct(self) -> Sample:
        """Sort the rows, and turn copies into weight. Then neither order nor copying matters."""
        used = self[self.weights > 0]
        if not len(used):
            raise ValueError("the weights are all zero; at least one must be positive")
        # As big-endian bytes, with signs folded, whole rows sort by one comparison each.
        rows = np.hstack([used.X, used.y]) + 0.0
        bits = rows.view(np.int64)
        keys = (bits ^ (bits >> 63 | np.int64(-(2**63)))).astype(">i8", order="C")
        keys = keys.view(f"V{8 * rows.shape[1]}")[:, 0]
        first, labels = np.unique(keys, return_index=True, return_inverse=True)[1:]
        return Sample(used.X[first], used.y[first], np.bincount(labels, used.weights))

    def inputs(self) -> Array:
        """Number the distinct inputs of sorted rows."""
        return np.cumsum(np.r_[False, (self.X[1:] != self.X[:-1]).any(axis=1)])

    def tempered(self) -> Sample:
        """Return sorted rows with the weights that tuning gives them."""
        weights = tempered(self.weights, self.inputs())
        return self if weights is self.weights else replace(self, weights=weights)

    def merged(self) -> Sample:
        """Average sorted rows that share an input, which changes no fit of the squared loss."""
        starts = np.flatnonzero(np.diff(self.inputs(), prepend=-1))
        weights = np.add.reduceat(self.weights, starts)
        y = np.add.reduceat(self.weights[:, None] * self.y, starts) / weights[:, None]
        return Sample(self.X[starts], y, weights)

    def trial(self, kernel: Kernel, ridge: float, engine: Engine = "auto") -> Function:
        """Fit with an intercept, to the few digits that a comparison needs."""
        space = RKHS(kernel, engine)
        solver: Solver = (
            CG(HELD_TOLERANCE)
            if len(self) > DIRECT_ROWS and kernel.rank(self.X) > len(self)
            else "auto"
        )
        return fitted(space, owned(space, self.X), self.y, ridge, self.weights, 0, solver)[0]

    def left_out(self, kernel: Kernel, ridge: float) -> Array:
        """Return each row's error when it is predicted from the others."""
        return self.posterior(kernel, ridge).left_out(self.y)[0]

    def posterior(self, kernel: Kernel, ridge: float) -> Posterior:
        """Return the posterior for targets of zero. Its variances are those for any targets."""
        space = RKHS(kernel)
        basis = owned(space, self.X)
        trend = ((Monomials.fitting(0, basis), np.zeros((1, 1))),)
        return Posterior(Function(space, basis, np.zeros(len(self)), trend), ridge / self.weights)

    def size(self, kernel: Kernel) -> float:
        """Return the mean of weight times k(x, x), which is the natural unit of a ridge."""
        diagonal = RKHS(kernel).norm(self.X[:: -(-len(self) // 1000)]) ** 2
        return float(diagonal.mean() * self.weights.mean()) or 1.0

    def loss(self, errors: Array) -> float:
        return float(np.average(np.square(errors).sum(axis=1), weights=self.weights))
