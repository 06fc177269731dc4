"""A regressor that chooses its own kernel and ridge."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from representer.arrays import Array
from representer.convex import AnySolver
from representer.engines import Engine
from representer.estimators.base import checked_coverage, generator, output_type
from representer.estimators.tuned import SelfTuning, method_of
from representer.kernels import Kernel
from representer.losses import Binary, Loss, Multinomial, Poisson, Squared, resolved
from representer.space.posterior import EXACT_ROWS
from representer.tuning import robust
from representer.tuning.automatic import Candidate
from representer.tuning.calibration import HeldOut, Intervals
from representer.tuning.folds import Folds, Rehearsal
from representer.tuning.ridges import held_rows
from representer.tuning.sample import Sample


class KernelRegressor(MultiOutputMixin, RegressorMixin, SelfTuning):  # type: ignore[misc]
    """Minimise Σ wᵢ loss(yᵢ, f(xᵢ) + b) + alpha ‖f‖², tuned on raw columns or a data frame.

    Parameters
    ----------
    kernel : "auto" or Kernel
    alpha : "auto" or float
        "auto" is tuned; a given value is used as it is. All targets share both.
    loss : {"squared", "huber", "epsilon_insensitive", "pinball", "poisson"} or a Loss
        By name, Huber's threshold and epsilon are set from the noise, and "pinball" is the median.
    solver, engine
        For the final fit, as in `RKHS.fit`.
    time_budget : float, optional
        Seconds, 600 by default. Where an exact fit would take longer, solver="auto" takes an
        approximation, and `report_` says so.
    random_state : int, optional

    Attributes
    ----------
    kernel_ : Kernel
        On the raw columns. `print` shows it as a formula.
    alpha_ : float
    loss_ : Loss
    held_out_ : HeldOut
        Rows that were predicted by fits that had not seen them: `y`, `predicted` and `weights`.
    columns_ : Schema or None
        What was done with each column of a frame, which `print` shows.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the change in the prediction when one column is shuffled.
    function_ : Function
        Under the Poisson loss, the logarithm of the prediction.
    report_ : Report
    """

    def __init__(
        self,
        kernel: Kernel | str = "auto",
        alpha: float | str = "auto",
        loss: Loss | str = "squared",
        *,
        solver: AnySolver = "auto",
        engine: Engine = "auto",
        time_budget: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.loss = loss
        self.solver = solver
        self.engine = engine
        self.time_budget = time_budget
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune whatever is "auto", and then fit all the rows."""
        loss, ridge, random = resolved(self.loss), self._given_ridge(), generator(self.random_state)
        if isinstance(loss, Binary | Multinomial):
            raise ValueError(f"{loss} is a loss for classes; use rp.KernelClassifier")
        X, y = self._training_data(X, y, weights=sample_weight, multi_output=True, y_numeric=True)
        whole = self._sample(X, loss.targets(y), sample_weight)
        sample = whole.tempered()
        loss.check_intercept(sample.y)
        n, squared = len(sample), type(loss) is Squared

        if squared:
            held = held_rows(np.arange(n), random)
            folds = Folds(1.0 * held[None], np.zeros(n, int))
            model = self._proposed(sample, held, ridge, random)
            fits, ridge = self._rehearsal(model.kernel, sample, loss, folds), model.ridge
        else:
            strata = np.zeros(n, int)
            if isinstance(loss, Poisson):  # every fit needs a count above zero
                strata = np.unique(sample.y > 0, axis=0, return_inverse=True)[1].ravel()
            folds = Folds.of(whole, strata, random)
            loss, model, factor = self._stand_in(sample, loss, folds, random)
            fits = self._rehearsal(model.kernel, sample, loss, folds)
            if ridge is None:
                judge = robust.judge(loss, folds.held(sample))
                ridge = fits.searched(factor * model.ridge, judge, random)

        alone, seed = squared and n <= EXACT_ROWS, random.integers(2**63)

        def calibrated(fits: Rehearsal) -> dict[str, Any]:
            rows, part = (np.arange(n), sample) if alone else (folds.rows, folds.held(sample))
            unseen = sample.y - sample.left_out(*model) if alone else fits.unseen(ridge)
            unseen, even = loss.prediction(unseen), replace(part, y=self._even(part.y))
            kernel, noise = model
            noise = robust.NOISE * sample.size(kernel) if np.isnan(noise) else noise
            intervals, spread = Intervals.calibrated(
                Candidate(kernel, noise), sample, rows, even, self._even(unseen), generator(seed)
            )
            if isinstance(loss, Poisson):
                spread = spread * (np.sqrt(part.y) + np.sqrt(unseen) + 1e-300)
            held_out = HeldOut(part.y, unseen, part.weights, spread)
            return {"_intervals": intervals, "held_out_": held_out}

        method = "leave-one-out" if alone else method_of(folds)
        self._finish(fits, whole, ridge, y.ndim == 1, method, calibrated, random)
        self._output_type = output_type(X, y)
        return self

    def _stand_in(
        self, sample: Sample, loss: Loss, folds: Folds, random: np.random.Generator
    ) -> tuple[Loss, Candidate, float]:
        """Return the loss, a model for the squared loss, and the ratio of their ridges.

        If nothing is to be tuned, the model's ridge is NaN.
        """
        kernel, named = self._given_kernel(), isinstance(self.loss, str)
        held, tamed = folds.first, robust.tamed(sample, loss)
        sizing = named and robust.sized(loss, 1.0) is not loss
        if kernel is not None and self._all_given() and not sizing:
            return loss, Candidate(kernel, np.nan), 1.0
        model = self._proposed(tamed, held, None, random)
        if isinstance(loss, Poisson):
            return loss, model, float(sample.y.mean()) / 2
        noise = np.inf
        for _ in range(robust.ROUNDS):  # each round's targets are tamer than the last's
            predicted = robust.crossed(tamed, model, random)
            before, noise = noise, robust.deviation(sample.y, predicted)
            loss = robust.sized(loss, noise) if named else loss
            tamed, factor = robust.pulled(sample, loss, predicted, noise)
            if noise > robust.SETTLED * before:
                break
            model = self._proposed(tamed, held, None, random)
        return loss, model, factor

    def _even(self, y: Array) -> Array:
        """Return targets on a scale where their noise is about even."""
        return np.sqrt(y) if isinstance(self.loss_, Poisson) else y

    def _expected(self, X: Array) -> Array:
        return self.loss_.prediction(self.function_(X))

    def predict(self, X: Any) -> Array:
        """Return f(x) + b for each row of X or, under the Poisson loss, its exponential."""
        check_is_fitted(self, "function_")
        X = self._new_data(X)
        return np.asarray(self._expected(X), np.promote_types(self._output_type, output_type(X)))

    def predict_interval(self, X: Any, coverage: float = 0.95) -> Array:
        """Return bounds that hold that share of new targets, of shape (n, 2) or (n, targets, 2).

        They are calibrated on rows that the fit did not see. They are wider away from the data,
        and at the predictions whose errors were larger.
        """
        check_is_fitted(self, "function_")
        X, coverage = self._new_data(X), checked_coverage(coverage)
        centre = self._even(self._expected(X))
        columns = centre.reshape(len(X), -1)
        half = self._intervals.half_widths(X, columns, coverage).reshape(centre.shape)
        bounds = np.stack([centre - half, centre + half], axis=-1)
        return np.maximum(bounds, 0) ** 2 if isinstance(self.loss_, Poisson) else bounds
