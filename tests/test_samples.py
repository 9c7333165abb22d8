import numpy as np
import pytest

from napari_superpixel_crf.samples import immunohistochemistry, synthetic_nuclei


def test_the_stained_sample_has_sparse_strokes_on_blue_nuclei():
    sample = immunohistochemistry()
    assert set(np.unique(sample.strokes)) == {0, 1, 2}
    assert np.mean(sample.strokes > 0) < 0.03
    blueness = sample.image.data[..., 2].astype(int) - sample.image.data[..., 0]
    assert np.median(blueness[sample.strokes == 2]) > 20 > 0 > np.median(blueness[sample.strokes == 1])


@pytest.mark.parametrize("shape", [(96, 128), (24, 48, 48)])
@pytest.mark.parametrize("seed", range(3))
def test_synthetic_strokes_and_pixels_follow_the_truth(shape, seed):
    sample = synthetic_nuclei(seed, shape, n_nuclei=10, radius=6)
    inside = sample.instances > 0
    assert list(np.unique(sample.instances)) == list(range(11))
    assert set(np.unique(sample.strokes[inside])) == {0, 2}
    assert set(np.unique(sample.strokes[~inside])) == {0, 1}
    assert sample.image.data[inside].mean() > sample.image.data[~inside].mean() + 100


def test_the_seed_alone_places_the_nuclei():
    first, again, dim, other = (
        synthetic_nuclei(s, (64, 64), 4, brightness=b) for s, b in [(0, 1), (0, 1), (0, 0.2), (1, 1)]
    )
    np.testing.assert_array_equal(first.image.data, again.image.data)
    np.testing.assert_array_equal(first.instances, dim.instances)
    assert dim.image.data.mean() < first.image.data.mean()
    assert (first.instances != other.instances).any()


def test_an_empty_field():
    sample = synthetic_nuclei(0, (64, 64), n_nuclei=0)
    assert not sample.instances.any() and sample.strokes.max() == 1
