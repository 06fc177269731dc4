"""What all our estimators share."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from representer.kernels import Kernel


class KernelEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose `kernel` may be one of our immutable kernels."""

    kernel: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `kernel__lengthscale` and the like put a new kernel in place."""
        kernel = params.get("kernel", self.kernel)
        inner = [name for name in params if name.startswith("kernel__")]
        if inner and isinstance(kernel, Kernel):
            changes = {name.removeprefix("kernel__"): params.pop(name) for name in inner}
            params["kernel"] = kernel.replace(**changes)
        super().set_params(**params)
        return self

    def _training_data(self, X: Any, y: Any, **options: Any) -> tuple[Any, Any]:
        """Check X and y as scikit-learn does, and remember the columns."""
        plain = _is_plain(X, 2) and _is_plain(y, 1, "fdil") and len(X) == len(y)
        if plain and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
            return X, y
        X, y = validate_data(self, X, y, **options)
        return X, y

    def _check_names(self, X: Any, reset: bool) -> None:
        """Check a frame's columns, and leave its cells, which may be any objects."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _new_data(self, X: Any, reset: bool = False, **options: Any) -> Any:
        """Check X as scikit-learn does, against the columns that were fitted, or remember them."""
        plain = _is_plain(X, 2) and (reset or X.shape[1] == self.n_features_in_)
        if plain and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            return X
        return validate_data(self, X, reset=reset, **options)


def _is_plain(array: Any, dimensions: int, types: str = "fd") -> bool:
    """Recognise finite arrays. scikit-learn's checks take as long as a small fit."""
    shaped = type(array) is np.ndarray and array.ndim == dimensions and array.size > 0
    return (
        shaped and array.dtype.char in types and bool(np.isfinite([array.min(), array.max()]).all())
    )


def generator(seed: Any) -> np.random.Generator:
    """Accept what scikit-learn takes as a `random_state`."""
    legacy = isinstance(seed, np.random.RandomState)
    return np.random.default_rng(seed.randint(2**31) if legacy else seed)


def checked_coverage(coverage: float) -> float:
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must lie between 0 and 1, such as 0.95, not {coverage}")
    return coverage


def output_type(*arrays: Any) -> type[np.floating]:
    """Return float32 only if all the arrays have it, as scikit-learn does."""
    single = all(getattr(array, "dtype", None) == np.float32 for array in arrays)
    return np.float32 if single else np.float64
