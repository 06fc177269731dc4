"""A `kernel` parameter in any of the forms that scikit-learn takes."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from representer.arrays import Array, spans
from representer.estimators.base import KernelEstimator
from representer.estimators.named import named
from representer.kernels import Kernel, Pairwise
from representer.machine import memory
from representer.space import Function

# Sparse points are multiplied as they are if they have more columns than this, and less than this
# share of their entries is filled. Otherwise dense vector instructions are faster.
SPARSE_COLUMNS, SPARSE_SHARE = 1000, 0.02
# Entries of a sparse input that are made dense at a time for prediction.
BATCH = 2**22


class GivenKernel(KernelEstimator):
    """An estimator whose kernel is an object, a name, a callable or "precomputed"."""

    gamma: float | None
    degree: float
    coef0: float
    kernel_params: dict[str, Any] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _chosen_kernel(self, X: Any, weights: Array | None) -> Any:
        return self.kernel

    def _takes_objects(self) -> bool:
        return isinstance(self.kernel, Kernel) and not self.kernel.numeric

    def _posed(self, X: Any, weights: Array | None) -> tuple[Any, Any, Array | None]:
        """Return the kernel, the points as it takes them, and their matrix if that comes whole."""
        kernel = self._chosen_kernel(X, weights)
        if kernel == "precomputed":
            return None, X, dense(X)
        if callable(kernel) and not isinstance(kernel, Kernel):
            # One call on all the rows, since scikit-learn's WhiteKernel tells k(X) from k(X, X).
            matrix = _by_scikit_learn(kernel, self.kernel_params or {})
            memory.require(16.0 * X.shape[0] ** 2, "a callable's matrix", "use a kernel object")
            return Pairwise(matrix), X, matrix(X)
        if not isinstance(kernel, Kernel):
            kernel = named(kernel, self.gamma, self.degree, self.coef0, X.shape[1])
        if not (issparse(X) and kernel.numeric):
            return kernel, X, None
        wide = X.shape[1] > SPARSE_COLUMNS and X.nnz < SPARSE_SHARE * X.shape[0] * X.shape[1]
        if not wide or not isinstance(self.kernel, str) or "chi2" in self.kernel:
            return kernel, dense(X), None
        parameters = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        return Pairwise(_by_scikit_learn(self.kernel, parameters)), _narrowed(X.astype(float)), None


def _by_scikit_learn(metric: Any, parameters: dict[str, Any]) -> Any:
    from sklearn.metrics.pairwise import pairwise_kernels

    return partial(pairwise_kernels, metric=metric, filter_params=True, **parameters)


def _narrowed(X: Any) -> Any:
    """Return sparse rows with indices of 32 bits, the only ones that some metrics take."""
    X = X.tocsr()
    if max(X.nnz, X.shape[1]) >= 2**31:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def looked_up(matrix: Array) -> Kernel:
    """Return the kernel on row numbers whose matrix is given."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"a precomputed kernel must be square, but has shape {matrix.shape}")
    return Pairwise(lambda i, j: matrix[i[:, None], j])


def dense(X: Any) -> Any:
    if not issparse(X):
        return X
    memory.require(
        3 * 8.0 * X.shape[0] * X.shape[1], "a dense copy of X", "use a named kernel, such as 'rbf'"
    )
    return X.toarray()


def evaluated(f: Function, X: Any) -> Array:
    """Return f(X), where X may be sparse even if the centres of f are not."""
    if not issparse(X) or issparse(f.centers):
        return np.asarray(f(_narrowed(X) if issparse(X) else X))
    X, batches = X.tocsr(), spans(X.shape[0], 1 + BATCH // X.shape[1])
    return np.concatenate([f(X[rows].toarray()) for rows in batches])
