import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from napari_superpixel_crf._learning.svm import CalibratedSVM, LazyTable, expand, logistic, squared_hinge


def problem(seed, noise):
    rng = np.random.default_rng(seed)
    design = np.column_stack([rng.normal(size=(200, 5)), np.ones(200)])
    target = design @ rng.normal(size=6) + rng.normal(0, noise, 200) > 0
    return design, target, rng.dirichlet(np.ones(200))


def fitted(features, targets):
    return CalibratedSVM.fit(features.astype(np.float32), targets, np.ones(len(features)))


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("ridge", [1e-3, 0.1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_squared_hinge_equals_scikit_learn(seed, ridge, noise):
    design, target, sample_weight = problem(seed, noise)
    peer = LinearSVC(C=0.5 / ridge, fit_intercept=False, dual=False, tol=1e-10).fit(design, target, sample_weight)
    found = squared_hinge(design, target, sample_weight, ridge * np.eye(6))
    assert np.linalg.norm(found - peer.coef_[0]) < 0.01 * np.linalg.norm(peer.coef_)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("stiffness", [1e-4, 0.01, 1])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:.C. was deprecated:FutureWarning")  # older versions have only C
def test_logistic_equals_scikit_learn(seed, stiffness, noise):
    design, target, sample_weight = problem(seed, noise)
    peer = LogisticRegression(C=1 / stiffness, fit_intercept=False, tol=1e-10).fit(design, target, sample_weight)
    found = logistic(design, target, sample_weight, np.zeros(6), np.full(6, stiffness))
    assert np.linalg.norm(found - peer.coef_[0]) < 0.01 * np.linalg.norm(peer.coef_)


def test_logistic_keeps_the_prior_without_evidence():
    design, target, _ = problem(0, 1)
    prior = np.arange(6.0)
    np.testing.assert_allclose(logistic(design, target, np.zeros(200), prior, np.ones(6)), prior)


def test_the_svm_learns_classes_that_no_line_separates():
    train, test = np.random.default_rng(0).uniform(-1, 1, (2, 3000, 2)).astype(np.float32)
    rings = [np.digitize(np.hypot(*points.T), [0.5, 0.9]) for points in (train, test)]
    model = fitted(train, rings[0][:, None] == np.arange(3))
    assert (model.predict_proba(test).argmax(axis=1) == rings[1]).mean() > 0.93


def test_the_svm_is_calibrated():
    rng = np.random.default_rng(0)
    target = rng.random((4000, 1)) < 0.5
    model = fitted(rng.normal(np.where(target, 1, -1)), target)
    grid = np.linspace(-2, 2, 21, dtype=np.float32)[:, None]
    np.testing.assert_allclose(model.predict_proba(grid), expit(2 * grid), atol=0.07)  # Bayes' rule for these Gaussians


def test_one_sample_of_each_class_is_enough():
    features = np.array([[0, 5], [1, 5]], np.float32)
    low, high = fitted(features, np.array([[False], [True]])).predict_proba(features)[:, 0]
    assert 0 < low < 0.5 < high < 1


def test_equal_samples_of_both_classes_give_even_odds():
    features = np.ones((4, 3), np.float32)
    model = fitted(features, np.array([[False], [True]] * 2))
    np.testing.assert_allclose(model.predict_proba(features), 0.5, atol=0.01)


def test_an_output_without_a_fold_does_not_follow_that_folds_labels():
    features = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    features[:30] += [6, 0]
    folds, targets = np.where(np.arange(300) < 30, 0, 1 + np.arange(300) % 2), features[:, :1] > 0
    targets[:30] = False
    svm, by_fold = CalibratedSVM.fit_with_folds(features, targets, np.ones(300), folds, 3)
    assert (svm.log_odds(features[:30]) < 0).mean() > 0.9
    assert ((by_fold.log_odds(features[:30]) > 0).mean(axis=0) > 0.5).tolist() == [True, False, False]


@pytest.mark.parametrize("n_features", [1, 4, 7])
@pytest.mark.parametrize("n_rows", [1, 513, 40_000])
@pytest.mark.parametrize("spread", [0.1, 1, 30])
def test_each_term_equals_scikit_learns_kernel(n_rows, n_features, spread):
    rng = np.random.default_rng(0)
    rows, centres = rng.normal(0, spread, (n_rows, n_features)), rng.normal(size=(5, n_features))
    mean, transform = rng.normal(size=n_features), rng.normal(0, 0.5, (n_features, n_features))
    points = (rows - mean) @ transform
    terms = expand(rows, mean, transform, centres, np.eye(6 + n_features))
    np.testing.assert_allclose(terms[:, :5], rbf_kernel(points, centres, gamma=1), atol=1e-5)
    np.testing.assert_allclose(terms[:, 5:], np.column_stack([points, np.ones(n_rows)]), atol=1e-5 * max(spread, 1))


def test_a_lazy_table_gives_the_same_as_its_array():
    rng = np.random.default_rng(0)
    rows, model = rng.random((40_000, 3)), [rng.random(shape) for shape in (3, (3, 3), (4, 3), (8, 2))]
    lazy = LazyTable(len(rows), lambda chosen: [rows[chosen, 0], rows[chosen, 1:]])
    np.testing.assert_array_equal(expand(lazy, *model), expand(rows, *model))
