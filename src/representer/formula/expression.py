"""Symbolic values, built by calling ordinary NumPy code on two symbolic points.

An expression has one value per pair (x, z): a number, or a vector of `width` numbers that `sum`
reduces. It simplifies as it is built, so that exp(-sqrt(s)**2 / 2) takes no square root.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

LEFT, RIGHT, BOTH = 1, 2, 3
# Whole powers up to this are multiplied out.
LARGEST_EXPANDED_POWER = 64


class Expression(NDArrayOperatorsMixin):
    """One operation on other expressions.

    Attributes
    ----------
    op : str
        "point", "constant", "take", "linear", "gap", "sum", "radial", "stated", "pairwise", or the
        name of an elementwise function.
    data : object
        The constant's value, the columns taken, or the function.
    sides : int
        Which of the two points the value depends on: 0, LEFT, RIGHT or BOTH.
    """

    __slots__ = ("args", "data", "op", "sides", "width")

    def __init__(
        self, op: str, args: Sequence[Expression], data: Any, width: int, sides: int = 0
    ) -> None:
        self.op, self.args, self.data, self.width = op, tuple(args), data, width
        for arg in args:
            sides |= arg.sides
        self.sides: int = sides

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__":
            return NotImplemented
        args = [lift(value) for value in inputs]
        rule = _RULES.get(ufunc)
        return rule(*args) if rule and any(a.sides for a in args) else apply(ufunc, *args)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise TypeError("a kernel's formula cannot make an array of its points; use rp.Pairwise")

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return where(*args)
        if function is np.sum:
            return self.sum()
        if function is np.dot:
            return args[0] @ args[1]
        raise TypeError(f"a kernel's formula cannot use np.{function.__name__}; use rp.Pairwise")

    def __bool__(self) -> bool:
        raise TypeError("a kernel's formula cannot branch on its points; use np.where")

    def __float__(self) -> float:
        raise TypeError("a kernel's formula takes NumPy's functions: write np.exp, not math.exp")

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, columns: int | slice | Sequence[int]) -> Expression:
        """Select coordinates of a point."""
        if self.sides == BOTH:
            raise TypeError("select columns before combining the points: x[0] - z[0]")
        chosen = np.arange(self.width)[columns if isinstance(columns, slice) else np.r_[columns]]
        if self.op == "constant":
            return lift(np.atleast_1d(self.data)[chosen])
        return Expression("take", [self], tuple(chosen.tolist()), len(chosen))

    def sum(self) -> Expression:
        """Add up the coordinates."""
        if self.op == "constant":
            return lift(np.sum(self.data))
        if self.op == "gap" and np.count_nonzero(self.args[2].data) == 1 < self.args[2].width:
            u, v, scale = (arg[np.flatnonzero(self.args[2].data).tolist()] for arg in self.args)
            return _multiply(scale, _subtract(u, v))
        factor, rest = _split(self)
        return self if self.width == 1 else _scale(factor, Expression("sum", [rest], None, 1))

    def equals(self, number: float) -> bool:
        """Say whether this is that constant."""
        if self.op != "constant":
            return False
        return bool(self.data == number if self.width == 1 else number == 0 and not self.data.any())


def points(width: int) -> tuple[Expression, Expression]:
    """Return the two symbolic points, each with `width` coordinates."""
    return Expression("point", [], None, width, LEFT), Expression("point", [], None, width, RIGHT)


def lift(value: Any) -> Expression:
    """Return a number, or a vector with a number per coordinate, as an expression."""
    if isinstance(value, Expression):
        return value
    if isinstance(value, float | int):
        return Expression("constant", (), float(value), 1)
    if np.iscomplexobj(value):
        raise TypeError("a kernel's formula must be real; for a complex kernel, use rp.Pairwise")
    array = np.asarray(value, np.float64).ravel()
    return Expression("constant", (), array.item() if array.size == 1 else array, array.size)


def apply(function: Callable[..., Any], *args: Expression) -> Expression:
    """Apply an elementwise function of arrays, such as a ufunc."""
    widths, sides = {1}, 0
    for arg in args:
        widths.add(arg.width)
        sides |= arg.sides
    if len(widths) > 2:
        raise ValueError(f"a formula combines vectors of lengths {[arg.width for arg in args]}")
    if sides:
        return Expression(function.__name__, args, function, max(widths))
    with np.errstate(all="ignore"):
        return lift(function(*[arg.data for arg in args]))


def where(condition: Any, chosen: Any, otherwise: Any) -> Expression:
    """Choose between two values, as np.where does."""
    return apply(np.where, lift(condition), lift(chosen), lift(otherwise))


def pairwise(function: Callable[[Any, Any], Any], x: Expression, z: Expression) -> Expression:
    """Call a function from two blocks of points to a matrix."""
    return Expression("pairwise", [x, z], function, 1)


def stated(value: Any, error: float) -> Expression:
    """Mark a kernel's value as within error · eps · √(k(x, x) k(z, z)), by analysis."""
    value = lift(value)
    return Expression("stated", [value], error, value.width) if value.sides == BOTH else value


