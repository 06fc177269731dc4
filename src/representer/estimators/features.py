"""Explicit features whose dot products approximate a kernel, as scikit-learn transformers."""

import math
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from representer.arrays import Array
from representer.engines import Engine
from representer.estimators.base import generator, output_type
from representer.estimators.given import evaluated
from representer.estimators.named import named
from representer.estimators.transformer import Projection, Transformer
from representer.kernels import Kernel
from representer.kernels.random import drawn
from representer.solvers.landmarks import landmarks
from representer.space import Function
from representer.space.fitting import owned

# Pivots are chosen among this many rows, or this many for each pivot if that is more.
CANDIDATES, CANDIDATES_EACH = 1000, 2


class RandomFeatures(Transformer):
    """Random features φ, with k(x, z) the mean of φ(x) · φ(z) over their draws.

    Parameters
    ----------
    kernel : Kernel or "rbf"
        Fourier features for `Gaussian`, `Laplace`, `Matern` and `RationalQuadratic`, with their
        sums and products. Random neurons for `NNGP(depth=1)`, the arc-cosine kernel.
    n_components : int
    gamma : float or "scale", optional
        That of "rbf". By default 1 / n_features; "scale" also divides by the variance of X.
    orthogonal : bool
        Whether to draw directions in orthogonal sets and to stratify their lengths, which lowers
        the error. Otherwise they are independent.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    kernel_ : Kernel
    map_ : callable
        φ. Its `weights` have a column for each frequency or neuron.

    Examples
    --------
    >>> phi = RandomFeatures(n_components=1000, gamma=0.5, random_state=0).fit_transform([[0], [1]])
    >>> (phi @ phi.T).round(2)
    array([[1.  , 0.61],
           [0.61, 1.  ]])
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        n_components: int = 100,
        *,
        gamma: Any = None,
        orthogonal: bool = True,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.gamma: Any = gamma
        self.orthogonal = orthogonal
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the features, for rows as wide as those of X."""
        kernel = self.kernel
        if not (isinstance(kernel, Kernel) and kernel.numeric) and kernel != "rbf":
            raise ValueError(
                f"{kernel} has no random features; give 'rbf' or a kernel such as rp.Laplace(). "
                "NystromFeatures takes any kernel"
            )
        X, gamma = self._rows(X, fitting=True), self.gamma
        if gamma == "scale":
            variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
            gamma = 1 / (X.shape[1] * float(variance)) if variance else 1.0
        self.kernel_ = named(kernel, gamma, 1, 0, X.shape[1]) if kernel == "rbf" else kernel
        random = generator(self.random_state)
        self.map_ = drawn(self.kernel_, X.shape[1], self._count(), self.orthogonal, random)
        return self

    def transform(self, X: Any) -> Array:
        """Return the features of each row of X."""
        check_is_fitted(self, "map_")
        return self.map_(self._rows(X, fitting=False))

    @property
    def _n_features_out(self) -> int:
        return self.map_.count


class NystromFeatures(Projection):
    """The coordinates of k(·, x) along the leading directions in the span of some rows' sections.

    The rows are the pivots of a randomly pivoted Cholesky factorisation, as in our solver: each is
    drawn in proportion to what the earlier ones leave unexplained.

    Parameters
    ----------
    kernel : Kernel, str or callable
        One of our kernels, one of scikit-learn's names, "precomputed", or a function of two rows.
    n_components : int
        There are fewer features if fewer already give the kernel on X to rounding.
    gamma, degree, coef0 : float
        The parameters of a named kernel.
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    oversampling : float
        Pivots for each feature. With 1 the features span the pivots' sections exactly.
    random_state : int, RandomState or Generator, optional
    engine : {"auto", "cpu", "numpy"}

    Attributes
    ----------
    components_ : ndarray of shape (n_pivots, n_features)
    component_indices_ : ndarray of shape (n_pivots,)
        The pivots, and their positions in X.
    normalization_ : ndarray of shape (n_components, n_pivots)
        The features are k(X, components_) @ normalization_.T.
    function_ : Function
        The features, as orthonormal outputs. None if the kernel is precomputed.

    Examples
    --------
    >>> phi = NystromFeatures(gamma=0.5).fit_transform([[0], [1]])
    >>> (phi @ phi.T).round(3)
    array([[1.   , 0.607],
           [0.607, 1.   ]])
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        n_components: int = 100,
        *,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        oversampling: float = 1.2,
        random_state: Any = None,
        engine: Engine = "auto",
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.oversampling = oversampling
        self.random_state = random_state
        self.engine = engine

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the pivots among the rows of X."""
        if not 1 <= self.oversampling < math.inf:
            raise ValueError(f"oversampling must be a number from 1 up, not {self.oversampling}")
        X, rank = self._rows(X, fitting=True), self._count()
        count = math.ceil(self.oversampling * rank)
        kernel, space, points = self._space(X)
        order = generator(self.random_state).permutation(X.shape[0])
        rows = order[: max(CANDIDATES, CANDIDATES_EACH * count)]
        pivots, coef = landmarks(space.gram(points[rows]), count, rank)
        self.component_indices_, self.components_ = rows[pivots], X[rows[pivots]]
        self.normalization_ = coef.T
        self._keep(Function(space, owned(space, points[rows[pivots]]), coef), kernel, X)
        return self

    def transform(self, X: Any) -> Array:
        """Return the features of each row of X."""
        check_is_fitted(self, "normalization_")
        X = self._rows(X, fitting=False)
        if self.function_ is None:
            values = X[:, self.component_indices_] @ self.normalization_.T
        else:
            values = evaluated(self.function_, X)
        return np.asarray(values, output_type(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)
