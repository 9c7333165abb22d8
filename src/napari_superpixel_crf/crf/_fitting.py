"""Piecewise training (section 2.4): from the arguments of `fit` to a model, one piece after another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .._learning.svm import CalibratedSVM, sigmoid
from .._parallel import thread_map, together
from .._progress import Progress
from ..errors import InputError
from ..image import Array, Box, Image, as_image, as_volume
from ..objects._counting import Counting, Lesson, MaskLesson, StrokeLesson, is_one_cluster, taught
from ..regions._filters import Cells, nearest_cells, whole_box
from ._border import Border, BorderRule
from ._channels import Channels
from ._energy import Detector, Potentials, Reading, drops_first
from ._experts import EXPERTS
from ._experts.expert import Trial, held_out_odds, without
from ._experts.filters import FilterExpert
from ._familiarity import Familiarity, is_noise, signature
from ._hot_spots import HotSpots
from ._inference import Labelling
from ._model import Model, ObjectClass, kept_reading
from ._painting import PaintedImage, Painting
from ._potentials.contrast import N_SURROUNDINGS, Contrast, held_out_surroundings
from ._potentials.interest import BlobDetector, fit_agreement
from ._potentials.local import fit_trust, mixture
from ._potentials.patches import PatchDetector
from ._prepared import PreparedImage, Scene
from ._scale import object_width, pixel_size, superpixel_size, superpixel_stride, zoom, zoomed
from ._strokes import DROPPED, Strokes
from ._training import Examples, Training
from .settings import Settings


def with_channels(
    image: PreparedImage,
    channels: Channels,
    ndim: int,
    subject: str = "The model was trained on",
    name: str = "this image",
) -> PreparedImage:
    """The image with the used channels. A colour model keeps all three, even of a blank tile."""
    if len(channels.units) == 1:
        image = image.as_grey()
    return image.with_channels(channels.find(image.image, ndim, subject, name))


def read_painting(
    images: Sequence[Image | PreparedImage | ArrayLike],
    strokes: Sequence[ArrayLike],
    instances: Sequence[ArrayLike | None] | None,
    object_classes: tuple[int, ...],
    settings: Settings,
    progress: Progress,
) -> tuple[Painting, Channels]:
    given = [image if isinstance(image, PreparedImage) else as_image(image) for image in images]
    plain = [image.image if isinstance(image, PreparedImage) else image for image in given]
    labels = [np.asarray(own) for own in strokes]
    values = [Strokes.check(own, image.shape).values for own, image in zip(labels, plain, strict=True)]
    numbers = [None] * len(given) if instances is None else [None if n is None else np.asarray(n) for n in instances]
    if len(numbers) != len(given) or any(
        own is not None and own.shape != image.shape for own, image in zip(numbers, plain, strict=True)
    ):
        raise InputError("The instances do not match the images; give one array of the same shape for each.")
    is_grey = not settings.channels and all(image.as_grey().n_channels == 1 for image in plain)
    channels = Channels.of(plain[0].as_grey() if is_grey else plain[0], settings.channels)

    def prepared(index: int, box: Box) -> PreparedImage:
        image = given[index]
        if box or not isinstance(image, PreparedImage):
            image = PreparedImage(plain[index].cropped(box))
        return with_channels(image, channels, plain[0].ndim, "Image 1 has", f"image {index + 1}")

    for index in range(len(given)):
        prepared(index, ())
    classes = np.unique(np.concatenate(values)).astype(np.uint8)
    _check_classes(classes, object_classes)
    painted = [index for index, own in enumerate(values) if own.size]

    def read(place: int, box: Box) -> tuple[PreparedImage, Strokes, Array | None, float]:
        index = painted[place]
        image, ids = prepared(index, box), numbers[index]
        factor = zoom(pixel_size(plain[painted[0]]), image.image)
        return image, Strokes.check(labels[index][box], image.shape), None if ids is None else ids[box], factor

    furthest = 0.0

    def onwards(done: float, step: str) -> None:
        """The images may be read more than once."""
        nonlocal furthest
        furthest = max(furthest, done)
        progress(0.4 * furthest, step)

    def painting() -> Painting:
        return Painting(read, [labels[index] for index in painted], classes, object_classes, onwards)

    found = painting()
    if len(channels.chosen) > 1 and settings.features == "multiscale":
        noise = np.all([is_noise(own.image, own.strokes) for own in found.kept], axis=0)
        if noise.any() and not noise.all():
            channels = replace(channels, used=tuple(np.compress(~noise, channels.chosen).tolist()))
            found = painting()
    return found, channels


def _check_classes(painted: Array, object_classes: tuple[int, ...]) -> None:
    for value in object_classes:
        if value not in painted:
            raise InputError(f"No object is painted; paint at least one stroke of class {value} on an object.")
    if not np.setdiff1d(painted, object_classes).size:
        raise InputError("No background is painted; paint at least one stroke of class 1 beside the objects.")


_DETECTORS: dict[str, type[Detector]] = {"blobs": BlobDetector, "discriminative": PatchDetector, "plain": PatchDetector}
_CELLS = (1, 2, 2)


def fit_model(painting: Painting, channels: Channels, settings: Settings, progress: Progress) -> Model:
    size, widths = settings.superpixel_size, None
    predicted = _predicted(painting) if FilterExpert in EXPERTS[settings.features] else None
    if not size:
        scout = FilterExpert.of(painting)
        widths = _widths(painting, [scout.detail(part.image, part.zoom) for part in painting.kept])
        size = superpixel_size(min(widths), painting.kept[0].image.image)
    first = painting.kept[0].image.image
    stride = size if settings.superpixel_size or settings.superpixels != "slic" else superpixel_stride(size, first)
    scenes = []
    for index, part in enumerate(painting.kept):
        progress(0.4 + 0.2 * index / len(painting.kept), "Finding superpixels")
        level = part.image.level(settings.superpixels, zoomed(size, part.zoom), zoomed(stride, part.zoom))
        scenes.append(Scene(part.image, level, part.zoom))

    progress(0.6, "Training the experts")
    training = Training(painting, scenes, predicted)
    experts, trials = zip(*thread_map(lambda kind: kind.fit(training), EXPERTS[settings.features]), strict=True)
    trust = fit_trust(trials, training)
    readings = []
    for index, scene in enumerate(scenes):
        opinions = [trial.opinions[index] for trial in trials]
        read = partial(Reading, scene, opinions, trust, painting.classes, painting.object_classes, settings)
        readings.append(kept_reading(scene.level, trust, read))
    widths = widths or _widths(painting, [_on_cells(reading) for reading in readings])

    objects = []
    for index, (value, width) in enumerate(zip(painting.object_classes, widths, strict=True)):
        progress(0.7 + 0.3 * index / len(widths), "Learning the potentials")
        potentials = _fit_potentials(training, trials, trust, readings, value, width, settings)
        objects.append(fit_objects(training, readings, potentials, trust, settings))
    pixel, classes = pixel_size(first), painting.classes
    familiarity = Familiarity(np.array([signature(part.image) for part in painting.kept]))
    return Model(
        first.ndim, channels, pixel, first.voxel, size, stride, classes, experts, trust, tuple(objects), familiarity
    )


def _predicted(painting: Painting) -> Array:
    """The probability that the filter expert gives each sample's class, without having seen its stroke."""
    odds, _ = FilterExpert.of(painting).at_samples(painting)
    return sigmoid(odds[np.arange(len(odds)), np.searchsorted(painting.classes, painting.samples.classes)])


