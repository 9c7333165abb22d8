"""From the potentials to objects: one exact cut for each object class, then borders and counting."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from .._learning.svm import sigmoid
from ..image import Array, Box
from ..objects._counting import Counting, fill_holes
from ..objects._split import Basins, Hints
from ..regions._cut import minimum_cut
from ..regions._filters import CoarseGrid, gaussian, whole_box
from ..regions._graph import flooded, look_up
from ..regions._planes import slabs, sparse_zeros
from ._border import Border
from ._energy import Energy
from ._experts.mixture import Evidence
from ._model import Model, ObjectClass
from ._potentials.interest import InterestPotential
from ._potentials.smooth import affinities
from ._prepared import Superpixels
from ._strokes import PaintedRegions, Strokes
from .result import Explanation, Result
from .settings import Settings

_CERTAIN = 1e6  # the constant C of Eq. 4
_DECISIVE_COVER = 0.1
_PULL = 3.3  # a region of which the potentials are sure holds against it
_FADING = 0.96  # from one region to the next, if they look the same
_CROSSING = 1.2  # the power of two regions' likeness, by which the pull passes
_SWEEPS = 6

_BOXES_FROM_PIXELS = 6_000_000
_BOX_MARGIN = 5  # superpixel sizes: a region's own reach, the band beyond it, and the blur
_MOST_BOXES = 300


def infer(model: Model, evidence: Evidence, strokes: Strokes, settings: Settings, missing: Array | None) -> Result:
    """No object lies where the (z, y, x) pixels are `missing`, unless it is painted."""
    superpixels = evidence.superpixels
    graph = evidence.superpixels.graph
    painted = strokes.on_regions(graph)
    cuts = {part.value: Labelling.by_cut(part, evidence, painted, settings) for part in model.objects}
    first, *others = cuts.values()
    objects = first.objects(strokes, missing)
    owners = [0] + [first.learned.value] * int(objects.max())
    for cut in others:
        found = cut.objects(strokes, objects > 0 if missing is None else (objects > 0) | missing)
        objects = np.where(found > 0, found + np.int32(len(owners) - 1), objects)
        owners += [cut.learned.value] * int(found.max())

    def classes() -> Array:
        columns = np.flatnonzero(~np.isin(model.classes, list(cuts)))
        rest = model.classes[columns[evidence.odds[:, columns].argmax(axis=1)]]
        result = graph.paint(rest)
        by_object = np.array(owners, np.uint8)
        for slab in slabs(objects.shape):
            np.copyto(result[slab], look_up(by_object, objects[slab]), where=objects[slab] > 0)
        result.ravel()[strokes.where] = strokes.classes
        return result.reshape(superpixels.shape)

    def probability() -> Array:
        proba = np.max([cut.probability() for cut in cuts.values()], axis=0)
        if missing is not None:
            proba[missing] = 0
        proba.ravel()[strokes.where] = np.isin(strokes.classes, list(cuts))
        return proba.reshape(superpixels.shape)

    regions = graph.labels.reshape(superpixels.shape).view()
    regions.flags.writeable = False
    explanation = Explanation(regions, lambda value: cuts[value].costs(), lambda value: cuts[value].interest_regions())
    return Result(objects.reshape(superpixels.shape), settings, explanation, classes, probability, evidence.notices)


@dataclass(frozen=True)
class Labelling:
    """The labelling of the regions for one object class, and the `border` along it."""

    learned: ObjectClass
    evidence: Evidence
    settings: Settings
    is_object: Array
    border: Border | None

    @classmethod
    def by_cut(
        cls, learned: ObjectClass, evidence: Evidence, painted: PaintedRegions, settings: Settings
    ) -> "Labelling":
        """The minimum of Eq. 1, in which painted regions keep their class."""
        superpixels = evidence.superpixels
        energy = Energy(learned.potentials, evidence, settings)
        margin = energy.margin()
        # A stroke that only grazes a region decides its own pixels, later, but not the whole region.
        covered = painted.take(painted.cover >= _DECISIVE_COVER)
        if covered.regions.size:
            margin += _pull(evidence, covered, learned.value)
        margin[~evidence.active] = -_CERTAIN
        margin[covered.regions] = np.where(covered.classes == learned.value, _CERTAIN, -_CERTAIN)
        is_object = minimum_cut(margin, superpixels.graph.edges, energy.edge_costs())
        border = Border.along(superpixels, evidence.appearance.gain, is_object) if settings.refine_borders else None
        return cls(learned, evidence, settings, is_object, border)

    def mask(self, box: Box, largest_hole: float) -> Array:
        """The object pixels in a (z, y, x) box, whose slices have steps."""
        if self.border and self.settings.refine_borders:
            mask = self._ruled(self.border, self.border.scores(box), box) > 0
        else:
            mask = look_up(self.is_object, self.evidence.superpixels.graph.labels[box])
        fill_holes(mask, largest_hole)
        return mask & ~self.evidence.appearance.gaps(box) if self.evidence.appearance.gaps else mask

    def basins(self, mask: Array, box: Box, width: float, relief: float) -> Basins:
        """A dip in brightness deepens a waist, and so does one in the experts' odds, to the power of `relief`."""
        superpixels = self.evidence.superpixels
        cores = self.evidence.cores(self.learned.value)
        fine = (
            CoarseGrid(sigmoid(cores.values) ** np.float32(relief), cores.steps).at(box) if cores and relief else None
        )
        hints = Hints(np.ascontiguousarray(superpixels.graph.labels[box]), self._certainty, self._relief, fine)
        z, y, x = (length * part.step for length, part in zip(superpixels.voxel, box, strict=True))
        return Basins(mask, (z, y, x), width, hints)

    @cached_property
    def _certainty(self) -> Array:
        return np.tanh(self._energy.log_odds() / 2)

    @cached_property
    def _relief(self) -> Array:
        return self.evidence.remember("relief", self.evidence.appearance.relief)

    def objects(self, strokes: Strokes, taken: Array | None) -> Array:
        """The numbered objects, which keep out of what is `taken`."""
        superpixels = self.evidence.superpixels
        counting = self._counting()
        places = np.array(np.unravel_index(strokes.where, superpixels.graph.labels.shape))
        is_own = strokes.classes == self.learned.value

        def within(box: Box) -> Array:
            mask = self.mask(box, counting.largest_hole)
            if taken is not None:
                mask &= ~taken[box]
            inner = places - [[part.start] for part in box]
            seen = ((inner >= 0) & (inner < np.array(mask.shape)[:, np.newaxis])).all(axis=0)
            where = np.ravel_multi_index(tuple(inner[:, seen]), mask.shape)
            own = is_own[seen]
            mask.put(where, own)
            # In a full mask, objects that touch are no single stroke.
            numbers = strokes.numbers[seen][own] if own.any() and not strokes.is_dense else None
            return counting.number(self.basins(mask, box, counting.width, counting.relief), where[own], numbers)

        objects = sparse_zeros(superpixels.graph.labels.shape, np.int32)
        count = 0
        for box in object_boxes(superpixels, self.is_object, strokes.where[is_own]):
            found = within(tuple(slice(part.start, part.stop, 1) for part in box))
            if found.shape == objects.shape:
                objects = found
                break
            inside = found > 0  # the rest stays unwritten, and so takes no memory
            objects[box][inside] = found[inside] + count
            count += int(found.max())
        if self.learned.hot_spots:
            barred = [strokes.labels] if taken is None else [strokes.labels, taken]
            likely = self.evidence.predictions[0].odds[:, self.evidence.column(self.learned.value)] > 0
            smallest = counting.smallest if self.settings.smallest_width else 0
            self.learned.hot_spots.add(objects, superpixels, self.evidence.active, likely, barred, smallest)
        return objects

    def _counting(self) -> Counting:
        superpixels = self.evidence.superpixels
        settings = self.settings
        counting = self.learned.counting if settings.split else replace(self.learned.counting, waist=0)
        if not settings.smallest_width:
            return counting
        ndim = len(superpixels.shape)
        ball = np.pi / (2 * ndim) * settings.smallest_width**ndim
        smallest = ball / np.prod(superpixels.spacing[-ndim:])
        return replace(counting, smallest=smallest, thinnest=smallest)

    def probability(self) -> Array:
        """The potentials' probability, which gives way to the border score along the borders."""
        superpixels = self.evidence.superpixels
        odds = np.where(self.evidence.active, self._energy.log_odds(), -8)
        odds = gaussian(superpixels.graph.paint(odds.astype(np.float32)), superpixels.in_pixels(superpixels.size / 2))
        if self.border:
            box = whole_box(odds.shape)
            scores = self.border.scores(box)
            inner = np.abs(scores) ** 4
            odds = inner * odds + (1 - inner) * np.float32(2.5) * self._ruled(self.border, scores, box)
        return sigmoid(odds)

    def _ruled(self, border: Border, scores: Array, box: Box) -> Array:
        return self.learned.border.apply(scores, border, self.evidence.detail(self.learned.value), box)

    def costs(self) -> dict[str, Array]:
        """For `Explanation.costs`."""
        return self._energy.charges(self.is_object)

    def interest_regions(self) -> Array:
        """For `Explanation.interest_regions`."""
        interest = cast(InterestPotential, self.learned.potentials.by_name["interest"])
        return interest.interest_regions(self.evidence, self.learned.potentials.target)

    @property
    def _energy(self) -> Energy:
        return Energy(self.learned.potentials, self.evidence, self.settings)


