"""What the transformers share."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from representer.engines import Engine
from representer.estimators.given import GivenKernel, looked_up
from representer.space import RKHS, Function
from representer.space.fitting import owned

FLOATS = (np.float64, np.float32)


class Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, GivenKernel):  # type: ignore[misc]
    """An estimator that maps rows to `n_components` numbers, in the rows' own precision."""

    n_components: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _count(self) -> int:
        count = self.n_components
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"n_components must be a whole number from 1 up, not {count!r}")
        return int(count)

    def _rows(self, X: Any, fitting: bool) -> Any:
        """Check X as scikit-learn does, unless the kernel takes any objects."""
        if self._takes_objects():
            self._check_names(X, reset=fitting)
            return self.kernel.points(X)
        return self._new_data(X, reset=fitting, accept_sparse="csr", dtype=FLOATS)


class Projection(Transformer):
    """A transformer whose components are the outputs of one function in the kernel's space."""

    engine: Engine
    function_: Function | None

    def _space(self, X: Any) -> tuple[Any, RKHS, Any]:
        """Return the kernel, and a space and its points. Given a matrix, those are row numbers."""
        kernel, points, matrix = self._posed(X, None)
        if matrix is None:
            return kernel, RKHS(kernel, self.engine), points
        return kernel, RKHS(looked_up(matrix)), np.arange(len(matrix))

    def _keep(self, f: Function, kernel: Any, X: Any) -> None:
        """Store a function from `_space` as one of the kernel, if there is a kernel."""
        if kernel is not None and kernel is not f.space.kernel:
            space = RKHS(kernel)
            f = replace(f, space=space, basis=owned(space, X[f.centers]))
        self.function_ = None if kernel is None else f
