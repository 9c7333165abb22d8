"""The expert for stained blobs: objects that differ in level or colour from a smooth background.

People paint the middle of objects and the open background, and then whatever came out wrong. None of that shows a rim,
so a stroke on a faint object would turn every halo into object, and one on debris would eat into every bright object.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ..._learning.svm import CalibratedSVM, LazyTable, Rows, Table
from ..._parallel import thread_map, together
from ...image import Array, Box
from .._prepared import Level, Scene
from .._strokes import PaintedRegions
from .._training import Training
from .expert import SUREST, Look, Opinion, Trial, held_out_odds, without
from .stain_background import thin
from .stain_exposure import Stain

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


_SAMPLES = 400
_EVEN_STEPS = 1.32471796 ** -np.array([1, 2])  # the plastic number, whose multiples fill a square with no clumps
_COVER = 1 / 6  # half the weight of a painted region
_OUTSIDE, _INSIDE = 0.3, 0.7  # of the way from the class below to the painted object
_SAME_COLOUR = 0.4  # of the painted object's contrast
_BELOW = 0.8  # of the painted object's height


def with_surroundings(
    views: list[View], painted: list[PaintedRegions], object_class: int, widths: list[float]
) -> list[PaintedRegions]:
    """Add regions within one width of the painted objects of 2D images, where they are clearly outside or inside."""
    classes = np.concatenate([part.classes for part in painted])
    heights = np.concatenate([view.height[part.regions] for view, part in zip(views, painted, strict=True)])
    others = np.setdiff1d(classes, [object_class])
    usual = np.array([np.median(heights[classes == value]) for value in others])
    widened = []
    for view, part, width in zip(views, painted, widths, strict=True):
        own = part.regions[part.classes == object_class]
        count = -(-_SAMPLES * len(own) // int((classes == object_class).sum()))
        picks = np.arange(count) * len(own) // max(count, 1)
        sources, pixels = own[picks], part.sources[part.classes == object_class][picks]
        found = _nearby(view, sources, width)
        colours, height = view.near(sources), view.height[found]
        # A very bright object must not make its ordinary neighbours pass for background.
        top = np.minimum(colours.dot(view.axis), 1)
        base = np.where(usual < _BELOW * top[:, np.newaxis], usual, 0).max(axis=1, initial=0)
        is_free = ~np.isin(found, part.regions) & (top > 0)
        outside = is_free & (height < base + _OUTSIDE * (top - base))
        nearest = others[np.abs(height[:, np.newaxis] - usual).argmin(axis=1)]
        for value in others:
            chosen = outside & (nearest == value)
            part = part.plus(found[chosen], value, _COVER, pixels[chosen])
        if len(others) == 1:  # a further class, such as cytoplasm, may come as close to the object's colour as this
            gaps, contrasts = np.linalg.norm([view.colours[found] - colours, colours], axis=2)
            inside = is_free & (height > base + _INSIDE * (top - base)) & (gaps < _SAME_COLOUR * contrasts)
            part = part.plus(found[inside], object_class, _COVER, pixels[inside])
        widened.append(part)
    return widened


def _nearby(view: View, sources: Array, reach: float) -> Array:
    """For each source, the region at some direction and distance from it. Successive ones spread evenly."""
    graph = view.level.graph
    angles, distances = np.outer(_EVEN_STEPS, np.arange(len(sources))) % 1 * [[2 * np.pi], [reach]]
    moves = np.column_stack([0 * angles, np.sin(angles), np.cos(angles)]) * distances[:, np.newaxis] / view.level.voxel
    places = np.rint(graph.centroids[sources] + moves).astype(int).T
    return graph.labels.take(np.ravel_multi_index(tuple(places), graph.labels.shape, mode="clip"))


_ODDS, _ODDS_WITH_RIMS = 4.0, 3.0  # against objects, for strokes
_GAP = 0.6  # steps
_REGIONS_ACROSS = 7.0
# Where the strokes differ in its stain, it needs the fewest of them. Where not, it has learned accidents.
_SIMPLICITY, _DOUBT, _CLEAR = 2.1, 15.0, 0.85
_SCAN_COHESION = 8.0  # a lesion is one smooth mass, however patchy its uptake


@dataclass(frozen=True)
class StainExpert:
    """`stained` is the column of the class whose stain it follows."""

    stain: Stain
    svm: CalibratedSVM
    stained: int
    kind: Literal["stain"] = "stain"

    @classmethod
    def fit(cls, training: Training) -> tuple["StainExpert", Trial]:
        painting, painted = training.painting, training.painted
        levels, value = [scene.level for scene in training.scenes], painting.object_classes[0]
        first = training.scenes[0].image.image
        stain, _ = together(
            lambda: Stain.fit(levels, painted, value, first.units), lambda: [mean_colours(level) for level in levels]
        )
        views, calibrated = [stain_view(level, stain) for level in levels], any(first.units)
        odds = 1.0 if calibrated else _ODDS
        if first.ndim == 2 and not calibrated and not painting.is_dense:
            # In a volume, the heights beside a stroke say too little: they change with the depth.
            odds = _ODDS_WITH_RIMS
            widths = [_REGIONS_ACROSS * scene.level.size for scene in training.scenes]
            painted = with_surroundings(views, painted, value, widths)
        # A scan holds so few lesion voxels that their true share would erase them.
        choose = partial(training.examples, odds=odds, as_common=not calibrated)
        examples, tables = choose(painted), [view.features for view in views]
        svm, by_fold = examples.fit_svm(tables, painting.classes)
        expert = cls(stain, svm, int(np.searchsorted(painting.classes, value)))
        opinions = [expert._opinion(view) for view in views]
        held_out = held_out_odds(training, by_fold, tables)
        held_out[:, expert.stained] -= training.at_samples([view.handicap for view in views])
        samples = training.samples
        order = _separation(
            training.at_samples([view.height for view in views]), samples.classes == value, samples.weights
        )
        prior = _SIMPLICITY - _DOUBT * max(_CLEAR - order, 0)
        return expert, Trial(
            opinions,
            held_out,
            lambda dropped: examples if dropped is None else choose(without(painted, dropped)),
            prior,
        )

    def check(self, n_channels: int, n_classes: int) -> None:
        self.stain.check(n_channels)
        if self.svm.weights.shape[1] != n_classes or self.stained not in range(n_classes):
            raise ValueError("The SVM does not fit the classes.")

    def opinion(self, scene: Scene) -> Opinion:
        return self._opinion(stain_view(scene.level, self.stain))

    def _opinion(self, view: View) -> Opinion:
        odds = self.svm.log_odds(view.features).clip(-SUREST, SUREST)
        handicap = np.zeros_like(odds)
        handicap[:, self.stained] = view.handicap

        def relief() -> Array:
            return np.clip((view.near(slice(None)).dot(view.axis) + view.height) / 2, 0.05, 1) ** 0.4

        def gaps(box: Box) -> Array:
            weights = view.gain * view.axis
            return np.tensordot(weights, view.level.planes[(slice(None), *box)], 1) < view.ground @ weights + _GAP

        cohesion = _SCAN_COHESION if view.is_calibrated else 1.0
        look = Look(view.appearance, view.gain, relief, cohesion, None if view.ground is None else gaps)
        return Opinion(odds - handicap, compare=partial(relative_features, view), handicap=handicap, look=look)


def _separation(heights: Array, is_object: Array, weights: Array) -> float:
    """The chance that a painted object pixel lies higher than another painted pixel: the area under the ROC curve."""
    order = np.argsort(heights, kind="stable")
    objects, others = (weights * is_object)[order], (weights * ~is_object)[order]
    return float(objects @ np.cumsum(others) / (objects.sum() * others.sum()))
