import numpy as np
import pytest
from scipy.spatial.distance import cdist

from napari_superpixel_crf.regions._graph import RegionGraph
from napari_superpixel_crf.regions._neighbourhood import Neighbourhood

ISOTROPIC = (1.0, 1.0, 1.0)
GRIDS = [((1, 60, 70), ISOTROPIC), ((1, 40, 70), (1.0, 2.0, 1.0)), ((10, 24, 28), (3.0, 1.0, 1.0))]


def boxes(shape, voxel=ISOTROPIC):
    """Regions of unequal size."""
    rng = np.random.default_rng(0)
    steps = [np.cumsum(np.r_[0, rng.random(length - 1) < 0.45]) for length in shape]
    return RegionGraph(np.ravel_multi_index(np.ix_(*steps), [step[-1] + 1 for step in steps]), voxel)


def waves(graph, voxel, sigma):
    return np.sin(graph.centroids * voxel / (2 * sigma) + 1).astype(np.float32)


def brute_force(graph, voxel, sigma, values, chosen=1):
    points = graph.centroids * voxel
    weights = np.exp(-cdist(points, points, "sqeuclidean") / (2 * sigma**2)) * graph.areas * chosen
    return weights @ values / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("sigma", [2, 4, 9])
@pytest.mark.parametrize(("shape", "voxel"), GRIDS)
def test_the_mean_is_near_a_gaussian_mean(shape, voxel, sigma):
    graph = boxes(shape, voxel)
    values = waves(graph, voxel, sigma)
    expected = brute_force(graph, voxel, sigma, values)
    error = np.abs(Neighbourhood(graph, sigma, voxel).mean(values) - expected)
    assert error.mean() < 0.02
    assert error.max() < 0.1


def test_the_reach_is_sigma():
    graph = RegionGraph(np.arange(200).reshape(1, 1, -1))
    offsets = np.arange(200) - 100
    response = Neighbourhood(graph, 8, ISOTROPIC).mean(np.float32(np.abs(offsets) <= 4)[:, None])[:, 0]
    assert np.sqrt(np.average(offsets**2, weights=response) - np.var(np.arange(9))) == pytest.approx(8, rel=0.05)


@pytest.mark.parametrize("sigma", [0.5, 3, 500])
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 9), (1, 9, 1), (4, 9, 11)])
def test_a_constant_stays_constant(shape, sigma):
    graph = boxes(shape)
    around, values = Neighbourhood(graph, sigma, ISOTROPIC), np.full((graph.n, 2), 3, np.float32)
    np.testing.assert_allclose(around.mean(values), 3, rtol=1e-5)
    np.testing.assert_allclose(around.derivatives(values[:, 0]), 0, atol=1e-4)


def test_a_constant_has_no_slope_across_thick_slices():
    voxel = (6.0, 1.0, 1.0)
    graph = RegionGraph(np.arange(4 * 8 * 8).reshape(4, 8, 8).repeat(3, axis=1).repeat(3, axis=2), voxel)
    found = Neighbourhood(graph, 3, voxel).derivatives(np.ones(graph.n, np.float32))
    np.testing.assert_allclose(found, 0, atol=1e-4)


def test_the_weighted_mean_counts_only_the_chosen_regions():
    graph = boxes((1, 60, 70))
    around, values = Neighbourhood(graph, 5, ISOTROPIC), waves(graph, ISOTROPIC, 5)
    chosen = np.random.default_rng(1).random(graph.n) < 0.5
    values[~chosen] = 100
    found = around.weighted_mean(values, chosen, np.float32(0), 1e-6)
    assert np.abs(found - brute_force(graph, ISOTROPIC, 5, values, chosen)).mean() < 0.02
    np.testing.assert_allclose(around.weighted_mean(values, np.zeros(graph.n), np.float32(7), 0.01), 7, rtol=1e-5)


@pytest.mark.parametrize(
    ("surface", "expected"),
    [
        (lambda y, x: 3 * y + 4 * x, (5, 0, 0)),
        (lambda y, x: y**2 + x**2, (0, 4, 0)),
        (lambda y, x: x**2, (0, 2, np.sqrt(2))),
        (lambda y, x: y * x, (0, 0, np.sqrt(2))),
    ],
    ids=["ramp", "bowl", "valley", "saddle"],
)
def test_derivatives_by_hand(surface, expected):
    graph = RegionGraph(np.arange(65 * 65).reshape(1, 65, 65))
    values = surface(*((graph.centroids[:, 1:] - 32) / 4).T)
    found = Neighbourhood(graph, 4, ISOTROPIC).derivatives(values)[graph.n // 2]
    np.testing.assert_allclose(found, expected, atol=0.01)
