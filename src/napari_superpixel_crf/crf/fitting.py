"""Piecewise training (section 2.4): the scale, the experts and their trust, then all that builds on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..image import Array, as_volume
from ..learning.svm import CalibratedSVM, sigmoid
from ..objects.counting import Counting, is_one_cluster
from ..objects.lessons import Lesson, MaskLesson, StrokeLesson, taught
from ..progress import Progress
from ..regions.grid import Cells, nearest_cells, whole_box
from ..threads import thread_map, together
from .border import Border, BorderRule
from .channels import Channels
from .experts import EXPERTS
from .experts.expert import Trial, held_out_odds
from .experts.filters import FilterExpert
from .familiarity import Familiarity, signature
from .inference import Labelling
from .model import Model, ObjectClass, kept_reading
from .painting import PaintedImage, Painting
from .potentials.blobs import BlobDetector
from .potentials.contrast import N_SURROUNDINGS, Contrast
from .potentials.interest import fit_agreement
from .potentials.local import SURE, fit_trust, mixture
from .potentials.patches import PatchDetector
from .prepared import Scene
from .reading import Detector, Potentials, Reading, drops_first
from .scale import object_width, pixel_size, superpixel_size, superpixel_stride, zoomed
from .settings import Settings
from .strokes import DROPPED
from .training import Examples, Training

_DETECTORS: dict[str, type[Detector]] = {"blobs": BlobDetector, "discriminative": PatchDetector, "plain": PatchDetector}
_LESSON_STEPS = 10  # across an object


def fit_model(painting: Painting, channels: Channels, settings: Settings, progress: Progress) -> Model:
    size = settings.superpixel_size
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
    is_mixture = FilterExpert in EXPERTS[settings.features]
    training = Training(painting, scenes, _predicted(painting) if is_mixture else None)
    experts, trials = zip(*thread_map(lambda kind: kind.fit(training), EXPERTS[settings.features]), strict=True)
    trust = fit_trust([trial.held_out for trial in trials], training.samples, painting.classes, painting.is_dense)
    readings = []
    for index, scene in enumerate(scenes):
        opinions = [trial.opinions[index] for trial in trials]
        read = partial(Reading, scene, opinions, trust, painting.classes, painting.object_classes, settings)
        readings.append(kept_reading(scene.level, trust, read))
    if settings.superpixel_size:
        widths = _widths(painting, [_on_cells(reading) for reading in readings])

    objects = []
    for index, (value, width) in enumerate(zip(painting.object_classes, widths, strict=True)):
        progress(0.7 + 0.3 * index / len(widths), "Learning the potentials")
        potentials = _fit_potentials(training, trials, trust, readings, value, width, settings)
        objects.append(_fit_objects(training, readings, potentials, trust, settings))
    pixel, classes = pixel_size(first), painting.classes
    familiarity = Familiarity(np.array([signature(part.image) for part in painting.kept]))
    return Model(first.ndim, channels, pixel, first.voxel, size, stride, classes, experts, trust, tuple(objects), familiarity)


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
    steps = (1, 2, 2)
    labels = reading.level.graph.labels
    return [Cells(odds[labels[whole_box(labels.shape, steps)]], steps) for odds in reading.odds.T]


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
        pairs = zip(readings, training.painted, strict=True)
        sights = [replace(reading.sight(value, width), painted=painted.without(dropped)) for reading, painted in pairs]
        detector = _DETECTORS[settings.detector].fit(sights, settings)
        detections, tables = zip(*(reading.detection(value, width, detector) for reading in readings), strict=True)
        agreement = fit_agreement(list(detections), list(tables), chosen, value)
        if len(trials) > 1:
            for reading in readings:
                reading.surroundings(value)
        return detector, agreement

    contrast, (detector, agreement) = together(
        lambda: _fit_contrast(training, trials, trust, readings, examples, value), interest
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
    rows = np.column_stack([training.at_samples(part) for part in zip(*evidence, strict=True)])
    rows[:, 0], rows[:, 2] = trials[0].held_out[:, column], compared[0]
    if _HO and training.painting.is_dense:
        own = [trial.held_out[:, column] for trial in trials]
        seen = training.at_samples([reading.odds[:, column] for reading in readings])
        rows[:, 1] = own[1]
        rows[:, 3:] -= np.outer(SURE * (np.tanh(seen / 2) - np.tanh(mixture(own, trust) / 2)), _HO * np.array([.9, .6, .2, .9, .7]))
    return contrast.taught_by(rows, training.samples.classes == value, training.samples, training.painting.is_dense)


_HO = 1


def _fit_objects(
    training: Training, readings: list[Reading], potentials: Potentials, trust: Array, settings: Settings
) -> ObjectClass:
    """Where the borders lie, and what makes one object, from how the potentials label the painted images."""
    parts, value, width = training.painting.kept, potentials.value, potentials.width
    first = parts[0].image.image
    labelled = [reading.margin(potentials, settings) > 0 for reading in readings]
    borders = [Border.along(r.level, r.look.gain, found) for r, found in zip(readings, labelled, strict=True)]
    fine = float(trust @ [opinion.detail is not None for opinion in readings[0].opinions])
    rule = BorderRule()  # outlines of lesions differ more between patients than a few of them can tell
    if not any(first.units):
        rule = BorderRule.fit(borders, [reading.detail(value) for reading in readings], parts, training.typicality, value, fine)
    singles = [
        is_one_cluster(reading.level.graph, found, reading.level.voxel, width * reading.zoom)
        for reading, found in zip(readings, labelled, strict=True)
    ]
    solitary = any(first.units) or np.average(singles, weights=[part.strokes.where.size for part in parts]) > 0.5
    untaught = ObjectClass(potentials, rule, Counting.for_width(width, first.ndim, first.voxel, bool(solitary), fine))
    sure = np.concatenate([np.tanh(r.log_odds(potentials, settings)[found] / 2) for r, found in zip(readings, labelled, strict=True)])
    untaught = replace(untaught, counting=replace(untaught.counting, certainty=max(float(np.median(sure)), .1) if sure.size else 1.0))
    lessons = [
        _lesson(part, Labelling(untaught, reading, settings, found, border))
        for part, reading, found, border in zip(parts, readings, labelled, borders, strict=True)
    ]
    return replace(untaught, counting=taught(untaught.counting, [lesson for lesson in lessons if lesson]))


def _lesson(part: PaintedImage, labelling: Labelling) -> Lesson | None:
    """It looks at every few pixels only, which is enough to tell objects apart."""
    level, value, strokes = labelling.reading.level, labelling.part.value, part.strokes
    if strokes.is_dense and part.instances is None:
        return None
    width = labelling.part.counting.width * part.zoom
    lengths = np.minimum(level.in_pixels(width), level.graph.labels.shape)
    steps = tuple(np.clip(lengths // _LESSON_STEPS, 1, 8).astype(int).tolist())
    box = whole_box(level.graph.labels.shape, steps)
    mask = labelling.mask(box, labelling.part.counting.largest_hole * part.zoom ** len(level.shape) / np.prod(steps))
    basins = partial(labelling.basins, mask, box, width)
    scale = part.zoom, part.zoom ** len(level.shape) / np.prod(steps)
    if part.instances is not None and strokes.is_dense:
        return MaskLesson(basins, scale, as_volume(part.instances)[box] * (as_volume(strokes.labels)[box] == value))
    cells = nearest_cells(strokes.where, level.graph.labels.shape, steps)
    reach = [max(round(length / 5 / step), 1) for length, step in zip(level.in_pixels(width), steps, strict=True)][1:]
    return StrokeLesson(basins, scale, mask, cells, strokes.numbers, strokes.classes == value, reach)
