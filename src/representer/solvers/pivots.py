"""Randomly pivoted Cholesky: a low-rank F with F F' <= K, from few columns of K."""

import math

import numpy as np
from scipy.linalg import lapack

from representer.arrays import Array, spans
from representer.machine import blas, threads
from representer.solvers.operator import Operator

# Pivots per step. More use BLAS better; fewer adapt sooner to what is left.
BLOCK = 128
# The fewest and most rows of a task.
ROWS = 500, 2048


class Pivoted:
    """A factor that grows a block of columns at a time.

    Attributes
    ----------
    pivots : list of int
    left : ndarray of shape (n,)
        The diagonal of K - F F'.
    """

    def __init__(self, gram: Operator, diagonal: Array) -> None:
        self.gram, self.left = gram, np.maximum(diagonal, 0)
        self.pivots: list[int] = []
        # Each pivot is raised by this much, so that rounding cannot push F F' above K.
        self._noise = 32 * np.finfo(gram.dtype).eps * self.left
        self._columns = np.empty((len(diagonal), 0), gram.dtype)
        self._corners: list[Array] = []  # the blocks on the diagonal of L
        self._random = np.random.default_rng(0)

    @property
    def factor(self) -> Array:
        return self._columns[:, : len(self.pivots)]

    def lower(self) -> Array:
        """Return L with F = K[:, pivots] L'⁻¹, which extends F to new points."""
        lower, at = self.factor[self.pivots], 0
        for corner in self._corners:
            rows = slice(at, at := at + len(corner))
            lower[rows, rows], lower[rows, at:] = corner, 0
        return np.ascontiguousarray(lower)

    def grow(self, rank: int, importance: Array | float = 1.0) -> bool:
        """Draw pivots towards that rank, in proportion to what is left. Say if any were."""
        known, odds = self.factor, self.left * importance
        room = min(BLOCK, rank - known.shape[1])
        if room <= 0 or not odds.any():
            return False
        if rank > self._columns.shape[1]:
            self._columns = np.empty((len(odds), rank), known.dtype)
            self.factor[...] = known
            known = self.factor
        drawn = np.unique(self._random.choice(len(odds), 2 * room, p=odds / odds.sum()))
        rest = self.gram.block(drawn, drawn)
        blas.add_square(rest, known[drawn], -1.0)

        # Of twice as many as we need, greedy pivoting keeps those that repeat each other least.
        rest[np.diag_indices(len(rest))] += self._noise[drawn]
        floor = 1e-4 * rest.diagonal().max()
        lower, order, count, _ = lapack.dpstrf(rest.astype(np.float64), tol=floor, lower=True)
        count = min(count, room)
        if not (count and floor > 0):
            return False
        chosen = drawn[order[:count] - 1]
        self._corners.append(np.tril(lower[:count, :count]))
        inverse = lapack.dtrtri(self._corners[-1], lower=True)[0]
        inverse, shared = inverse.astype(rest.dtype), known[chosen]
        new = self._columns[:, known.shape[1] :][:, :count]
        strips = spans(len(odds), min(max(math.ceil(len(odds) / 2), ROWS[0]), ROWS[1]))

        def extend(rows: slice) -> None:
            block = self.gram.block(rows, chosen)
            blas.add_product(block, known[rows], shared, -1.0)
            np.matmul(block, inverse.T, out=new[rows])
            self.left[rows] -= np.einsum("ik,ik->i", new[rows], new[rows])

        threads.each(extend, strips, parallel=self.gram.concurrent)
        self.left[chosen] = 0
        self.left[self.left < self._noise / 4] = 0
        self.pivots += chosen.tolist()
        return True
