import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gaussian
from scipy.linalg import sqrtm
from scipy.optimize import minimize
from scipy.special import huber, log_softmax
from sklearn.utils.estimator_checks import check_estimator

import representer as rp
from representer.engines import rows as batches
from representer.machine import memory
from representer.solvers import nystrom

H = rp.RKHS(rp.Gaussian())


def sample(rng, n, d=3, targets=()):
    X = rng.normal(size=(n, d))
    return X, (np.sin(X.sum(axis=1)) + 0.1 * rng.normal(size=(*targets, n))).T


def best_in_span(X, y, Z, ridge, w=1.0, P=None):
    """Return the fitted values, from one dense least-squares problem."""
    P = np.empty((len(X), 0)) if P is None else P
    A, root = np.hstack([gaussian(X, Z), P]), np.sqrt(w * np.ones(len(X)))
    penalty = np.pad(ridge**0.5 * sqrtm(gaussian(Z, Z)).real, [(0, 0), (0, P.shape[1])])
    stacked = np.vstack([root[:, None] * A, penalty])
    return A @ np.linalg.lstsq(stacked, np.r_[root * y, np.zeros(len(Z))])[0]


@pytest.fixture
def large(monkeypatch):
    """Make small problems take the route of large ones: batches, float32, a rough quadrature."""
    for name, value in {
        "CHEAP": 0,
        "SMALL_PASS": 0,
        "LEAST_POOL": 0,
        "POOL_NUMBERS": 2**15,
    }.items():
        monkeypatch.setattr(nystrom, name, value)
    monkeypatch.setattr(batches, "BATCH_ROWS", 701)


@pytest.mark.parametrize(
    ("engine", "targets", "trend"),
    [("cpu", 1, None), ("cpu", 3, "linear"), ("cpu", 14, None), ("numpy", 2, "linear")],
)
def test_the_fit_is_the_best_in_the_span_of_its_centres(engine, targets, trend, large, rng):
    X, y = sample(rng, 2003, targets=(targets,))
    w, ridges = rng.uniform(0.1, 5, len(X)), np.where(np.arange(targets) == 1, 2.0, 0.05)
    y[:, 0] *= 1e6
    f = rp.RKHS(rp.Gaussian(), engine).fit(
        X, y, ridges, weights=w, trend=trend, solver=rp.Nystrom(70, tol=1e-6)
    )
    assert (f.report.solver, f.report.exact, f.report.error_bound) == ("nystrom", False, None)
    assert f.report.converged
    assert len(f.report.history) == f.report.iterations > 2
    assert len(np.unique(f.centers, axis=0)) == 70
    P = np.c_[np.ones(len(X)), X] if trend else None
    for t in range(min(targets, 3)):
        best = best_in_span(X, y[:, t], f.centers, ridges[t], w, P)
        assert_allclose(f(X)[:, t], best, atol=1e-5 * y[:, t].std())


def test_the_default_tolerance_is_a_thousandth_of_the_residuals(large, rng):
    X, y = sample(rng, 4000)
    f = H.fit(X, y, 0.01, solver=rp.Nystrom(150))
    best = best_in_span(X, y, f.centers, 0.01)
    assert np.linalg.norm(f(X) - best) < 2e-3 * np.linalg.norm(y - best)


@pytest.mark.parametrize("kernel", [rp.Laplace(), rp.Gaussian(4.0), rp.Linear(), rp.Polynomial(2)])
@pytest.mark.parametrize("ridge", [1.0, 1e-5])
def test_with_every_row_a_centre_it_is_the_exact_fit(kernel, ridge, rng, monkeypatch):
    X, y = sample(rng, 300)
    X[1], X[2] = X[0], 0
    space, Z = rp.RKHS(kernel), rng.normal(size=(50, 3))
    assert space.fit(X, y, ridge, solver=rp.Nystrom(300)).report.exact
    assert not space.fit(X, y, ridge, solver=rp.Nystrom(299)).report.exact
    monkeypatch.setattr("representer.space.routes.DIRECT_ROWS", 0)
    f = space.fit(X, y, ridge, intercept=True, solver=rp.Nystrom(1000))
    assert len(f.centers) <= min(299, kernel.rank(X))
    assert_allclose(f(Z), space.fit(X, y, ridge, intercept=True)(Z), atol=1e-4)


