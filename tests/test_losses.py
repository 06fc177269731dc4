"""Fits of every loss, against CVXPY and libsvm."""

import os
import signal
import threading

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC, SVR

import representer as rp

H = rp.RKHS(rp.Matern(1.5, lengthscale=1.3))


class Expectile(rp.Loss):
    level: float = 0.5

    def value(self, y, z):
        return np.abs(self.level - (y < z)) * (y - z) ** 2

    def slope(self, y, z):
        return 2 * np.abs(self.level - (y < z)) * (z - y)


class Bent(rp.Loss):
    """Curved and kinked at once."""

    def value(self, y, z):
        return np.abs(y - z) + (y - z) ** 2 / 4

    def slope(self, y, z):
        return np.sign(z - y) + (z - y) / 2


def poisson(y, z):
    return cp.exp(z) - cp.multiply(y, z) - y + y * np.log(np.maximum(y, 1e-300))


# Each loss, the kind of its targets, and its formula for CVXPY.
LOSSES = {
    rp.Squared(): ("real", lambda y, z: cp.square(y - z)),
    rp.Huber(0.3): ("real", lambda y, z: cp.huber(y - z, 0.3)),
    rp.EpsilonInsensitive(0.2): ("real", lambda y, z: cp.pos(cp.abs(y - z) - 0.2)),
    rp.Pinball(0.8): ("real", lambda y, z: cp.maximum(0.8 * (y - z), 0.2 * (z - y))),
    rp.Poisson(): ("count", poisson),
    rp.Hinge(): ("sign", lambda y, z: cp.pos(1 - cp.multiply(y, z))),
    rp.SquaredHinge(): ("sign", lambda y, z: cp.square(cp.pos(1 - cp.multiply(y, z)))),
    rp.Logistic(): ("sign", lambda y, z: cp.logistic(-cp.multiply(y, z))),
    rp.Multinomial(): (
        "class",
        lambda y, z: cp.log_sum_exp(z, axis=1) - cp.sum(cp.multiply(np.eye(3)[y], z), axis=1),
    ),
    Expectile(0.8): (
        "real",
        lambda y, z: 0.8 * cp.square(cp.pos(y - z)) + 0.2 * cp.square(cp.pos(z - y)),
    ),
    Bent(): ("real", lambda y, z: cp.abs(y - z) + cp.square(y - z) / 4),
}
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)


def problem(loss, n, rng, d=2):
    X = rng.normal(size=(n, d))
    y = np.sin(2 * X[:, 0]) + X[:, 1] / 2 + 0.3 * rng.normal(size=n)
    kinds = {
        "real": y,
        "count": rng.poisson(np.exp(y)) * 1.0,
        "sign": np.where(y > 0.3, 1.0, -1.0),
        "class": np.digitize(y, [-0.4, 0.4]),
    }
    return X, kinds[LOSSES[loss][0]]


def total(loss, y, z, weights):
    return weights @ LOSSES[loss][1](y, z)


def oracle(loss, K, y, weights, trend, penalty, limit=None):
    """Return the least objective and the minimiser's coefficients."""
    L, outputs = np.linalg.cholesky(K), (3,) * loss.coupled
    u, beta = cp.Variable((len(y), *outputs)), cp.Variable((trend.shape[1], *outputs))
    cost = total(loss, y, L @ u + trend @ beta, weights) + penalty(u)
    limits = [] if limit is None else [cp.norm(cp.vec(u, "C")) <= limit]
    posed = cp.Problem(cp.Minimize(cost), limits)
    posed.solve(cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9)
    return posed.value, np.linalg.solve(L.T, u.value)


def norm(f):
    return np.linalg.norm(f.norm())


