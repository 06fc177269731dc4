import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import representer as rp

LOSSES = ["logistic", "hinge", "squared_hinge", "squared"]


def waves(n, rng):
    """Points in mixed units, labels, and the true probability of each."""
    X = rng.normal(size=(n, 3))
    p = expit(3 * np.sin(2 * X[:, 0]) + 2 * X[:, 1] - 1)
    return X * [1e3, 1e-2, 1] + 50, (rng.random(n) < p) * 1, p


@parametrize_with_checks([rp.KernelClassifier(), rp.KernelClassifier(rp.Laplace(), 0.1, "hinge")])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("loss", "n"), [*((loss, 600) for loss in LOSSES), ("logistic", 5500)])
def test_it_nears_the_true_probabilities(loss, n, rng):
    (X, y, _), (Z, truth, p) = waves(n, rng), waves(4000, rng)
    model = rp.KernelClassifier(loss=loss).fit(X, y)
    best = log_loss(truth, p)
    assert log_loss(truth, model.predict_proba(Z)) < best + (0.05 if n < 1000 else 0.015)
    assert model.feature_importances_[2] < 0.05
    held = model.held_out_
    assert log_loss(held.y, held.predicted) == pytest.approx(best, abs=0.07)
    assert model.report_.converged


@pytest.mark.parametrize("loss", LOSSES)
def test_many_classes_with_any_labels(loss):
    X, y = load_wine(return_X_y=True)
    y = np.array(["barolo", "grignolino", "barbera"], object)[y]
    model = rp.KernelClassifier(loss=loss).fit(X[::2], y[::2])
    assert model.classes_.tolist() == sorted(set(y))
    assert model.score(X[1::2], y[1::2]) > 0.92
    assert model.decision_function(X).shape == (len(X), 3)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_predicted_class_is_the_most_probable_even_on_noise(loss, rng):
    X, y, Z = rng.normal(size=(60, 4)), np.arange(60) < 12, rng.normal(size=(500, 4))
    model = rp.KernelClassifier(loss=loss).fit(X, y)
    probabilities = model.predict_proba(Z)
    np.testing.assert_array_equal(model.predict(Z), model.classes_[probabilities.argmax(axis=1)])
    assert probabilities[:, 1].mean() == pytest.approx(0.2, abs=0.12)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_the_translation_from_svc(class_weight, rng):
    X, y, _ = waves(400, rng)
    X, C, gamma = (X - 50) / X.std(axis=0), 5, 0.3
    peer = SVC(C=C, gamma=gamma, class_weight=class_weight, tol=1e-8).fit(X, y)
    kernel = rp.Gaussian((2 * gamma) ** -0.5)
    model = rp.KernelClassifier(kernel, 1 / (2 * C), "hinge", class_weight=class_weight).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-3)
    assert len(model.function_.centers) == len(peer.support_)


def test_a_linear_kernel_gives_multinomial_regression(rng):
    X = rng.normal(size=(200, 3))
    y = (X + rng.normal(size=X.shape)).argmax(axis=1)
    # scikit-learn 1.10 replaces C by its inverse.
    penalty = {"alpha": 4.0} if "alpha" in LogisticRegression().get_params() else {"C": 0.25}
    peer = LogisticRegression(**penalty, tol=1e-10).fit(X, y)
    scores = rp.KernelClassifier(rp.Linear(), 2.0).fit(X, y).decision_function(X)
    np.testing.assert_allclose(scores, peer.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "hinge"])
def test_weights_equal_copies_and_a_class_without_weight_is_gone(loss, rng):
    X, y, _ = waves(90, rng)
    y[:15] = 2
    w = rng.integers(4, size=90) * (y < 2)
    rows = rng.permutation(np.repeat(np.arange(90), w))
    weighted = rp.KernelClassifier(loss=loss).fit(X, y, w)
    copied = rp.KernelClassifier(loss=loss).fit(X[rows], y[rows])
    assert weighted.classes_.tolist() == [0, 1]
    np.testing.assert_allclose(weighted.predict_proba(X), copied.predict_proba(X), atol=1e-9)


def test_late_calibration_survives_refits_copies_and_changed_settings(rng, tmp_path):
    (X, y, _), (Z, truth, _) = waves(200, rng), waves(200, rng)
    kernel = rp.Gaussian([700, 0.02, 5])
    expected = rp.KernelClassifier(kernel, 0.1, "hinge").fit(X, y).predict_proba(Z)
    model = rp.KernelClassifier(kernel, 0.1, "hinge").fit(Z, truth)
    assert not np.allclose(model.predict_proba(Z), expected)
    model.fit(X, y).set_params(alpha=9.0, loss="logistic")
    X[:] = 0
    rp.save(model, tmp_path / "model.rkhs")
    for each in (pickle.loads(pickle.dumps(model)), rp.load(tmp_path / "model.rkhs"), model):
        np.testing.assert_array_equal(each.predict_proba(Z), expected)
        assert each.feature_importances_.sum() == pytest.approx(1)


def test_copies_of_every_row_do_not_make_it_sure_of_noise(rng):
    X, y = rng.normal(size=(150, 3)), rng.integers(2, size=150)
    model = rp.KernelClassifier().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert np.abs(model.predict_proba(rng.normal(size=(500, 3))) - 0.5).mean() < 0.1


def test_few_distinct_inputs_get_their_own_frequencies(rng):
    cells, p = np.indices((2, 2, 2)).reshape(3, -1).T, np.array([9, 1, 2, 8, 3, 9, 7, 1]) / 10
    drawn = rng.integers(8, size=4000)
    model = rp.KernelClassifier().fit(cells[drawn], rng.random(4000) < p[drawn])
    np.testing.assert_allclose(model.predict_proba(cells)[:, 1], p, atol=0.06)
    parity = cells.sum(axis=1) % 2
    assert model.fit(cells[drawn], parity[drawn]).score(cells, parity) == 1


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("X", "y"),
    [([[0], [1]], [0, 1]), ([[3]] * 5, [1, 1, 1, 1, 0]), ([[0], [1], [2], [9]], [0, 0, 1, 2])],
)
def test_tiny_and_constant_tables(X, y, loss):
    model = rp.KernelClassifier(loss=loss).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X, y) >= 0.75


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (["a"] * 4, {}, "only one class, 'a'"),
        ([0, 0, 1, 1], {"class_weight": {0: 0}}, "only one class, 1"),
        ([0, 1, np.nan, 1], {}, "missing, the first in row 2"),
        (["a", None, "b", "a"], {}, "missing, the first in row 1"),
        (["a", "b", "a", np.nan], {}, "missing, the first in row 3"),
        (pd.Series(["a", pd.NA, "b", "a"], dtype="string"), {}, "missing, the first in row 1"),
        ([0.1, 0.25, 0.7, 2.2], {}, "continuous"),
        ([0, 0, 1, 1], {"loss": "pinball"}, "a loss for regression"),
        ([0, 0, 1, 1], {"class_weight": {"0": 2}}, "class_weight names '0'"),
        ([0, 0, 1, 1], {"class_weight": {0: -1}}, "class_weight"),
    ],
)
def test_bad_input_is_named(y, settings, message):
    with pytest.raises(ValueError, match=message):
        rp.KernelClassifier(**settings).fit([[0], [1], [2], [3]], y)
