"""Piecewise training (section 2.4): the scale, the experts and their trust, then all that builds on them."""

from functools import partial

import numpy as np

from ..image import Array
from ..learning.svm import CalibratedSVM, sigmoid
from ..progress import Progress
from ..regions.grid import Cells
from ..threads import thread_map, together
from .channels import Channels
from .experts import EXPERTS
from .experts.expert import Trial, held_out_odds, without
from .experts.filters import FilterExpert
from .familiarity import Familiarity, signature
from .fitting_objects import fit_objects
from .model import Model, kept_reading
from .painting import Painting
from .potentials.blobs import BlobDetector
from .potentials.contrast import N_SURROUNDINGS, Contrast, held_out_surroundings
from .potentials.interest import fit_agreement
from .potentials.local import fit_trust, mixture
from .potentials.patches import PatchDetector
from .prepared import Scene
from .reading import Detector, Potentials, Reading, drops_first
from .scale import object_width, pixel_size, superpixel_size, superpixel_stride, zoomed
from .settings import Settings
from .strokes import DROPPED
from .training import Examples, Training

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
