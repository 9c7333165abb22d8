"""Piecewise training (section 2.4): from the painted images to a model, one piece after another."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import compress
from typing import TypeVar

import numpy as np

from .._parallel import thread_map
from .._progress import Progress
from ..image import Array, as_volume
from ..objects._counting import Counting, CountingLoss, LockedLoss, MaskLoss, StrokeLoss, fit_counting, is_one_cluster
from ..regions._filters import CoarseGrid, every, nearest_cells, whole_box
from ._border import Border, BorderRule
from ._channels import Channels, Familiarity, signature
from ._energy import Energy, Potentials
from ._experts import ALL_EXPERTS, experts_for
from ._experts.expert import CrossValidation, Expert
from ._experts.mixture import Evidence, drops_first, fit_trust, mixture
from ._held_out import HeldOut
from ._hot_spots import HotSpots
from ._inference import Labelling
from ._model import Model, ObjectClass, kept_evidence
from ._normal_uptake import NormalUptake
from ._painting import DROPPED, PaintedImage, Painting
from ._potentials.potential import PotentialTraining, Target
from ._prepared import ScaledImage
from ._scale import object_width, pixel_size, superpixel_size, superpixel_stride, zoomed
from ._training import Training
from .settings import Settings

Answer = TypeVar("Answer")


_GUESS_STEPS = (1, 2, 2)

_LOSS_STEPS = {2: 10, 3: 5}  # across an object
_LEAST_DETAIL = 0.2  # of the trust; less would change next to nothing, at a cost for every pixel
_LEAST_CERTAINTY = 0.1


def fit_model(painting: Painting, channels: Channels, settings: Settings, progress: Progress) -> Model:
    """Learn the scale, the experts and their trust, the potentials, and last the borders and the counting."""
    kinds = experts_for(settings)
    predicted = _first(kind.held_out_proba(painting) for kind in kinds)
    size = settings.superpixel_size
    widths = None
    if not size:
        # If all chosen experts need superpixels, another one has to find their size.
        odds = _first(kind.pixel_odds(painting) for kind in (*kinds, *ALL_EXPERTS))
        assert odds is not None
        widths = _widths(painting, odds)
        size = superpixel_size(min(widths), painting.kept[0].image.image)
    first = painting.kept[0].image.image
    stride = size if settings.superpixel_size or settings.superpixels != "slic" else superpixel_stride(size, first)
    images = []
    for index, part in enumerate(painting.kept):
        progress(0.4 + 0.2 * index / len(painting.kept), "Finding superpixels")
        superpixels = part.image.superpixels(settings.superpixels, zoomed(size, part.zoom), zoomed(stride, part.zoom))
        images.append(ScaledImage(part.image, superpixels, part.zoom))

    progress(0.6, "Training the experts")
    training = Training(painting, images, predicted)
    experts, validations = _fit_experts(kinds, training)
    trust = fit_trust(validations, training)
    normal = NormalUptake.fit([own.superpixels for own in images], training.painted, painting.object_classes)
    all_evidence = []
    for index, scaled in enumerate(images):
        predictions = [validation.predictions[index] for validation in validations]
        read = partial(
            Evidence, scaled, predictions, trust, painting.classes, painting.object_classes, settings, normal
        )
        all_evidence.append(kept_evidence(scaled.superpixels, trust, read))
    widths = widths or _widths(painting, [_on_grid(evidence) for evidence in all_evidence])

    objects = []
    for index, (value, width) in enumerate(zip(painting.object_classes, widths, strict=True)):
        progress(0.7 + 0.3 * index / len(widths), "Learning the potentials")
        potentials = _fit_potentials(training, validations, all_evidence, Target(value, width), settings)
        objects.append(_fit_objects(training, all_evidence, potentials, trust, settings))
    pixel = pixel_size(first)
    classes = painting.classes
    familiarity = Familiarity(np.array([signature(part.image) for part in painting.kept]))
    model = Model(
        first.ndim, channels, pixel, first.voxel, size, stride, classes, experts, trust, tuple(objects), familiarity
    )
    held_out = mixture([validation.held_out for validation in validations], trust)
    answers = [np.array([Energy(own.potentials, one, settings).log_odds() for own in objects]) for one in all_evidence]
    return replace(model, normal_uptake=normal, held_out=HeldOut.of(training, held_out, answers))


def _fit_experts(
    kinds: Sequence[type[Expert]], training: Training
) -> tuple[tuple[Expert, ...], tuple[CrossValidation, ...]]:
    """Those that earn their least trust."""
    experts, validations = zip(*thread_map(lambda kind: kind.fit(training), kinds), strict=True)
    is_kept = fit_trust(validations, training) >= [kind.least_trust for kind in kinds]
    return tuple(compress(experts, is_kept)), tuple(compress(validations, is_kept))


def _first(answers: Iterable[Answer | None]) -> Answer | None:
    return next((answer for answer in answers if answer is not None), None)


def _widths(painting: Painting, odds: list[list[CoarseGrid]]) -> list[float]:
    """Of each object class, from each image's log odds for every class."""
    columns = np.searchsorted(painting.classes, painting.object_classes)
    pairs = zip(painting.object_classes, columns, strict=True)
    return [object_width(painting.kept, [own[column] for own in odds], value) for value, column in pairs]


