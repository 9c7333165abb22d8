import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from napari_superpixel_crf.spcm.clustering import Centroids


def test_clusters_are_as_tight_as_scikit_learns_and_rows_take_the_nearest():
    features = (np.random.default_rng(0).gamma(2, size=(9000, 6)) * [1, 100, 0.01, 1, 1, 1]).astype(np.float32)
    centroids = Centroids.fit(features, 12)
    scaled = features / features.std(axis=0, dtype=float)
    squares = cdist(scaled, centroids.centres, "sqeuclidean")
    np.testing.assert_allclose(squares[np.arange(9000), centroids.assign(features)], squares.min(axis=1), rtol=1e-4)
    assert squares.min(axis=1).sum() < 1.04 * KMeans(12, random_state=0).fit(scaled).inertia_
    assert (np.diff(centroids.centres[:, 0]) >= 0).all()


def test_identical_rows_share_one_class():
    features = np.ones((20, 6), np.float32)
    assert set(Centroids.fit(features, 4).assign(features)) == {0}
