import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracles import gaussian, ridge_solve
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.gaussian_process import kernels as gp
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import representer as rp

SETTINGS = [
    {},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 0},
    {"kernel": "rbf", "gamma": 2.0, "alpha": [0.1, 3.0]},
    {"kernel": "laplacian", "gamma": 0.7},
    {"kernel": "poly"},
    {"kernel": "polynomial", "degree": 2, "coef0": 0, "gamma": 0.3},
    {"kernel": "poly", "degree": 2.5},
    {"kernel": "poly", "coef0": -1},
    {"kernel": "sigmoid", "gamma": 2.0, "alpha": 0.01},
    {"kernel": "cosine"},
    {"kernel": "chi2", "gamma": 0.5},
    {"kernel": "additive_chi2"},
]


def data(rng, n=60, d=4):
    X = rng.uniform(size=(n, d))
    X[3], X[5, 0] = 0, 0
    return X, np.c_[np.sin(X.sum(axis=1)), rng.normal(size=n)], rng.uniform(size=(9, d))


def both(settings, X, y, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [
            kind(**settings).fit(X, y, **options)
            for kind in (rp.KernelRidge, kernel_ridge.KernelRidge)
        ]


@parametrize_with_checks(
    [
        rp.KernelRidge(),
        rp.KernelRidge(kernel="rbf", gamma=0.1, alpha=0.1),
        rp.KernelRidge(kernel=rp.Matern(lengthscale=3.0), fit_intercept=True),
        rp.KernelRidge(kernel="precomputed"),
    ]
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_defaults_are_scikit_learns():
    assert kernel_ridge.KernelRidge().get_params().items() <= rp.KernelRidge().get_params().items()


@pytest.mark.parametrize("n", [60, 700])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_answers_are_scikit_learns(settings, weighted, n, rng):
    X, y, Z = data(rng, n)
    ours, theirs = both(settings, X, y, sample_weight=rng.integers(4, size=n) if weighted else None)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-6, atol=1e-7)
    assert_allclose(ours.predict(Z), theirs.predict(Z), rtol=1e-6, atol=1e-7)
    assert np.array_equal(ours.X_fit_, theirs.X_fit_)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": lambda a, b, c: (a @ b + c) ** 2, "kernel_params": {"c": 2}},
        {"kernel": gp.Matern() + gp.WhiteKernel(0.3)},
    ],
)
def test_callables(settings, rng):
    X, y, Z = data(rng)
    ours, theirs = both(settings, X, y)
    assert_allclose(ours.predict(Z), theirs.predict(Z))


def test_precomputed(rng):
    X, y, _ = data(rng)
    K = gaussian(X, X)
    given = K.copy()
    ours, theirs = (
        cross_val_predict(kind(kernel="precomputed"), K, y)
        for kind in (rp.KernelRidge, kernel_ridge.KernelRidge)
    )
    assert_allclose(ours, theirs)
    assert np.array_equal(K, given)
    with pytest.raises(ValueError, match="must be square"):
        rp.KernelRidge(kernel="precomputed").fit(K[:, :5], y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "cosine", "laplacian"])
@pytest.mark.parametrize(("d", "density"), [(20, 0.3), (200_000, 1e-3)])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_sparse_input(kernel, d, density, layout, rng):
    X, y = (
        sparse.random_array((50, d), density=density, format=layout, random_state=rng),
        rng.normal(size=50),
    )
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    ours, full = rp.KernelRidge(kernel=kernel).fit(X, y), X.toarray()
    expected = kernel_ridge.KernelRidge(kernel=kernel).fit(full, y).predict(full[:7])
    assert_allclose(ours.predict(X)[:7], expected, atol=1e-9)
    assert_allclose(ours.predict(full[:7]), expected, atol=1e-9)


@pytest.mark.parametrize("types", ["ff", "fd", "df", "ll"])
@pytest.mark.parametrize("shape", [(60,), (60, 1)])
def test_types_and_shapes_are_scikit_learns(types, shape, rng):
    X, y = (
        rng.integers(9, size=(60, 3)).astype(types[0]),
        rng.integers(9, size=shape).astype(types[1]),
    )
    ours, theirs = both({"kernel": "rbf"}, X, y)
    for a, b in [(ours.dual_coef_, theirs.dual_coef_), (ours.predict(X), theirs.predict(X))]:
        assert (a.dtype, a.shape) == (b.dtype, b.shape)


