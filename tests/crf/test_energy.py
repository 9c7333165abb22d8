"""The folded unary costs against the paper's graph, with its auxiliary nodes written out."""

import itertools

import numpy as np
import pytest

from napari_superpixel_crf.crf._potentials.contrast import contrast_costs
from napari_superpixel_crf.crf._potentials.detectors import Detection
from napari_superpixel_crf.crf._potentials.interest import interest_costs
from napari_superpixel_crf.crf._potentials.local import local_costs
from napari_superpixel_crf.regions._cut import minimum_cut

REGIONS, INTERESTS = 5, 3
C = 1000


def equation_4(label, clamped):
    return 0 if label == clamped else C


def equation_5(label, gamma):
    if label == 0:
        return gamma
    return 0 if gamma > 0.5 else 1 - gamma


def equation_6(label, gamma):
    if label == 1:
        return 1 - gamma
    return gamma if gamma > 0.5 else 0


class Graph:
    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.probability, self.gamma = rng.random((2, REGIONS))
        self.edges = rng.permutation(list(itertools.combinations(range(REGIONS), 2)))[:6]
        self.edge_costs = rng.random(6)
        # A region may lie in no interest region, or in several with opposite labels.
        regions, interests = np.nonzero(rng.random((REGIONS, INTERESTS)) < 0.4)
        self.theta, overlap = rng.random((2, len(regions)))
        self.found = Detection(regions, interests, overlap, rng.random(INTERESTS) < 0.5, np.zeros((len(regions), 0)))

    def smooth(self, labels):
        return sum(cost for (p, q), cost in zip(self.edges, self.edge_costs, strict=True) if labels[p] != labels[q])

    def explicit(self, labels, auxiliary):
        object_node, background_node, *interest_nodes = auxiliary
        total = self.smooth(labels) + equation_4(object_node, 1) + equation_4(background_node, 0)
        for label, probability, gamma in zip(labels, self.probability, self.gamma, strict=True):
            total += 1 - (probability if label else 1 - probability)  # Eq. 2
            total += equation_5(label, gamma) + equation_6(label, gamma)
        total += sum(map(equation_4, interest_nodes, self.found.labels))
        for p, i, theta in zip(self.found.regions, self.found.interests, self.theta, strict=True):
            total += theta * (labels[p] != interest_nodes[i])  # Eqs. 9 and 10
        return total

    def unary(self):
        interest = interest_costs(self.found, self.theta, REGIONS)
        return local_costs(self.probability) + contrast_costs(self.gamma) + interest


@pytest.mark.parametrize("seed", range(12))
def test_the_folded_energy_and_its_minimum_equal_the_explicit_graphs(seed):
    graph = Graph(seed)
    unary = graph.unary()
    energies = {}
    for labels in itertools.product((0, 1), repeat=REGIONS):
        energies[labels] = min(
            graph.explicit(labels, nodes) for nodes in itertools.product((0, 1), repeat=2 + INTERESTS)
        )
        assert unary[range(REGIONS), labels].sum() + graph.smooth(labels) == pytest.approx(energies[labels])
    cut = minimum_cut(unary[:, 0] - unary[:, 1], graph.edges, graph.edge_costs)
    assert tuple(cut) == min(energies, key=energies.get)


def test_contrast_costs_by_hand():
    costs = contrast_costs(np.array([0, 0.2, 0.5, 0.8, 1]))
    np.testing.assert_allclose(costs, [[0, 2], [0.2, 1.6], [0.5, 1], [1.6, 0.2], [2, 0]])


def test_no_interest_regions_cost_nothing():
    none = np.zeros(0, int)
    found = Detection(none, none, np.zeros(0), np.zeros(0, bool), np.zeros((0, 0)))
    np.testing.assert_array_equal(interest_costs(found, np.zeros(0), 3), np.zeros((3, 2)))
