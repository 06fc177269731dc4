"""The fit restricted to some centres: Newton steps, each by preconditioned conjugate gradients.

The n × m matrix is never stored. A step's products run in float32 where that is safe, and the
gradient that ends the iteration is always computed in float64.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from representer.arrays import EPS, Array
from representer.definite import NOT_FINITE
from representer.machine import memory, threads
from representer.machine.progress import progress
from representer.solvers.centers import Cells, choose_centers
from representer.solvers.cg import check_stopping
from representer.solvers.factor import factor_bytes
from representer.solvers.problem import Inverse, dots, ratio
from representer.solvers.report import Report, Solution
from representer.solvers.span import Span, Whitening, quadrature

# Centres are chosen among this many rows for each, and among at least so many.
POOL, LEAST_POOL = 8, 20_000
# The preconditioner's rows cost as much as this many passes, or else so many operations.
PASSES, CHEAP = 3, 4e9
# Its rows come from a pool of this many times as many, of at most so many numbers.
THINNING, POOL_NUMBERS = 2, 2**21
# A step's iteration ends when its residual has fallen by this factor, or after so many products.
TRUSTED, LONGEST = {4: 2e-4, 8: 1e-8}, 500
# An objective that has fallen to this share of its start counts as zero.
VANISHED = 1e-8
# With less work than this in a pass, float32 saves less time than compiling its loop takes.
SMALL_PASS = 3e9
MOST_STEPS = 100


@dataclass(frozen=True)
class Nystrom:
    """The best fit among sums of k(·, z) over m centres z: n m operations an iteration.

    It takes 12 m² bytes, however many rows there are. It is an approximation to the fit with all
    the rows as centres, so its report is not `exact`, unless a small table has no more rows.

    Parameters
    ----------
    centers : int, or points
        How many of the rows to choose as centres, or the centres themselves. Any that depend on
        the others, to rounding, are left out.
    tol : float
        Stop when the objective is within tol² of its least, relatively. The fitted values then
        differ from the best ones by about `tol` times the residuals.
    max_iter : int, optional
        Stop after this many iterations, with a warning if `tol` is not reached.
    """

    centers: Any = 1000
    tol: float = 1e-3
    max_iter: int | None = None

    def __post_init__(self) -> None:
        given = self.centers
        count = isinstance(given, int | np.integer) and given is not True and given > 0
        if not count and (np.isscalar(given) or given is None):
            raise ValueError(f"centers must be a positive whole number or points, not {given!r}")
        check_stopping(self.tol, self.max_iter)

    @property
    def count(self) -> int:
        return int(self.centers) if np.isscalar(self.centers) else len(self.centers)  # type: ignore[arg-type]

    def pool(self, n: int, width: int, entry: float) -> int:
        """Count the rows to be sampled, given their width and the cost of a kernel's entry."""
        for_quadrature = min(THINNING * quadrature_rows(n, self.count, entry), POOL_NUMBERS / width)
        return min(n, int(max(POOL * self.count, LEAST_POOL, for_quadrature)))


def quadrature_rows(n: int, m: int, entry: float) -> float:
    return max(PASSES * n * m * entry / 2, CHEAP) / (2 * m * m + m * entry)


def nystrom_bytes(m: int) -> float:
    return 3 * factor_bytes(m) + 3 * 8.0 * 1024 * m


def cost(n: int, m: int, entry: float, targets: int = 1) -> float:
    """Estimate the time of a typical fit, in operations of a matrix product."""
    pool = min(n, max(POOL * m, LEAST_POOL))
    return 5 * m**3 + m * (entry + 5 * targets) * (20 * n + 20 * pool) + 5 * CHEAP


class Rows(Protocol):
    """Points, targets and weights, in batches that may lie on other machines."""

    def __len__(self) -> int: ...

    def total(self, task: Callable[..., Array]) -> Array:
        """Return the sum of `task(*batch)`."""

    def extended(self, task: Callable[..., Array]) -> Rows:
        """Return these rows with one more column, which is `task(*batch)`."""


class Pool(NamedTuple):
    """A uniform sample of the rows, whose weights are raised to stand for them all."""

    points: Any
    y: Array
    weights: Array