@every_loss
@pytest.mark.parametrize(("ridge", "trend"), [(1.0, None), (0.01, "constant"), (0.1, "linear")])
def test_the_objective_is_that_of_a_general_solver(loss, ridge, trend, rng):
    (X, y), w = problem(loss, 50, rng), rng.uniform(0.2, 3, 50)
    f = H.fit(X, y, ridge, loss=loss, weights=w, trend=trend)
    columns = np.c_[np.ones(50), X] * {None: 0, "constant": [1, 0, 0], "linear": 1}[trend]
    least, coef = oracle(loss, H.kernel(X), y, w, columns, lambda u: ridge * cp.sum_squares(u))
    assert total(loss, y, f(X), w).value + ridge * norm(f) ** 2 == pytest.approx(least, rel=1e-6)
    assert f.report.converged
    assert f.report.exact
    assert f.report.error_bound < 1e-2 * norm(f)
    assert norm(f.penalized - H.function(X, coef)) < 1e-2 * norm(f)


@every_loss
@pytest.mark.parametrize("tol", [0.3, 1e-3])
def test_an_early_stop_is_within_its_gap_and_its_bound(loss, tol, rng):
    X, y = problem(loss, 120, rng)
    solver = rp.Dual(tol) if isinstance(loss, rp.Kinked) else rp.Newton(tol)
    rough, best = (H.fit(X, y, 0.02, loss=loss, intercept=True, solver=s) for s in (solver, "auto"))
    above = [total(loss, y, f(X), np.ones(120)).value + 0.02 * norm(f) ** 2 for f in (rough, best)]
    assert above[0] - above[1] <= rough.report.gap + 1e-9 <= tol * above[0] + 2e-9
    assert norm(rough - best) <= rough.report.error_bound + best.report.error_bound


@every_loss
def test_any_functionals_are_observed(loss, rng):
    X, y = problem(loss, 30, rng)
    L = rp.stack([rp.Evaluation(X[:20]), rp.Derivative(X[20:], axis=0)])
    f, constant = H.fit(L, y, 0.1, loss=loss, intercept=True), np.c_[np.arange(30) < 20] * 1.0
    w, K = np.ones(30), H.gram(L).block()
    least = oracle(loss, K, y, w, constant, lambda u: 0.1 * cp.sum_squares(u))[0]
    assert total(loss, y, L(f), w).value + 0.1 * norm(f) ** 2 == pytest.approx(least, rel=1e-6)


@every_loss
def test_weights_are_copies_and_order_does_not_matter(loss, rng):
    (X, y), w = problem(loss, 40, rng), rng.integers(4, size=40)
    rows = rng.permutation(np.repeat(np.arange(40), w))
    f = H.fit(X, y, 0.1, loss=loss, weights=w)
    g = H.fit(X[rows], y[rows], 0.1, loss=loss)
    assert norm(f - g) <= f.report.error_bound + g.report.error_bound + 1e-6 < 1e-2


@pytest.mark.parametrize("loss", [rp.Logistic(), rp.Multinomial(), rp.Huber(0.3)], ids=repr)
def test_large_smooth_fits_are_stationary(loss, rng):
    X, y = problem(loss, 2500, rng, d=4)
    f = H.fit(X, y, 0.05, loss=loss, intercept=True)
    wanted = -loss.slope(loss.targets(y), f(X)) / 0.1
    assert np.abs(wanted.sum(axis=0)).max() < 1e-6
    assert norm(f.penalized - H.function(X, wanted)) < 1e-2 * norm(f)


@pytest.mark.parametrize("n", [200, 3000])
def test_support_vector_machines_equal_those_of_libsvm(n, rng):
    space, settings = rp.RKHS(rp.Gaussian(1.0)), {"C": 4, "gamma": 0.5, "tol": 1e-6}
    for loss, peer in [
        (rp.Hinge(), SVC(**settings)),
        (rp.EpsilonInsensitive(0.2), SVR(epsilon=0.2, **settings)),
    ]:
        X, y = problem(loss, n, rng, d=3)
        f = space.fit(X, y, 1 / 8, loss=loss, intercept=True)
        values = getattr(peer.fit(X, y), "decision_function", peer.predict)(X)
        np.testing.assert_allclose(f(X), values, atol=5e-3)
        assert f.report.solver == "dual"
        assert abs(len(f.centers) - len(peer.support_)) <= 0.01 * n


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_a_quantile_fit_splits_its_targets(level, rng):
    X, y = problem(rp.Squared(), 300, rng)
    z = H.fit(X, y, 0.3, loss=rp.Pinball(level), intercept=True)(X)
    assert np.mean(y < z - 1e-6) <= level <= np.mean(y <= z + 1e-6)


