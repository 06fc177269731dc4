"""Fit a loss at one ridge after another, each from the last one's solution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from representer.arrays import Array
from representer.convex import dual, guide, newton, proximal
from representer.convex.steps import Steps
from representer.convex.task import Checked, Matrix, Point, Run, Task
from representer.losses import Kinked, Loss
from representer.machine import memory, threads
from representer.machine.progress import progress
from representer.solvers import Report, Solution, Solver
from representer.solvers.cg import check_stopping
from representer.solvers.choice import DIRECT_ROWS, resolved
from representer.solvers.operator import Operator
from representer.solvers.posing import inspect, orthonormal
from representer.solvers.problem import TOLERANCE, Problem

# The dual solver hands over to Newton's method once it has cost as much as this many ridge solves.
HANDOVER = 60
# A target's solve makes way for another's once its steps times its rows come to this.
TURN = 40_000


@dataclass(frozen=True)
class Stopping:
    tol: float = TOLERANCE

    def __post_init__(self) -> None:
        check_stopping(self.tol, None)


@dataclass(frozen=True)
class Dual(Stopping):
    """For kinked losses: solve the dual, a working set at a time, in memory linear in n.

    Where that crawls, as it does at a tiny ridge, or with a trend beyond an intercept, `Newton`
    takes over.

    Parameters
    ----------
    tol : float
        The duality gap to reach, as a share of the objective.
    """


@dataclass(frozen=True)
class Newton(Stopping):
    """Newton's method, whose steps are weighted ridge solves.

    A loss that is not smooth is reached through a sequence of smooth ones.

    Parameters
    ----------
    tol : float
        The duality gap to reach, as a share of the objective.
    """


AnySolver = Solver | Dual | Newton


class Path:
    """Minimises Σ wᵢ loss(yᵢ, (K c + trend β)ᵢ) + ridge c'K c, for each target.

    Parameters
    ----------
    y : ndarray of shape (n, outputs)
        As `loss.targets` returns it.
    trend : ndarray of shape (n, p)
    solver : "auto", Dual or Newton, or a ridge solver for Newton's steps
    """

    def __init__(
        self, gram: Operator, loss: Loss, y: Array, trend: Array, solver: AnySolver = "auto"
    ) -> None:
        named: dict[str, AnySolver] = {"dual": Dual(), "newton": Newton()}
        solver = named.get(solver, solver) if isinstance(solver, str) else solver
        inner: Solver = "auto" if isinstance(solver, Stopping) else solver
        self.tol = getattr(resolved(inner) or solver, "tol", TOLERANCE)
        self.dual = isinstance(loss, Kinked) and (solver == "auto" or isinstance(solver, Dual))
        if isinstance(solver, Dual) and not self.dual:
            raise ValueError(f"the dual solver needs a kinked loss such as hinge, not {loss}")
        # Small problems are given more digits than they must have.
        self.aim = 1e-9 if solver == "auto" and y.size <= DIRECT_ROWS else self.tol

        if not gram.compiled:
            gram.keep(memory.NEGLIGIBLE if len(y) <= DIRECT_ROWS else memory.available() / 2)
        self.loss, self.y, self.matrix = loss, y, Matrix(gram)
        self.Q, self.regression = orthonormal(trend)
        inspect(Problem(gram, self.matrix.diagonal, y, np.ones((1, 1)), self.Q))
        self.columns = (
            [slice(None)] if loss.coupled else [slice(t, t + 1) for t in range(y.shape[1])]
        )
        self.steps = Steps(self.matrix, y[:, self.columns[0]].shape[1], inner)
        self.points: list[Point | None] = [None] * len(self.columns)

    def solve(self, ridges: Array | float, weights: Array, tol: float | None = None) -> Solution:
        """Fit at one ridge, or one per target. A row of weight zero is left out."""
        tol, aim = (self.tol, self.aim) if tol is None else (tol, tol)
        each = np.broadcast_to(ridges, len(self.columns))
        if not each.all():
            raise ValueError(f"{self.loss} needs a positive ridge; only the squared loss allows 0")
        if self.Q.size:
            self.loss.check_intercept(self.y[weights > 0])
        jobs = [
            _Job(
                self,
                Task(self.matrix, self.loss, self.y[:, t], weights[:, None], r, self.Q),
                p,
                aim,
            )
            for t, r, p in zip(self.columns, each.tolist(), self.points)
        ]
        running, abreast = jobs, self.dual and self.matrix.exact.concurrent and len(self.y) > 500
        with threads.claimed() as cores, progress("Fitting", len(self.y)) as advance:
            while running:
                going = threads.gather(_Job.advance, running, abreast and len(running) >= cores)
                running = [job for job, more in zip(running, going) if more]
                advance(float(np.mean([job.done() for job in jobs])))
        self.points = [job.best.point for job in jobs]
        return self._joined(jobs, tol)

    def values(self) -> Array:
        """Return the last fit's values on all the rows."""
        return np.hstack([p.image + self.Q @ p.beta for p in self.points if p])

    def _joined(self, jobs: Sequence[_Job], tol: float) -> Solution:
        results = [job.best for job in jobs]
        worst = max(result.relative for result in results)
        slowest = max(jobs, key=lambda job: job.count)
        report = Report(
            solver="+".join(dict.fromkeys(name for job in jobs for name in job.solvers)),
            exact=True,
            converged=worst <= tol,
            iterations=slowest.count,
            residuals=(),
            error_bounds=tuple(job.task.bound(job.best) for job in jobs),
            history=tuple(slowest.history),
            objectives=tuple(result.objective for result in results),
            gaps=tuple(result.gap for result in results),
        )
        warning = (
            f"The duality gap is {worst:.2g} of the objective, above the tolerance {tol:g}: it "
            "stopped falling. A larger ridge, or columns of like size, make the problem easier."
        )
        coef = np.hstack([result.point.coef for result in results])
        beta = self.regression @ self.Q @ np.hstack([result.point.beta for result in results])
        if self.loss.coupled:
            beta -= beta.mean(axis=1, keepdims=True)
        return Solution(coef, beta, None, report, None if report.converged else warning)


