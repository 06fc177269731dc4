"""A classifier that chooses its own kernel and ridge, and calibrates its probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from representer.arrays import Array, nonnegative
from representer.convex import AnySolver
from representer.engines import Engine
from representer.estimators.base import generator
from representer.estimators.tuned import SelfTuning, method_of
from representer.kernels import Kernel
from representer.losses import Binary, Logistic, Loss, Multinomial, Squared, resolved
from representer.tuning import margins
from representer.tuning.calibration import HeldOut, logits, temperature
from representer.tuning.folds import Folds, Rehearsal
from representer.tuning.sample import Sample

# For log odds, and for scores of about ±1: the usual temperature, and the ridge to start from as a
# multiple of the best one for the hinge loss.
USUAL = {True: (1.0, 0.1), False: (0.3, 1.0)}
# Added to the log loss, so that halving one that is nearly zero does not count as a clear gain.
FLOOR = 0.25


class KernelClassifier(ClassifierMixin, SelfTuning):  # type: ignore[misc]
    """Minimise Σ wᵢ loss(yᵢ, f(xᵢ) + b) + alpha ‖f‖², tuned on raw columns or a data frame.

    Parameters
    ----------
    kernel : "auto" or Kernel
    alpha : "auto" or float
        "auto" is tuned; a given value is used as it is. An SVM's C is 1 / (2 alpha).
    loss : {"logistic", "hinge", "squared_hinge", "squared"} or a Loss of labels -1 and 1
        With three or more classes, the logistic loss is multinomial, and the others fit each class
        against the rest.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class. Probabilities are those of the weighted classes.
    solver, engine
        For the final fit, as in `RKHS.fit`.
    time_budget : float, optional
        Seconds, 600 by default. Where an exact fit would take longer, solver="auto" takes an
        approximation, and `report_` says so.
    random_state : int, optional

    Attributes
    ----------
    classes_ : ndarray
        Those that have weight.
    kernel_, alpha_, loss_
    temperature_ : float
        The probabilities are the softmax of the decision function over this.
    held_out_ : HeldOut
        Rows that were predicted by fits that had not seen them: `y`, `predicted` and `weights`.
    columns_ : Schema or None
        What was done with each column of a frame, which `print` shows.
    feature_importances_ : ndarray of shape (n_features,)
    function_ : Function
        The decision function. Under the hinge loss, its `centers` are the support vectors.
    report_ : Report

    Examples
    --------
    >>> X, y = [[0], [1], [2], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> KernelClassifier().fit(X, y).predict([[1.5], [10]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        kernel: Kernel | str = "auto",
        alpha: float | str = "auto",
        loss: Loss | str = "logistic",
        *,
        class_weight: Mapping[Any, float] | str | None = None,
        solver: AnySolver = "auto",
        engine: Engine = "auto",
        time_budget: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.alpha = alpha
        self.loss = loss
        self.class_weight = class_weight
        self.solver = solver
        self.engine = engine
        self.time_budget = time_budget
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Tune whatever is "auto", and then fit all the rows."""
        loss, ridge, random = self._loss(), self._given_ridge(), generator(self.random_state)
        X, y = self._training_data(X, _labels(y), weights=sample_weight)
        if y.dtype.kind not in "iu" or 2 * (int(y.max()) - int(y.min()) + 1) > len(y):
            check_classification_targets(y)  # it is slow, and a few whole numbers always pass
        classes, codes = np.unique(y, return_inverse=True)
        sample = self._sample(X, codes, sample_weight)
        factors = self._factors(classes, sample)
        sample = sample[factors[sample.y[:, 0].astype(int)] > 0]
        present, codes = np.unique(sample.y[:, 0].astype(int), return_inverse=True)
        if len(present) < 2:
            found = f"one class, {classes[present].item()!r}" if len(present) else "no class"
            raise ValueError(f"a classifier needs two classes with weight, but y has only {found}")

        folds, members = Folds.of(sample, codes, random), codes[:, None] == np.arange(len(present))
        if odds := type(loss) in (Logistic, Multinomial):
            loss = Multinomial() if len(present) > 2 else Logistic()
        signs = np.where(members[:, int(len(present) == 2) :], 1.0, -1.0)
        y, factors = 1.0 * members if loss.coupled else signs, factors[present][codes]
        whole, tame = Sample(sample.X, y, sample.weights * factors), sample.tempered()
        sample = whole if tame is sample else replace(whole, weights=tame.weights * factors)
        usual, start = USUAL[odds]
        held, truth = folds.held(sample), codes[folds.rows]

        def judge(usual: float) -> Callable[[Array], float]:
            return lambda scores: temperature(scores, truth, held.weights, usual)[1] + FLOOR

        kernel, guess = self._given_kernel(), None
        if kernel is None:
            scores = replace(sample, y=signs)
            kernel, guess = margins.chosen(scores, folds, judge(USUAL[False][0]), random)
        fits = self._rehearsal(kernel, sample, loss, folds)
        if ridge is None:
            guess = guess or margins.RIDGE * sample.size(kernel)
            ridge = fits.searched(start * guess, judge(usual), random)

        def calibrated(fits: Rehearsal) -> dict[str, Any]:
            unseen = fits.unseen(ridge)
            found = temperature(unseen, truth, held.weights, usual)[0]
            held_out = HeldOut(truth, _probabilities(unseen / found), held.weights)
            return {"temperature_": found, "held_out_": held_out}

        self._finish(fits, whole, ridge, len(present) == 2, method_of(folds), calibrated, random)
        self.classes_ = classes[present]
        return self

    def _loss(self) -> Loss:
        loss = resolved(self.loss)
        built_in = type(loss).__module__ == Loss.__module__
        if built_in and not isinstance(loss, Binary | Multinomial | Squared):
            raise ValueError(
                f"{loss} is a loss for regression; a classifier takes 'logistic', 'hinge', "
                "'squared_hinge' or 'squared'"
            )
        return loss

    def _factors(self, classes: Array, sample: Sample) -> Array:
        """Return each class's factor on the weights."""
        given, labels = self.class_weight, classes.tolist()
        if given == "balanced":
            totals = np.bincount(sample.y[:, 0].astype(int), sample.weights, len(classes))
            return np.asarray(totals[totals > 0].mean() / np.where(totals, totals, np.inf))
        if not isinstance(given := given or {}, Mapping):
            raise ValueError(f"class_weight must be 'balanced' or a dictionary, not {given!r}")
        # A class may be absent from a fold of the data, but not together with a slip in a name.
        if (unknown := [label for label in given if label not in labels]) and set(labels) - {
            *given
        }:
            raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}")
        factors = [given.get(label, 1) for label in labels]
        return nonnegative(factors, "class_weight", len(labels), "class")

    def decision_function(self, X: Any) -> Array:
        """Return a score for each class or, if there are two, for the second."""
        check_is_fitted(self, "function_")
        return np.asarray(self.function_(self._new_data(X)))

    def predict(self, X: Any) -> Array:
        """Return the most probable class of each row of X."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_[logits(scores.reshape(len(scores), -1)).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities, calibrated on unseen rows. The largest is the predicted class's."""
        scores = self.decision_function(X)
        return _probabilities(scores.reshape(len(scores), -1) / self.temperature_)


def _probabilities(scores: Array) -> Array:
    return np.asarray(softmax(logits(scores), axis=1)) if len(scores) else logits(scores)


def _labels(y: Any) -> Any:
    """Refuse missing labels, and give those that are objects a type of their own."""
    labels = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if labels.ndim != 1 or labels.dtype.kind not in "Of":
        return y
    if labels.dtype.kind == "f":
        missing = np.isnan(labels)
    else:  # the NA of pandas is not even unequal to itself
        missing = np.array([v is None or str(v == v) != "True" for v in labels], bool)
    if missing.any():
        raise ValueError(
            f"Input y contains NaN: {missing.sum()} of the labels are missing, the first in row "
            f"{missing.argmax()}; leave out those rows"
        )
    return np.array(labels.tolist()) if labels.dtype.kind == "O" else y
