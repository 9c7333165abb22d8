import numpy as np
import pytest

from napari_superpixel_crf.slides._tiles import cut_tiles


@pytest.mark.parametrize("seed", range(20))
def test_cores_cover_any_shape_once_from_aligned_origins(seed):
    rng = np.random.default_rng(seed)
    shape, steps = rng.integers(1, 120, 2 + seed % 2), rng.integers(1, 5, 2 + seed % 2)
    cover = np.zeros(shape, int)
    for tile in cut_tiles(shape, steps, 4 * steps, rng.integers(1, 5000)):
        cover[tile.core] += 1
        assert cover[tile.core].size
        assert not any(span.start % step for span, step in zip(tile.box, steps, strict=True))
    assert (cover == 1).all()