class Restricted:
    """A span, with what its preconditioners need to know of the rows."""

    def __init__(self, settings: Nystrom, span: Span, pool: Pool, n: int) -> None:
        """If `span` has no centres yet, they are chosen from the pool."""
        m = min(settings.count, n) if span.centers is None else settings.count
        memory.require(nystrom_bytes(m), f"a Nyström fit with {m:,} centres", "use fewer")
        gram = span.gram(pool.points, dtype=np.float64)
        labels = None
        if span.centers is None:
            chosen, labels = choose_centers(gram, m, pool.weights)
            span = replace(span, centers=pool.points[chosen])
        self.whitening = Whitening(span)
        self.settings, self.span, self.pool = settings, self.whitening.span, pool
        self.m = m = len(self.whitening.diagonal)
        if labels is None or self.span is not span:
            cells = Cells(gram.diagonal())
            cross = span.gram(pool.points, self.span.centers, dtype=np.float64)
            cells.add(cross, np.arange(m), self.whitening.diagonal)
            labels = cells.labels
        self.labels = labels
        self._rows = quadrature_rows(n, m, gram.cost)
        self._dear = gram.compiled and n * m * gram.cost > SMALL_PASS

    def inverse(self, weights: Array, ridge: float) -> tuple[Inverse, bool]:
        """Approximate (A'WA + ridge K)⁻¹, given W on the pool. Say if float32 is safe for A."""
        shares, some = quadrature(self.labels, weights, self.m, self._rows)
        inverse = self.whitening.inverse(shares, self.pool.points, some, ridge)
        size = self.whitening.diagonal.max()
        if not (self._dear and 1e-12 < size < 1e12):
            return inverse, False
        # Rounding A adds about this multiple of the identity to A'WA.
        noise = weights.sum() * (2.0**-24 * size) ** 2
        probe = np.random.default_rng(0).normal(size=(len(inverse.core.pivots()), 1))
        return inverse, bool(noise * dots(probe, inverse(probe)) < 0.1 * self.m)


class Objective:
    """Σ w (A coef - y)² + ridge ‖f‖², for each target. Slopes and curvatures are of half of it."""

    quadratic = True

    def __init__(self, model: Restricted, rows: Rows, ridge: float, targets: Any) -> None:
        self.model, self.rows, self.ridge, self.targets = model, rows, ridge, targets

    def start(self) -> tuple[Array, Array]:
        """Return the trend's fit to the pool, and the values that are only rounding."""
        points, y, weights = self.model.pool
        root = np.sqrt(weights)[:, None]
        y = root * y[:, self.targets]
        trend = np.linalg.lstsq(root * self.model.span.trend(points), y)[0]
        return np.vstack([np.zeros((self.model.m, y.shape[1])), trend]), 1e-20 * dots(y, y)

    def at(self, coef: Array) -> tuple[Array, Array]:
        """Return the value and the slope, in float64."""
        (value, slope), penalty = self._sums(coef), self.ridge * self.model.whitening.penalty(coef)
        return value + self.inner(coef, penalty), slope + penalty

    def curvature(self, coef: Array) -> tuple[Callable[[Any, Array], Array], Array]:
        """Return a function from a dtype and V to the loss's Hessian times V, and W on the pool."""

        def product(dtype: Any, V: Array) -> Array:
            return self.rows.total(partial(_curved, self.model.span, V, dtype))

        return product, self.model.pool.weights

    def hessian(self, product: Callable[[Any, Array], Array], dtype: Any, V: Array) -> Array:
        """Add the penalty's part to the loss's, which takes vectors that float32 can hold."""
        sizes = np.sqrt(self.inner(V, V))
        penalty = self.ridge * self.model.whitening.penalty(V)
        return np.asarray(sizes * product(dtype, ratio(V, sizes)) + penalty)

    def inner(self, U: Array, V: Array) -> Any:
        """Return a dot product for each independent problem."""
        return dots(U, V)

    def _sums(self, coef: Array) -> tuple[Array, Array]:
        sums = self.rows.total(partial(_squares, self.model.span, coef, self.targets))
        return sums[-1], sums[:-1]


def _squares(span: Span, coef: Array, targets: Any, points: Any, y: Array, weights: Array) -> Array:
    R, slope = span.normal(points, coef, weights[:, None], -y[:, targets])
    return np.vstack([slope, weights @ np.square(R)])


def _curved(span: Span, V: Array, dtype: Any, points: Any, y: Array, weights: Array) -> Array:
    return span.squared(points, V, weights[:, None], dtype)


class Minimum(NamedTuple):
    coef: Array
    errors: Array
    history: list[float]


