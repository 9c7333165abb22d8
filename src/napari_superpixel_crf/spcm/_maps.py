"""Where in an image the classes lie. Both maps work tile by tile, so only the result grows with the image."""

import itertools

import numpy as np

from .._parallel import thread_map
from .._progress import Progress
from ..image import Array, Box, Image
from ._encoding import SoftAssignment
from ._model import TextureModel

_TILE_SIDES = {2: 1024, 3: 128}  # by the number of axes
_MARGIN = 32  # covers the filters' reach, and keeps tiles on the image's grid of superpixels
_STEPS_PER_WINDOW = 4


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


def class_map(model: TextureModel, image: Image, window: Array, progress: Progress) -> Array:
    """Class numbers from 1, by probabilities that are interpolated between the centres of overlapping windows."""
    window = np.minimum(window, image.shape)
    starts = [_window_starts(length, side) for length, side in zip(image.shape, window, strict=True)]
    proba = np.empty((*map(len, starts), model.svm.weights.shape[1]), np.float32)
    runs = [
        np.split(np.arange(len(axis)), np.flatnonzero(np.diff(axis // _TILE_SIDES[image.ndim])) + 1) for axis in starts
    ]
    tiles = list(itertools.product(*runs))
    intensity_window = model.encoder.projection.window_for(image)
    for done, tile in enumerate(tiles):
        corners = np.array(list(itertools.product(*(axis[run] for axis, run in zip(starts, tile, strict=True)))))
        progress(done / len(tiles), "Classifying windows")
        found = _classify_windows(model, image, intensity_window, corners, window)
        proba[np.ix_(*tile)] = found.reshape(*map(len, tile), -1)
    centres = [axis + (side - 1) / 2 for axis, side in zip(starts, window, strict=True)]
    labels = _likeliest(proba, centres, image.shape)
    progress(1, "Classifying windows")
    return labels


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
    count = -(-(length - side) // max(side // _STEPS_PER_WINDOW, 1)) + 1
    return np.linspace(0, length - side, count).round().astype(int)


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


def _likeliest(proba: Array, centres: list[Array], shape: tuple[int, ...]) -> Array:
    """The likeliest class at each pixel, worked out for one row or slice at a time."""
    labels = np.empty(shape, np.min_scalar_type(proba.shape[-1]))
    places = [np.interp(np.arange(n), axis, np.arange(len(axis))) for n, axis in zip(shape, centres, strict=True)]
    for index, place in enumerate(places[0]):
        layer = _interpolate(proba, np.array([place]), 0)[0]
        for axis, others in enumerate(places[1:]):
            layer = _interpolate(layer, others, axis)
        labels[index] = layer.argmax(axis=-1) + 1
    return labels


def _interpolate(values: Array, places: Array, axis: int) -> Array:
    below = places.astype(int)
    share = (places - below).reshape(-1, *[1] * (values.ndim - axis - 1))
    return values.take(below, axis) * (1 - share) + values.take(below + 1, axis, mode="clip") * share


def _with_margin(image: Image, box: Box) -> tuple[Image, Array]:
    """The part of the image around a box, and where that part starts."""
    origin = np.array([max(side.start // _MARGIN - 1, 0) * _MARGIN for side in box])
    wider = tuple(slice(low, side.stop + _MARGIN) for low, side in zip(origin, box, strict=True))
    return Image(image.data[wider], channel_axis=-1, spacing=image.spacing), origin
