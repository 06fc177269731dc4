"""Kernel ridge regression that chooses its ridge."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from representer.arrays import Array, finite, objects
from representer.engines import Engine
from representer.estimators.given import dense
from representer.estimators.ridge import KernelRidge
from representer.functionals.algebra import distinct
from representer.kernels import Gaussian
from representer.solvers import Solver
from representer.space import RKHS, Function
from representer.space.routes import ridge_fit
from representer.tuning.parameters import spread
from representer.tuning.ridges import search
from representer.tuning.sample import tempered


class KernelRidgeCV(KernelRidge):
    """`KernelRidge` with alpha chosen by exact leave-one-out error, or on held-out rows past 5,000.

    Copies of a row are left out together, unless `groups` says otherwise.

    Parameters
    ----------
    kernel : Kernel, str or callable, optional
        By default a Gaussian kernel as wide as the data.
    alphas : array of shape (n_alphas,), optional
        By default a grid that covers the spectrum of the kernel matrix.
    alpha_per_target : bool

    The other parameters are those of `KernelRidge`.

    Attributes
    ----------
    alpha_ : float or ndarray of shape (n_targets,)
    alphas_ : ndarray of shape (n_alphas,)
    errors_ : ndarray of shape (n_alphas,) or (n_alphas, n_targets)
        The weighted mean squared errors. A held-out search leaves infinity where it stopped early.
    report_ : Report
        Its `validation` names the estimate, and `at_edge` flags a choice at the grid's end.

    The other attributes are those of `KernelRidge`.
    """

    def __init__(
        self,
        kernel: Any = None,
        alphas: Any = None,
        *,
        alpha_per_target: bool = False,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: Solver = "auto",
        engine: Engine = "auto",
    ) -> None:
        self.kernel = kernel
        self.alphas = alphas
        self.alpha_per_target = alpha_per_target
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.engine = engine

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha and fit. With `groups`, a label for each row, whole groups are left out."""
        return self._fit(X, y, sample_weight, groups=groups)

    def _chosen_kernel(self, X: Any, weights: Array | None) -> Any:
        if self.kernel is not None:
            return self.kernel
        X = objects(X)[weights > 0] if weights is not None and weights.any() else objects(X)
        return Gaussian(spread(dense(X[distinct(X)[0]])))

    def _solved(
        self,
        space: RKHS,
        points: Any,
        X: Any,
        y: Array,
        weights: Array | None,
        groups: Any = None,
    ) -> tuple[Function, str | None]:
        alphas = None if self.alphas is None else np.atleast_1d(finite(self.alphas, "alphas"))
        if alphas is not None and not (alphas.ndim == 1 and alphas.size and alphas.min() > 0):
            raise ValueError(f"alphas must be a list of positive numbers, not {self.alphas}")
        if groups is not None and np.shape(groups) != (len(y),):
            raise ValueError(f"groups must have a label for each of the {len(y)} rows")
        keys = [X, y] if groups is None else [groups]
        labels = distinct(np.column_stack([distinct(objects(key))[1] for key in keys]))[1]
        if groups is not None and not labels.any():
            raise ValueError("groups must have at least two different labels")
        single = getattr(X, "dtype", None) == np.float32
        trend, targets = (
            np.ones((len(y), int(self.fit_intercept))),
            finite(y, "y").reshape(len(y), -1),
        )
        even = weights if weights is None else tempered(weights, distinct(objects(X))[1])
        found = search(space.gram(points), targets, even, trend, labels, alphas, single)
        best = found.best(self.alpha_per_target)
        self.alphas_, self.errors_ = found.ridges, found.errors.reshape(-1, *y.shape[1:])
        self.alpha_ = (
            found.ridges[best]
            if self.alpha_per_target and y.ndim > 1
            else float(found.ridges[best[0]])
        )
        solver = found.solver if self.solver == "auto" and even is weights else self.solver
        f, warning = ridge_fit(
            space, points, y, self.alpha_, weights, 0 if self.fit_intercept else None, solver
        )
        report = f.report and replace(
            f.report, validation=found.method, at_edge=found.at_edge(best)
        )
        return replace(f, report=report), warning
