"""From the potentials to objects: one exact cut for each object class, then borders and counting."""

from dataclasses import dataclass, replace

import numpy as np

from ..image import Array, as_volume
from ..learning.svm import sigmoid
from ..objects.counting import fill_holes
from ..objects.split import Hints
from ..regions.filters import gaussian
from ..regions.graph import look_up
from ..threads import together
from .border import Border
from .boxes import Box, object_boxes
from .cut import minimum_cut
from .model import Model, ObjectClass
from .reading import Reading
from .result import Explanation, Result
from .settings import Settings
from .strokes import PaintedRegions, Strokes

_CERTAIN = 1e6  # the constant C of Eq. 4
_DECISIVE_COVER = 0.1


def infer(model: Model, reading: Reading, strokes: Strokes, settings: Settings) -> Result:
    level, graph = reading.view.level, reading.view.level.graph
    painted = strokes.on_regions(graph)
    cuts = {part.value: _Cut.of(part, reading, painted, settings) for part in model.objects}
    first, *others = cuts.values()
    objects = first.objects(strokes, None)
    owners = [0] + [first.part.value] * int(objects.max())
    for cut in others:
        found = cut.objects(strokes, objects > 0)
        objects = np.where(found > 0, found + np.int32(len(owners) - 1), objects)
        owners += [cut.part.value] * int(found.max())

    def classes() -> Array:
        columns = np.flatnonzero(~np.isin(model.classes, list(cuts)))
        rest = model.classes[columns[reading.chances[:, columns].argmax(axis=1)]]
        result = np.where(objects > 0, look_up(np.array(owners, np.uint8), objects), graph.paint(rest))
        result.ravel()[strokes.where] = strokes.classes
        return result.reshape(level.shape)

    def probability() -> Array:
        chance = np.max([cut.probability() for cut in cuts.values()], axis=0)
        chance.ravel()[strokes.where] = np.isin(strokes.classes, list(cuts))
        return chance.reshape(level.shape)

    regions = graph.labels.reshape(level.shape).view()
    regions.flags.writeable = False
    explanation = Explanation(regions, lambda value: cuts[value].costs(), lambda value: cuts[value].interest_regions())
    return Result(objects.reshape(level.shape), settings, explanation, classes, probability, reading.notices)


@dataclass(frozen=True)
class _Cut:
    """The labelling of the regions for one object class."""

    part: ObjectClass
    reading: Reading
    settings: Settings
    is_object: Array

    @classmethod
    def of(cls, part: ObjectClass, reading: Reading, painted: PaintedRegions, settings: Settings) -> "_Cut":
        margin, edge_costs = together(
            lambda: reading.margin(part.potentials, settings), lambda: reading.edge_costs(settings)
        )
        margin[~reading.active] = -_CERTAIN
        # A stroke that only grazes a region decides its own pixels, later, but not the whole region.
        covered = painted.take(painted.cover >= _DECISIVE_COVER)
        margin[covered.regions] = np.where(covered.classes == part.value, _CERTAIN, -_CERTAIN)
        is_object = minimum_cut(margin, reading.view.level.graph.edges, edge_costs)
        return cls(part, reading, settings, is_object)

    def objects(self, strokes: Strokes, taken: Array | None) -> Array:
        """The numbered objects, which keep out of what is `taken` by other classes."""
        view, settings = self.reading.view, self.settings
        counting = self.part.counting if settings.split else replace(self.part.counting, waist=0)
        if settings.smallest_width:
            ndim = len(view.level.shape)
            ball = np.pi / (2 * ndim) * settings.smallest_width**ndim
            counting = replace(counting, smallest=ball / np.prod(view.level.spacing[-ndim:]))
        border, certainty, relief = together(
            lambda: Border.along(view, self.is_object) if settings.refine_borders else None,
            lambda: np.tanh(self.reading.log_odds(self.part.potentials, settings) / 2),
            # A dip in brightness deepens a waist.
            lambda: np.clip((view.near(slice(None)).dot(view.axis) + view.height) / 2, 0.05, 1) ** 0.4,
        )

        def within(box: Box) -> Array:
            labels = np.ascontiguousarray(view.level.graph.labels[box])
            mask = border.scores(box) > self.part.threshold if border else look_up(self.is_object, labels)
            fill_holes(mask, counting.largest_hole)
            if taken is not None:
                mask &= ~taken[box]
            painted = as_volume(strokes.labels)[box].ravel()
            where = strokes.where if painted.size == strokes.labels.size else np.flatnonzero(painted)
            own = painted[where] == self.part.value
            mask.ravel()[where] = own
            return counting.number(mask, view.level.voxel, where[own], Hints(labels, certainty, relief))

        boxes = object_boxes(view.level, self.is_object, strokes.where[strokes.classes == self.part.value])
        objects, count = np.zeros(view.level.graph.labels.shape, np.int32), 0
        for box in boxes:
            found = within(box)
            if found.shape == objects.shape:
                return found
            np.add(found, count, out=objects[box], where=found > 0)
            count += int(found.max())
        return objects

    def probability(self) -> Array:
        """The SVMs' opinion, which gives way to the border score along the borders."""
        level = self.reading.view.level
        odds = self.reading.log_odds(self.part.potentials, self.settings) * 0.8
        odds = np.where(self.reading.active, np.maximum(odds, -8), -8).astype(np.float32)
        odds = gaussian(level.graph.paint(odds), level.in_pixels(level.size / 2))
        if self.settings.refine_borders:
            scores = Border.along(self.reading.view, self.is_object).scores()
            inner = np.abs(scores) ** 4
            odds = inner * odds + (1 - inner) * np.float32(2.5) * (scores - np.float32(self.part.threshold))
        return sigmoid(odds)

    def costs(self) -> dict[str, Array]:
        graph, edge_costs = self.reading.view.level.graph, self.reading.edge_costs(self.settings)
        smooth = np.zeros((graph.n, 2))
        for here, there in (graph.ends, graph.ends[::-1]):
            smooth[:, 0] += np.bincount(here, edge_costs * self.is_object[there], graph.n)
            smooth[:, 1] += np.bincount(here, edge_costs * ~self.is_object[there], graph.n)
        unary = self.reading.unary_costs(self.part.potentials, self.settings) | {"smooth": smooth}
        return {name: unary.get(name, np.zeros_like(smooth)) for name in ("local", "smooth", "contrast", "interest")}

    def interest_regions(self) -> Array:
        found, _ = self.reading.detection(self.part.value, self.part.potentials.detector)
        mostly = found.labels[found.interests] & (found.overlap > 0.5)
        numbers = np.zeros(len(self.is_object), np.int32)
        numbers[found.regions[mostly]] = np.cumsum(found.labels)[found.interests[mostly]]
        return numbers