def _widths(painting: Painting, odds: list[list[Cells]]) -> list[float]:
    """Of each object class, from each image's log odds for every class."""
    columns = np.searchsorted(painting.classes, painting.object_classes)
    pairs = zip(painting.object_classes, columns, strict=True)
    return [object_width(painting.kept, [own[column] for own in odds], value) for value, column in pairs]


def _on_cells(reading: Reading) -> list[Cells]:
    return [Cells(odds[reading.level.cell_regions(_CELLS)], _CELLS) for odds in reading.odds.T]


def _fit_potentials(
    training: Training,
    trials: tuple[Trial, ...],
    trust: Array,
    readings: list[Reading],
    value: int,
    width: float,
    settings: Settings,
) -> Potentials:
    """The two potentials are independent, so each is learned on a thread of its own."""
    painting = training.painting
    dropped = np.array([DROPPED]) if drops_first(settings, painting.classes, painting.object_classes) else None
    examples = [trial.examples(dropped) if trial.examples else None for trial in trials]

    def interest() -> tuple[Detector, CalibratedSVM]:
        chosen = next(part for part in examples if part)
        sights = [reading.sight(value, width) for reading in readings]
        detector = _DETECTORS[settings.detector].fit(sights, without(training.painted, dropped), settings)
        detections, tables = zip(*(reading.detection(value, width, detector) for reading in readings), strict=True)
        agreement = fit_agreement(list(detections), list(tables), chosen, value)
        return detector, agreement

    def look_around() -> None:
        for reading in readings if len(trials) > 1 else []:
            reading.surroundings(value)

    contrast, (detector, agreement), _ = together(
        lambda: _fit_contrast(training, trials, trust, readings, examples, value), interest, look_around
    )
    return Potentials(value, width, contrast, detector, agreement)


def _fit_contrast(
    training: Training,
    trials: tuple[Trial, ...],
    trust: Array,
    readings: list[Reading],
    examples: list[Examples | None],
    value: int,
) -> Contrast:
    column = readings[0].column(value)
    svms: list[CalibratedSVM | None] = []
    compared = []
    for index, chosen in enumerate(examples):
        if chosen is None:
            svms.append(None)
            continue
        tables = [reading.contrast_features(value, index) for reading in readings]
        svm, by_fold = chosen.fit_svm(tables, [value])
        svms.append(svm)
        handicaps = [opinion.handicap for opinion in trials[index].opinions if opinion.handicap is not None]
        handicap = training.at_samples(handicaps)[:, column] if handicaps else 0
        compared.append(held_out_odds(training, by_fold, tables)[:, 0] - handicap)
    contrast = Contrast.by_trust(tuple(svms), trust)
    if len(trials) == 1:
        return contrast

    evidence = [reading.contrast_evidence(value, svms, True) for reading in readings]
    seen = [training.at_samples(part) for part in zip(*evidence, strict=True)]
    own, around = [trial.held_out[:, column] for trial in trials], np.column_stack(seen[-N_SURROUNDINGS:])
    if training.painting.is_dense:
        around = held_out_surroundings(around, mixture(seen[: len(own)], trust), mixture(own, trust))
    else:
        # Corrections lie where the other strokes mislead, so an expert that learns from them all is judged on that.
        own = [seen[index] if svm is None else own[index] for index, svm in enumerate(svms)]
    rows = np.column_stack([*own, *compared, around])
    return contrast.taught_by(rows, training.samples.classes == value, training.samples, training.painting.is_dense)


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
