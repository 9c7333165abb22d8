"""Where in an image the classes of a patch classifier lie. It works tile by tile, to bound the memory."""

import itertools
from collections.abc import Sequence

import numpy as np

from .._parallel import kernel_array, thread_map
from .._progress import Progress
from ..errors import InputError
from ..image import Array, Box, Image, as_volume
from ..regions._filters import CoarseGrid
from ._encoding import MIN_SIDE, SoftAssignment
from ._model import TextureModel
from ._tissue.features import CELL
from ._tissue.view import View

_TILE_SIDES = {2: 1024, 3: 128}  # by the number of axes
_MARGIN = 32  # covers the filters' reach, and keeps tiles on the image's grid of superpixels
_STEPS_PER_WINDOW = 4
_LEAST_PROBA = 0.01


def evidence_map(model: TextureModel, image: Image, class_number: int) -> Array:
    """Each superpixel's mean evidence for a class over its adjacent pairs, averaged over the sizes."""
    evidence_image = np.zeros(image.shape, np.float32)
    side = _TILE_SIDES[image.ndim]
    intensity_window = model.encoder.projection.window_for(image)
    for corner in itertools.product(*(range(0, length, side) for length in image.shape)):
        core = tuple(slice(start, start + side) for start in corner)
        tile, origin = _with_margin(image, core)
        inside = tuple(slice(start - low, start - low + side) for start, low in zip(corner, origin, strict=True))
        levels = model.encoder.projection.extract_features(tile, intensity_window)
        for level, assignment, evidence in zip(levels, model.encoder.assign(levels), model.evidence, strict=True):
            painted = level.graph.paint(_region_evidence(assignment, evidence[class_number]))
            evidence_image[core] += painted.reshape(tile.shape)[inside] / len(levels)
    return evidence_image


