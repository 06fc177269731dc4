"""Send a fit to the exact solvers, or to the approximation that was asked for."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from representer.convex import AnySolver
from representer.losses import Loss, Squared
from representer.solvers import Nystrom, Solver, Vecchia
from representer.solvers.choice import DIRECT_ROWS, Approximation
from representer.space.fitting import fitted, owned
from representer.space.function import Function
from representer.space.kriging import kriged
from representer.space.minimizing import Fits, fits
from representer.space.restricted import RestrictedFits

if TYPE_CHECKING:
    from representer.space.rkhs import RKHS


def routed(
    space: RKHS, X: Any, y: Any, loss: Loss, weights: Any, trend: Any, solver: AnySolver
) -> Fits:
    """Return the fit as a function of the ridge, by any solver. Nyström copies no points."""
    if isinstance(solver, Nystrom) and type(loss) is Squared and _spans_all(solver, X):
        solver = "auto"
    if isinstance(solver, Nystrom):
        return RestrictedFits(space, X, y, loss, weights, trend, solver)
    if isinstance(solver, Vecchia):
        if type(loss) is not Squared:
            raise ValueError(f"rp.Vecchia takes only the squared loss, not {loss}; use rp.Nystrom")
        return partial(kriged, space, owned(space, X), y, weights, trend, solver)
    return fits(space, owned(space, X), y, loss, weights, trend, solver)


def ridge_fit(
    space: RKHS, X: Any, y: Any, ridge: Any, weights: Any, trend: Any, solver: Solver
) -> tuple[Function, str | None]:
    """Fit the squared loss as scikit-learn does: an indefinite system gets least squares."""
    if isinstance(solver, Approximation):
        return routed(space, X, y, Squared(), weights, trend, solver)(ridge)
    return fitted(space, owned(space, X), y, ridge, weights, trend, solver, indefinite=True)


def _spans_all(solver: Nystrom, X: Any) -> bool:
    """With every row a centre, the Nyström fit is the exact one, which few rows get directly."""
    counted = np.isscalar(solver.centers) and isinstance(X, np.ndarray) and X.ndim > 0
    return counted and len(X) <= min(solver.count, DIRECT_ROWS)
