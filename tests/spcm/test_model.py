import numpy as np
import pytest

from napari_superpixel_crf.spcm import _model
from napari_superpixel_crf.spcm._weighting import left_out_error


def test_a_pair_that_two_classes_share_is_evidence_for_neither():
    matrices = np.array([np.diag([0.5, 0.5]), np.diag([0.5, 0.5]), np.diag([0.0, 1.0])])
    floor = 0.1 / 4
    expected = [0, 0, np.log(floor / (0.5 + floor))]
    np.testing.assert_allclose(_model._pair_evidence(matrices, np.arange(3))[:, 0, 0], expected)


def test_left_out_decisions_equal_refitting():
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(0)
    design = random.normal(size=(20, 8))
    targets = random.normal(size=(20, 3))
    groups = random.integers(0, 6, 20)
    _, left_out = _model._ridge_with_left_out(design, targets, groups, 0.1)
    for group in np.unique(groups):
        out = groups == group
        refit = Ridge(0.1, fit_intercept=False).fit(design[~out], targets[~out])
        np.testing.assert_allclose(left_out[out], refit.predict(design[out]))


def test_the_model_stops_growing_with_the_training_set(monkeypatch):
    monkeypatch.setattr(_model, "_MAX_CENTRES", 10)
    classes = (np.arange(100) < 5).astype(int)
    rows = np.random.default_rng(0).normal(size=(100, 3)) + 8 * classes[:, None]
    svm = _model.DescriptorSVM.fit(rows, np.zeros(3, int), classes, np.arange(100))
    assert len(svm.centres) == 10
    assert (svm.predict_proba(rows).argmax(axis=1) == classes).all()


def test_a_telling_block_is_not_drowned_by_blocks_of_noise():
    classes = np.arange(240) % 2
    rows = np.random.default_rng(0).normal(size=(240, 33))
    rows[:, 0] += 4 * classes
    svm = _model.DescriptorSVM.fit(rows[:60], np.arange(11).repeat(3), classes[:60], np.arange(60))
    assert svm.shares[0] > 5 * svm.shares[1:].max()
    assert (svm.predict_proba(rows[60:]).argmax(axis=1) == classes[60:]).mean() > 0.9


def test_a_block_that_only_knows_the_patient_gains_nothing_when_patients_are_named():
    random = np.random.default_rng(0)
    patients = np.arange(40).repeat(4)
    classes = patients % 2
    rows = np.hstack([random.normal(size=(40, 8))[patients], random.normal(size=(160, 1)) + 3 * classes[:, None]])
    blocks = (np.arange(9) == 8).astype(int)
    leaky, sound = (_model.DescriptorSVM.fit(rows, blocks, classes, own).shares for own in (np.arange(160), patients))
    assert leaky[0] > leaky[1] and sound[0] < sound[1]


def test_the_left_out_error_and_its_slope_equal_refitting():
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

    random = np.random.default_rng(0)
    kernel, change = (points @ points.T for points in random.normal(size=(2, 12, 5)))
    targets, groups = random.normal(size=(12, 3)), random.integers(0, 5, 12)

    def refitted(kernel):
        model = KernelRidge(1, kernel="precomputed")
        return np.square(
            cross_val_predict(model, kernel, targets, groups=groups, cv=LeaveOneGroupOut()) - targets
        ).sum()

    error, slopes = left_out_error(kernel + np.eye(12), targets, groups[:, None] == groups)
    assert error == pytest.approx(refitted(kernel))
    assert (slopes * change).sum() == pytest.approx((refitted(kernel + 1e-7 * change) - error) / 1e-7, rel=1e-3)