@pytest.mark.parametrize("loss", [rp.Hinge(), rp.Logistic()], ids=repr)
def test_a_path_equals_its_fits_in_fewer_steps(loss, rng):
    (X, y), ridges = problem(loss, 1500, rng), [0.08, 0.07, 0.06, 0.05]
    path = H.path(X, y, ridges, loss=loss, intercept=True)
    apart = [H.fit(X, y, ridge, loss=loss, intercept=True) for ridge in ridges]
    for f, g in zip(path, apart):
        assert norm(f - g) <= f.report.error_bound + g.report.error_bound + 1e-6
    assert sum(f.report.iterations for f in path) < sum(f.report.iterations for f in apart)


@pytest.mark.parametrize("loss", [*LOSSES][1:4], ids=repr)
@pytest.mark.parametrize("trend", [None, "constant", "linear"])
def test_how_wild_a_target_is_does_not_matter_to_a_robust_loss(loss, trend, rng):
    (X, y), wild = problem(loss, 100, rng), np.arange(100) < 3
    f, g = (H.fit(X, y + size * wild, 0.3, loss=loss, trend=trend) for size in (50, 1e12))
    np.testing.assert_allclose(g(X), f(X), atol=1e-3)


@pytest.mark.parametrize("loss", [rp.Pinball(0.3), rp.EpsilonInsensitive(0.0)], ids=repr)
@pytest.mark.parametrize("n", [7, 60, 61, 300])
def test_a_constant_target_converges_under_a_kinked_loss(loss, n, rng):
    for value in 2.0, -0.3, 7e5:
        f = H.fit(X := rng.normal(size=(n, 2)), np.full(n, value), 1.0, loss=loss, intercept=True)
        assert f.report.converged
        np.testing.assert_allclose(f(X), value, rtol=1e-12)


def test_each_target_gets_its_own_fit(rng):
    X, y = problem(rp.Squared(), 60, rng)
    Y, ridges = np.c_[y, -1e3 * y, 0 * y + 2], [0.1, 1e-3, 1.0]
    f = H.fit(X, Y, ridges, loss="pinball", intercept=True)
    for t, ridge in enumerate(ridges):
        alone = H.fit(X, Y[:, t], ridge, loss="pinball", intercept=True)
        np.testing.assert_allclose(f(X)[:, t], alone(X), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("loss", [rp.Squared(), rp.Hinge(), rp.Multinomial()], ids=repr)
@pytest.mark.parametrize(("power", "limit"), [(1, None), (3, None), (None, 1.5), (1, 0.7)])
def test_general_penalties_and_limits(loss, power, limit, rng):
    (X, y), w = problem(loss, 40, rng), np.ones(40)
    penalty = power and (lambda r: r**power)
    f = H.fit(X, y, loss=loss, intercept=True, penalty=penalty, max_norm=limit)
    posed = (lambda u: cp.norm(cp.vec(u, "C")) ** power) if power else (lambda u: 0)
    least = oracle(loss, H.kernel(X), y, w, w[:, None], posed, limit)[0]
    found = total(loss, y, f(X), w).value + (penalty(norm(f)) if power else 0)
    assert found == pytest.approx(least, rel=1e-6)
    assert norm(f) <= (limit or np.inf)
    assert f.report.error_bound < 0.1 * norm(f)


def test_a_steep_penalty_gives_zero_and_a_loose_limit_interpolates(rng):
    X, y = problem(rp.Squared(), 20, rng)
    assert H.fit(X, y, penalty=lambda r: 1e3 * r).norm() < 1e-6
    np.testing.assert_allclose(H.fit(X, y, max_norm=1e6)(X), y, atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "d", "loss", "ridge"),
    [
        (rp.Polynomial(3), 10, rp.Huber(0.3), 1e-7),
        (rp.Polynomial(3), 10, rp.SquaredHinge(), 1e-5),
        (rp.Gaussian(20.0), 3, rp.Hinge(), 1e-7),
        (rp.Pairwise(lambda A, B: A @ B.T), 10, rp.Multinomial(), 1e-7),
    ],
    ids=["huber", "squared hinge", "hinge", "multinomial"],
)
def test_a_tiny_ridge_on_a_kernel_of_low_rank_converges(kernel, d, loss, ridge, rng):
    (X, y), w = problem(loss, 760, rng, d), 10 ** rng.uniform(-2, 2, 760)
    f = rp.RKHS(kernel).fit(X, y, ridge, loss=loss, weights=w, intercept=True)
    assert f.report.converged
    found = total(loss, y, f(X), w).value + ridge * norm(f) ** 2
    assert found == pytest.approx(f.report.objectives[0], rel=1e-3)


