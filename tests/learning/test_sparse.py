from dataclasses import asdict

import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp
from sklearn.preprocessing import normalize

from napari_superpixel_crf import InputError
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf._learning.sparse import (
    SparseClassifier,
    initial_dictionary,
    ksvd,
    learn_discriminative,
    learn_plain,
    linear_svm,
    sparse_codes,
)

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


def test_ksvd_recovers_a_planted_dictionary_and_its_constant_atom():
    rng = np.random.default_rng(0)
    atoms, constant = normalize(rng.normal(size=(12, 16))), rng.normal(size=16)
    codes = rng.permuted(rng.normal(size=(800, 12)) * (np.arange(12) < 2), axis=1)
    signals = codes @ atoms + constant
    start = initial_dictionary(signals, 16)
    learned = ksvd(signals, start._replace(constant=start.constant + 0.05), sparsity=2, iterations=30)
    assert np.abs(atoms @ learned.atoms.T).max(axis=1).min() > 0.98
    np.testing.assert_allclose(learned.constant, constant, atol=0.02)
    np.testing.assert_allclose(np.linalg.norm(learned.atoms, axis=1), 1)


def test_one_atom_is_the_first_principal_component():
    signals = np.random.default_rng(0).normal(size=(300, 4)) * [1, 3, 1, 0.5] + 7
    learned = ksvd(signals, initial_dictionary(signals, 1), sparsity=1, iterations=1)
    component = np.linalg.svd(signals - signals.mean(axis=0))[2][0]
    np.testing.assert_allclose(np.abs(learned.atoms @ component), 1, atol=1e-6)


def test_the_svm_finds_the_widest_margin():
    weights, bias = linear_svm(np.array([[1.0, 0], [0, 5], [5, 0], [9, 1]]), np.array([-1, -1, 1, 1]))
    np.testing.assert_allclose([*weights, bias], [0.5, 0, -1.5], atol=0.02)


def test_labels_draw_the_dictionary_to_what_tells_the_classes_apart():
    """The class lies along a direction of little variance, on which reconstruction alone spends no atom."""
    rng = np.random.default_rng(0)
    labels = rng.choice([-1.0, 1.0], 1200)
    signals = rng.normal(size=(1200, 8)) * 0.35
    signals[:, 0] = 0.2 * labels + rng.normal(0, 0.03, 1200)

    def accuracy(dictionary, plane):
        return np.mean(np.sign(dictionary.encode(signals[600:], 3) @ plane.weights + plane.bias) == labels[600:])

    plain = accuracy(*learn_plain(signals[:600], labels[:600], 4, 3, iterations=16))
    discriminative = accuracy(*learn_discriminative(signals[:600], labels[:600], 4, 3, iterations=4, rounds=3))
    assert discriminative > plain + 0.1


@pytest.mark.parametrize(("n", "n_atoms", "sparsity"), [(16, 32, 1), (16, 32, 4), (8, 64, 6), (40, 10, 10)])
def test_codes_agree_with_scikit_learn(n, n_atoms, sparsity):
    rng = np.random.default_rng(n)
    atoms, signals = normalize(rng.normal(size=(n_atoms, n))), rng.normal(size=(200, n)).astype(np.float32)
    expected = orthogonal_mp(atoms.T, signals.T.astype(float), n_nonzero_coefs=sparsity).T
    codes = sparse_codes(signals, atoms, sparsity)
    np.testing.assert_array_equal(codes != 0, expected != 0)
    np.testing.assert_allclose(codes, expected, atol=1e-5)


def test_pursuit_stops_once_the_signal_is_explained():
    atoms = normalize(np.random.default_rng(0).normal(size=(12, 6)))
    expected = np.zeros((2, 12))
    expected[1, 5] = -3
    codes = sparse_codes(expected @ atoms, atoms, 4)
    assert np.count_nonzero(codes) == 1
    np.testing.assert_allclose(codes, expected, rtol=1e-6)


def test_repeated_and_zero_atoms_give_the_projection_on_their_span():
    atoms = np.array([[1, 0, 0], [1, 0, 0], [0, 0, 0], [0.6, 0.8, 0], [0, 1, 0]])
    signals = np.random.default_rng(0).normal(size=(50, 3))
    codes = sparse_codes(signals, atoms, 9)
    np.testing.assert_allclose(codes @ atoms, signals * [1, 1, 0], atol=1e-5)
    assert np.count_nonzero(codes, axis=1).max() == 2