def minimize(objective: Objective, advance: Callable[[float], object]) -> Minimum:
    """Take Newton steps until the decrease that one promises is within the tolerance."""
    model, inner, history = objective.model, objective.inner, list[float]()
    tol, limit = model.settings.tol, model.settings.max_iter or math.inf
    coef, floor = objective.start()
    value, slope = objective.at(coef)
    if not np.isfinite(slope).all():
        raise ValueError(NOT_FINITE)
    floor, safe, before = floor + VANISHED * np.abs(value), True, np.inf
    for count in range(MOST_STEPS + 1):
        if not (count and objective.quadratic):
            product, weights = objective.curvature(coef)
            inverse, single = model.inverse(weights, objective.ridge)
        promised = np.abs(inner(slope, inverse(slope)))
        errors = np.sqrt(ratio(promised, np.abs(value) + floor))
        if (count and errors.max() <= tol) or len(history) >= limit or count == MOST_STEPS:
            break
        if objective.quadratic and ((promised > before / 4) & (errors > tol)).any():
            if not (single and safe):
                break
            safe = False
        dtype, before = np.dtype(np.float32 if single and safe else np.float64), promised
        forcing = TRUSTED[dtype.itemsize] if objective.quadratic else np.minimum(errors**0.5, 0.2)

        iteration = _Iteration(partial(objective.hessian, product, dtype), inverse, inner, -slope)
        for _ in range(int(min(LONGEST, limit - len(history)))):
            iteration.advance()
            scale = np.abs(value - objective.quadratic * iteration.decrease) + floor
            history.append(float(np.sqrt(ratio(iteration.squares, scale).max())))
            advance(math.log(history[-1] + 1e-300) / math.log(tol))
            iteration.active &= iteration.squares > np.maximum(
                forcing**2 * promised, tol**2 * scale / 2
            )
            if not iteration.active.any():
                break

        for length in 0.5 ** np.arange(1 if objective.quadratic else 40):
            trial = objective.at(moved := coef + length * iteration.solution)
            if (better := trial[0] <= value + 1e3 * EPS * np.abs(value)).all():
                break
        if not (objective.quadratic or better.any()):
            break
        coef = np.where(better, moved, coef)
        value, slope = np.where(better, trial[0], value), np.where(better, trial[1], slope)
    return Minimum(coef, errors, history)


class _Iteration:
    """Conjugate gradients on H x = r. `squares` is r'M⁻¹r, and `decrease` is x'Hx."""

    def __init__(self, matrix: Inverse, inverse: Inverse, inner: Any, residual: Array) -> None:
        self.matrix, self.inverse, self.inner, self.residual = matrix, inverse, inner, residual
        self.solution, self.direction = np.zeros_like(residual), inverse(residual)
        self.squares, self.decrease = inner(residual, self.direction), 0.0
        self.active = self.squares > 0

    def advance(self) -> None:
        image = self.matrix(self.direction)
        self.active &= (curvature := self.inner(self.direction, image)) > 0
        length = self.active * ratio(self.squares, curvature)
        self.solution += length * self.direction
        self.residual = self.residual - length * image
        self.decrease += length * self.squares
        step, before = self.inverse(self.residual), self.squares
        self.squares = np.abs(self.inner(self.residual, step))
        self.direction = step + self.active * ratio(self.squares, before) * self.direction


def solve_restricted(
    model: Restricted, rows: Rows, ridge: Array, kind: Callable[..., Objective] = Objective
) -> Solution:
    """Minimise an objective over the span, with a ridge for each target."""
    values, group = np.unique(ridge, return_inverse=True)
    with threads.claimed(), progress("Nyström", len(rows)) as advance:
        parts = [
            minimize(kind(model, rows, float(value), np.flatnonzero(group == i)), advance)
            for i, value in enumerate(values)
        ]
    order = np.argsort(np.argsort(group, kind="stable"))
    coef = np.hstack([part.coef for part in parts])[:, order]
    errors = np.hstack([np.broadcast_to(p.errors, p.coef.shape[1]) for p in parts])[order]
    history, tol = max((part.history for part in parts), key=len), model.settings.tol
    report = Report(
        solver="nystrom",
        exact=False,
        converged=bool(errors.max() <= tol),
        iterations=len(history),
        residuals=tuple(errors.tolist()),
        error_bounds=None,
        history=tuple(history),
    )
    warning = (
        f"The Nyström fit stopped at a relative distance of {report.residual:.2g} from its "
        f"minimum, above the tolerance {tol:g}. A larger ridge makes the problem easier."
    )
    return Solution(
        coef[: model.m], coef[model.m :], None, report, None if report.converged else warning
    )