@pytest.mark.parametrize("ridge", [1e-6, 1e-12, 0])
def test_centres_that_are_dependent_to_rounding_do_no_harm(ridge, large, rng):
    X, y = sample(rng, 3000, d=2)
    f = rp.RKHS(rp.Gaussian(3.0)).fit(X, y, ridge, solver=rp.Nystrom(300))
    assert np.std(f(X) - np.sin(X.sum(axis=1))) < 0.03


LOSSES = {
    "logistic": (lambda s: np.where(s > 0, 1.0, -1.0), lambda y, z: np.logaddexp(0, -y * z)),
    "squared_hinge": (np.sign, lambda y, z: np.maximum(1 - y * z, 0) ** 2),
    "poisson": (lambda s: np.round(np.exp(3 + 2 * s)), lambda y, z: np.exp(z) - y * z),
    "huber": (lambda s: 500 + 30 * s**3, lambda y, z: 2 * huber(1.0, y - z)),
    "multinomial": (
        lambda s: np.eye(3)[np.digitize(s, [-0.5, 0.5])],
        lambda y, z: -(y * log_softmax(z, axis=1)).sum(axis=1),
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_smooth_loss_is_at_its_least_in_the_span(name, large, rng):
    (targets, loss), (X, s) = LOSSES[name], sample(rng, 1500)
    y, w = targets(s), rng.integers(4, size=1500)
    f = H.fit(X, y, 0.1, loss=name, weights=w, intercept=True, solver=rp.Nystrom(15, tol=1e-6))
    A, K = gaussian(X, f.centers), gaussian(f.centers, f.centers)

    def objective(flat):
        coef = flat.reshape(-1, *y.shape[1:])
        return w @ loss(y, A @ coef[:-1] + coef[-1]) + 0.1 * np.vdot(coef[:-1], K @ coef[:-1])

    ours = np.r_[f.coef.ravel(), f.intercept]
    assert f.report.converged
    assert minimize(objective, ours, options={"maxiter": 20}).fun > objective(ours) - 1e-5


def test_given_centres_are_used_as_they_are(large, rng):
    X, y = sample(rng, 1500)
    Z = rng.normal(size=(40, 3))
    f = H.fit(X, y, 0.1, solver=rp.Nystrom(Z, tol=1e-7))
    assert_array_equal(f.centers, Z)
    assert_allclose(f(X), best_in_span(X, y, Z, 0.1), atol=1e-6)


def test_centres_reach_a_rare_cluster_and_skip_copies(rng):
    X = np.vstack([np.repeat(rng.normal(size=(10, 2)), 300, axis=0), [[30, 30]]])
    f = H.fit(X, X[:, 0], 1e-6, solver=rp.Nystrom(50))
    assert len(f.centers) == 11
    assert_allclose(f(X), X[:, 0], atol=1e-3)


def test_offsets_zero_weights_and_ridges_by_row(large, rng):
    X, y = sample(rng, 1500)
    solver, kept = rp.Nystrom(60, tol=1e-7), rng.random(1500) < 0.7
    f = H.fit(X[kept], y[kept], 0.1, intercept=True, solver=solver)
    moved = H.fit(X + 1e6, y + 1000, 0.1, weights=kept, intercept=True, solver=solver)
    assert_allclose(moved(X + 1e6) - 1000, f(X), atol=1e-5)
    w = rng.uniform(0.5, 2, 1500)
    by_row, weighted = H.fit(X, y, 0.1 / w[:, None], solver=solver), {"weights": w}
    assert_allclose(by_row(X), H.fit(X, y, 0.1, solver=solver, **weighted)(X), atol=1e-5)
    flat = H.fit(X, np.c_[np.full(1500, 7.0), 0 * y], intercept=True, solver=solver)
    assert flat.report.converged
    assert_allclose(flat(X[:5]), [[7, 0]] * 5, atol=1e-9)


def test_functionals_and_objects(rng):
    x = rng.uniform(-2, 2, 40)
    groups, values = [x[:20], rp.Derivative(x[20:], axis=0)], [np.sin(x[:20]), np.cos(x[20:])]
    f = H.fit(groups, values, 1e-3, solver=rp.Nystrom(40))
    assert_allclose(f(x), H.fit(groups, values, 1e-3)(x), atol=1e-5)
    words = ["ab", "abc", "b", "cd", "bcd", "a"]
    shared = rp.RKHS(rp.Pairwise(lambda U, V: [[len({*u} & {*v}) for v in V] for u in U]))
    f = shared.fit(words, np.arange(6.0), 0.1, solver=rp.Nystrom(6))
    assert_allclose(f(words), shared.fit(words, np.arange(6.0), 0.1)(words), atol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_memory_mapped_table_is_never_copied(dtype, large, tmp_path, rng):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (60_000, 64))
    X[:] = np.tile(rng.integers(-5, 6, size=(4000, 64)), (15, 1))
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), X[:, 0].astype(float)
    model = rp.KernelRidge(kernel=rp.Gaussian(50.0), solver=rp.Nystrom(100))
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 2
    assert model.score(X[:500], y[:500]) > 0.9
    assert model.X_fit_.shape == (100, 64)


def test_estimators_take_it(rng):
    X, y = sample(rng, 200)
    solver = rp.Nystrom(30)
    plain = rp.KernelRidge(0.1, kernel=rp.Gaussian(), solver=solver).fit(X, y)
    assert_allclose(plain.predict(X), gaussian(X, plain.X_fit_) @ plain.dual_coef_, atol=1e-9)
    stored = rp.KernelRidge(0.1, kernel="precomputed", solver=solver).fit(gaussian(X, X), y)
    assert_allclose(stored.predict(gaussian(X, X)), plain.predict(X), atol=1e-6)
    search = rp.KernelRidgeCV(rp.Gaussian(), [0.1], solver=solver).fit(X, y)
    assert_allclose(search.predict(X), plain.predict(X))


def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr("representer.space.routes.DIRECT_ROWS", 0)  # its tables are all small
    check_estimator(rp.KernelRidge(kernel="rbf", solver=rp.Nystrom(200)), on_skip=None)


def test_a_capped_iteration_warns(large, rng):
    X, y = sample(rng, 2000)
    with pytest.warns(rp.ConvergenceWarning, match="Nyström fit stopped"):
        f = H.fit(X, y, 1e-3, solver=rp.Nystrom(200, max_iter=2))
    assert (f.report.converged, f.report.iterations) == (False, 2)


def test_bad_input_is_named(monkeypatch, rng):
    X, y = sample(rng, 3000)
    for centers in (0, -3, 2.5, "many", None, True):
        with pytest.raises(ValueError, match="positive whole number or points"):
            rp.Nystrom(centers)
    with pytest.raises(ValueError, match="columns differ"):
        H.fit(X, y, solver=rp.Nystrom(X[:5, :2]))
    with pytest.raises(ValueError, match="needs an exact solver"):
        H.interpolate(X, y, solver=rp.Nystrom(5))
    with pytest.raises(ValueError, match="needs a smooth loss"):
        H.fit(X, y > 0, loss="hinge", solver=rp.Nystrom(5))
    with pytest.raises(ValueError, match="all zero"):
        H.fit(X, y, weights=0, solver=rp.Nystrom(5))
    with pytest.raises(rp.NotAKernel):
        rp.RKHS(rp.Pairwise(lambda U, V: np.tanh(U @ V.T - 1))).fit(X, y, solver=rp.Nystrom(5))
    monkeypatch.setattr(memory, "available", lambda: 10**7)
    with pytest.raises(MemoryError, match=r"3,000 centres needs .* GB"):
        H.fit(X, y, solver=rp.Nystrom(10**6))
