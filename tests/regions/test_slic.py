import numpy as np
import pytest
from scipy import ndimage
from skimage import measure, segmentation

from napari_superpixel_crf import Image, InputError, slic
from napari_superpixel_crf.regions._slic import _Grid, slic_planes


def blobs(shape, seed=0):
    rng = np.random.default_rng(seed)
    truth = ndimage.gaussian_filter(rng.normal(size=shape), 4) > 0
    return truth, truth + rng.normal(0, 0.15, shape)


def best_accuracy(regions, truth):
    inside, areas = np.bincount(regions.ravel(), truth.ravel()), np.bincount(regions.ravel())
    return np.maximum(inside, areas - inside).sum() / truth.size


def k_means_by_brute_force(planes, step, compactness, iterations):
    """Every pixel against every centre, with those beyond one step of their cell's middle ruled out."""
    step, shape = np.array(step), np.array(planes.shape[1:])
    places = np.indices(shape).reshape(3, -1).T
    corners = np.indices(-(-shape // step)).reshape(3, -1).T * step
    points = np.hstack([places * compactness / step, planes.reshape(len(planes), -1).T])
    middles = [corners + step // 2 + (0, 0, way * (step[2] // 4)) for way in (-1, 0, 1)]
    seeds = np.median([planes[:, *np.minimum(middle, shape - 1).T].T for middle in middles], axis=0)
    centres = np.hstack([(corners + (step - 1) / 2) * compactness / step, seeds])
    offsets = places[:, None] - corners + step // 2
    allowed = ((offsets >= 0) & (offsets < np.where(step > 1, 2 * step, 1))).all(axis=2)
    for _ in range(iterations + 1):
        nearest = np.where(allowed, ((points[:, None] - centres) ** 2).sum(axis=2), np.inf).argmin(axis=1)
        for centre in np.unique(nearest):
            centres[centre] = points[nearest == centre].mean(axis=0)
    return nearest


@pytest.mark.parametrize(
    ("shape", "step"), [((1, 1, 41, 38), (1, 2, 2)), ((3, 2, 22, 27), (1, 5, 4)), ((4, 7, 10, 11), (2, 3, 3))]
)
def test_clusters_equal_brute_force(shape, step):
    planes = np.random.default_rng(0).random(shape, np.float32)
    grid = _Grid(planes, step, 0.4)
    for iteration in range(3):
        grid.move_centres(iteration)
    found = np.unique(grid.clusters().ravel(), return_inverse=True)[1]
    expected = np.unique(k_means_by_brute_force(planes, step, 0.4, 3), return_inverse=True)[1]
    assert (found == expected).mean() > 0.995  # float32 may settle a near tie the other way


@pytest.mark.parametrize("shape", [(150, 170), (30, 50, 60)])
def test_borders_are_followed_as_well_as_by_scikit_image(shape):
    truth, pixels = blobs(shape)
    ours = slic(Image(pixels), size=10)
    theirs = segmentation.slic(pixels, ours.max() + 1, 0.3, channel_axis=None)
    assert ours.max() + 1 == pytest.approx(truth.size / 10 ** len(shape), rel=0.2)
    assert best_accuracy(ours, truth) >= best_accuracy(theirs, truth)


@pytest.mark.parametrize("seed", range(40))
def test_any_grid_gives_connected_regions_of_bounded_size(seed):
    rng = np.random.default_rng(seed)
    shape, step = rng.integers(1, [6, 40, 40]), tuple(rng.integers(1, [4, 13, 13]))
    regions = slic_planes(rng.random((rng.integers(1, 6), *shape)), step, rng.choice([0, 0.3, 1e30]))
    assert measure.label(regions + 1, connectivity=1).max() == len(np.unique(regions)) == regions.max() + 1
    extents = np.array([[side.stop - side.start for side in box] for box in ndimage.find_objects(regions + 1)])
    assert (extents <= 4 * max(step)).all()  # stray pixels are adopted along any axis
    assert step[0] > 1 or (extents[:, 0] == 1).all()


def test_a_constant_volume_gives_the_grid_that_its_spacing_asks_for():
    regions = slic(Image(np.ones((6, 15, 27)), spacing=(3, 1.8, 1)), size=9)
    np.testing.assert_array_equal(regions, np.kron(np.arange(18).reshape(2, 3, 3), np.ones((3, 5, 9))))


def test_a_crop_on_the_grid_has_the_same_regions_away_from_its_edge():
    planes = blobs((1, 1, 420, 420))[1]
    whole, crop = (
        slic_planes(planes, (1, 6, 6), 0.3)[0, 180:, 180:],
        slic_planes(planes[..., 120:, 120:], (1, 6, 6), 0.3),
    )
    np.testing.assert_array_equal(*(segmentation.find_boundaries(r) for r in (whole, crop[0, 60:, 60:])))


@pytest.mark.parametrize("settings", [{"size": 0}, {"size": np.nan}, {"size": np.inf}, {"regularization": -1}])
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        slic(np.zeros((4, 4)), **settings)