def _pull(evidence: Evidence, painted: PaintedRegions, value: int) -> Array:
    """A stroke speaks for the regions around it that look alike, so it mends a whole mistake and not just itself."""
    graph = evidence.superpixels.graph
    passes = _FADING * affinities(evidence, by_border=False) ** np.float32(_CROSSING)
    seeds = np.zeros((2, graph.n), np.float32)
    seeds[(painted.classes == value).astype(int), painted.regions] = 1
    against, towards = (flooded(side, graph.ends, passes, _SWEEPS) for side in seeds)
    return _PULL * (towards - against)


def object_boxes(superpixels: Superpixels, is_object: Array, painted: Array) -> list[Box]:
    """Disjoint (z, y, x) boxes that hold the object regions and the `painted` flat indices, with a margin."""
    shape = np.array(superpixels.graph.labels.shape)
    everything: list[Box] = [tuple(slice(0, length) for length in shape)]
    if shape.prod() < _BOXES_FROM_PIXELS:
        return everything
    from scipy import ndimage

    cell = np.ceil(superpixels.in_pixels(_BOX_MARGIN * superpixels.size)).astype(int)
    points = np.vstack(
        [superpixels.graph.centroids[is_object], np.column_stack(np.unravel_index(painted, tuple(shape)))]
    )
    used = np.zeros(-(-shape // cell), bool)
    used[tuple((points // cell).astype(int).T)] = True
    used = ndimage.maximum_filter(used, 3)
    covered = -1
    boxes: list[Box] = []
    while covered != (covered := int(used.sum())):  # filling a box may join it to another
        boxes = ndimage.find_objects(ndimage.label(used)[0])
        for box in boxes:
            used[box] = True
    if len(boxes) > _MOST_BOXES or used.mean() > 0.8:
        return everything
    return [
        tuple(
            slice(part.start * step, min(part.stop * step, end))
            for part, step, end in zip(box, cell, shape, strict=True)
        )
        for box in boxes
    ]