def _on_grid(evidence: Evidence) -> list[CoarseGrid]:
    """The sign of each class's log odds, which is all that a width needs."""
    regions = evidence.superpixels.graph.labels[every(_GUESS_STEPS)]
    return [CoarseGrid((odds > 0)[regions], _GUESS_STEPS) for odds in evidence.odds.T]


def _fit_potentials(
    training: Training,
    validations: Sequence[CrossValidation],
    all_evidence: list[Evidence],
    target: Target,
    settings: Settings,
) -> Potentials:
    painting = training.painting
    dropped = np.array([DROPPED]) if drops_first(settings, painting.classes, painting.object_classes) else None
    chosen = [own.region_samples(dropped) if own.region_samples else None for own in validations]
    return Potentials.fit(PotentialTraining(training, all_evidence, validations, chosen, dropped, target, settings))


def _fit_objects(
    training: Training, all_evidence: list[Evidence], potentials: Potentials, trust: Array, settings: Settings
) -> ObjectClass:
    """The borders and the counting are learned from how the potentials label the painted images."""
    parts = training.painting.kept
    first = training.painting.kept[0].image.image
    value = potentials.target.value
    width = potentials.target.width
    energies = [Energy(potentials, evidence, settings) for evidence in all_evidence]
    labelled = [energy.margin() > 0 for energy in energies]
    wanted = [
        None if part.strokes.is_dense or part.strokes.n_locked else regions
        for part, regions in zip(parts, training.sampled_regions, strict=True)
    ]
    borders = [
        Border.along(evidence.superpixels, evidence.appearance.gain, found, near)
        for evidence, found, near in zip(all_evidence, labelled, wanted, strict=True)
    ]
    detail = float(trust @ [prediction.detail is not None for prediction in all_evidence[0].predictions])
    detail *= detail > _LEAST_DETAIL
    rule = BorderRule()  # outlines of lesions differ more between patients than a few of them can tell
    if not training.is_calibrated:
        details = [evidence.detail(value) if detail else None for evidence in all_evidence]
        rule = BorderRule.fit(borders, details, parts, training.typicality, value, detail)

    singles = []
    odds = []
    for evidence, energy, found in zip(all_evidence, energies, labelled, strict=True):
        singles.append(
            is_one_cluster(evidence.superpixels.graph, found, evidence.superpixels.voxel, width * evidence.zoom)
        )
        odds.append(energy.log_odds()[found])
    solitary = training.is_calibrated or np.average(singles, weights=[part.strokes.where.size for part in parts]) > 0.5
    certainty = max(float(np.tanh(np.median(np.concatenate([[0], *odds])) / 2)), _LEAST_CERTAINTY)
    if training.is_calibrated or len(trust) == 1:  # a few scans, or one SVM, cannot tell what is usual
        certainty = 1.0
    usual = Counting.for_width(width, first.ndim, first.voxel, bool(solitary), detail, certainty)
    unfitted = ObjectClass(potentials, rule, usual)
    losses = [
        loss
        for part, evidence, found, border in zip(parts, all_evidence, labelled, borders, strict=True)
        if part.instances is not None or not part.strokes.is_dense
        for loss in _counting_losses(part, Labelling(unfitted, evidence, settings, found, border))
    ]
    hot_spots = HotSpots.fit(parts, value) if training.is_calibrated else None
    return ObjectClass(potentials, rule, fit_counting(usual, losses), hot_spots)


def _counting_losses(part: PaintedImage, labelling: Labelling) -> list[CountingLoss]:
    """They look at every few pixels only, which is enough to tell objects apart."""
    superpixels = labelling.evidence.superpixels
    value = labelling.learned.value
    strokes = part.strokes
    shape = superpixels.graph.labels.shape
    width = labelling.learned.counting.width * part.zoom
    lengths = np.minimum(superpixels.in_pixels(width), shape)
    steps = tuple(np.clip(np.rint(lengths / _LOSS_STEPS[len(superpixels.shape)]), 1, 8).astype(int).tolist())
    box = whole_box(shape, steps)
    scale = part.zoom, float(part.zoom ** len(superpixels.shape) / np.prod(steps))
    mask = labelling.mask(box, labelling.learned.counting.largest_hole * scale[1])
    basins = cache(partial(labelling.basins, mask, box, width))
    if part.instances is not None and strokes.is_dense:
        return [MaskLoss(basins, scale, as_volume(part.instances)[box] * (as_volume(strokes.labels)[box] == value))]
    reach = np.maximum(np.rint(lengths / steps / 5), 1).astype(int)[1:].tolist()
    cells = nearest_cells(strokes.where, shape, steps)
    is_own = strokes.classes == value
    if strokes.owners is None:
        return [StrokeLoss(basins, scale, mask, cells, strokes.numbers, is_own, reach)]
    free = strokes.owners == 0
    numbers = np.zeros(shape, np.int32)
    numbers.put(strokes.where, strokes.owners * is_own)
    return [
        StrokeLoss(basins, scale, mask, cells[free], strokes.numbers[free], is_own[free], reach),
        LockedLoss(basins, scale, numbers[box]),
    ]
