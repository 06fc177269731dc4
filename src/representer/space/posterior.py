"""The Gaussian process behind a ridge fit."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from representer.arrays import EPS, Array, spans
from representer.definite import eigenpairs, pseudo_inverse
from representer.functionals import Functional
from representer.gram.representers import admitted
from representer.machine import memory, threads
from representer.solvers import solve
from representer.solvers.factor import Factor, factor_bytes
from representer.solvers.problem import Inverse
from representer.solvers.spectral import spectral_bytes
from representer.space.function import Function
from representer.space.sketch import Sketch

# Up to this many observations, variances and the likelihood come from a Cholesky factor.
EXACT_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Posterior:
    """What is known of f ~ GP(0, k), plus a trend with a flat prior, after noisy observations.

    Each method takes points or functionals. All outputs of `mean` share one covariance.

    Attributes
    ----------
    mean : Function
        The ridge fit whose ridge is the noise.
    noise : ndarray of shape (n,)
        The variance of each observation's noise.
    """

    mean: Function
    noise: Array

    @property
    def exact(self) -> bool:
        """Whether `variance` at points and `log_likelihood` are exact. The rest always is."""
        return len(self.noise) <= EXACT_ROWS

    def variance(self, X: Any) -> Array:
        """Return the variance of each value, without noise."""
        asked = admitted(self.mean.space.kernel, X)
        if self._sketched and asked.points is not None:
            return self._sketch.variance(asked.points, self._trend(asked))
        result = self.mean.space.norm(asked) ** 2
        for rows in spans(len(asked), 1 + 2**23 // len(self.noise)):
            left, right = self._explained(asked[rows])
            result[rows] -= np.einsum("ij,ij->j", left, right)
        return np.asarray(np.maximum(result, 0))

    def covariance(self, X: Any) -> Array:
        """Return the covariance matrix of the values, without noise."""
        asked = admitted(self.mean.space.kernel, X)
        left, right = self._explained(asked)
        return symmetrised(self.mean.space.gram(asked).block() - left.T @ right)

    def sample(self, X: Any, count: int = 1, seed: Any = None) -> Array:
        """Return joint draws of the values, along a last axis.

        A draw is values and not a `Function`, since it almost surely lies outside the space.
        """
        return draws(self.mean.observe(X), self.covariance(X), count, seed)

    def log_likelihood(self, y: Array) -> float:
        """Return the log density of the observations y, at the trend's best coefficients."""
        coef = self.mean.coef.reshape(len(y), -1)
        trend = self._trend(self.mean.basis)
        rest = y.reshape(coef.shape) - (trend @ self.mean.trend[0][1] if trend.size else 0)
        constant = self._log_determinant + len(y) * math.log(2 * math.pi)
        return -(float(np.vdot(rest, coef)) + coef.shape[1] * constant) / 2

    def left_out(self, y: Array) -> tuple[Array, Array]:
        """Return the error of predicting each observation y from the others, and its variance."""
        whiten, n = self._whitening[0], len(self.noise)
        Q, white = np.linalg.qr(self._white_trend)[0], whiten(y.reshape(n, -1))
        coef, precision = np.empty(white.shape), np.empty(n)
        white -= Q @ (Q.T @ white)
        for part in spans(n, 1024):
            columns = whiten(np.eye(n, part.stop - part.start, -part.start))
            columns -= Q @ (Q.T @ columns)
            coef[part], precision[part] = columns.T @ white, np.einsum("ij,ij->j", columns, columns)
        variance = 1 / np.maximum(precision, 1e-300)
        return (coef * variance[:, None]).reshape(y.shape), variance

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def _log_determinant(self) -> float:
        return self._sketch.log_determinant if self._sketched else self._whitening[1]

    @property
    def _sketched(self) -> bool:
        return not self.exact and self.mean.centers is not None and self.mean.space.kernel.numeric

    @cached_property
    def _sketch(self) -> Sketch:
        return Sketch(self.mean.space, self.mean.centers, self.noise, self._trend(self.mean.basis))

    def _trend(self, functionals: Functional) -> Array:
        return np.hstack(
            [
                np.empty((len(functionals), 0)),
                *(m.observed(functionals) for m, _ in self.mean.trend),
            ]
        )

    @cached_property
    def _whitening(self) -> tuple[Inverse, float]:
        """A map S with S'S = (K + noise)⁻¹, and the logarithm of that matrix's determinant."""
        gram, n = self.mean.space.gram(self.mean.basis), len(self.noise)
        memory.require(factor_bytes(n), f"the exact posterior of {n:,} rows", "use fewer rows")
        try:
            with threads.claimed():
                factor = Factor(gram, self.noise[:, None])
            if (factor.pivots() > 16 * EPS * gram.diagonal()).all():
                return factor.whiten, float(np.log(factor.pivots()).sum())
        except np.linalg.LinAlgError:
            pass
        memory.require(spectral_bytes(n), f"a singular posterior of {n:,} rows", "add noise")
        values, vectors = eigenpairs(gram.block() + np.diag(self.noise))
        gains = np.maximum(pseudo_inverse(values), 0)
        return lambda V: np.sqrt(gains) * (vectors.T @ V), -math.inf if not gains.all() else float(
            np.log(values).sum()
        )

    @cached_property
    def _white_trend(self) -> Array:
        return self._whitening[0](self._trend(self.mean.basis))

    def _explained(self, asked: Functional) -> tuple[Array, Array]:
        """Return A and B such that the observations take A'B from the prior covariance."""
        space, basis = self.mean.space, self.mean.basis
        cross, trend = space.gram(basis, asked).block(), self._trend(asked).T
        if self.exact:
            white, P = self._whitening[0](cross), self._white_trend
            if not P.size:
                return white, white
            unknown = trend - P.T @ white  # the part of the trend that f's fit does not imitate
            return np.vstack([white, unknown]), np.vstack(
                [white, -np.linalg.solve(P.T @ P, unknown)]
            )
        P = self._trend(basis)
        solved = solve(space.gram(basis), np.hstack([cross, P]), self.noise[:, None]).coef
        weights, spread = solved[:, : len(asked)], solved[:, len(asked) :]
        unknown = trend - P.T @ weights
        return np.vstack([cross, unknown]), np.vstack(
            [weights, -np.linalg.solve(P.T @ spread, unknown)]
        )


def symmetrised(covariance: Array) -> Array:
    """Remove the asymmetry and the negative variances that rounding leaves."""
    covariance = (covariance + covariance.T) / 2
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), 0))
    return np.asarray(covariance)


def draws(mean: Array, covariance: Array, count: int, seed: Any) -> Array:
    """Draw from a Gaussian whose covariance may be singular, for each column of the mean."""
    values, vectors = eigenpairs(covariance)
    normal = np.random.default_rng(seed).normal(size=(*mean.shape, count))
    return np.asarray(
        mean[..., None] + np.tensordot(vectors * np.sqrt(np.maximum(values, 0)), normal, 1)
    )
