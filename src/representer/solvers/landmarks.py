"""Nyström's feature map: the coordinates of a projection onto the span of some pivots."""

import numpy as np

from representer.arrays import EPS, Array
from representer.definite import NOT_FINITE
from representer.machine import blas, memory, threads
from representer.solvers.operator import Operator
from representer.solvers.pivots import Pivoted
from representer.solvers.spot import spot_check


def landmarks(gram: Operator, count: int, rank: int) -> tuple[Array, Array]:
    """Return `count` pivots, and C such that F = K[:, pivots] C has `rank` columns and FF' ≈ K.

    F spans about the leading directions within the pivots' span. It has fewer columns if they leave
    nothing of K but rounding.
    """
    n, diagonal = gram.shape[0], gram.diagonal()
    if gram.dtype.kind == "c":
        raise ValueError("Nyström features need a real kernel")
    if not np.isfinite(diagonal).all():
        raise ValueError(NOT_FINITE)
    spot_check(gram)
    count = int(min(count, n, gram.rank))
    memory.require(8.0 * count * (n + 5 * count), f"choosing {count:,} pivots", "ask for fewer")
    pivoted = Pivoted(gram, diagonal)
    with threads.claimed():
        while pivoted.grow(count):
            pass
        F, lower = pivoted.factor, pivoted.lower()
        # A copy of a pivot may be drawn too, for what rounding left of it.
        leading = np.flatnonzero(lower.diagonal() ** 2 > 256 * EPS * diagonal[pivoted.pivots])
        directions = np.zeros((len(lower), rank := min(rank, len(leading))))
        if rank == len(leading):
            directions[leading, np.arange(rank)] = 1
        else:
            F = F if len(leading) == len(lower) else F.take(leading, axis=1)
            directions[leading[:rank]], directions[leading[rank:]] = _tilted(F, rank)
        if directions.size:
            blas.divide_left(directions, lower, transpose=True)
    return np.array(pivoted.pivots, np.intp), directions


def _tilted(F: Array, rank: int) -> tuple[Array, Array]:
    """Return an orthonormal basis for the span of F'F[:, :rank]: its first rows, and the rest.

    The columns of F fall in size, so this one step of subspace iteration gains nearly all that an
    eigendecomposition would. The span is that of [I, B]', where B regresses the rest on the first.
    """
    first, rest = F[:, :rank], F[:, rank:]
    lower, B = threads.gather(lambda other: first.T @ other, [first, rest])
    blas.cholesky(lower)
    blas.divide_left(B, lower)
    blas.divide_left(B, lower, transpose=True)
    # (I + BB')^(-1/2) differs from I only on the range of B.
    squares, V = np.linalg.eigh(B.T @ B)
    roots, U = np.sqrt(1 + np.maximum(squares, 0)), B @ V
    top = U / -(roots + roots**2) @ U.T
    top[np.diag_indices(rank)] += 1
    return top, V / roots @ U.T
