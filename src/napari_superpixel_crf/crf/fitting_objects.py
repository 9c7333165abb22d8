"""The last piece of training: where the borders lie, and what makes one object."""

from functools import partial

import numpy as np

from ..image import Array, as_volume
from ..objects.counting import Counting, is_one_cluster
from ..objects.lessons import Lesson, MaskLesson, StrokeLesson, taught
from ..regions.grid import nearest_cells, whole_box
from .border import Border, BorderRule
from .hot_spots import HotSpots
from .inference import Labelling
from .model import ObjectClass
from .painting import PaintedImage
from .reading import Potentials, Reading
from .settings import Settings
from .training import Training

_LESSON_STEPS = {2: 10, 3: 5}  # across an object
_LEAST_DETAIL = 0.2  # of the trust; less would change next to nothing, at a cost for every pixel
_LEAST_CERTAINTY = 0.1


def fit_objects(
    training: Training, readings: list[Reading], potentials: Potentials, trust: Array, settings: Settings
) -> ObjectClass:
    """Both are learned from how the potentials label the painted images."""
    parts, first = training.painting.kept, training.painting.kept[0].image.image
    labelled = [reading.margin(potentials, settings) > 0 for reading in readings]
    borders = [
        Border.along(reading.level, reading.look.gain, found, None if part.strokes.is_dense else near)
        for part, reading, found, near in zip(parts, readings, labelled, training.sampled_regions, strict=True)
    ]
    detail = float(trust @ [opinion.detail is not None for opinion in readings[0].opinions])
    detail *= detail > _LEAST_DETAIL
    rule = BorderRule()  # outlines of lesions differ more between patients than a few of them can tell
    if not any(first.units):
        details = [reading.detail(potentials.value) if detail else None for reading in readings]
        rule = BorderRule.fit(borders, details, parts, training.typicality, potentials.value, detail)

    singles, odds = [], []
    for reading, found in zip(readings, labelled, strict=True):
        singles.append(is_one_cluster(reading.level.graph, found, reading.level.voxel, potentials.width * reading.zoom))
        odds.append(reading.log_odds(potentials, settings)[found])
    solitary = any(first.units) or np.average(singles, weights=[part.strokes.where.size for part in parts]) > 0.5
    certainty = max(float(np.tanh(np.median(np.concatenate([[0], *odds])) / 2)), _LEAST_CERTAINTY)
    if any(first.units) or len(trust) == 1:  # a few scans, or one SVM, cannot tell what is usual
        certainty = 1.0
    usual = Counting.for_width(potentials.width, first.ndim, first.voxel, bool(solitary), detail, certainty)
    untaught = ObjectClass(potentials, rule, usual)
    lessons = [
        _lesson(part, Labelling(untaught, reading, settings, found, border))
        for part, reading, found, border in zip(parts, readings, labelled, borders, strict=True)
        if part.instances is not None or not part.strokes.is_dense
    ]
    hot_spots = HotSpots.fit(parts, potentials.value) if any(first.units) and len(trust) > 1 else None
    return ObjectClass(potentials, rule, taught(usual, lessons), hot_spots)


def _lesson(part: PaintedImage, labelling: Labelling) -> Lesson:
    """It looks at every few pixels only, which is enough to tell objects apart."""
    level, value, strokes = labelling.reading.level, labelling.part.value, part.strokes
    shape, width = level.graph.labels.shape, labelling.part.counting.width * part.zoom
    lengths = np.minimum(level.in_pixels(width), shape)
    steps = tuple(np.clip(np.rint(lengths / _LESSON_STEPS[len(level.shape)]), 1, 8).astype(int).tolist())
    box, scale = whole_box(shape, steps), (part.zoom, float(part.zoom ** len(level.shape) / np.prod(steps)))
    mask = labelling.mask(box, labelling.part.counting.largest_hole * scale[1])
    basins = partial(labelling.basins, mask, box, width)
    if part.instances is not None and strokes.is_dense:
        return MaskLesson(basins, scale, as_volume(part.instances)[box] * (as_volume(strokes.labels)[box] == value))
    reach = np.maximum(np.rint(lengths / steps / 5), 1).astype(int)[1:].tolist()
    cells = nearest_cells(strokes.where, shape, steps)
    return StrokeLesson(basins, scale, mask, cells, strokes.numbers, strokes.classes == value, reach)
