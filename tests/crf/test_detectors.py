import numpy as np
import pytest

from napari_superpixel_crf.crf._potentials.detectors import patch_descriptors


def test_descriptors_by_hand():
    plane = np.array([[[1, 3, 5, 5, 0], [1, 3, 5, 5, 8]]], np.float32)
    np.testing.assert_allclose(patch_descriptors(plane, 2), [[2, 1, 1, 3], [5, 0, 5, 5], [4, 4, 0, 8]])


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 12), (3, 9, 14), (2, 3, 21)])
def test_patches_come_in_reading_order_and_stay_in_their_slice(shape):
    plane = np.random.default_rng(0).random(shape, np.float32)
    patches = [
        part[y : y + 4, x : x + 4] for part in plane for y in range(0, shape[1], 4) for x in range(0, shape[2], 4)
    ]
    found = patch_descriptors(plane, 4)
    for row, patch in zip(found, patches, strict=True):
        assert row[2] <= patch.min() <= patch.max() <= row[3]
        if patch.size == 16:
            np.testing.assert_allclose(row, [patch.mean(), patch.std(), patch.min(), patch.max()], rtol=1e-5)
