import numpy as np

from napari_superpixel_crf.io.lazy import LazyImage
from napari_superpixel_crf.slides._survey import survey_sample


def test_the_mosaic_is_repeatable_and_favours_content():
    rng = np.random.default_rng(0)
    pixels = rng.integers(240, 244, (2048, 2048), np.uint8)
    pixels[256:1024, 512:1280] = rng.integers(0, 200, (768, 768))
    first, second = (survey_sample(LazyImage([pixels[..., None]]), 9 * 256**2).data for _ in range(2))
    assert (first == second).all()
    assert 0.45 < (first < 200).mean() < 1  # the slide has 0.14
