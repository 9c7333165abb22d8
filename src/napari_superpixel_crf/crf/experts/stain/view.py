"""The stain expert's features: colours relative to the image's own background, and to its own objects."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ....image import Array
from ....learning.tables import LazyTable, Rows, Table
from ....threads import thread_map, together
from ...prepared import Level
from .direction import thin
from .exposure import Stain

NEAR, CLOSE, FAR = 0.64, 0.85, 1.7  # reaches in superpixel sizes, from the adjacent regions to a quarter of an object
_GLASS = -0.6  # steps
_WIDE = 4.0
_ODD_HUE = 15.0  # log odds against a region that is twice as far off the objects' hue as they ever are
_LEAST_STEP = 0.4  # of the image's; a smaller local step is texture
_SURROUNDINGS = 2.5  # superpixel sizes
_SCAN_SURROUNDINGS = 4.0
_SAMPLE = 5000


@dataclass(frozen=True)
class View:
    """A level as one stain reads it.

    `features` feed the local SVM. `colours` are free of exposure, as are `appearance`, their compressed form, and the
    mean colours `near` by; `gain` is what a plane's unit is worth there, and `height` is their position along `axis`
    from background (0) to object (1). `handicap` is subtracted from the log odds of the stained class, because an
    SVM's guess about a colour that nobody painted means nothing. `tissue` holds the ranks of calibrated channels that
    have no part in `height`, such as the CT beside a PET. Below the height `floor` lies bare glass. `ground` is the
    background's colour in a crowded image.
    """

    level: Level
    features: Table
    appearance: Array
    colours: Array
    near: Callable[[Rows], Array]
    gain: Array
    axis: Array
    height: Array
    handicap: Array
    tissue: Array
    is_calibrated: bool
    floor: float
    ground: Array | None


def stain_view(level: Level, stain: Stain) -> View:
    """Colour, context and curvature relative to the image's own background and step, or ranks where calibrated."""
    exposure, context = together(lambda: stain.exposure(level), lambda: mean_colours(level))
    axis, calibration = stain.direction.axis, stain.calibration
    height, is_relative = exposure.colours.dot(axis), len(calibration.channels) < len(level.planes)
    ranks = [calibration.ranks(level, colours) for colours in (level.colours, *context)]
    ranks += [level.around(_WIDE).mean(ranks[0])] if ranks[0].size else []
    soft, shape = together(
        lambda: compress(exposure.colours),
        lambda: level.around(CLOSE).derivatives(compress(height)) if is_relative else None,
    )

    def near(rows: Rows, reach: int = 0) -> Array:
        return (context[reach][rows] - exposure.background[rows]) * exposure.gain

    def features(rows: Rows) -> list[Array]:
        relative = [soft[rows], compress(near(rows)), compress(near(rows, 1)), shape[rows]] if is_relative else []
        return [part[rows] for part in ranks] + relative

    # The leading channel enters the contrast potential relative to the image, and the others as they are.
    others = stain.direction.damping[calibration.channels] == 0
    return View(
        level,
        LazyTable(len(height), features),
        soft,
        exposure.colours,
        near,
        exposure.gain,
        axis,
        height,
        _ODD_HUE * exposure.oddness,
        np.hstack([part[:, others] for part in ranks[:2]]),
        bool(ranks[0].size),
        _GLASS if stain.direction.in_tissue else -np.inf,
        exposure.background[0] if exposure.is_crowded else None,
    )


def mean_colours(level: Level) -> list[Array]:
    """Near and far around each region. They need no strokes."""
    return level.remember("context", lambda: thread_map(level.mean_around, (NEAR, FAR)))


def compress(values: Array) -> Array:
    """Linear up to about one step and logarithmic beyond, so that outliers stay in reach of the kernel."""
    return np.arcsinh(values)


def relative_features(view: View, chances: Array, column: int, active: Array) -> Table:
    """Where a region lies between the objects and what they border on, in the whole image and in its surroundings.

    Differences take the place of the paper's ratios, so that a change of black level does no harm.
    """
    own, rival = view.level.whole.value(("means", column), lambda: _class_colours(view, chances, column))
    top, bottom = float(own @ view.axis), float(rival @ view.axis)
    gap = np.float32(max(abs(top - bottom), 0.25))
    distance = np.float32(max(float(np.linalg.norm(own - rival)), float(gap)))
    height = view.height[:, np.newaxis]
    around = view.level.around(_SCAN_SURROUNDINGS if view.is_calibrated else _SURROUNDINGS)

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
