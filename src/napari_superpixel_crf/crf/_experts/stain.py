"""The expert for stained blobs: objects that differ in level or colour from a smooth background.

People paint the middle of objects and the open background, and then whatever came out wrong. None of that shows a rim,
so a stroke on a faint object would turn every halo into object, and one on debris would eat into every bright object.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ..._learning.svm import CalibratedSVM, LazyTable, Rows, Table
from ..._parallel import thread_map, together
from ...image import Array, Box
from .._prepared import ScaledImage, Superpixels
from .._strokes import PaintedRegions
from .._training import Training
from .expert import SUREST, Appearance, CrossValidation, Expert, Prediction, held_out_odds
from .stain_background import thin
from .stain_exposure import Stain

# Reaches in superpixel sizes, from the adjacent regions to a quarter of an object:
_NEAR = 0.64
_CLOSE = 0.85
_FAR = 1.7
_GLASS = -0.6  # steps
_WIDE = 4.0
_ODD_HUE = 15.0  # log odds against a region that is twice as far off the objects' hue as they ever are
_LEAST_STEP = 0.4  # of the image's; a smaller local step is texture
_SURROUNDINGS = 2.5  # superpixel sizes
_SCAN_SURROUNDINGS = 4.0
_CLUSTERED_REGIONS = 5000

# The regions that are added around the painted objects:
_RIM_REGIONS = 400
_EVEN_STEPS = 1.32471796 ** -np.array([1, 2])  # the plastic number, whose multiples fill a square with no clumps
_RIM_COVER = 1 / 6  # half the weight of a painted region
_OUTSIDE, _INSIDE = 0.3, 0.7  # of the way from the class below to the painted object
_SAME_COLOUR = 0.4  # of the painted object's contrast
_BELOW = 0.8  # of the painted object's height

_ODDS_WITH_RIMS = 3.0  # against objects, for strokes
_GAP = 0.6  # steps
_REGIONS_ACROSS = 7.0
# Where the strokes differ in its stain, it needs the fewest of them. Where not, it has learned accidents.
_SIMPLICITY = 2.1
_OVERLAP_PENALTY = 15.0
_CLEAR = 0.85
_SCAN_COHESION = 8.0  # a lesion is one smooth mass, however patchy its uptake


@dataclass(frozen=True)
class StainExpert(Expert):
    """`stained` is the column of the class whose stain it follows."""

    gives_appearance = True
    compares = True

    stain: Annotated[Stain, Field(alias="stain")]
    svm: Annotated[CalibratedSVM, Field(alias="svm")]
    stained: Annotated[int, Field(alias="stained")]
    kind: Annotated[Literal["stain"], Field(alias="kind")] = "stain"

    @classmethod
    def fit(cls, training: Training) -> tuple[StainExpert, CrossValidation]:
        painting = training.painting
        painted = training.painted
        value = painting.object_classes[0]
        first = training.images[0].image.image
        all_superpixels = [scaled.superpixels for scaled in training.images]
        stain, _ = together(
            lambda: Stain.fit(all_superpixels, painted, value, first.units),
            lambda: list(map(_mean_colours, all_superpixels)),
        )
        all_features = [_region_features(superpixels, stain) for superpixels in all_superpixels]
        choose = partial(training.region_samples, painted)
        # In a volume, the heights beside a stroke say too little: they change with the depth.
        if first.ndim == 2 and not training.is_calibrated and not painting.is_dense:
            widths = [_REGIONS_ACROSS * superpixels.size for superpixels in all_superpixels]
            with_rims = _with_surroundings(all_features, painted, value, widths)
            choose = partial(training.region_samples, with_rims, odds=_ODDS_WITH_RIMS)
        chosen = choose()
        tables = [features.table for features in all_features]
        svm, by_fold = chosen.fit_svm(tables, painting.classes)
        expert = cls(stain, svm, int(np.searchsorted(painting.classes, value)))

        predictions = [expert._predict(features) for features in all_features]
        held_out = held_out_odds(training, by_fold, tables)
        held_out[:, expert.stained] -= training.at_samples([features.penalty for features in all_features])
        heights = training.at_samples([features.height for features in all_features])
        separation = _separation(heights, training.samples.classes == value, training.samples.weights)
        prior = _SIMPLICITY - _OVERLAP_PENALTY * max(_CLEAR - separation, 0)
        return expert, CrossValidation(
            predictions, held_out, lambda dropped: chosen if dropped is None else choose(dropped), prior
        )

    def check(self, n_channels: int, n_classes: int) -> None:
        self.stain.check(n_channels)
        if self.svm.weights.shape[1] != n_classes or self.stained not in range(n_classes):
            raise ValueError("The SVM does not fit the classes.")

    def predict(self, scaled: ScaledImage) -> Prediction:
        return self._predict(_region_features(scaled.superpixels, self.stain))

    def _predict(self, features: RegionFeatures) -> Prediction:
        odds = self.svm.log_odds(features.table).clip(-SUREST, SUREST)
        penalty = np.zeros_like(odds)
        penalty[:, self.stained] = features.penalty

        def relief() -> Array:
            return np.clip((features.near(slice(None)).dot(features.axis) + features.height) / 2, 0.05, 1) ** 0.4

        def gaps(box: Box) -> Array:
            weights = features.gain * features.axis
            return (
                np.tensordot(weights, features.superpixels.planes[(slice(None), *box)], 1)
                < features.ground @ weights + _GAP
            )

        cohesion = _SCAN_COHESION if features.is_calibrated else 1.0
        appearance = Appearance(
            features.compressed, features.gain, relief, cohesion, None if features.ground is None else gaps
        )
        return Prediction(
            odds - penalty, compare=partial(_contrast_features, features), penalty=penalty, appearance=appearance
        )


def _separation(heights: Array, is_object: Array, weights: Array) -> float:
    """The area under the ROC curve: how often a painted object pixel lies higher than another painted pixel."""
    order = np.argsort(heights, kind="stable")
    objects = (weights * is_object)[order]
    others = (weights * ~is_object)[order]
    return float(objects @ np.cumsum(others) / (objects.sum() * others.sum()))


@dataclass(frozen=True)
class RegionFeatures:
    """The regions of an image, measured for one stain.

    `table` feeds the local SVM. `colours` are free of exposure, as are their `compressed` form and the mean colours
    `near` by. `gain` is what a plane's unit is worth there, and `height` is their position along `axis` from
    background (0) to object (1). Below the height `floor` lies bare glass.

    `penalty` is subtracted from the log odds of the stained class, because an SVM's guess about a colour that nobody
    painted means nothing. `tissue` holds the ranks of calibrated channels that have no part in `height`, such as the
    CT beside a PET. `ground` is the background's colour in a crowded image.
    """

    superpixels: Superpixels
    table: Table
    compressed: Array
    colours: Array
    near: Callable[[Rows], Array]
    gain: Array
    axis: Array
    height: Array
    penalty: Array
    tissue: Array
    is_calibrated: bool
    floor: float
    ground: Array | None


def _region_features(superpixels: Superpixels, stain: Stain) -> RegionFeatures:
    """Colour, context and curvature relative to the image's own background and step, or ranks where calibrated."""
    exposure, context = together(lambda: stain.exposure(superpixels), lambda: _mean_colours(superpixels))
    axis = stain.direction.axis
    rank_scale = stain.rank_scale
    height = exposure.colours.dot(axis)
    is_relative = len(rank_scale.channels) < len(superpixels.planes)
    ranks = [rank_scale.ranks(superpixels, colours) for colours in (superpixels.colours, *context)]
    ranks += [superpixels.around(_WIDE).mean(ranks[0])] if ranks[0].size else []
    soft, shape = together(
        lambda: _compress(exposure.colours),
        lambda: superpixels.around(_CLOSE).derivatives(_compress(height)) if is_relative else None,
    )

    def near(rows: Rows, reach: int = 0) -> Array:
        return (context[reach][rows] - exposure.background[rows]) * exposure.gain

    def columns_at(rows: Rows) -> list[Array]:
        relative = [soft[rows], _compress(near(rows)), _compress(near(rows, 1)), shape[rows]] if is_relative else []
        return [part[rows] for part in ranks] + relative

    # The leading channel enters the contrast potential relative to the image, and the others as they are.
    others = stain.direction.damping[rank_scale.channels] == 0
    return RegionFeatures(
        superpixels,
        LazyTable(len(height), columns_at),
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


def _mean_colours(superpixels: Superpixels) -> list[Array]:
    """Near and far around each region. They need no strokes."""
    return superpixels.remember("context", lambda: thread_map(superpixels.mean_around, (_NEAR, _FAR)))


def _compress(values: Array) -> Array:
    """Linear up to about one step and logarithmic beyond, so that outliers stay in reach of the kernel."""
    return np.arcsinh(values)


def _contrast_features(features: RegionFeatures, proba: Array, column: int, active: Array) -> Table:
    """Where a region lies between the objects and what they border on, in the whole image and in its surroundings.

    Differences take the place of the paper's ratios, so that a change of black level does no harm.
    """
    own, rival = features.superpixels.whole.value(("means", column), lambda: _class_colours(features, proba, column))
    top, bottom = float(own @ features.axis), float(rival @ features.axis)
    gap = np.float32(max(abs(top - bottom), 0.25))
    distance = np.float32(max(float(np.linalg.norm(own - rival)), float(gap)))
    height = features.height[:, np.newaxis]
    around = features.superpixels.around(_SCAN_SURROUNDINGS if features.is_calibrated else _SURROUNDINGS)

    inside = proba[:, column] > 0.5
    if proba.shape[1] > 2 and top > bottom:
        inside &= features.height > (top + bottom) / 2
    # In a plane the brighter parts count for more, so that a halo does not pull down the level of the object inside it.
    weights = inside * np.maximum(features.height, 0.1) ** (3 - len(features.superpixels.shape))
    high, low, shape = together(
        lambda: around.weighted_mean(height, weights, 1.0, 0.05),
        lambda: around.weighted_mean(height, ~inside, 0.0, 0.02),
        lambda: features.superpixels.around(_CLOSE).derivatives(
            _compress((features.height - np.float32(bottom)) / gap)
        ),
    )

    def columns_at(rows: Rows) -> list[Array]:
        near = features.near(rows)
        floor = low[rows]
        step = np.maximum(high[rows] - floor, _LEAST_STEP)
        return [
            _compress((features.colours[rows] - own) * (4 / distance)),  # finest near the objects' own colour
            _compress((near - own) * (4 / distance)),
            2 * _compress((height[rows] - floor) / step),
            _compress((near.dot(features.axis)[:, np.newaxis] - floor) / step),
            shape[rows],
            features.tissue[rows],
        ]

    return LazyTable(len(height), columns_at)


def _class_colours(features: RegionFeatures, proba: Array, column: int) -> tuple[Array, Array]:
    """f_o and f_b: this image's mean colour of the objects, and of the class nearest to them.

    The local SVM's classes only start a k-means on the heights, because that SVM knows other images' colours.
    """
    rows = thin(
        np.flatnonzero((features.height < 2.5) & (features.height > features.floor)), _CLUSTERED_REGIONS
    )  # neither debris nor glass
    rows = rows[np.argsort(features.height[rows])]  # a search among the centres is quickest in order
    heights = features.height[rows].astype(float)
    count = proba.shape[1]
    usual = np.where(np.arange(count) == column, 1, 0.3)

    def cluster(classes: Array) -> tuple[float, Array, Array]:
        for _ in range(6):
            centres = (np.bincount(classes, heights, count) + 1e-3 * usual) / (
                np.bincount(classes, minlength=count) + 1e-3
            )
            order = np.argsort(centres)
            classes = order[np.searchsorted((centres[order][1:] + centres[order][:-1]) / 2, heights)]
        return float(((heights - centres[classes]) ** 2).sum()), centres, classes

    _, centres, classes = best = cluster(proba[rows].argmax(axis=1))
    order = np.argsort(centres)
    if count > 2 and order[-1] == column and column in classes:
        # The objects may have swallowed the class below them, as nuclei do a dark cytoplasm: try with it set free.
        lower = np.where(classes == order[-2], order[-3], classes)
        lower[(classes == column) & (heights <= np.quantile(heights[classes == column], 0.6))] = order[-2]
        _, centres, classes = min(best, cluster(lower), key=lambda answer: answer[0])
    nearest = np.where(np.arange(count) == column, np.inf, np.abs(centres - centres[column])).argmin()
    own, rival = (features.colours[rows[classes == value]] for value in (column, nearest))
    own = (own.sum(axis=0) + 0.01 * features.axis) / (len(own) + 0.01)
    if centres[column] >= centres.max():  # faint texture must not pass for objects by being the strongest thing there
        own = own + max(0.8 - float(own @ features.axis), 0) * features.axis
    return own.astype(np.float32), rival.sum(axis=0) / np.float32(max(len(rival), 1))


def _with_surroundings(
    all_features: list[RegionFeatures], painted: list[PaintedRegions], object_class: int, widths: list[float]
) -> list[PaintedRegions]:
    """Add regions within one width of the painted objects of 2D images, where they are clearly outside or inside."""
    classes = np.concatenate([part.classes for part in painted])
    heights = np.concatenate(
        [features.height[part.regions] for features, part in zip(all_features, painted, strict=True)]
    )
    others = np.setdiff1d(classes, [object_class])
    usual = np.array([np.median(heights[classes == value]) for value in others])
    widened = []
    for features, part, width in zip(all_features, painted, widths, strict=True):
        own = part.regions[part.classes == object_class]
        count = -(-_RIM_REGIONS * len(own) // int((classes == object_class).sum()))
        picks = np.arange(count) * len(own) // max(count, 1)
        sources = own[picks]
        pixels = part.sources[part.classes == object_class][picks]
        found = _nearby(features, sources, width)
        colours = features.near(sources)
        height = features.height[found]
        # A very bright object must not make its ordinary neighbours pass for background.
        top = np.minimum(colours.dot(features.axis), 1)
        base = np.where(usual < _BELOW * top[:, np.newaxis], usual, 0).max(axis=1, initial=0)
        is_free = ~np.isin(found, part.regions) & (top > 0)
        outside = is_free & (height < base + _OUTSIDE * (top - base))
        nearest = others[np.abs(height[:, np.newaxis] - usual).argmin(axis=1)]
        for value in others:
            chosen = outside & (nearest == value)
            part = part.plus(found[chosen], value, _RIM_COVER, pixels[chosen])
        if len(others) == 1:  # a further class, such as cytoplasm, may come as close to the object's colour as this
            gaps, contrasts = np.linalg.norm([features.colours[found] - colours, colours], axis=2)
            inside = is_free & (height > base + _INSIDE * (top - base)) & (gaps < _SAME_COLOUR * contrasts)
            part = part.plus(found[inside], object_class, _RIM_COVER, pixels[inside])
        widened.append(part)
    return widened


def _nearby(features: RegionFeatures, sources: Array, reach: float) -> Array:
    """For each source, the region at some direction and distance from it. Successive ones spread evenly."""
    graph = features.superpixels.graph
    angles, distances = np.outer(_EVEN_STEPS, np.arange(len(sources))) % 1 * [[2 * np.pi], [reach]]
    moves = (
        np.column_stack([0 * angles, np.sin(angles), np.cos(angles)])
        * distances[:, np.newaxis]
        / features.superpixels.voxel
    )
    places = np.rint(graph.centroids[sources] + moves).astype(int).T
    return graph.labels.take(np.ravel_multi_index(tuple(places), graph.labels.shape, mode="clip"))
