import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import representer as rp


def sample(rng, n, noise=0.1):
    X = rng.uniform(-2, 2, size=(n, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + noise * rng.normal(size=n)


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@parametrize_with_checks([rp.KernelRegressor(), rp.KernelRegressor(rp.Matern(1.5, 3.0))])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n", [400, 2000, 6000])
def test_it_nears_the_noise_and_its_intervals_cover(n, rng):
    X, y = sample(rng, n + 4000, noise=0)
    y += 0.05 * rng.standard_t(5, size=len(y))
    model, (Z, truth) = rp.KernelRegressor().fit(X[:n], y[:n]), (X[n:], y[n:])
    assert error(model, Z, truth) < 1.15 * 0.05 * (5 / 3) ** 0.5
    for coverage in (0.5, 0.95):
        lower, upper = model.predict_interval(Z, coverage).T
        allowed = 3.5 * (coverage * (1 - coverage) * (1 / min(n, 1200) + 1 / 4000)) ** 0.5
        assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(coverage, abs=allowed)
    near, far = np.diff(model.predict_interval([[0, 0, 0], [8, 0, 0]])).ravel()
    assert far > 3 * near
    assert model.feature_importances_[2] < 0.01 < 0.2 < model.feature_importances_[:2].min()
    assert model.report_.validation == ("held-out" if n > 5000 else "leave-one-out")
    exact = rp.KernelRidge(model.alpha_, kernel=model.kernel_, fit_intercept=True).fit(X[:n], y[:n])
    assert_allclose(model.predict(Z), exact.predict(Z), atol=1e-4)


def test_intervals_follow_noise_that_grows_with_the_prediction(rng):
    X = rng.uniform(0, 3, size=(6800, 1))
    y = np.exp(X[:, 0]) * (1 + 0.1 * rng.normal(size=6800))
    model = rp.KernelRegressor().fit(X[:800], np.c_[y, -y][:800])
    bounds = model.predict_interval(X[800:], 0.9)
    inside = (bounds[:, 0, 0] <= y[800:]) & (y[800:] <= bounds[:, 0, 1])
    for third in range(3):
        assert inside[X[800:, 0].astype(int) == third].mean() == pytest.approx(0.9, abs=0.06)
    assert_allclose(bounds[:, 1], -bounds[:, 0, ::-1], rtol=1e-3)


def test_intervals_for_a_target_that_nothing_predicts_still_cover(rng):
    y = rng.normal(size=1500)
    lower, upper = rp.KernelRegressor().fit(np.ones((1500, 1)), y).predict_interval([[1]])[0]
    assert_allclose([lower, upper], [-1.96, 1.96], atol=0.15)


def test_a_column_that_only_serves_to_interpolate_noise_has_little_relevance(rng):
    X = rng.normal(size=(300, 2))
    kernel = rp.Linear().on([0]) + rp.Laplace(1e-4)
    model = rp.KernelRegressor(kernel, 1e-6).fit(X, X[:, 0] + rng.normal(size=300))
    assert model.feature_importances_[1] < 0.1


def test_units_change_nothing(rng):
    (X, y), units = sample(rng, 300), np.array([1e3, 1e-6, 1])
    expected, model = (
        rp.KernelRegressor().fit(X, y),
        rp.KernelRegressor().fit((X + 1e3) * units, 1e6 * y - 1e9),
    )
    Z = X[:20] / 2
    assert_allclose(
        (model.predict_interval((Z + 1e3) * units) + 1e9) / 1e6,
        expected.predict_interval(Z),
        atol=1e-5,
    )


TUNED = [rp.KernelRegressor(), rp.GaussianProcessRegressor(), rp.KernelClassifier()]


@pytest.mark.parametrize("wild", [150, -9999, 3.4e38])
@pytest.mark.parametrize("model", TUNED, ids=str)
def test_one_wild_cell_does_not_hide_its_column(model, wild, rng):
    X, y = sample(rng, 1500)
    y = y > 0.7 if is_classifier(model) else y
    clean, X[7, 0] = model.fit(X[:200], y[:200]).score(X[200:], y[200:]), wild
    assert model.fit(X[:200], y[:200]).score(X[200:], y[200:]) > clean - 0.04 > 0.75


@pytest.mark.parametrize("weight", [1e6, 1e9])
@pytest.mark.parametrize(
    "model",
    [
        rp.KernelRegressor(),
        rp.KernelRegressor(loss="pinball"),
        rp.KernelClassifier(),
        rp.KernelRidgeCV(),
    ],
    ids=str,
)
def test_a_huge_weight_pins_its_row_and_spares_the_others(model, weight, rng):
    X, y = sample(rng, 1500)
    y = y > 0.7 if is_classifier(model) else y
    clean, weights = model.fit(X[:200], y[:200]).score(X[200:], y[200:]), np.ones(200)
    weights[7] = weight
    assert model.fit(X[:200], y[:200], weights).score(X[200:], y[200:]) > clean - 0.04 > 0.75
    assert model.predict(X[[7]]) * 1.0 == pytest.approx(y[7] * 1.0, abs=1e-4)


@pytest.mark.parametrize("model", TUNED, ids=str)
def test_far_more_columns_than_rows(model, rng):
    t, loadings = rng.normal(size=100), np.arange(5000) < 1000
    X = (np.outer(t, loadings) + rng.normal(size=(100, 5000))) * 10 ** rng.uniform(-3, 3, 5000)
    y = t > 0 if is_classifier(model) else t
    assert model.fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.85
    if hasattr(model, "feature_importances_"):
        assert model.feature_importances_[loadings].sum() > 0.5


@pytest.mark.parametrize("unit", [1e-170, 1e170])
@pytest.mark.parametrize("model", TUNED, ids=str)
def test_a_column_whose_variance_is_no_float_is_refused(model, unit, rng):
    X, y = sample(rng, 20)
    with pytest.raises(ValueError, match=r"column 1 of X .* change its unit"):
        model.fit(X * [1, unit, 1], y > 0.7)


def test_weights_equal_copies_in_any_order(rng):
    (X, y), counts = sample(rng, 700), rng.choice([0, 1, 3], 700)
    X[:100] = X[100:200]
    rows = rng.permutation(np.arange(700).repeat(counts))
    weighted, copied = (
        rp.KernelRegressor().fit(X, y, counts),
        rp.KernelRegressor().fit(X[rows], y[rows]),
    )
    assert weighted.kernel_ == copied.kernel_
    assert np.array_equal(
        weighted.predict_interval(X), pickle.loads(pickle.dumps(copied)).predict_interval(X)
    )


def test_copies_of_rows_do_not_remove_the_noise(rng):
    X, y = sample(rng, 200, noise=0.5)
    once, twice = (rp.KernelRegressor().fit(X.repeat(k, axis=0), y.repeat(k)) for k in (1, 2))
    assert_allclose(twice.predict_interval(X), once.predict_interval(X), atol=1e-6)
    assert error(twice, X, y) > 0.35


@pytest.mark.parametrize(("levels", "d"), [(2, 1), (7, 1), (3, 2), (5, 3)])
def test_a_table_of_few_repeated_inputs(levels, d, rng):
    X = rng.integers(levels, size=(4000, d))
    means = rng.normal(size=(levels,) * d)[tuple(X.T)]
    y = means + 0.3 * rng.normal(size=4000)
    model = rp.KernelRegressor().fit(X[:1000], y[:1000])
    lower, upper = model.predict_interval(X[1000:]).T
    assert error(model, X, means) < 2.5 * 0.3 * (levels**d / 1000) ** 0.5
    assert np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) == pytest.approx(0.95, abs=0.025)


def test_a_learned_metric_beats_every_isotropic_kernel(rng):
    X = rng.normal(size=(1700, 20))
    u, v = (X @ np.linalg.qr(rng.normal(size=(20, 2)))[0]).T
    y = np.sin(2 * u) + u * v / 2
    model = rp.KernelRegressor().fit(X[:1200], y[:1200])
    fixed = [
        rp.KernelRidgeCV(rp.Matern(nu, scale)).fit(X[:1200], y[:1200])
        for nu in (0.5, np.inf)
        for scale in (3, 10)
    ]
    assert (
        error(model, X[1200:], y[1200:])
        < min(error(each, X[1200:], y[1200:]) for each in fixed) / 3
    )
    assert str(model.kernel_).startswith("Projected(")


def test_a_skewed_column_is_warped(rng):
    U = rng.normal(size=(1500, 2))
    X, y = (
        np.c_[np.exp(2.5 * U[:, 0]), U[:, 1]],
        np.sin(2 * U[:, 0]) + U[:, 1] + 0.05 * rng.normal(size=1500),
    )
    model = rp.KernelRegressor().fit(X[:1000], y[:1000])
    assert "Warped(" in str(model.kernel_)
    assert error(model, X[1000:], y[1000:]) < 0.15


def test_the_mapped_kernels_and_their_gradients(rng):
    X, A = rng.normal(size=(6, 3)), rng.normal(size=(3, 2))
    kernel = rp.Warped(rp.Projected(rp.Gaussian(), A), [1, 0, 0], [2, 0, 0.5])
    U = np.c_[2 * np.arcsinh((X[:, 0] - 1) / 2), X[:, 1], np.arcsinh(2 * X[:, 2]) / 2]
    assert_allclose(kernel(X), rp.Gaussian()(U @ A))
    f = rp.RKHS(kernel).function(X, np.ones(6))
    expected = np.transpose([(f(X + h) - f(X - h)) / 2e-6 for h in 1e-6 * np.eye(3)])
    assert_allclose(f.gradient(X), expected, atol=1e-7)
    assert_allclose(rp.Derivative(X, 2)(f), expected[:, 2], atol=1e-7)


def test_given_values_are_used_as_they_are(rng):
    X, y = sample(rng, 150)
    assert rp.KernelRegressor(alpha=0.37).fit(X, y).alpha_ == 0.37
    model = rp.KernelRegressor(rp.Gaussian()).fit(X, y)
    assert model.kernel_ == rp.Gaussian()
    assert model.alpha_ == pytest.approx(
        rp.KernelRidgeCV(rp.Gaussian(), fit_intercept=True).fit(X, y).alpha_
    )


def test_many_columns_and_many_targets(rng):
    X = rng.normal(size=(500, 100))
    y = np.outer(X[:, :2].sum(axis=1), [1, 1e6, -1, 2, 0]) + 3
    model = rp.KernelRegressor().fit(X[:400], y[:400])
    assert (
        np.abs(model.predict(X[400:]) - y[400:]).mean(axis=0) <= 0.1 * y.std(axis=0) + 1e-12
    ).all()
    assert model.predict_interval(X[:7]).shape == (7, 5, 2)


ODD_TABLES = {
    "mostly zeros": (
        np.r_[np.zeros(180), np.ones(20)][:, None],
        np.r_[np.zeros(180), np.ones(20)] + np.resize([0.01, -0.01], 200),
    ),
    "a constant column": (np.c_[np.linspace(0, 1, 80), np.full(80, 0.1)], np.linspace(0, 1, 80)),
    "a constant target": (np.linspace(0, 1, 80)[:, None], np.full(80, 0.7)),
    "all rows equal": (np.ones((30, 2)), np.full(30, 5.0)),
    "repeated columns": (np.linspace(0, 1, 80)[:, None] * [1, 2], np.linspace(0, 1, 80) ** 2),
    "one row": (np.array([[1.0, 2.0]]), np.array([3.0])),
    "ties": (np.resize(np.arange(7.0), (700, 1)), np.resize(np.arange(7.0), 700) / 7),
}


@pytest.mark.parametrize("name", ODD_TABLES)
@pytest.mark.parametrize(
    "model",
    [
        rp.KernelRegressor(),
        rp.GaussianProcessRegressor(),
        rp.GaussianProcessRegressor(trend="linear"),
        rp.KernelRidgeCV(fit_intercept=True),
    ],
    ids=str,
)
def test_odd_tables_get_a_sensible_fit(model, name):
    X, y = ODD_TABLES[name]
    assert_allclose(model.fit(X, y).predict(X), y, atol=0.03)
    if hasattr(model, "predict_interval"):
        lower, upper = model.predict_interval(X).T
        assert (lower <= upper).all()


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda X, y: rp.KernelRegressor("rbf").fit(X, y), "kernel must be 'auto'"),
        (lambda X, y: rp.KernelRegressor(alpha=-1).fit(X, y), "alpha must not be negative"),
        (lambda X, y: rp.KernelRegressor().fit(X, y, 0), "all zero"),
        (lambda X, y: rp.KernelRegressor().fit(X, y).predict_interval(X, 95), "between 0 and 1"),
    ],
)
def test_bad_settings_are_named(use, cause, rng):
    with pytest.raises(ValueError, match=cause):
        use(*sample(rng, 20))
