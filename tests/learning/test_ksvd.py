import numpy as np
from sklearn.preprocessing import normalize

from napari_superpixel_crf._learning.sparse import (
    initial_dictionary,
    ksvd,
    learn_discriminative,
    learn_plain,
    linear_svm,
)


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
