import numpy as np
import pytest

from napari_superpixel_crf.crf._potentials.smooth import smooth_costs
from napari_superpixel_crf.regions._graph import RegionGraph

LABELS = np.array([[[0, 0, 1], [0, 0, 1], [2, 2, 2]]])


def by_edge(appearance, by_border):
    graph = RegionGraph(LABELS)
    costs = smooth_costs(graph, np.array(appearance, np.float32), by_border)
    return dict(zip(map(tuple, graph.edges.tolist()), costs, strict=True))


def test_equation_3_by_hand():
    # The squared distances are 1, 9 and 4, so beta is 14 / 3.
    expected = {(0, 1): np.exp(-3 / 28), (0, 2): np.exp(-27 / 28), (1, 2): np.exp(-12 / 28)}
    assert by_edge([[0], [1], [3]], by_border=False) == pytest.approx(expected, rel=1e-5)


def test_equal_regions_cost_one_or_their_share_of_the_borders():
    assert by_edge([[7]] * 3, by_border=False) == {(0, 1): 1, (0, 2): 1, (1, 2): 1}
    # The borders are 2, 2 and 1 long, and the perimeters 4, 3 and 3.
    assert by_edge([[7]] * 3, by_border=True) == pytest.approx({(0, 1): 4 / 7, (0, 2): 4 / 7, (1, 2): 2 / 6})


@pytest.mark.parametrize("by_border", [False, True])
def test_the_units_of_each_feature_do_not_count(by_border):
    features = np.random.default_rng(0).random((3, 3))
    assert by_edge(features * [1e3, -1, 0.01] + [5, 2, 0], by_border) == pytest.approx(
        by_edge(features, by_border), 1e-4
    )


def test_one_region_has_no_edges():
    assert smooth_costs(RegionGraph(np.zeros((1, 2, 2), int)), np.ones((1, 2), np.float32), True).shape == (0,)
