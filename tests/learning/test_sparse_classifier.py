from dataclasses import asdict

import numpy as np
import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf._learning.sparse import SparseClassifier

both_kinds = pytest.mark.parametrize("discriminative", [True, False])


def patches(seed, count, share=0.5):
    rng = np.random.default_rng(seed)
    is_interest = rng.random(count) < share
    descriptors = rng.normal(size=(count, 8)) + 2.0 * is_interest[:, None] * (np.arange(8) < 5)
    descriptors[:, -1] = 3
    return descriptors.astype(np.float32), is_interest


@both_kinds
def test_a_rare_class_is_found_in_new_patches_whatever_the_units(discriminative):
    units = 10.0 ** np.arange(-4, 4)
    training, is_interest = patches(0, 20_000, share=0.01)
    model = SparseClassifier.fit(training * units, is_interest, discriminative)
    descriptors, truth = patches(1, 5000)
    decision = model.decision(descriptors * units)
    assert decision.dtype == np.float32
    assert np.mean(decision[truth] > 0) > 0.9 and np.mean(decision[~truth] < 0) > 0.9


@both_kinds
@pytest.mark.parametrize("n_features", [1, 2, 16])
@pytest.mark.parametrize("others", [1, 2, 40])
def test_one_sample_of_a_class_is_enough(discriminative, n_features, others):
    is_interest = np.arange(1 + others) == 0
    descriptors = np.random.default_rng(0).normal(size=(1 + others, n_features)) + 20 * is_interest[:, None]
    model = SparseClassifier.fit(descriptors, is_interest, discriminative)
    np.testing.assert_array_equal(model.decision(descriptors) > 0, is_interest)


@both_kinds
def test_patches_that_are_all_alike_leave_it_undecided(discriminative):
    model = SparseClassifier.fit(np.ones((4, 3)), np.arange(4) < 2, discriminative)
    np.testing.assert_array_equal(model.decision(np.eye(3)), 0)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="one class"):
        SparseClassifier.fit(np.eye(3), np.ones(3, bool), True)


def test_a_refitted_or_restored_model_decides_the_same(tmp_path):
    descriptors, is_interest = patches(0, 300)
    model = SparseClassifier.fit(descriptors, is_interest, True)
    write_archive(tmp_path / "a", "model", 1, asdict(model))
    restored = SparseClassifier(**read_archive(tmp_path / "a", "model", 1))
    for other in (restored, SparseClassifier.fit(descriptors, is_interest, True)):
        np.testing.assert_array_equal(other.decision(descriptors), model.decision(descriptors))
    np.testing.assert_array_equal(model.decision(descriptors[7:9]), model.decision(descriptors)[7:9])
    assert model.decision(descriptors[:0]).shape == (0,)
