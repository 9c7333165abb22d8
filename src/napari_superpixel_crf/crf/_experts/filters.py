"""The expert for any structure: a committee of small networks on a bank of filters."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from ..._learning.network import Committee, Schedule
from ..._learning.svm import sigmoid
from ..._parallel import kernel_array, over_spans, thread_map
from ...image import Array, Image, as_volume
from ...objects._morphology import apart, depth_map
from ...regions._filters import CoarseGrid, Steps, gaussian, nearest_cells, whole_box
from .._painting import FOLDS, PaintedImage, Painting, PixelSamples, evenly
from .._prepared import PreparedImage, ScaledImage
from .._training import Training
from .expert import CrossValidation, Expert, Prediction
from .filter_bank import ScaleSpace, filter_bank, unit_of, window_of

_FOR_STROKES = Schedule(hidden=8, steps=70, noise=1.0)
_FOR_LOCKED = Schedule(hidden=16, steps=300, noise=0.6)
_MANY_LOCKED = 20
_FOR_MASKS = Schedule(hidden=24, steps=2500, noise=0.15)
_COARSE_PENALTY = 0.4  # each octave above the second is scaled down by 2 to this power
_UNLABELLED = 1200
_FAINT_OCTAVE = 6
_LOUDEST = 3.0
_SUREST = 5.0
_CORE = 0.5  # of an object's depth


@dataclass(frozen=True)
class FilterExpert(Expert):
    """The committee has an output for each class, or one for two classes, and if `sees_cores` a last one for those.

    `reference` holds the low end and the span of each calibrated channel, and `windows` their planes' windows.
    """

    committee: Annotated[Committee, Field(alias="committee")]
    n_classes: Annotated[int, Field(alias="n_classes")]
    sees_cores: Annotated[bool, Field(alias="sees_cores")]
    reference: Annotated[Array, Field(alias="reference")]
    windows: Annotated[Array, Field(alias="windows")]
    kind: Annotated[Literal["filters"], Field(alias="kind")] = "filters"

    @classmethod
    def _of(cls, painting: Painting) -> "FilterExpert":
        """It needs no superpixels, so it learns first, and from every image."""
        return painting.remember("filters", lambda: cls._learn(painting))

    @classmethod
    def fit(cls, training: Training) -> tuple["FilterExpert", CrossValidation]:
        expert = cls._of(training.painting)
        predictions = [expert.predict(scaled) for scaled in training.images]
        held_out, seen = expert._at_samples(training.painting)
        # A region's odds are a mean, so the samples only say by how much they flatter.
        return expert, CrossValidation(
            predictions, training.at_samples([prediction.odds for prediction in predictions]) - seen + held_out
        )

    @classmethod
    def pixel_odds(cls, painting: Painting) -> list[list[CoarseGrid]]:
        return [cls._of(painting)._detail(part.image, part.zoom) for part in painting.kept]

    @classmethod
    def held_out_proba(cls, painting: Painting) -> Array:
        odds, _ = cls._of(painting)._at_samples(painting)
        return sigmoid(odds[np.arange(len(odds)), np.searchsorted(painting.classes, painting.samples.classes)])

    def tile_needs(self, image: Image, zoom: float) -> tuple[Steps, tuple[float, ...]]:
        """The grid of the features, and the margin beyond which the filters are faint."""
        space = _scale_space(PreparedImage(image), zoom)
        return space.steps(1), space.sigmas(_FAINT_OCTAVE - image.ndim + 2)

    def _at_samples(self, painting: Painting) -> tuple[Array, Array]:
        """The (samples, classes) log odds by the member that did not see each sample, and by all."""

        def compute() -> tuple[Array, Array]:
            banks = [_bank(part.image, part.zoom, self.reference, self.windows) for part in painting.kept]
            rows = [_features_at(part, bank[0], bank[2]) for part, bank in zip(painting.kept, banks, strict=True)]
            members = self.committee.members_log_odds(np.concatenate(rows))
            held_out, seen = (
                np.transpose(self._for_classes(list(odds.clip(-_SUREST, _SUREST).T)))
                for odds in (painting.samples.held_out(members), members.mean(axis=0))
            )
            return held_out, seen

        return painting.remember("filters at samples", compute)

    def check(self, n_channels: int, n_classes: int) -> None:
        n_planes = n_channels + (n_channels > 1)
        shapes = self.reference.shape, self.windows.shape
        checks = (
            shapes in (((0, 0), (0, 0)), ((2, n_channels), (n_planes, 4))) and (self.reference[1:] > 0).all(),
            self.n_classes == n_classes,
            self.committee.second.shape[1] == (1 if n_classes == 2 else n_classes) + self.sees_cores,
        )
        if not all(checks):
            raise ValueError("The networks do not fit the channels or the classes.")

    def predict(self, scaled: ScaledImage) -> Prediction:
        outputs = self._outputs(scaled.image, scaled.zoom)
        graph = scaled.superpixels.graph
        count = len(outputs) - self.sees_cores
        box = whole_box(graph.labels.shape)
        means = [graph.means(cells.at(box)[np.newaxis])[:, 0] for cells in outputs[:count]]
        odds = np.transpose(self._for_classes(means))
        return Prediction(odds, self._detail(scaled.image, scaled.zoom), outputs[-1] if self.sees_cores else None)

    def _detail(self, image: PreparedImage, zoom: float) -> list[CoarseGrid]:
        """The log odds of each class."""
        outputs = self._outputs(image, zoom)
        return [
            CoarseGrid(values, outputs[0].steps) for values in self._for_classes([cells.values for cells in outputs])
        ]

    def _outputs(self, image: PreparedImage, zoom: float) -> list[CoarseGrid]:
        def compute() -> list[CoarseGrid]:
            table, _, space = _bank(image, zoom, self.reference, self.windows)
            steps = space.steps(1)
            odds = self.committee.log_odds(table).clip(-_SUREST, _SUREST)
            shape = tuple(-(-np.array(space.shape) // steps))
            return [CoarseGrid(gaussian(row.reshape(shape), (0, 0.5, 0.5)), steps) for row in odds]

        return image.remember("filter outputs", compute, self.committee)

    def _for_classes(self, outputs: list[Array]) -> list[Array]:
        return [-outputs[0], outputs[0]] if self.n_classes == 2 else outputs[: self.n_classes]

    @classmethod
    def _learn(cls, painting: Painting) -> "FilterExpert":
        reference = windows = np.zeros((0, 0))
        rows: list[Array] = []
        others = []
        cores = []
        samples = []
        is_dense = False
        for part in painting.each():
            if any(part.image.image.units) and not rows:
                reference = np.array([part.image.low, part.image.span])
                space = _scale_space(part.image, part.zoom)
                windows = _windows([space.pyramid(plane, 1)[1] for plane in _planes(part.image, reference)], space)
            table, octaves, space = _bank(part.image, part.zoom, reference, windows)
            rows.append(_features_at(part, table, space))
            others.append(
                table[:, evenly(table.shape[1], _UNLABELLED // part.n_images * (not part.strokes.is_dense))].T
            )
            cores.append(core_targets(part))
            samples.append(part.samples)
            is_dense |= part.strokes.is_dense
        joined = PixelSamples.joined(samples, is_dense, painting)
        targets = joined.classes[:, np.newaxis] == painting.classes[int(len(painting.classes) == 2) :]
        core = np.concatenate(cores)
        sees_cores = bool(core.max() > 0)
        committee = Committee.fit(
            np.concatenate(rows),
            np.column_stack([targets, core]) if sees_cores else targets,
            joined.weights,
            joined.folds,
            FOLDS,
            2 ** (-_COARSE_PENALTY * np.maximum(octaves - 1, 0)),
            _FOR_MASKS if is_dense else _schedule(painting.n_locked),
            np.concatenate(others),
        )
        return cls(committee, len(painting.classes), sees_cores, reference, windows)


def _schedule(n_locked: int) -> Schedule:
    """The more objects are locked, the more like that for masks."""
    if not n_locked:
        return _FOR_STROKES
    ends = 0, _MANY_LOCKED
    steps = np.interp(n_locked, ends, (_FOR_STROKES.steps, _FOR_LOCKED.steps))
    noise = np.interp(n_locked, ends, (_FOR_STROKES.noise, _FOR_LOCKED.noise))
    return Schedule(_FOR_LOCKED.hidden, int(steps), round(float(noise), 1))


def _features_at(part: PaintedImage, table: Array, space: ScaleSpace) -> Array:
    return table.take(nearest_cells(part.samples.where, space.shape, space.steps(1)), axis=1).T


def core_targets(part: PaintedImage) -> Array:
    """From 0 outside and where two objects meet, to 1 deep inside one. -1 where the objects are not numbered."""
    where = part.samples.where
    if part.instances is None or not (part.strokes.is_dense or part.strokes.n_locked):
        return np.full(len(where), -1.0)
    numbers = as_volume(part.instances)
    inside = apart(numbers)
    depth = np.minimum(depth_map(inside, part.image.image.voxel), max(inside.shape)).ravel()
    few = np.append(where, np.flatnonzero(inside)[::7])
    own = np.unique(numbers.take(few), return_inverse=True)[1]
    deepest = np.ones(own.max() + 1, np.float32)
    np.maximum.at(deepest, own, depth[few])
    cores = np.minimum(depth[where] / (deepest[own[: len(where)]] * _CORE), 1)
    return np.where(part.samples.is_outlined, cores, -1.0)


def _scale_space(image: PreparedImage, zoom: float) -> ScaleSpace:
    """Voxels are noisier than pixels and far more, so a volume starts an octave higher."""
    return ScaleSpace(zoom * (image.image.ndim - 1), image.image.voxel, (1, *image.shape)[-3:], image.origin)


def _planes(image: PreparedImage, reference: Array) -> Array:
    """The channels' mean, and then how each differs from it. Calibrated channels stay as they are."""
    if reference.size:
        gains = image.span / reference[1]
        offsets = (image.low - reference[0]) / reference[1]
    else:
        # One scale for all channels keeps the hues, but one of far larger values must not drown the others.
        gains = np.minimum(image.span / image.span.min(), _LOUDEST)
        gains /= gains.max()
        offsets = gains * (image.low - image.low.min()) / image.span
    mixing = np.eye(len(gains))
    if len(gains) > 1:
        mean = mixing.mean(axis=0)
        mixing = np.vstack([mean, mixing if reference.size else (mixing - mean)[int(len(gains) <= 3) :]])
    weights, shifts = kernel_array(mixing * gains), kernel_array(mixing @ offsets)[:, np.newaxis]
    pixels = image.planes.reshape(len(gains), -1)
    planes = np.empty((len(mixing), pixels.shape[1]), np.float32)

    def mix(start: int, stop: int) -> None:
        part = planes[:, start:stop]
        (np.matmul if len(gains) > 1 else np.multiply)(weights, pixels[:, start:stop], out=part)
        part += shifts

    over_spans(mix, pixels.shape[1], 1 << 16)
    return planes.reshape(-1, *image.planes.shape[1:])


def _windows(first_octaves: list[CoarseGrid], space: ScaleSpace) -> Array:
    return np.array(thread_map(lambda cells: window_of(cells, space), first_octaves))


def _bank(image: PreparedImage, zoom: float, reference: Array, windows: Array) -> tuple[Array, Array, ScaleSpace]:
    space = _scale_space(image, zoom)

    def scaling(first_octaves: list[CoarseGrid]) -> tuple[Array, Array]:
        if reference.size:
            return windows, np.array([unit_of(window) for window in windows])
        own = np.array(image.whole.value("windows", lambda: _windows(first_octaves, space).tolist()))
        return own, np.full(len(own), unit_of(own[0]))

    key = "bank", zoom, reference.tobytes(), windows.tobytes()
    return *image.remember(key, lambda: filter_bank(partial(_planes, image, reference), scaling, space)), space
