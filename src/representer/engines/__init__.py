"""Engines run a formula over all pairs of two sets of points. They never see a kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import DTypeLike

from representer.arrays import Array, check_columns, spans, width
from representer.engines.cluster import Dask
from representer.engines.cpu import CpuPairs, compilable
from representer.engines.gpu import device, gpu_pairs
from representer.engines.numpy import NumpyPairs
from representer.engines.pairs import Pairs, work
from representer.formula.evaluation import evaluate
from representer.formula.expression import Expression, points
from representer.formula.lowering import REACH, Formula

__all__ = ["Dask", "Engine", "Sections", "local"]

Local = Literal["auto", "cpu", "gpu", "numpy"]
Engine = Local | Dask

# With less work than this, NumPy is done in about a millisecond, and LLVM is never loaded.
SMALL_JOB, SLOW_SUM = 1e6, 16
# A long program is slow to compile. It is worth it from this much work for each squared step.
COMPILING = 100
# A product takes its left points in batches of about this many numbers.
BATCH = 2**18


def local(engine: Engine) -> Local:
    """Return the engine for the work that stays on this machine."""
    if isinstance(engine, Dask):
        return "auto"
    if engine not in get_args(Local):
        raise ValueError(f"engine must be one of {get_args(Local)} or an rp.Dask, not {engine!r}")
    if engine == "gpu":
        device()
    return engine


class Sections:
    """A function of two points with the second ones fixed, ready to be evaluated anywhere."""

    def __init__(
        self,
        function: Callable[[Expression, Expression], Any],
        Z: Any,
        engine: Engine = "auto",
        reach: float = REACH,
    ) -> None:
        self.Z, self.engine = Z, local(engine)
        with np.errstate(all="ignore"):
            self.formula = Formula(function(*points(width(Z))), Z, reach)
            self.right = self.formula.right(Z)
        # NumPy has a fast way to distances and dot products, but other sums need large temporaries.
        slow = any(step.op == "sum" for step in self.formula.program)
        self._work = Z.shape[0] * work(self.formula.program) * (SLOW_SUM if slow else 1)

    @cached_property
    def complex(self) -> bool:
        """Whether the values are complex, as only a user's own function can make them."""
        if all(step.op != "pairwise" for step in self.formula.program) or not self.Z.shape[0]:
            return False
        few = [feature[:2] for feature in self.right]
        return bool(np.iscomplexobj(evaluate(self.formula, self._left(self.Z[:2]), few)))

    def at(self, X: Any, dtype: DTypeLike = np.float64, symmetric: bool = False) -> Pairs:
        """Return the matrix of values at X, on the engine that suits it."""
        program = self.formula.program
        small = self._small(X, max(SMALL_JOB, COMPILING * len(program) ** 2))
        compiled = not small and self.engine != "numpy" and compilable(program)
        left = self.right if X is self.Z and self.formula.mirrored else self._left(X)
        if self.complex:
            dtype, symmetric = np.complex128, False
        shape = (X.shape[0], self.Z.shape[0])
        kind: type[Pairs] = CpuPairs if compiled else NumpyPairs
        if self.engine == "gpu":
            kind = gpu_pairs(self.formula.program)
        return kind(self.formula, left, self.right, shape, np.dtype(dtype), symmetric)

    def product(self, X: Any, V: Array) -> Array:
        """Return that matrix times V, in memory that does not grow with X."""
        n = X.shape[0]
        if self._small(X) and n * len(V):
            values = evaluate(self.formula, self._left(X), self.right)
            if np.shape(values) != (n, len(V)):
                values = np.broadcast_to(values, (n, len(V)))
            return np.asarray(values @ V)
        if np.iscomplexobj(V) and not self.complex:
            return self.product(X, V.real) + 1j * self.product(X, V.imag)
        batch = max(8192, BATCH // width(X))
        if 0 < n <= batch or 0 < 4 * n * width(X) < n * V.shape[1]:  # no more than the result takes
            return self.at(X).product(V)
        result = np.empty((n, V.shape[1]), complex if self.complex else float)
        for rows in spans(n, batch):
            result[rows] = self.at(X[rows]).product(V)
        return result

    def _small(self, X: Any, limit: float = SMALL_JOB) -> bool:
        return self.engine == "auto" and bool(X.shape[0] * self._work < limit)

    def _left(self, X: Any) -> list[Array]:
        check_columns(X, self.Z)
        with np.errstate(all="ignore"):
            return self.formula.left(X)
