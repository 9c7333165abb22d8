"""From the potentials to objects: one exact cut for each object class, then borders and counting."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._learning.svm import sigmoid
from ..image import Array, Box, as_volume
from ..objects._counting import Counting, fill_holes
from ..objects._split import Basins, Hints
from ..regions._filters import Cells, gaussian, whole_box
from ..regions._graph import flooded, look_up
from ._border import Border
from ._cut import minimum_cut
from ._energy import Reading
from ._model import Model, ObjectClass
from ._prepared import Level
from ._strokes import PaintedRegions, Strokes
from .result import Explanation, Result
from .settings import Settings

_CERTAIN = 1e6  # the constant C of Eq. 4
_DECISIVE_COVER = 0.1
_PULL = 3.3  # a region of which the potentials are sure holds against it
_FADING = 0.96  # from one region to the next, if they look the same
_CROSSING = 1.2  # the power of two regions' likeness, by which the pull passes
_SWEEPS = 6


def infer(model: Model, reading: Reading, strokes: Strokes, settings: Settings, missing: Array | None) -> Result:
    """No object lies where the (z, y, x) pixels are `missing`, unless it is painted."""
    level, graph = reading.level, reading.level.graph
    painted = strokes.on_regions(graph)
    cuts = {part.value: Labelling.by_cut(part, reading, painted, settings) for part in model.objects}
    first, *others = cuts.values()
    objects = first.objects(strokes, missing)
    owners = [0] + [first.part.value] * int(objects.max())
    for cut in others:
        found = cut.objects(strokes, objects > 0 if missing is None else (objects > 0) | missing)
        objects = np.where(found > 0, found + np.int32(len(owners) - 1), objects)
        owners += [cut.part.value] * int(found.max())

    def classes() -> Array:
        columns = np.flatnonzero(~np.isin(model.classes, list(cuts)))
        rest = model.classes[columns[reading.odds[:, columns].argmax(axis=1)]]
        result = np.where(objects > 0, look_up(np.array(owners, np.uint8), objects), graph.paint(rest))
        result.ravel()[strokes.where] = strokes.classes
        return result.reshape(level.shape)

    def probability() -> Array:
        proba = np.max([cut.probability() for cut in cuts.values()], axis=0)
        if missing is not None:
            proba[missing] = 0
        proba.ravel()[strokes.where] = np.isin(strokes.classes, list(cuts))
        return proba.reshape(level.shape)

    regions = graph.labels.reshape(level.shape).view()
    regions.flags.writeable = False
    explanation = Explanation(regions, lambda value: cuts[value].costs(), lambda value: cuts[value].interest_regions())
    return Result(objects.reshape(level.shape), settings, explanation, classes, probability, reading.notices)


@dataclass(frozen=True)
class Labelling:
    """The labelling of the regions for one object class, and the `border` along it."""

    part: ObjectClass
    reading: Reading
    settings: Settings
    is_object: Array
    border: Border | None

    @classmethod
    def by_cut(cls, part: ObjectClass, reading: Reading, painted: PaintedRegions, settings: Settings) -> "Labelling":
        level, margin = reading.level, reading.margin(part.potentials, settings)
        # A stroke that only grazes a region decides its own pixels, later, but not the whole region.
        covered = painted.take(painted.cover >= _DECISIVE_COVER)
        if covered.regions.size:
            margin += _pull(reading, covered, part.value)
        margin[~reading.active] = -_CERTAIN
        margin[covered.regions] = np.where(covered.classes == part.value, _CERTAIN, -_CERTAIN)
        is_object = minimum_cut(margin, level.graph.edges, reading.edge_costs(settings))
        border = Border.along(level, reading.look.gain, is_object) if settings.refine_borders else None
        return cls(part, reading, settings, is_object, border)

    def mask(self, box: Box, largest_hole: float) -> Array:
        """The object pixels in a (z, y, x) box, whose slices have steps."""
        if self.border and self.settings.refine_borders:
            mask = self.part.border.scores(self.border, self.reading.detail(self.part.value), box) > 0
        else:
            mask = look_up(self.is_object, self.reading.level.graph.labels[box])
        fill_holes(mask, largest_hole)
        return mask & ~self.reading.look.gaps(box) if self.reading.look.gaps else mask

    def basins(self, mask: Array, box: Box, width: float, relief: float) -> Basins:
        """A dip in brightness deepens a waist, and so does one in the experts' odds, to the power of `relief`."""
        level, cores = self.reading.level, self.reading.cores(self.part.value)
        fine = Cells(sigmoid(cores.values) ** np.float32(relief), cores.steps).at(box) if cores and relief else None
        hints = Hints(np.ascontiguousarray(level.graph.labels[box]), self._certainty, self._relief, fine)
        z, y, x = (length * part.step for length, part in zip(level.voxel, box, strict=True))
        return Basins(mask, (z, y, x), width, hints)

    @cached_property
    def _certainty(self) -> Array:
        return np.tanh(self.reading.log_odds(self.part.potentials, self.settings) / 2)

    @cached_property
    def _relief(self) -> Array:
        return self.reading.remember("relief", self.reading.look.relief)

    def objects(self, strokes: Strokes, taken: Array | None) -> Array:
        """The numbered objects, which keep out of what is `taken`."""
        level, counting = self.reading.level, self._counting()
        places = np.array(np.unravel_index(strokes.where, level.graph.labels.shape))
        is_own = strokes.classes == self.part.value

        def within(box: Box) -> Array:
            mask = self.mask(box, counting.largest_hole)
            if taken is not None:
                mask &= ~taken[box]
            inner = places - [[part.start] for part in box]
            seen = ((inner >= 0) & (inner < np.array(mask.shape)[:, np.newaxis])).all(axis=0)
            where, own = np.ravel_multi_index(tuple(inner[:, seen]), mask.shape), is_own[seen]
            mask.put(where, own)
            # In a full mask, objects that touch are no single stroke.
            numbers = strokes.numbers[seen][own] if own.any() and not strokes.is_dense else None
            return counting.number(self.basins(mask, box, counting.width, counting.relief), where[own], numbers)

        objects, count = np.zeros(level.graph.labels.shape, np.int32), 0
        for box in object_boxes(level, self.is_object, strokes.where[is_own]):
            found = within(tuple(slice(part.start, part.stop, 1) for part in box))
            if found.shape == objects.shape:
                objects = found
                break
            np.add(found, count, out=objects[box], where=found > 0)
            count += int(found.max())
        if self.part.hot_spots:
            barred = (as_volume(strokes.labels) > 0) | (False if taken is None else taken)
            likely = self.reading.active & (self.reading.opinions[0].odds[:, self.reading.column(self.part.value)] > 0)
            smallest = counting.smallest if self.settings.smallest_width else 0
            self.part.hot_spots.add(objects, level, likely, barred, smallest)
        return objects

    def _counting(self) -> Counting:
        level, settings = self.reading.level, self.settings
        counting = self.part.counting if settings.split else replace(self.part.counting, waist=0)
        if not settings.smallest_width:
            return counting
        ndim = len(level.shape)
        ball = np.pi / (2 * ndim) * settings.smallest_width**ndim
        smallest = ball / np.prod(level.spacing[-ndim:])
        return replace(counting, smallest=smallest, thinnest=smallest)

    def probability(self) -> Array:
        """The potentials' opinion, which gives way to the border score along the borders."""
        level = self.reading.level
        odds = np.where(self.reading.active, self.reading.log_odds(self.part.potentials, self.settings), -8)
        odds = gaussian(level.graph.paint(odds.astype(np.float32)), level.in_pixels(level.size / 2))
        if self.border:
            box = whole_box(odds.shape)
            inner = np.abs(self.border.scores(box)) ** 4
            scores = self.part.border.scores(self.border, self.reading.detail(self.part.value), box)
            odds = inner * odds + (1 - inner) * np.float32(2.5) * scores
        return sigmoid(odds)

    def costs(self) -> dict[str, Array]:
        graph, edge_costs = self.reading.level.graph, self.reading.edge_costs(self.settings)
        smooth = np.zeros((graph.n, 2))
        for here, there in (graph.ends, graph.ends[::-1]):
            smooth[:, 0] += np.bincount(here, edge_costs * self.is_object[there], graph.n)
            smooth[:, 1] += np.bincount(here, edge_costs * ~self.is_object[there], graph.n)
        unary = self.reading.unary_costs(self.part.potentials, self.settings) | {"smooth": smooth}
        return {name: unary.get(name, np.zeros_like(smooth)) for name in ("local", "smooth", "contrast", "interest")}

    def interest_regions(self) -> Array:
        learned = self.part.potentials
        found, _ = self.reading.detection(learned.value, learned.width, learned.detector)
        mostly = found.labels[found.interests] & (found.overlap > 0.5)
        numbers = np.zeros(len(self.is_object), np.int32)
        numbers[found.regions[mostly]] = np.cumsum(found.labels)[found.interests[mostly]]
        return numbers


