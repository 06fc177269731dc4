"""The CPU engine: a program compiled to vector instructions as wide as the host's."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from representer.arrays import Array, Index
from representer.engines.cpu.plan import Plan, compilable
from representer.engines.pairs import ALIGNMENT, Pairs, Strip, work
from representer.formula.lowering import NEAR
from representer.machine import threads

__all__ = ["CpuPairs", "compilable"]

# Up to this many targets, entries are multiplied while still in registers. More go through BLAS.
FUSED_TARGETS = 12
# Below this much work per pair, per byte of a panel, computing an entry is as fast as reading it.
WORTH_KEEPING = 1 / 3
# A table of more bytes than this is held only once, and packed a tile at a time if it is wide.
LARGE = 2**28


class CpuPairs(Pairs):
    """Pairs by compiled loops.

    The features of each side are joined into a table. The loops take the left one as it is, and
    the right one in panels: a few vectors of points, stored coordinate by coordinate.
    """

    tile = height = 1024
    flops = 2.5
    compiled = True
    _kept: Mapping[int, Array] = MappingProxyType({})

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.symmetric and sum(feature.nbytes for feature in self.left) > LARGE:
            _ = self._x  # now, before a solver fills the memory that the copy needs for a moment

    @cached_property
    def _plan(self) -> Plan:
        return Plan.of(self.formula.program, self.dtype.itemsize)

    @cached_property
    def _constants(self) -> Array:
        return np.hstack([*self.formula.constants, 0.0]).astype(self.dtype)

    @cached_property
    def _x(self) -> Array:
        return self._table(self.left, 0)

    @cached_property
    def _z(self) -> Array:
        same = self.left is self.right and all(u == v for u, v in self._plan.expanded.values())
        return self._x if same else self._table(self.right, 1)

    @cached_property
    def _panels(self) -> Array:
        return self._pack(self._z)

    @property
    def _large(self) -> bool:
        return bool(self._plan.wide) and self._z.nbytes > LARGE

    def _table(self, features: list[Array], side: int) -> Array:
        ends = np.cumsum([0, *(feature.shape[1] for feature in features)])
        table = np.empty((self.shape[side], ends[-1] + 3 * len(self._plan.expanded)), self.dtype)
        places = [*map(slice, ends, ends[1:])]

        def fill(rows: slice) -> None:
            with np.errstate(over="ignore"):
                for feature, place in zip(features, places):
                    table[rows, place] = feature[rows]
                for i, columns in enumerate(self._plan.expanded.values()):
                    u = table[rows, columns[side]]
                    squares = np.einsum("ik,ik->i", u, u)
                    for k, share in enumerate([0.5 - NEAR, 0.5, NEAR]):
                        table[rows, ends[-1] + 3 * i + k] = share * squares

        threads.over_rows(fill, table)
        if 8 * table.size > LARGE:  # one copy is enough
            features[:] = [table[:, place] for place in places]
        return table

    def _pack(self, z: Array) -> Array:
        lanes = self._plan.lanes
        whole, rest = divmod(len(z), lanes)
        panels = _aligned((whole + bool(rest), z.shape[1], lanes), self.dtype)
        turned = z[: whole * lanes].reshape(whole, lanes, z.shape[1]).transpose(0, 2, 1)
        threads.over_rows(lambda rows: np.copyto(panels[rows], turned[rows]), turned)
        if rest:  # the last point repeats to fill the last panel
            panels[whole] = z[np.minimum(np.arange(lanes) - rest, -1)].T
        return panels

    def part(self, rows: Index, columns: Index) -> Self:
        """The part takes its rows from the tables, and so has no features and no diagonal."""
        x, z = self._x[rows], self._z[columns]
        part = type(self)(self.formula, [], [], (len(x), len(z)), self.dtype, False)
        vars(part).update(_x=x, _z=z, _plan=self._plan, _constants=self._constants)
        return part

    def columns(self, columns: Index) -> Callable[[Index, Array], None]:
        plan, z = self._plan, self._z[columns]
        if isinstance(columns, slice) and columns.start % plan.lanes == 0 and not self._large:
            panels = self._panels[columns.start // plan.lanes :]
        else:
            panels = self._pack(z)
        loop = plan.compiled()

        def fill(rows: Index, out: Array) -> None:
            if out.dtype != self.dtype or (len(z) > 1 and out.strides[1] != out.itemsize):
                raise TypeError(f"the output must be {self.dtype}, with contiguous rows")
            x = self._x[rows]
            shape = len(plan.wide), len(x), len(z) + -len(z) % plan.lanes
            in_place = shape == (1, *out.shape) and out.flags.c_contiguous  # spares the cache
            dots = out[None] if in_place else np.empty(shape, self.dtype)
            dots[:, :, len(z) :] = 0
            for dot, (u, v) in zip(dots, plan.wide.values()):
                np.matmul(x[:, u], z[:, v].T, out=dot[:, : len(z)])
            loop(len(x), len(z), x, panels, self._constants, dots, out)

        return fill

    def keep(self, size: float) -> None:
        """Keep strips of the lower triangle. Only products read them."""
        if work(self.formula.program) < WORTH_KEEPING * self._plan.lanes * self.dtype.itemsize:
            return
        strips = self._strips(*self.shape)
        shapes = [(rows.stop - rows.start, rows.stop + -rows.stop % ALIGNMENT) for rows in strips]
        ends = np.cumsum([0, *map(math.prod, shapes)])
        count = int(np.searchsorted(ends[1:], size / self.dtype.itemsize, side="right"))
        store = _aligned((ends[count],), self.dtype)
        kept = {
            strips[i].start: store[ends[i] : ends[i + 1]].reshape(shapes[i]) for i in range(count)
        }

        def fill(rows: slice) -> None:
            self.block(rows, slice(rows.stop), kept[rows.start][:, : rows.stop])

        threads.each(fill, strips[:count][::-1])
        self._kept = kept
        if self._plan.wide and count == len(strips):
            vars(self).pop("_panels", None)

    def tile_at(self, rows: slice, columns: slice) -> Array:
        kept = self._kept.get(rows.start)
        return super().tile_at(rows, columns) if kept is None else kept[:, columns]

    def strips(self, V: Array, U: Array | None) -> Strip:
        targets, mirrored = V.shape[1], U is not None
        by_tiles = super().strips(V, U)
        if targets > FUSED_TARGETS:
            return by_tiles
        plan = self._plan._replace(targets=targets, mirror=mirrored)
        computing = None if self._plan.wide else plan.compiled()
        reading = plan._replace(program=()).compiled() if self._kept else None
        table = self._x
        panels = table if computing is None else self._panels  # only computing reads them

        padded = partial(self._padded, targets)
        v, u = padded(len(V), V), padded(self.shape[0] * mirrored, U)

        def strip(rows: slice) -> tuple[Array, Array]:
            kept = self._kept.get(rows.start)
            loop, x = (computing, table[rows]) if kept is None else (reading, kept)
            if loop is None:
                return by_tiles(rows)
            covered, counted = self.extent(rows, mirrored)
            direct, mirror = padded(len(x)), padded(covered * mirrored)
            loop(len(x), covered, x, panels, self._constants, v, direct, u[:, rows], mirror)
            return direct[:, : len(x)].T, mirror[:, :counted].T

        return strip

    def normal_strips(self, V: Array, weights: Array, offset: Array) -> Strip:
        (m, targets), plan = V.shape, self._plan
        if targets > FUSED_TARGETS or plan.wide:
            return super().normal_strips(V, weights, offset)
        loop = plan._replace(targets=targets, normal=True).compiled()
        padded, table, panels = partial(self._padded, targets), self._x, self._panels
        v, w, direct = padded(m, V), padded(len(table), weights), padded(len(table), offset)

        def strip(rows: slice) -> tuple[Array, Array]:
            x, mirror, kept = table[rows], padded(m), self._padded(plan.rows, m)
            loop(
                len(x), m, x, panels, self._constants, v, direct[:, rows], w[:, rows], mirror, kept
            )
            return direct[:, rows].T, mirror[:, :m].T

        return strip

    def _padded(self, count: int, size: int, columns: Array | None = None) -> Array:
        """Return `count` rows of whole vectors, which hold the given columns and then zeros."""
        result = _aligned((count, size + -size % ALIGNMENT), self.dtype)
        if columns is not None:
            result[:, :size] = columns.T
        return result


def _aligned(shape: tuple[int, ...], dtype: np.dtype[np.floating]) -> Array:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 64 // dtype.itemsize, dtype)
    start = -memory.ctypes.data % 64 // dtype.itemsize
    return memory[start : start + size].reshape(shape)
