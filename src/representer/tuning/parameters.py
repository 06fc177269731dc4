"""A kernel's hyperparameters as one vector of logarithms, with starts and bounds from the data."""

from collections.abc import Iterator
from dataclasses import fields
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from representer.arrays import Array
from representer.kernels import Constant, Kernel, Periodic
from representer.kernels.algebra import Composite, Product, Sum

# How far a logarithm may move from its start: for lengthscales, from the size of the data.
RANGES = {"lengthscale": 11.0, "value": 25.0, "period": 2.0}
OTHER_RANGE = 9.0
# A value is wild this many times the middle 80% of its column away from the median. Those are
# taken from about so many rows.
WILD, SAMPLED = 300.0, 256
# In the spread of a column, no value counts as more than this many of those away.
FAR = 5.0


class Parameter(NamedTuple):
    name: str
    value: Array
    typical: Array  # for a lengthscale, the spread of the points that it measures
    is_length: bool


class Parameters:
    """The positive, real fields of a kernel and its parts, except those named in `fixed`."""

    def __init__(self, kernel: Kernel, X: Array, skip: str = "") -> None:
        self.template = kernel
        self.items = [item for item in _found(kernel, X, "") if item.name != skip]
        self.given = self._joined([np.log(item.value) for item in self.items])
        self.typical = self._joined([np.log(item.typical) for item in self.items])
        self.lengths = self._joined([item.is_length for item in self.items])
        ranges = self._joined(
            [RANGES.get(item.name.split("__")[-1], OTHER_RANGE) for item in self.items]
        )
        self.lower, self.upper = self.typical - ranges, self.typical + ranges

    def _joined(self, values: list[Any]) -> Array:
        return np.hstack(
            [np.empty(0), *(np.full(item.value.size, v) for item, v in zip(self.items, values))]
        )

    def kernel(self, theta: Array) -> Kernel:
        parts = np.split(
            np.exp(theta), np.cumsum([item.value.size for item in self.items], dtype=int)
        )
        changes = {
            item.name: part.reshape(item.value.shape) for item, part in zip(self.items, parts)
        }
        return self.template.replace(**changes)


def _found(kernel: Kernel, X: Array, prefix: str) -> Iterator[Parameter]:
    whole = {field.name for field in fields(kernel) if field.type in (int, "int")}
    for name, value in kernel.get_params(deep=False).items():
        if isinstance(value, Kernel) and isinstance(kernel, Composite):
            yield from _found(value, kernel.seen(X), f"{prefix}{name}__")
        elif name not in (*kernel.fixed, *whole) and _positive(value):
            array = np.array(value, np.float64)
            is_length = name == "lengthscale" and not isinstance(kernel, Periodic)
            yield Parameter(
                prefix + name, array, spread(X, array.size > 1) if is_length else array, is_length
            )


def _positive(value: Any) -> bool:
    numbers = value if isinstance(value, tuple) else (value,)
    return all(
        isinstance(v, Real) and not isinstance(v, bool) and 0 < float(v) < np.inf for v in numbers
    )


def outliers(X: Array) -> tuple[Array, Array, Array]:
    """Return each column's median and the span of its middle values, and mark the wild cells."""
    some = np.sort(X[:: 1 + len(X) // SAMPLED], axis=0).astype(np.float64)
    middle, tenth, quarter = some[len(some) // 2], len(some) // 10, len(some) // 4
    outer, inner = some[-1 - tenth] - some[tenth], some[-1 - quarter] - some[quarter]
    span = np.minimum(outer, np.where(inner, 10 * inner, np.inf))  # over a tenth may be wild
    # Among few rows, a nearer value already makes most of the column's variance.
    fence = np.where(span, min(WILD, 3 * len(X) ** 0.5 + FAR) * span, np.inf)
    return middle, span, (middle + fence < X) | (middle - fence > X)


def spread(X: Array, per_column: bool = False) -> Array:
    """Return a lengthscale at which typical pairs of points are about one unit apart."""
    middle, span, wild = outliers(X)
    fence = np.where(span, FAR * span, np.inf)
    X = np.clip(np.where(wild, middle, X), middle - fence, middle + fence)
    deviations = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0, dtype=np.float64), 0)
    lengths = deviations * X.shape[1] ** 0.5 if per_column else np.array(np.linalg.norm(deviations))
    return np.where(lengths, lengths, 1.0)


def summands(kernel: Kernel) -> list[tuple[float, Kernel | None]]:
    """Write a kernel as a sum of factor × kernel, where None is the constant 1."""
    terms: list[tuple[float, Kernel | None]] = []
    for part in kernel.parts if isinstance(kernel, Sum) else [kernel]:
        factors = part.parts if isinstance(part, Product) else (part,)
        rest = [k for k in factors if not isinstance(k, Constant)]
        factor = float(np.prod([k.value for k in factors if isinstance(k, Constant)]))
        terms.append((factor, Product(tuple(rest)) if rest[1:] else rest[0] if rest else None))
    return terms


def scaled(kernel: Kernel, factors: Any) -> Kernel:
    """Multiply each summand by its own factor, and leave it with exactly one."""
    terms = summands(kernel)
    sizes = np.multiply([size for size, _ in terms], factors).tolist()
    parts = [
        Constant(size) if part is None else size * part for size, (_, part) in zip(sizes, terms)
    ]
    return Sum(tuple(parts)) if parts[1:] else parts[0]
