import itertools

import numpy as np
import pytest

from napari_superpixel_crf.regions._cut import best_classes, minimum_cut


def random_edges(rng, n):
    pairs = np.array(list(itertools.combinations(range(n), 2)), np.int32).reshape(-1, 2)
    return pairs[rng.random(len(pairs)) < rng.uniform(0.1, 1)]


def energy(labels, margin, edges, costs):
    return (labels[..., edges[:, 0]] != labels[..., edges[:, 1]]) @ costs - labels @ margin


def every_labelling(n):
    return np.array(list(itertools.product((False, True), repeat=n)))


@pytest.mark.parametrize("strength", [0, 0.1, 0.5, 5])  # from every region decided alone to none
@pytest.mark.parametrize("n", [1, 2, 5, 10])
def test_the_cut_equals_brute_force(n, strength):
    rng, labellings = np.random.default_rng(n), every_labelling(n)
    for _ in range(25):
        edges = random_edges(rng, n)
        problem = rng.normal(size=n), edges, strength * rng.random(len(edges))
        np.testing.assert_array_equal(minimum_cut(*problem), labellings[energy(labellings, *problem).argmin()])


def test_ties_go_to_the_background():
    rng, labellings = np.random.default_rng(0), every_labelling(7)
    for _ in range(200):
        edges = random_edges(rng, 7)
        problem = rng.integers(-3, 4, 7).astype(float), edges, rng.integers(0, 3, len(edges)).astype(float)
        energies = energy(labellings, *problem)
        np.testing.assert_array_equal(minimum_cut(*problem), labellings[energies == energies.min()].all(axis=0))


def test_clamped_regions_do_not_cost_the_others_their_precision():
    rng, labellings = np.random.default_rng(0), every_labelling(9)
    for _ in range(50):
        edges, margin = random_edges(rng, 9), rng.normal(0, 0.01, 9)
        margin[:2] = 1e6, -1e6
        problem = margin, edges, rng.uniform(0, 0.01, len(edges)).astype(np.float32)
        np.testing.assert_array_equal(minimum_cut(*problem), labellings[energy(labellings, *problem).argmin()])


def test_the_arguments_are_left_alone():
    margin, costs = np.array([5.0, -0.5, -0.2]), np.ones(2)
    assert minimum_cut(margin, np.array([[0, 1], [1, 2]]), costs).all()
    assert (margin.tolist(), costs.tolist()) == ([5.0, -0.5, -0.2], [1, 1])


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("seed", range(10))
def test_several_classes_come_near_the_brute_force_minimum(n_classes, seed):
    rng = np.random.default_rng(seed)
    costs = rng.random((n_classes, 6))
    edges = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)])
    weights = 0.4 * rng.random(len(edges))

    def energy(classes):
        return costs[classes, range(6)].sum() + weights @ np.not_equal(*classes[edges.T])

    least = min(map(energy, np.indices([n_classes] * 6).reshape(6, -1).T))
    found = energy(best_classes(costs, edges, weights))
    assert found <= min(least * (1 if n_classes == 2 else 1.15), energy(costs.argmin(axis=0))) + 1e-6