@pytest.mark.filterwarnings("ignore::representer.ConvergenceWarning")
def test_a_fit_that_rounding_stops_is_the_best_that_was_seen(rng):
    (X, y), loss, w = problem(rp.Squared(), 200, rng, 3), rp.Pinball(0.8), np.ones(200)
    space = rp.RKHS(rp.Polynomial(3))
    easy, hard = (space.fit(X, y, ridge, loss=loss) for ridge in (1e-3, 1e-9))
    assert total(loss, y, hard(X), w).value < 1.001 * total(loss, y, easy(X), w).value
    assert hard.report.gap < 1e-3 * hard.report.objectives[0]


@pytest.mark.filterwarnings("ignore::representer.ConvergenceWarning")
def test_a_hopeless_fit_ends_with_its_gap(rng):
    X, y = np.c_[rng.normal(size=6), np.full(6, 2e5)], [1, -1, 1, -1, 1, -1]
    report = rp.RKHS(rp.Polynomial(3)).fit(X, y, 0.5, loss="hinge", intercept=True).report
    assert np.isfinite(report.gap)
    assert report.converged == (report.gap <= 1e-6 * report.objectives[0])


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_a_long_fit_can_be_interrupted(loss, rng, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    X, y = rng.normal(size=(30_000, 6)), rng.choice([-1, 1], 30_000)
    timer = threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        H.fit(X, y, 1e-6, loss=loss)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, 1, 1], {"loss": "hinge", "intercept": True}, "only one class"),
        ([1, 1, 0], {"loss": "logistic", "intercept": True, "weights": [1, 1, 0]}, "one class"),
        ([2, 2, 2], {"loss": "multinomial"}, "only one class"),
        ([1, np.nan, 0], {"loss": "logistic"}, "NaN"),
        ([1, 2, 3], {"loss": "hinge"}, "labels of -1 and 1"),
        ([1, -2, 3], {"loss": "poisson"}, "not negative, but row 1"),
        ([0, 0, 0], {"loss": "poisson", "intercept": True}, "all the counts are zero"),
        ([1, 2, 3], {"loss": "quantile"}, "loss must be one of"),
        ([1, 2, 3], {"loss": "huber", "ridge": 0}, "positive ridge"),
        ([1, 2, 3], {"loss": "huber", "solver": rp.Dual()}, "kinked loss"),
        ([1, 2, 3], {"max_norm": -1}, "max_norm must be positive"),
        ([1, 2, 3], {"penalty": lambda r: -r}, "must increase"),
        ([1, 2, 3], {"penalty": np.sqrt}, "must be convex"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        H.fit([0, 1, 2], y, **options)


@pytest.mark.parametrize("level", [0, 1, -0.1, 90, np.nan])
def test_a_quantile_lies_between_zero_and_one(level):
    with pytest.raises(ValueError, match="quantile"):
        rp.Pinball(level)
