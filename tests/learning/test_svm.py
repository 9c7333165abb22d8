import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from napari_superpixel_crf._learning.svm import CalibratedSVM, logistic, squared_hinge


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
    design, target, importance = problem(seed, noise)
    peer = LinearSVC(C=0.5 / ridge, fit_intercept=False, dual=False, tol=1e-10).fit(design, target, importance)
    found = squared_hinge(design, target, importance, ridge * np.eye(6))
    assert np.linalg.norm(found - peer.coef_[0]) < 0.01 * np.linalg.norm(peer.coef_)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("stiffness", [1e-4, 0.01, 1])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:.C. was deprecated:FutureWarning")  # older versions have only C
def test_logistic_equals_scikit_learn(seed, stiffness, noise):
    design, target, importance = problem(seed, noise)
    peer = LogisticRegression(C=1 / stiffness, fit_intercept=False, tol=1e-10).fit(design, target, importance)
    found = logistic(design, target, importance, np.zeros(6), np.full(6, stiffness))
    assert np.linalg.norm(found - peer.coef_[0]) < 0.01 * np.linalg.norm(peer.coef_)


def test_logistic_keeps_the_prior_without_evidence():
    design, target, _ = problem(0, 1)
    prior = np.arange(6.0)
    np.testing.assert_allclose(logistic(design, target, np.zeros(200), prior, np.ones(6)), prior)


def test_the_svm_learns_classes_that_no_line_separates():
    train, test = np.random.default_rng(0).uniform(-1, 1, (2, 3000, 2)).astype(np.float32)
    rings = [np.digitize(np.hypot(*points.T), [0.5, 0.9]) for points in (train, test)]
    model = fitted(train, rings[0][:, None] == np.arange(3))
    assert (model.probability(test).argmax(axis=1) == rings[1]).mean() > 0.93


def test_the_svm_is_calibrated():
    rng = np.random.default_rng(0)
    target = rng.random((4000, 1)) < 0.5
    model = fitted(rng.normal(np.where(target, 1, -1)), target)
    grid = np.linspace(-2, 2, 21, dtype=np.float32)[:, None]
    np.testing.assert_allclose(model.probability(grid), expit(2 * grid), atol=0.07)  # Bayes' rule for these Gaussians


def test_one_sample_of_each_class_is_enough():
    features = np.array([[0, 5], [1, 5]], np.float32)
    low, high = fitted(features, np.array([[False], [True]])).probability(features)[:, 0]
    assert 0 < low < 0.5 < high < 1


def test_equal_samples_of_both_classes_give_even_odds():
    features = np.ones((4, 3), np.float32)
    model = fitted(features, np.array([[False], [True]] * 2))
    np.testing.assert_allclose(model.probability(features), 0.5, atol=0.01)


def test_an_output_without_a_fold_does_not_follow_that_folds_labels():
    features = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)
    features[:30] += [6, 0]
    folds, targets = np.where(np.arange(300) < 30, 0, 1 + np.arange(300) % 2), features[:, :1] > 0
    targets[:30] = False
    svm, by_fold = CalibratedSVM.fit_with_folds(features, targets, np.ones(300), folds, 3)
    assert (svm.log_odds(features[:30]) < 0).mean() > 0.9
    assert ((by_fold.log_odds(features[:30]) > 0).mean(axis=0) > 0.5).tolist() == [True, False, False]