class _Job:
    """One target's solve, in turns, so that many share the cores and Ctrl-C is prompt."""

    def __init__(self, path: Path, task: Task, start: Point | None, aim: float) -> None:
        start = start or task.origin()
        self.best, self.aim = Checked.unknown(start), aim
        self.task = task
        self.count, self.history = 0, list[float]()
        self.solvers: list[str] = []
        self._lowest = self._surest = self.best
        self._run = self._solving(path, task, start)

    def _solving(self, path: Path, task: Task, start: Point) -> Run:
        loss, n = task.loss, len(task)
        if path.dual and isinstance(loss, Kinked) and dual.suits(task):
            self.solvers.append("dual")
            solve = min(
                n**3 / 3, 40 * n * n * task.matrix.exact.cost, n * task.matrix.exact.rank**2
            )
            budget = HANDOVER * (solve + 100 * n * n + 1e8)
            yield from dual.descend(task, loss.tube(task.y), start, self.aim, budget)
            if self.best.relative <= max(self.aim, path.tol):
                return
            start = self.best.point
        elif guide.suits(task) and not start.coef.any():
            start = yield from guide.start(task)
        self.solvers.append("newton")
        method = newton.minimize if loss.smooth else proximal.minimize
        yield from method(task, path.steps, start, self.aim)

    def advance(self) -> bool:
        """Go on for a while, and say whether there may be more."""
        pause = self.count + TURN // len(self.task)
        with np.errstate(all="ignore"):  # a trial step may overflow a loss
            for result in self._run:
                if not isinstance(result, Checked):
                    self.history += [result] * (0 < result < math.inf)
                    self.count += 1
                    if self.count >= pause:
                        return True
                    continue
                self.history.append(result.relative)
                if result.gap < self.best.gap or result.relative <= self.aim:
                    self.best = result
                self._lowest = min(self._lowest, result, key=lambda each: each.upper)
                self._surest = max(self._surest, result, key=lambda each: each.lower)
            if self.aim < self.best.relative < math.inf:
                # Where the gap stalled, the best point and the best proof may be rounds apart.
                proof = self._surest
                joined = self.task.checked(self._lowest.point, proof.dual, proof.touching)
                self.best = min(self.best, joined, key=lambda each: each.gap)
        if not math.isfinite(self.best.gap):
            raise ValueError("the loss or the kernel is NaN or overflows; rescale X and y")
        return False

    def done(self) -> float:
        return float(np.clip(math.log(self.best.relative + 1e-300) / math.log(self.aim), 0, 1))
