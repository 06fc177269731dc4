"""What all engines share: cutting the matrix of pairs into strips and tiles."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from representer.arrays import ALL, Array, Index, spans
from representer.engines.entries import request, selected
from representer.formula.evaluation import evaluate
from representer.formula.lowering import Formula, Program
from representer.formula.rounding import rounding
from representer.machine import threads

# Strips are multiples of this, which every engine's vector of columns divides.
ALIGNMENT = 64
# Below this cost, handing tasks to threads takes longer than doing them.
SERIAL_JOB = 1e8

Strip = Callable[[slice], tuple[Array, Array]]


def work(program: Program) -> int:
    """Estimate the arithmetic per pair, in multiply-adds."""
    reductions = (step for step in program if step.op in ("distance", "dot", "sum"))
    steps = sum(bool(step.args) for step in program)
    return max(16, 2 * steps - 16) + sum(program[step.args[0]].width for step in reductions)


class Pairs(ABC):
    """The matrix of a formula's values, computed on demand."""

    tile: int  # columns that are evaluated at a time
    height = 512  # rows in one task; more use BLAS better, and fewer stay in the cache
    flops: float  # the time of a unit of `work`, in operations of a matrix product
    parallel = True
    compiled = False

    def __init__(
        self,
        formula: Formula,
        left: list[Array],
        right: list[Array],
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        symmetric: bool,
    ) -> None:
        self.formula, self.left, self.right = formula, left, right
        self.shape, self.dtype, self.symmetric = shape, dtype, symmetric
        self.cost = work(formula.program) * self.flops

    @abstractmethod
    def columns(self, columns: Index) -> Callable[[Index, Array], None]:
        """Return a function that writes the given rows of these columns into an array."""

    def part(self, rows: Index, columns: Index) -> Self:
        """Return the matrix of some rows and columns."""
        left, right = [u[rows] for u in self.left], [v[columns] for v in self.right]
        shape = selected(rows, self.shape[0])[1], selected(columns, self.shape[1])[1]
        return type(self)(self.formula, left, right, shape, self.dtype, False)

    def keep(self, size: float) -> None:  # noqa: B027
        """Store up to `size` bytes of a symmetric matrix, if that makes products faster."""

    def tile_at(self, rows: slice, columns: slice) -> Array:
        """Return entries that are only to be read."""
        tile = np.empty((rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        self.columns(columns)(rows, tile)
        return tile

    def block(self, rows: Index = ALL, columns: Index = ALL, out: Array | None = None) -> Array:
        """Return the entries at the given rows and columns."""
        rows, columns, result = request(self.shape, self.dtype, rows, columns, out)
        height, width = result.shape
        fills = [(span, self.columns(_part(columns, span))) for span in spans(width, self.tile)]

        def strip(span: slice) -> None:
            for across, fill in fills:
                fill(_part(rows, span), result[span, across])

        self._over_strips(height, width, strip)
        return result

    def diagonal(self) -> Array:
        """Return the diagonal, in double precision."""
        size = min(self.shape)
        left, right = ([feature[:size] for feature in side] for side in (self.left, self.right))
        return np.full(size, evaluate(self.formula, left, right, outer=False))

    def product(self, V: Array) -> Array:
        """Return K V, for V of shape (columns, targets). Each symmetric pair is evaluated once."""
        direct, mirror = self.products(V, V if self.symmetric else None)
        return direct + mirror if self.symmetric else direct

    def products(self, V: Array, U: Array | None) -> tuple[Array, Array]:
        """Return K V and K'U from one pass. A symmetric K is split between them, by triangles."""
        V, U = (
            V.astype(self.dtype, copy=False),
            U if U is None else U.astype(self.dtype, copy=False),
        )
        return self._joined(V, U is not None, lambda: self.strips(V, U))

    def normal(self, V: Array, weights: Array, offset: Array) -> tuple[Array, Array]:
        """Return R = K V + offset and K'(weights R), computing each entry once."""
        V, weights = V.astype(self.dtype, copy=False), weights.astype(self.dtype, copy=False)
        return self._joined(V, True, lambda: self.normal_strips(V, weights, offset))

    def _joined(self, V: Array, mirrored: bool, strips: Callable[[], Strip]) -> tuple[Array, Array]:
        kind = np.result_type(self.dtype, np.float64)
        direct = np.zeros((self.shape[0], V.shape[1]), kind)
        mirror = np.zeros((self.shape[1] * mirrored, V.shape[1]), kind)

        def task(rows: slice) -> Array:
            direct[rows], share = strip(rows)
            return share

        def collect(rows: slice, share: Array) -> None:
            mirror[: len(share)] += share

        if V.size:
            # The strips of a symmetric matrix may be kept, so they are the same for any targets.
            strip, targets = strips(), 0 if self.symmetric else V.shape[1]
            self._over_strips(*self.shape, task, collect, targets)
        return direct, mirror

    def extent(self, rows: slice, mirrored: bool) -> tuple[int, int]:
        """Return how many columns a strip covers, and how many of those count for K'U."""
        covered, counted = (rows.stop, rows.start) if self.symmetric else (self.shape[1],) * 2
        return covered, counted * mirrored

    def strips(self, V: Array, U: Array | None) -> Strip:
        """Return a function from some rows to their shares of K V and K'U."""

        def strip(rows: slice) -> tuple[Array, Array]:
            covered, counted = self.extent(rows, U is not None)
            direct, mirror = V[:0], np.empty((counted, V.shape[1]), self.dtype)
            for columns in spans(covered, self.tile):
                tile = self.tile_at(rows, columns)
                share = tile @ V[columns]
                direct = np.add(direct, share, out=share) if columns.start else share
                if U is not None and len(part := mirror[columns]):
                    np.matmul(tile[:, : len(part)].T, U[rows], out=part)
            return direct, mirror

        return strip

    def normal_strips(self, V: Array, weights: Array, offset: Array) -> Strip:
        """Return a function from some rows to their shares of `normal`."""
        fills = [(span, self.columns(span)) for span in spans(len(V), self.tile)]

        def strip(rows: slice) -> tuple[Array, Array]:
            tile = np.empty((rows.stop - rows.start, len(V)), self.dtype)
            for across, fill in fills:
                fill(rows, tile[:, across])
            direct = tile @ V + offset[rows].astype(self.dtype)
            return direct, tile.T @ (weights[rows] * direct)

        return strip

    @property
    def rounding(self) -> float:
        """The formula's rounding, and the most additions between an entry and its product."""
        n = self.shape[1]
        depth = min(n, max(self.tile, self.height) + 2 * n // min(self.tile, ALIGNMENT))
        return rounding(self.formula) + depth

    def _over_strips(
        self,
        height: int,
        width: int,
        task: Callable[[slice], object],
        collect: Callable[..., object] = lambda rows, result: None,
        targets: int = 0,
    ) -> None:
        strips = self._strips(height, width, targets)
        threads.each(task, strips[::-1], collect, self._shared(height, width, targets))

    def _shared(self, height: int, width: int, targets: int) -> bool:
        return self.parallel and height * width * (self.cost + 2 * targets) > SERIAL_JOB

    def _strips(self, height: int, width: int, targets: int = 0) -> list[slice]:
        tallest = self.height * max(1, self.tile // max(width, 1))
        # BLAS repacks the targets for each strip, so many of them want taller ones.
        step = ALIGNMENT * max(1 + height // (16 * ALIGNMENT), min(targets // ALIGNMENT, 4))
        shared = self._shared(height, width, targets)
        return spans(height, min(step, tallest) if shared else tallest)


def _part(index: Index, span: slice) -> Index:
    if isinstance(index, slice):
        return slice(index.start + span.start, index.start + span.stop)
    return index[span]
