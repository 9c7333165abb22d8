"""Piecewise training (section 2.4): the scale, then the local SVM, then each potential that builds on it."""

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..objects.split import Counting
from ..progress import Progress
from ..tune import T
from .blobs import BlobDetector
from .exposure import Stain
from .features import VIEWS
from .interest import fit_agreement
from .local import fit_local
from .model import ClassModel, Model, Reading
from .patches import PatchDetector
from .prepared import PreparedImage
from .scale import object_width, superpixel_size
from .settings import Settings
from .strokes import DROPPED, Strokes
from .training import Examples

_DETECTORS = {"blobs": BlobDetector, "discriminative": PatchDetector, "plain": PatchDetector}


def fit_model(
    images: list[PreparedImage], strokes: list[Strokes], instances: list[Array | None],
    object_classes: tuple[int, ...], settings: Settings, progress: Progress,
) -> Model:
    widths = [object_width(images, strokes, value) for value in object_classes]
    size = settings.superpixel_size or superpixel_size(min(widths))
    T["size"] = (size, round(widths[0]))
    levels = []
    for index, image in enumerate(images):
        progress(0.5 * index / len(images), "Finding superpixels")
        levels.append(image.level(settings.superpixels, size))
    progress(0.5, "Learning the local potential")
    painted = [part.on_regions(level.graph) for part, level in zip(strokes, levels, strict=True)]
    dense = all(part.is_dense for part in strokes)
    stain = Stain.fit(levels, painted, object_classes[0])
    views = [VIEWS[settings.features](level, stain) for level in levels]
    examples = Examples.choose(painted, dense)
    classes = np.unique(examples.classes).astype(np.uint8)
    local = fit_local(views, examples, classes)
    readings = [v.level.remember("reading", lambda v=v: Reading(v, local, classes, settings), local) for v in views]

    if settings.first_pass and np.setdiff1d(classes, (*object_classes, DROPPED)).size:
        painted = [part.take(part.classes != DROPPED) for part in painted]
        examples = Examples.choose(painted, dense)
    objects = []
    for value, width in zip(object_classes, widths, strict=True):
        progress(0.7, "Learning the contrast potential")
        rows = examples.rows([reading.contrast_features(value) for reading in readings])
        contrast = CalibratedSVM.fit(rows, examples.classes[:, None] == value, examples.importance, T("CC", 100), T("m", 64), T("Cw", 1.5))
        progress(0.85, "Learning the interest regions")
        detector = _DETECTORS[settings.detector].fit(views, painted, value, settings)
        agreement = fit_agreement(views, [reading.detection(value, detector) for reading in readings], examples, value)
        area = width ** images[0].image.ndim / np.prod(images[0].image.voxel)
        counting = Counting(width, T("small", 0.15) * area, 0.25 * area, T("waist", 0.8))
        objects.append(ClassModel(value, contrast, detector, agreement, counting))
    return Model(images[0].image.ndim, images[0].image.n_channels, size, classes, stain, local, tuple(objects))