@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"alpha": 0, "kernel": "laplacian"}, {"kernel": "additive_chi2"}]
)
def test_singular_and_indefinite_systems_get_least_squares_and_no_bound(settings, rng):
    X, y, Z = data(rng)
    X[1] = X[0]
    with pytest.warns(rp.ConvergenceWarning, match="least-squares"):
        model = rp.KernelRidge(**settings).fit(X, y)
    peer = kernel_ridge.KernelRidge(**settings)
    coef = np.linalg.pinv(peer._get_kernel(X) + peer.alpha * np.eye(60), rcond=1e-12) @ y
    assert_allclose(model.predict(Z), peer._get_kernel(Z, X) @ coef, atol=1e-7)
    assert model.report_.error_bound is None


def test_the_intercept_is_solved_for(rng):
    X, y, Z = data(rng)
    model = rp.KernelRidge(0.1, kernel=rp.Gaussian(), fit_intercept=True).fit(X, y + 1000)
    coef, b = ridge_solve(gaussian(X, X), y, 0.1, trend=np.ones((60, 1)))
    assert_allclose(model.intercept_, b[0] + 1000, rtol=1e-12)
    assert_allclose(model.predict(Z), gaussian(Z, X) @ coef + b + 1000, rtol=1e-12)
    assert_allclose(model.function_(Z), model.predict(Z))
    assert_allclose(
        rp.KernelRidge(fit_intercept=True).fit(X, y).predict(Z), Ridge().fit(X, y).predict(Z)
    )


def test_a_parallel_grid_search_over_a_lengthscale(rng):
    X, y, _ = data(rng, 700)
    scales = np.array([0.1, 1.0, 10.0])

    def scores(model, name, values, jobs):
        search = GridSearchCV(
            make_pipeline(StandardScaler(), model), {f"kernelridge__{name}": values}, n_jobs=jobs
        )
        return search.fit(X, y[:, 0]).cv_results_["mean_test_score"]

    ours = scores(rp.KernelRidge(kernel=rp.Gaussian()), "kernel__lengthscale", scales, 2)
    assert_allclose(
        ours, scores(kernel_ridge.KernelRidge(kernel="rbf"), "gamma", 0.5 / scales**2, 1)
    )


@pytest.mark.parametrize("kernel", ["rbf", rp.Pairwise(gaussian)])
def test_a_frames_columns_must_match(kernel, rng):
    X, y, _ = data(rng)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = rp.KernelRidge(kernel=kernel).fit(frame, pd.DataFrame(y))
    for changed, cause in [
        (frame[list("bacd")], "same order"),
        (frame.rename(columns={"a": "e"}), "- e"),
        (frame.assign(f=1), "- f"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(changed)
    assert not hasattr(model.set_params(kernel="rbf").fit(X, y), "feature_names_in_")


def test_strings_as_rows():
    model = rp.KernelRidge(kernel=rp.Pairwise(lambda a, b: len(set(a) & set(b)))).fit(
        ["ab", "bc"], [1, 0]
    )
    assert_allclose(model.predict(["a", "c"]), [3 / 8, -1 / 8])


def test_a_model_is_small_and_independent_of_the_callers_array(rng, python, tmp_path):
    X, y, Z = data(rng, 500, 3)
    model = rp.KernelRidge(kernel="rbf").fit(X, y[:, 0])
    expected = model.predict(Z)
    X[:] = 0
    (file := tmp_path / "model").write_bytes(pickle.dumps((model, Z)))
    assert file.stat().st_size < 40_000
    code = f"""
        import pickle
        model, Z = pickle.load(open({str(file)!r}, "rb"))
        print(model.predict(Z).tolist())
    """
    assert python(code) == str(expected.tolist())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alpha": -1}, "alpha must not be negative"),
        ({"alpha": [1, 2, 3]}, "one per target"),
        ({"kernel": "gauss"}, "kernel must be"),
        ({"kernel": "rbf", "gamma": -1}, "gamma must be positive"),
        ({"engine": "abacus"}, "engine must be"),
        ({"kernel": "chi2"}, "negative values"),
    ],
)
def test_bad_settings_are_named(settings, cause, rng):
    X, y, _ = data(rng)
    with pytest.raises(ValueError, match=cause):
        rp.KernelRidge(**settings).fit(X - 0.5, y)
