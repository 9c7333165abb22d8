import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_superpixel_crf._learning.network import Committee, Schedule


def fitted(features, targets, folds=None):
    folds = np.arange(len(features)) % 3 if folds is None else folds
    weights, scales = np.ones(len(features)), np.ones(features.shape[1])
    return Committee.fit(features, targets[:, None], weights, folds, 3, scales, Schedule(16, 600, 0.05), features[:0])


def test_it_learns_what_no_line_can_part():
    features = np.random.default_rng(0).uniform(-50, 50, (2000, 2))
    targets = features.prod(axis=1) > 0
    assert ((fitted(features, targets).log_odds(features.T)[0] > 0) == targets).mean() > 0.93


def test_its_odds_are_those_of_logistic_regression_where_that_is_right():
    rng = np.random.default_rng(0)
    features = rng.normal(0, 30, (6000, 3))
    targets = rng.logistic(size=6000) < features @ [0.04, -0.02, 0] + 0.5
    expected = LogisticRegression().fit(features, targets).decision_function(features)
    assert np.abs(fitted(features, targets).log_odds(features.T)[0] - expected).mean() < 0.2


def test_a_member_never_sees_its_fold_and_the_answer_is_the_members_mean():
    features = np.random.default_rng(0).normal(0, 30, (900, 4))
    folds, targets = np.arange(900) % 3, features[:, 0] > 0
    one, other = fitted(features, targets, folds), fitted(features, targets ^ (folds == 1), folds)
    members = one.members_log_odds(features)
    np.testing.assert_array_equal(members[1], other.members_log_odds(features)[1])
    np.testing.assert_allclose(one.log_odds(features.T)[0], members.mean(axis=0)[:, 0], atol=1e-3)
