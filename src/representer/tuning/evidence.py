"""Tune a given kernel, and the noise, by marginal likelihood."""

import math

import numpy as np

from representer.arrays import Array
from representer.functionals.algebra import distinct
from representer.gram import Gram
from representer.kernels import Kernel
from representer.machine.progress import progress
from representer.solvers.patches import Neighborhoods
from representer.space.posterior import EXACT_ROWS
from representer.tuning.likelihood import Likelihood, Patches, Point, maximize
from representer.tuning.parameters import Parameters, scaled, summands

# Starts are compared, and first improved, on this many rows.
FEW_ROWS = 500
# The lengthscales to start from, in units of the data's spread, and the ridges.
LENGTHS, RIDGES = (0.01, 0.06, 0.3, 1.5), (0.1, 1e-3)
# The least noise, as a share of the kernel's first summand: exactly solved, and iteratively.
LEAST_RIDGE = {True: 1e-10, False: 1e-6}
# The number of clusters, their size and neighbours: before an exact climb, and instead of one.
LOCAL = {True: (12, 128, 384), False: (48, 128, 384)}
# An exact climb ends when a step promises less log likelihood than this.
GAIN = 3e-4
# A Vecchia climb starts on this many clusters a level, and ends at this gain for each row.
CLUSTERS, SLACK = (3, 16), 2e-6


def tuned(
    kernel: Kernel,
    X: Array,
    y: Array,
    noise: Array | None,
    trend: Array,
    random: np.random.Generator,
    neighbors: int | None = None,
) -> tuple[Kernel, Array]:
    """Return the likeliest kernel of this form, with a factor on each summand, and the noise.

    `noise` is each row's variance, or None to have one variance chosen for all. With `neighbors`,
    the likelihood is that of the Vecchia model, on all the rows.
    """
    count = len(y)
    # An exact copy of a row would prove that there is no noise.
    rows = distinct(np.hstack([X, y]))[0]
    X, y, trend = X[rows], y[rows], trend[rows]
    rest = y - trend @ np.linalg.lstsq(trend, y)[0] if trend.size else y
    informative = np.abs(rest).max() > 1e-12 * np.abs(y).max()
    unit = float(np.mean(np.square(rest if informative else 1e-10 * y))) or 1.0
    y, spread = rest / unit**0.5, np.ones(len(y)) if noise is None else noise[rows] / unit
    free, exact, order = noise is None, len(y) <= EXACT_ROWS, random.permutation(len(y))

    kernel = scaled(kernel, 1.0)
    whole = Parameters(kernel, X)
    lengths = [whole.typical + math.log(length) * whole.lengths for length in LENGTHS]
    starts = [_normalised(whole.kernel(theta), X, even=True) for theta in lengths]
    starts.append(
        _normalised(whole.kernel(np.clip(whole.given, whole.lower, whole.upper)), X, even=False)
    )

    def restored(kernel: Kernel, ridge: float, scale: float) -> tuple[Kernel, Array]:
        # Other parameters than the first factor may have grown the diagonal, and its rounding.
        ridge = max(ridge, LEAST_RIDGE[True] * float(Gram(kernel, X).diagonal().mean()))
        chosen = np.full(count, ridge * scale * unit)
        return scaled(kernel, scale * unit), chosen if noise is None else noise

    if not informative or len(y) <= trend.shape[1] + 1:
        return restored(starts[-2], RIDGES[0], 1.0)

    known: dict[int, Parameters] = {}  # by identity, since a user's kernel need not hash

    def begin(start: Kernel, ridge: float, patches: Patches) -> tuple[Point | None, Parameters]:
        if id(start) not in known:
            # With the noise free, the likelihood's own scale stands for the first factor.
            first = next(name for name in start.get_params() if name.split("__")[-1] == "value")
            known[id(start)] = Parameters(start, X, skip=first if free else "")
        parameters = known[id(start)]
        theta = np.r_[parameters.given, math.log(ridge), 0]
        point = Likelihood(parameters.kernel, X, y, spread, trend, patches).at(theta)
        if point and free:
            point.rescale()
        return point, parameters

    def improved(
        candidates: list[tuple[Kernel, float]], patches: Patches, tolerance: float
    ) -> tuple[Kernel, float, float]:
        """Climb from the likeliest candidate. Return the kernel, ridge and scale reached."""
        begun = (begin(start, ridge, patches) for start, ridge in candidates)
        point, parameters = max(begun, key=lambda each: each[0].value if each[0] else -math.inf)
        if point is None:
            raise ValueError(f"the matrix of {kernel} is singular at this noise; raise alpha")
        lower = np.r_[parameters.lower, (math.log(LEAST_RIDGE[exact]), -np.inf) if free else (0, 0)]
        upper = np.r_[parameters.upper, (12, np.inf) if free else (0, 0)]
        theta = maximize(point, lower, upper, tolerance).theta
        return parameters.kernel(theta[:-2]), math.exp(theta[-2]), math.exp(theta[-1])

    ridges, patches = RIDGES if free else (1.0,), Patches.whole(order[:FEW_ROWS])
    candidates = [(start, ridge) for start in starts for ridge in ridges]
    # In a sum, the given values say which summand is meant for what, so they get their own climb.
    given = [candidates[-len(ridges) :]] if len(summands(kernel)) > 1 else []
    if len(y) <= FEW_ROWS and not (given or neighbors):
        return restored(*improved(candidates, patches, GAIN))
    with progress("Tuning", len(y)) as advance:
        candidates = [improved(each, patches, 0.05)[:2] for each in (candidates, *given)]
        candidates += [(start, ridges[0]) for start in starts[:2]]  # few rows hide fine detail

        def coordinates() -> Array:
            seen = Gram(candidates[0][0], X).coordinates()
            return X if seen is None else seen

        def again(patches: Patches) -> list[tuple[Kernel, float]]:
            """On few rows a summand for fine detail dwindles, so it gets a second chance."""
            return [improved(given.pop(), patches, 0.5)[:2]] if given else []

        # The neighbours depend on the metric, and it on them. An exact climb only needs a start.
        if neighbors:
            for most in (*CLUSTERS[not whole.lengths.sum() > 1 :], None):
                patches = Neighborhoods(coordinates(), neighbors).patches(most)
                candidates += again(patches)
                best = improved(candidates, patches, 0.5 if most else 0.1 + SLACK * len(y))
                candidates = [best[:2]]
                advance(0.2)
            return restored(*best)
        for done in range(len(y) > 2 * FEW_ROWS if exact else 2):
            patches = Patches.local(coordinates(), *LOCAL[exact], random)
            candidates = [improved(candidates + again(patches), patches, 0.3)[:2]]
            advance((done + 1) / 3)
        patches, tolerance = (Patches.whole(order), GAIN) if exact else (patches, 0.1)
        return restored(*improved(candidates, patches, tolerance))


def _normalised(kernel: Kernel, X: Array, even: bool) -> Kernel:
    """Scale a kernel to a mean variance of 1, shared evenly among its summands or as it is."""
    terms = summands(kernel)
    sizes = np.array(
        [size * (Gram(part, X).diagonal().mean() if part else 1) for size, part in terms]
    )
    sizes = sizes * len(sizes) if even else np.full(len(sizes), sizes.sum())
    return scaled(kernel, 1 / np.where(sizes, sizes, 1))
