"""What the estimators that choose their own kernel and ridge share."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from representer.arrays import Array, moderate, nonnegative
from representer.convex import AnySolver
from representer.engines import Engine, local
from representer.errors import ConvergenceWarning
from representer.estimators.frames import FrameEstimator
from representer.kernels import Kernel
from representer.losses import Loss, Squared
from representer.solvers.choice import Approximation
from representer.space import RKHS
from representer.space.posterior import EXACT_ROWS
from representer.tuning import automatic, validation
from representer.tuning.automatic import Candidate
from representer.tuning.budget import Budgeted, Estimates, checked_budget
from representer.tuning.folds import Folds, Rehearsal
from representer.tuning.ridges import search
from representer.tuning.sample import Sample

# A search for the ridge takes about as long as this many fits.
SEARCH = 5
# The attributes that predictions do not need.
LATE = ("held_out_", "temperature_", "feature_importances_", "_intervals")


class SelfTuning(FrameEstimator):
    """Holds out rows to choose whatever is "auto" and to calibrate, and then fits them all."""

    alpha: float | str
    solver: AnySolver
    engine: Engine
    time_budget: float | None

    def _sample(self, X: Any, y: Array, weights: Any) -> Sample:
        checked_budget(self.time_budget)
        local(self.engine)  # a fault in either should not wait for the tuning
        weights = nonnegative(1 if weights is None else weights, "sample_weight", len(y), "row")
        return Sample(moderate(X, "X"), moderate(y, "y").reshape(len(y), -1), weights).distinct()

    def _given_ridge(self) -> float | None:
        auto = isinstance(self.alpha, str) and self.alpha == "auto"
        return None if auto else nonnegative(self.alpha, "alpha", 1, "fit").item()

    def _given_kernel(self) -> Kernel | None:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if self.kernel != "auto":
            raise ValueError(
                f"kernel must be 'auto' or a kernel such as rp.Gaussian(), not {self.kernel!r}"
            )
        return None

    def _all_given(self) -> bool:
        return self._given_kernel() is not None and self._given_ridge() is not None

    def _proposed(
        self, sample: Sample, held: Array, ridge: float | None, random: np.random.Generator
    ) -> Candidate:
        """Return a kernel and a ridge for the squared loss. `held` marks rows to compare on."""
        sample, kernel = automatic.standardised(sample), self._given_kernel()
        if kernel is None:
            seen = sample[~held] if len(sample) > EXACT_ROWS else sample
            candidates = automatic.candidates(seen, ridge, random)
            return validation.best(candidates, sample, ridge is None, held)
        if ridge is None:
            sample = self._affordable(kernel, sample, random)
            gram, n = RKHS(kernel, self.engine).gram(sample.X), len(sample)
            found = search(gram, sample.y, sample.weights, np.ones((n, 1)), np.arange(n))
            ridge = found.ridges[found.best(per_target=False)].item()
        return Candidate(kernel, ridge)

    def _affordable(self, kernel: Kernel, sample: Sample, random: np.random.Generator) -> Sample:
        """Return the rows to search for a ridge on. Like a noise level, it suits any number."""
        if len(sample) <= EXACT_ROWS:
            return sample
        seconds = Estimates(RKHS(kernel, self.engine), sample, Squared()).exact(1.0)
        rows = len(sample) * (checked_budget(self.time_budget) / (2 * SEARCH * seconds)) ** 0.5
        if isinstance(self.solver, Approximation):
            rows = min(rows, validation.COMPARED_ROWS)
        if rows >= len(sample):
            return sample
        return sample[np.sort(random.permutation(len(sample))[: max(int(rows), EXACT_ROWS)])]

    def _rehearsal(self, kernel: Kernel, sample: Sample, loss: Loss, folds: Folds) -> Rehearsal:
        space = RKHS(kernel, self.engine)
        if self.solver == "auto":
            return Budgeted(space, sample, loss, folds, checked_budget(self.time_budget))
        return Rehearsal(space, sample, loss, folds, self.solver)

    def _finish(
        self,
        fits: Rehearsal,
        whole: Sample,
        ridge: float,
        single: bool,
        method: str,
        calibrated: Callable[[Rehearsal], dict[str, Any]],
        random: np.random.Generator,
    ) -> None:
        """Fit the whole sample, and keep the attributes that `calibrated` makes from `fits`.

        `single` says that the function has one output, and no axis for it. If nothing was tuned,
        those fits would double the time, so they wait until one of `LATE` is asked for.
        """
        for name in ("_late", *LATE):
            self.__dict__.pop(name, None)
        self.kernel_, self.alpha_, self.loss_ = fits.space.kernel, ridge, fits.loss
        waits = self._all_given() and isinstance(self.engine, str)  # a cluster may be gone by then
        state = None if waits else calibrated(fits)
        same = whole is fits.sample
        last = fits if same else self._rehearsal(self.kernel_, whole, fits.loss, fits.folds)
        f, warning = last.final(ridge)
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=3)
        self.function_ = replace(f, coef=f.coef[:, 0]) if single else f
        self.report_ = f.report and replace(f.report, validation=method)
        if state is None and not (f.report and f.report.exact):
            state = calibrated(fits)
        sample, per_column = fits.sample, self._per_column
        again = partial(Rehearsal, fits.space, sample, fits.loss, fits.folds, self.solver)

        def late() -> dict[str, Any]:
            shares = validation.relevances(f, sample.X, deepcopy(random))
            return (state or calibrated(again())) | {"feature_importances_": per_column(shares)}

        self.__dict__.update(late() if state else {"_late": cache(late)})

    def __getattr__(self, name: str) -> Any:
        if name in LATE and "_late" in vars(self) and name in self._late():
            return self._late()[name]
        return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        late: dict[str, Any] = state.pop("_late", dict)()
        return state | late


def method_of(folds: Folds) -> str:
    return "held-out" if len(folds.shares) == 1 else "cross-validation"
