import numpy as np

from napari_superpixel_crf.spcm.descriptor import class_histogram, cooccurrence_matrix


def test_a_worked_matrix():
    """A chain of five superpixels, the last outside the mask."""
    classes = np.array([0, 0, 1, 2, -1])
    assert class_histogram(classes, 3).tolist() == [0.5, 0.25, 0.25]
    matrix = cooccurrence_matrix(np.array([classes[:-1], classes[1:]]), 3)
    np.testing.assert_allclose(6 * matrix, [[2, 1, 0], [1, 0, 1], [0, 1, 0]])