class _Linear:
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix

    def __call__(self, rows: Any) -> Any:
        return rows @ self.matrix

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Linear) and self.matrix is other.matrix

    def __hash__(self) -> int:
        return id(self.matrix)


def linear(x: Expression, matrix: Any) -> Expression:
    """Multiply a vector of one point by a matrix."""
    if x.width < len(matrix):
        x = apply(np.multiply, lift(np.ones(len(matrix))), x)
    if not x.sides:
        return lift(np.atleast_1d(x.data) @ matrix)
    return Expression("linear", [x], _Linear(matrix), matrix.shape[1])


def ordered(roots: Iterable[Expression], sides: int = 0) -> list[Expression]:
    """List the nodes that depend on at least those sides, each once and after its arguments."""
    done: dict[int, Expression] = {}
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, ready = stack.pop()
        if ready or not node.args:
            if node.sides & sides == sides:
                done[id(node)] = node
        elif id(node) not in done and node.sides & sides == sides:
            stack.append((node, True))
            for arg in node.args[::-1]:
                stack.append((arg, False))
    return list(done.values())


def _split(value: Expression) -> tuple[float, Expression]:
    """Write a value as a number times the rest."""
    if value.op == "multiply" and not value.args[0].sides and value.args[0].width == 1:
        return value.args[0].data, value.args[1]
    return 1.0, value


def _scale(factor: float, value: Expression) -> Expression:
    return _multiply(lift(factor), value)


def _add(a: Expression, b: Expression) -> Expression:
    return b if a.equals(0) else a if b.equals(0) else apply(np.add, a, b)


def _subtract(a: Expression, b: Expression) -> Expression:
    if (a.sides, b.sides) == (RIGHT, LEFT):
        return _scale(-1.0, _subtract(b, a))
    if (a.sides, b.sides) == (LEFT, RIGHT) and a.width == b.width:
        # (a - b) * scale stays in one piece, so that lowering can centre and scale each side.
        return Expression("gap", [a, b, lift(1.0)], None, a.width)
    return a if b.equals(0) else _scale(-1.0, b) if a.equals(0) else apply(np.subtract, a, b)


def _multiply(a: Expression, b: Expression) -> Expression:
    if not b.sides:
        a, b = b, a
    if not b.sides:
        return lift(a.data * b.data) if a.width == b.width == 1 else apply(np.multiply, a, b)
    if a.sides:
        (p, u), (q, v) = _split(a), _split(b)
        if a.sides != BOTH and b.sides != BOTH:  # factors stay with the features that they scale
            return apply(np.multiply, a, b)
        square_of_root = u is v and u.op == "sqrt"
        return _scale(p * q, u.args[0] if square_of_root else apply(np.multiply, u, v))
    if a.equals(0) or a.equals(1):
        return lift(0.0) if a.equals(0) else b
    if b.op == "gap" and a.width in (1, b.width):
        return Expression("gap", [*b.args[:2], _multiply(a, b.args[2])], None, b.width)
    factor, rest = _split(b)
    return apply(np.multiply, a, b) if rest is b else _multiply(lift(a.data * factor), rest)


def _divide(a: Expression, b: Expression) -> Expression:
    if not b.sides:
        return _multiply(apply(np.reciprocal, b), a)
    return a if a.equals(0) else apply(np.divide, a, b)


def _power(base: Expression, exponent: Expression) -> Expression:
    if not base.sides:
        return _exp2(_multiply(apply(np.log2, base), exponent))
    if exponent.sides or exponent.width > 1:
        return apply(np.power, base, exponent)
    p = exponent.data
    if abs(p) > LARGEST_EXPANDED_POWER or 2 * p % 1:
        return apply(np.power, base, exponent)
    if p < 0:
        return _divide(lift(1.0), _power(base, lift(-p)))
    if p % 1:
        return _multiply(_power(base, lift(p - 0.5)), apply(np.sqrt, base))
    if p < 2:
        return base if p else lift(1.0)
    even = _power(_multiply(base, base), lift(p // 2))
    return _multiply(even, base) if p % 2 else even


def _exp2(value: Expression) -> Expression:
    return apply(np.exp2, value)


_RULES: dict[Any, Callable[..., Expression]] = {
    np.add: _add,
    np.subtract: _subtract,
    np.multiply: _multiply,
    np.divide: _divide,
    np.power: _power,
    np.positive: lambda a: a,
    np.negative: lambda a: _scale(-1.0, a),
    np.square: lambda a: _multiply(a, a),
    np.reciprocal: lambda a: _divide(lift(1.0), a),
    np.matmul: lambda a, b: _multiply(a, b).sum(),
    np.absolute: lambda a: a if a.op == "sqrt" else apply(np.absolute, a),
    np.greater: lambda a, b: apply(np.less, b, a),
    np.greater_equal: lambda a, b: apply(np.less_equal, b, a),
    # Base 2 is the hardware's, and the conversion merges with neighbouring constants.
    np.exp: lambda a: _exp2(_scale(math.log2(math.e), a)),
    np.log: lambda a: _scale(math.log(2), apply(np.log2, a)),
}