def _pull(reading: Reading, painted: PaintedRegions, value: int) -> Array:
    """A stroke speaks for the regions around it that look alike, so it mends a whole mistake and not just itself."""
    graph = reading.level.graph
    passes = _FADING * reading.affinities(False) ** np.float32(_CROSSING)
    seeds = np.zeros((2, graph.n), np.float32)
    seeds[(painted.classes == value).astype(int), painted.regions] = 1
    against, towards = (flooded(side, graph.ends, passes, _SWEEPS) for side in seeds)
    return _PULL * (towards - against)


_FROM_PIXELS = 6_000_000
_MARGIN = 5  # superpixel sizes: a region's own reach, the band beyond it, and the blur
_MOST_BOXES = 300


def object_boxes(level: Level, is_object: Array, painted: Array) -> list[Box]:
    """Disjoint (z, y, x) boxes that hold the object regions and the `painted` flat indices, with a margin."""
    shape = np.array(level.graph.labels.shape)
    everything: list[Box] = [tuple(slice(0, length) for length in shape)]
    if shape.prod() < _FROM_PIXELS:
        return everything
    from scipy import ndimage

    cell = np.ceil(level.in_pixels(_MARGIN * level.size)).astype(int)
    points = np.vstack([level.graph.centroids[is_object], np.column_stack(np.unravel_index(painted, tuple(shape)))])
    used = np.zeros(-(-shape // cell), bool)
    used[tuple((points // cell).astype(int).T)] = True
    used, covered = ndimage.maximum_filter(used, 3), -1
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
