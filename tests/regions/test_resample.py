import numpy as np
import pytest
from skimage.transform import downscale_local_mean

from napari_superpixel_crf import Image
from napari_superpixel_crf.regions._resample import resampled, resampled_labels


def test_shrinking_by_a_whole_factor_takes_block_means():
    pixels = np.random.default_rng(0).random((12, 20, 3))
    small = resampled(Image(pixels, -1, (1, 1)), (4, 5))
    np.testing.assert_allclose(small.data, downscale_local_mean(pixels, (3, 4, 1)), atol=1e-6)
    assert small.spacing == (3, 4)


@pytest.mark.parametrize("shape", [(7, 9), (31, 50), (12, 33)])
def test_a_flat_image_stays_flat_and_labels_stay_in_place(shape):
    assert (resampled(Image(np.full((12, 20), 255, np.uint8)), shape).data == 255).all()
    labels = resampled_labels(np.arange(2).repeat(10)[None].repeat(12, 0), shape)
    assert labels.shape == shape
    assert abs(labels[0].argmax() - shape[1] / 2) <= 0.5
