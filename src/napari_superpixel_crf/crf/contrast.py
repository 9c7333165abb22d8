"""The contrast potential: how a region compares with the objects and the background of its own image."""

import numpy as np

from ..image import Array
from ..learning.tables import LazyTable, Rows, Table, columns
from ..threads import together
from .direction import thin
from .features import CLOSE, View, compress
from .scan import LEAST_HU
from .thorax import AIR

_LEAST_MEAN = 1e-3
_LEAST_STEP = 0.4  # of the image's; a smaller local step is texture
_SURROUNDINGS = 2.5  # superpixel sizes
_SCAN_SURROUNDINGS = 4.0
_SAMPLE = 5000
_LEAST_UPTAKE = 2.0  # of the mediastinum's


def contrast_costs(gamma: Array) -> Array:
    """Eqs. 5 and 6, added up, as the (n, 2) cost of background and of object. Eq. 4 clamps the auxiliary nodes."""
    likely, rest = gamma > 0.5, 1 - gamma
    return columns([gamma + gamma * likely, rest + rest * ~likely])


def ratio_features(view: View, chances: Array, column: int, active: Array) -> Table:
    """g_p = {f_p, f_p / f_o, f_p / f_b}, with the means taken over the local potential's labelling."""
    probability = chances[:, column]

    def means() -> tuple[Array, Array]:
        likely = probability > 0.5
        return _mean(view, likely & active, probability), _mean(view, ~likely & active, 1 - probability)

    return _ratios(view, *view.level.whole.value(("means", column), means))


def lesion_features(view: View, chances: Array, column: int, active: Array) -> Table:
    """g_p of section 4.1: f_o is the volume's mean lesion, and f_b the largest component of the mediastinum."""
    probability = chances[:, column]

    def means() -> tuple[Array, Array]:
        likely, is_tissue = probability > 0.5, view.appearance[:, 0] > 1 - AIR / LEAST_HU
        background = _mean(view, _largest_component(view, active & is_tissue & ~likely), 1 - probability)
        lesions = _mean(view, active & likely, probability)
        # In a scan with no lesion, the warmest tissue must not become one by comparison with itself.
        lesions[1] = max(lesions[1], _LEAST_UPTAKE * background[1])
        return lesions, background

    return _ratios(view, *view.level.whole.value(("means", column), means))


def _ratios(view: View, objects: Array, background: Array) -> Array:
    return np.hstack([view.appearance, view.appearance / objects, view.appearance / background])


def _mean(view: View, chosen: Array, doubt: Array) -> Array:
    """The mean appearance of the chosen regions. If there are none, each region counts for its `doubt`."""
    weights = view.level.graph.areas * chosen + 1e-9 * doubt + 1e-30
    return np.maximum(weights @ view.appearance / weights.sum(), _LEAST_MEAN).astype(np.float32)


def _largest_component(view: View, chosen: Array) -> Array:
    from scipy.sparse import coo_array, csgraph

    graph = view.level.graph
    first, second = graph.edges[chosen[graph.ends[0]] & chosen[graph.ends[1]]].T
    links = coo_array((np.ones(len(first), bool), (first, second)), (graph.n, graph.n))
    pieces = csgraph.connected_components(links, directed=False)[1]
    return chosen & (pieces == np.bincount(pieces, graph.areas * chosen).argmax())


def relative_features(view: View, chances: Array, column: int, active: Array) -> Table:
    """Where a region lies between the objects and what they border on, in the whole image and in its surroundings.

    Differences take the place of the paper's ratios, so that a change of black level does no harm.
    """
    own, rival = view.level.whole.value(("means", column), lambda: _class_colours(view, chances, column))
    top, bottom = float(own @ view.axis), float(rival @ view.axis)
    gap = np.float32(max(abs(top - bottom), 0.25))
    distance = np.float32(max(float(np.linalg.norm(own - rival)), float(gap)))
    height = view.height[:, np.newaxis]
    around = view.level.around(_SCAN_SURROUNDINGS if view.cohesion > 1 else _SURROUNDINGS)

    inside = chances[:, column] > 0.5
    if chances.shape[1] > 2 and top > bottom:
        inside &= view.height > (top + bottom) / 2
    # In a plane the brighter parts count for more, so that a halo does not pull down the level of the object inside it.
    weights = inside * np.maximum(view.height, 0.1) ** (3 - len(view.level.shape))
    high, low, shape = together(
        lambda: around.weighted_mean(height, weights, 1.0, 0.05),
        lambda: around.weighted_mean(height, ~inside, 0.0, 0.02),
        lambda: view.level.around(CLOSE).derivatives(compress((view.height - np.float32(bottom)) / gap)),
    )

    def features(rows: Rows) -> list[Array]:
        near, floor = view.near(rows), low[rows]
        step = np.maximum(high[rows] - floor, _LEAST_STEP)
        return [
            compress((view.colours[rows] - own) * (4 / distance)),  # finest near the objects' own colour
            compress((near - own) * (4 / distance)),
            2 * compress((height[rows] - floor) / step),
            compress((near.dot(view.axis)[:, np.newaxis] - floor) / step),
            shape[rows],
            view.tissue[rows],
        ]

    return LazyTable(len(height), features)


def _class_colours(view: View, chances: Array, column: int) -> tuple[Array, Array]:
    """f_o and f_b: this image's mean colour of the objects, and of the class nearest to them.

    The local SVM's classes only start a k-means on the heights, because that SVM knows other images' colours.
    """
    rows = thin(np.flatnonzero((view.height < 2.5) & (view.height > view.floor)), _SAMPLE)  # neither debris nor glass
    rows = rows[np.argsort(view.height[rows])]  # a search among the centres is quickest in order
    heights, count = view.height[rows].astype(float), chances.shape[1]
    usual = np.where(np.arange(count) == column, 1, 0.3)

    def cluster(classes: Array) -> tuple[float, Array, Array]:
        for _ in range(6):
            centres = (np.bincount(classes, heights, count) + 1e-3 * usual) / (
                np.bincount(classes, minlength=count) + 1e-3
            )
            order = np.argsort(centres)
            classes = order[np.searchsorted((centres[order][1:] + centres[order][:-1]) / 2, heights)]
        return float(((heights - centres[classes]) ** 2).sum()), centres, classes

    _, centres, classes = best = cluster(chances[rows].argmax(axis=1))
    order = np.argsort(centres)
    if count > 2 and order[-1] == column and column in classes:
        # The objects may have swallowed the class below them, as nuclei do a dark cytoplasm: try with it set free.
        lower = np.where(classes == order[-2], order[-3], classes)
        lower[(classes == column) & (heights <= np.quantile(heights[classes == column], 0.6))] = order[-2]
        _, centres, classes = min(best, cluster(lower), key=lambda answer: answer[0])
    nearest = np.where(np.arange(count) == column, np.inf, np.abs(centres - centres[column])).argmin()
    own, rival = (view.colours[rows[classes == value]] for value in (column, nearest))
    own = (own.sum(axis=0) + 0.01 * view.axis) / (len(own) + 0.01)
    if centres[column] >= centres.max():  # faint texture must not pass for objects by being the strongest thing there
        own = own + max(0.8 - float(own @ view.axis), 0) * view.axis
    return own.astype(np.float32), rival.sum(axis=0) / np.float32(max(len(rival), 1))


CONTRAST_FEATURES = {"multiscale": relative_features, "colour": ratio_features, "pet-ct": lesion_features}
