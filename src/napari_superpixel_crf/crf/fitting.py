"""Piecewise training (section 2.4): the scale, then the local SVM, then each potential that builds on it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM
from ..objects.counting import Counting, is_one_cluster
from ..progress import Progress
from ..threads import together
from .blobs import BlobDetector
from .border import Border, fit_threshold
from .exposure import Stain
from .features import VIEWS, mean_colours
from .interest import fit_agreement
from .local import fit_local
from .model import Model, ObjectClass, kept_reading
from .patches import PatchDetector
from .prepared import Memo, PreparedImage
from .reading import Detector, Potentials, Reading, drops_first
from .scale import needs_texture, object_width, pixel_size, superpixel_size, superpixel_stride, zoom, zoomed
from .settings import Settings
from .strokes import DROPPED, Strokes
from .surroundings import with_surroundings
from .training import Examples, with_lookalikes

_ODDS, _ODDS_WITH_RIMS = 4.0, 3.0  # against objects, for strokes
_DETECTORS: dict[str, type[Detector]] = {"blobs": BlobDetector, "discriminative": PatchDetector, "plain": PatchDetector}


def fit_model(
    images: list[PreparedImage],
    strokes: list[Strokes],
    instances: list[Array | None],
    object_classes: tuple[int, ...],
    settings: Settings,
    progress: Progress,
) -> Model:
    first = images[0].image
    units = first.units
    calibrated = any(units)
    textured = (
        settings.features == "multiscale" and not calibrated and needs_texture(images, strokes, object_classes[0])
    )
    images = [image.with_texture() for image in images] if textured else images
    zooms = [zoom(pixel_size(first), image.image) for image in images]
    widths = [object_width(images, strokes, zooms, value) for value in object_classes]
    size = settings.superpixel_size or superpixel_size(min(widths), first)
    stride = size if settings.superpixel_size or settings.superpixels != "slic" else superpixel_stride(size, first)
    levels = []
    for index, image in enumerate(images):
        progress(0.5 * index / len(images), "Finding superpixels")
        levels.append(image.level(settings.superpixels, zoomed(size, zooms[index]), zoomed(stride, zooms[index])))

    progress(0.5, "Learning the stain")
    painted = with_lookalikes(
        levels, [part.on_regions(level.graph) for part, level in zip(strokes, levels, strict=True)]
    )
    stain, _ = together(
        lambda: Stain.fit(levels, painted, object_classes[0], units),
        lambda: [mean_colours(level) for level in levels if settings.features == "multiscale"],
    )
    views = [VIEWS[settings.features](level, stain) for level in levels]
    # A scan holds so few lesion voxels that their true share would erase them. There the classes count equally.
    dense = all(part.is_dense for part in strokes) and not calibrated
    odds, taught = 1.0 if calibrated else _ODDS, painted
    if settings.features == "multiscale" and first.ndim == 2 and not calibrated and not dense:
        # In a volume, the heights beside a stroke say too little: they change with the depth.
        odds = _ODDS_WITH_RIMS
        taught = with_surroundings(views, painted, object_classes[0], [widths[0] * factor for factor in zooms])
    choose = partial(Examples.choose, dense=dense, object_classes=object_classes, odds=odds)
    examples = choose(taught)
    classes = np.unique(examples.classes).astype(np.uint8)
    local_examples = examples
    if drops_first(settings, classes, object_classes):
        painted, taught = ([part.take(part.classes != DROPPED) for part in parts] for parts in (painted, taught))
        examples = choose(taught)

    def first_pass() -> tuple[CalibratedSVM, list[Reading]]:
        svm = fit_local(views, local_examples, classes)
        return svm, [
            kept_reading(v.level, svm, partial(Reading, v, svm, classes, object_classes, settings)) for v in views
        ]

    read = partial(Memo().remember, "local", first_pass)  # by whichever thread needs it first
    objects = []
    for index, (value, width) in enumerate(zip(object_classes, widths, strict=True)):
        progress(0.6 + 0.4 * index / len(widths), "Learning the potentials")
        fit_detector = partial(_DETECTORS[settings.detector].fit, views, painted, value, settings)
        potentials = _fit_potentials(lambda: read()[1], fit_detector, examples, value)
        local, readings = read()
        labelled = [reading.margin(potentials, settings) > 0 for reading in readings]
        threshold = 0.0  # outlines of lesions differ more between patients than a few of them can tell
        if not calibrated:
            borders = map(Border.along, views, labelled, [part.regions for part in painted])
            threshold = fit_threshold(list(borders), strokes, value)
        singles = (
            is_one_cluster(level.graph, found, level.voxel, width * factor)
            for level, found, factor in zip(levels, labelled, zooms, strict=True)
        )
        solitary = calibrated or bool(np.average([*singles], weights=[part.where.size for part in strokes]) > 0.5)
        counting = Counting.for_width(width, first.ndim, first.voxel, solitary)
        known = [
            np.where(part.labels == value, ids, 0)
            for ids, part, factor in zip(instances, strokes, zooms, strict=True)
            if ids is not None and part.is_dense and factor == 1
        ]
        objects.append(ObjectClass(potentials, threshold, counting.taught_by(known, first.voxel)))
    return Model(
        first.ndim, units, pixel_size(first), first.voxel, textured, size, classes, stain, local, tuple(objects), stride
    )


def _fit_potentials(
    read: Callable[[], list[Reading]], fit_detector: Callable[[], Detector], examples: Examples, value: int
) -> Potentials:
    """The two potentials are independent, so each is learned, and then applied, on a thread of its own."""

    def contrast() -> CalibratedSVM:
        readings = read()
        rows = examples.rows([reading.contrast_features(value) for reading in readings])
        svm = CalibratedSVM.fit(rows, examples.classes[:, np.newaxis] == value, examples.importance, examples.penalty)
        for reading in readings:
            reading.contrast_costs(value, svm)
        return svm

    def interest() -> tuple[Detector, CalibratedSVM]:
        detector, readings = fit_detector(), read()
        detections, tables = zip(*(reading.detection(value, detector) for reading in readings), strict=True)
        agreement = fit_agreement(list(detections), list(tables), examples, value)
        for reading in readings:
            reading.interest_costs(value, detector, agreement)
        return detector, agreement

    svm, (detector, agreement) = together(contrast, interest)
    return Potentials(value, svm, detector, agreement)