def window_evidence(model: TextureModel, view: View, window: Array, progress: Progress) -> list[CoarseGrid]:
    """Each class's log probability in the cells, from the centres of overlapping windows."""
    image = view.image
    starts = [_window_starts(length, side) for length, side in zip(image.shape, window, strict=True)]
    proba = np.empty((*map(len, starts), model.svm.weights.shape[1]), np.float32)
    runs = [
        np.split(np.arange(len(axis)), np.flatnonzero(np.diff(axis // _TILE_SIDES[image.ndim])) + 1) for axis in starts
    ]
    tiles = list(itertools.product(*runs))
    intensity_window = np.array(view.window[0]), np.array(view.window[1])
    for done, tile in enumerate(tiles):
        corners = np.array(list(itertools.product(*(axis[run] for axis, run in zip(starts, tile, strict=True)))))
        progress(done / len(tiles), "Classifying windows")
        found = _classify_windows(model, image, intensity_window, corners, window)
        proba[np.ix_(*tile)] = found.reshape(*map(len, tile), -1)
    steps = view.octaves.steps(CELL)
    for axis, (own, side, length, step) in enumerate(
        zip(starts, window, image.shape, steps[-image.ndim :], strict=True)
    ):
        proba = _interpolate(proba, np.interp(np.arange(0, length, step), own + (side - 1) / 2, range(len(own))), axis)
    logs = np.log(np.moveaxis(proba, -1, 0) + _LEAST_PROBA)
    return [CoarseGrid(as_volume(kernel_array(values)), steps) for values in logs]


def window_sides(model: TextureModel, image: Image, window: int | Sequence[int] | None) -> Array:
    """The user's window in pixels along each axis."""
    sides = np.asarray(model.encoder.window_shape if window is None else window, float)
    if sides.shape not in ((), (image.ndim,)) or not (np.isfinite(sides) & (sides >= 1)).all():
        raise InputError(f"The window is {window}; give a number of pixels, or one for each of {image.ndim} axes.")
    if np.atleast_1d(sides)[-2:].min() < MIN_SIDE:
        raise InputError(f"A window of {window} holds too few superpixels; give at least {MIN_SIDE} pixels.")
    sides = sides if sides.ndim else sides / np.array(image.voxel[-image.ndim :])
    return np.ceil(np.minimum(sides, image.shape)).astype(int)


def describe_within(model: TextureModel, image: Image, mask: Array | None) -> Array:
    """The descriptor of the image, or of the superpixels that lie mostly in the boolean `mask`."""
    encoder = model.encoder
    if mask is None:
        return encoder.describe(encoder.assign_image(image))
    image = encoder.conform(image)
    tile, origin = _with_margin(image, tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(mask)))
    inside = as_volume(mask[tuple(map(slice, origin, origin + tile.shape))])[np.newaxis]
    levels = encoder.projection.extract_features(tile, encoder.projection.window_for(image))
    shares = [level.graph.means(inside)[:, 0] for level in levels]
    pairs = zip(encoder.assign(levels), shares, strict=True)
    return encoder.describe([level.subset(share > share.max() / 2) for level, share in pairs])


def window_steps(window: Array) -> Array:
    """Windows start at multiples of these powers of two, so that a tile has those of the whole image."""
    return 2 ** np.log2(np.maximum(window / _STEPS_PER_WINDOW, 1)).round().astype(int)


def _region_evidence(assignment: SoftAssignment, evidence: Array) -> Array:
    """The mean of a (words, words) table over each superpixel's pairs."""
    pairs = np.einsum(
        "ij,ij->i",
        (assignment.memberships @ evidence)[assignment.edges[:, 0]],
        assignment.memberships[assignment.edges[:, 1]],
    )
    ends = assignment.edges.ravel()
    count = len(assignment.memberships)
    sums = np.bincount(ends, pairs.repeat(2), count)
    return (sums / np.maximum(np.bincount(ends, minlength=count), 1)).astype(np.float32)


def _window_starts(length: int, side: int) -> Array:
    return np.append(np.arange(0, length - side, int(window_steps(np.array(side)))), length - side)


def _classify_windows(
    model: TextureModel, image: Image, intensity_window: tuple[Array, Array], corners: Array, window: Array
) -> Array:
    """The windows share one set of superpixels, and each takes those whose centroid it holds."""
    tile, origin = _with_margin(image, tuple(map(slice, corners[0], corners[-1] + window)))
    levels = model.encoder.projection.extract_features(tile, intensity_window)
    assignments = model.encoder.assign(levels)
    places = [level.graph.centroids[:, -image.ndim :] + origin + 0.5 for level in levels]

    def within(low: Array, high: Array, points: Array) -> Array:
        return np.asarray(((points >= low) & (points < high)).all(axis=1))

    def classify(line: Array) -> Array:
        """Cutting out a line of windows first spares each of them a pass over the whole tile."""
        keeps = [within(line[0], line[-1] + window, points) for points in places]
        strips = [
            (level.subset(keep), points[keep]) for level, points, keep in zip(assignments, places, keeps, strict=True)
        ]
        windows = ([level.subset(within(low, low + window, points)) for level, points in strips] for low in line)
        return model.svm.predict_proba(np.array([model.encoder.describe(found) for found in windows]))

    lines = corners.reshape(-1, len(np.unique(corners[:, -1])), image.ndim)
    return np.vstack(thread_map(classify, lines))


def _interpolate(values: Array, places: Array, axis: int) -> Array:
    below = places.astype(int)
    share = (places - below).reshape(-1, *[1] * (values.ndim - axis - 1))
    return values.take(below, axis) * (1 - share) + values.take(below + 1, axis, mode="clip") * share


def _with_margin(image: Image, box: Box) -> tuple[Image, Array]:
    """The part of the image around a box, and where that part starts."""
    origin = np.array([max(side.start // _MARGIN - 1, 0) * _MARGIN for side in box])
    wider = tuple(slice(low, side.stop + _MARGIN) for low, side in zip(origin, box, strict=True))
    return Image(image.data[wider], channel_axis=-1, spacing=image.spacing), origin
