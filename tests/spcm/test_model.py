import numpy as np

from napari_superpixel_crf.spcm import _model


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
