import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from napari_superpixel_crf._learning.svm import LazyTable, expand


@pytest.mark.parametrize("n_features", [1, 4, 7])
@pytest.mark.parametrize("n_rows", [1, 513, 40_000])
@pytest.mark.parametrize("spread", [0.1, 1, 30])
def test_each_term_equals_scikit_learns_kernel(n_rows, n_features, spread):
    rng = np.random.default_rng(0)
    rows, centres = rng.normal(0, spread, (n_rows, n_features)), rng.normal(size=(5, n_features))
    mean, transform = rng.normal(size=n_features), rng.normal(0, 0.5, (n_features, n_features))
    points = (rows - mean) @ transform
    terms = expand(rows, mean, transform, centres, np.eye(6 + n_features))
    np.testing.assert_allclose(terms[:, :5], rbf_kernel(points, centres, gamma=1), atol=1e-5)
    np.testing.assert_allclose(terms[:, 5:], np.column_stack([points, np.ones(n_rows)]), atol=1e-5 * max(spread, 1))


def test_a_lazy_table_gives_the_same_as_its_array():
    rng = np.random.default_rng(0)
    rows, model = rng.random((40_000, 3)), [rng.random(shape) for shape in (3, (3, 3), (4, 3), (8, 2))]
    lazy = LazyTable(len(rows), lambda chosen: [rows[chosen, 0], rows[chosen, 1:]])
    np.testing.assert_array_equal(expand(lazy, *model), expand(rows, *model))
