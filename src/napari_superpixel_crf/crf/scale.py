"""A first look at the painted objects: what shows them, how wide they are, and the superpixel size that suits them."""

import numpy as np

from ..errors import InputError
from ..image import Array, Image, as_volume
from ..regions.slic import grid_steps
from .direction import rivals, thin
from .prepared import PreparedImage
from .strokes import Strokes

LADDER = np.array([2, 3, 4, 6, 8, 12, 16, 24])
REGIONS_ACROSS = 8
_MOST_SUPERVOXELS = 250_000
_MANY_SUPERVOXELS = 50_000
_FEWEST_VOXELS = 8
_MOST_ZOOM = 16
_BULK = 2000  # pixels
_STARTS = 96
_DIRECTIONS = 6
# Steps along a ray grow with the distance, since only the order of magnitude matters.
_DISTANCES = np.unique(np.rint(1.12 ** np.arange(52))).astype(np.float32)


def superpixel_size(width: float, image: Image) -> int:
    """The rung of the ladder that lays about eight regions across an object, and fewer across a small one.

    A calibrated scan is blurred, and gets wider ones. So does a large volume, as far as the objects allow.
    """
    wanted = 1 + width / 10.5
    if image.ndim == 3:
        affordable = (np.prod(image.shape) * np.prod(image.voxel) / _MOST_SUPERVOXELS) ** (1 / 3)
        wanted = max(1 + width / 5.5 if any(image.channel_units or ()) else wanted, min(affordable, width / 2))
    return int(LADDER[np.abs(np.log(LADDER / wanted)).argmin()])


def superpixel_stride(size: int, image: Image) -> int:
    """How far apart the regions of that size lie. In a large volume, each has to stand for several voxels."""
    voxels = np.prod(grid_steps(size, image.voxel))
    return size + int(image.ndim == 3 and voxels < _FEWEST_VOXELS and np.prod(image.shape) > _MANY_SUPERVOXELS * voxels)


def pixel_size(image: Image) -> float:
    """The finest in-plane step in millimetres, or 0 if it is unknown."""
    return min(image.spacing_mm[-2:]) if image.spacing_mm else 0.0


def zoom(trained_pixel: float, image: Image) -> float:
    """How many of this image's pixels span one of the training image's. It is 1 unless both sizes are known."""
    own = pixel_size(image)
    ratio = trained_pixel / own if trained_pixel and own else 1.0
    if not 1 / _MOST_ZOOM <= ratio <= _MOST_ZOOM:
        raise InputError(
            f"This image's pixels are {own * 1000:.3g} µm wide and the training image's {trained_pixel * 1000:.3g} µm; "
            f"correct the pixel size, or train on an image within {_MOST_ZOOM} times this magnification."
        )
    return 1.0 if 0.95 < ratio < 1.05 else ratio


def zoomed(size: int, factor: float) -> int:
    """A superpixel or patch size at another magnification."""
    return size if factor == 1 else min(max(round(size * factor), 2), 128)


def needs_texture(images: list[PreparedImage], strokes: list[Strokes], object_class: int) -> bool:
    """Whether roughness tells the painted objects from the rest where colour does not."""
    colour, roughness = np.mean(
        [_separations(*pair, object_class) for pair in zip(images, strokes, strict=True)], axis=0
    )
    return bool(roughness > 1.5 * colour and roughness > 1)


def _separations(image: PreparedImage, strokes: Strokes, object_class: int) -> Array:
    """The gap between the classes over their spread, for the best channel's mean and roughness in a 5x5 window."""
    where, classes = strokes.thinned(200)
    inside = classes == object_class
    if inside.all() or not inside.any():
        return np.zeros(2)
    _, depth, height, width = image.planes.shape
    z, y, x = (axis[:, None, None] for axis in np.unravel_index(where, (depth, height, width)))
    offsets = np.arange(-2, 3)
    windows = image.planes[:, z, np.clip(y + offsets[:, None], 0, height - 1), np.clip(x + offsets, 0, width - 1)]
    curvature = np.abs(np.diff(windows, 2, axis=2)).mean(axis=(2, 3)) + np.abs(np.diff(windows, 2, axis=3)).mean(
        axis=(2, 3)
    )
    values = np.stack([windows.mean(axis=(2, 3)), curvature])
    own, other = (np.percentile(values[..., side], [25, 50, 75], axis=2) for side in (inside, ~inside))
    return (np.abs(own[1] - other[1]) / (np.hypot(own[2] - own[0], other[2] - other[0]) + 1e-3)).max(axis=1)


def object_width(images: list[PreparedImage], strokes: list[Strokes], zooms: list[float], object_class: int) -> float:
    """The typical narrow diameter of the objects, in the finest pixel step of an image whose zoom is 1."""
    n_classes = len(np.unique(np.concatenate([part.values for part in strokes])))
    found = [
        (*_chords(image, part, object_class, n_classes), factor)
        for image, part, factor in zip(images, strokes, zooms, strict=True)
        if object_class in part.values
    ]
    widths = np.concatenate([chords / factor for chords, _, factor in found])
    weights = np.concatenate([np.full(len(chords), weight / len(chords)) for chords, weight, _ in found])
    return float(np.quantile(widths, 0.5, weights=weights, method="inverted_cdf"))


def _chords(image: PreparedImage, strokes: Strokes, object_class: int, n_classes: int) -> tuple[Array, float]:
    """Cast rays from painted object pixels to another class or its colour. Also gives the image's weight."""
    where, classes = strokes.thinned(2000)
    starts = where[classes == object_class]
    labels = as_volume(strokes.labels)
    z, y, x = np.unravel_index(
        starts[np.linspace(0, starts.size - 1, min(_STARTS, starts.size)).astype(int)], labels.shape
    )
    angles = np.arange(2 * _DIRECTIONS) * np.pi / _DIRECTIONS
    _, height, width = labels.shape
    down, across = (
        np.rint(np.outer(way(angles), _DISTANCES) / step).astype(np.int32)
        for way, step in zip((np.sin, np.cos), image.image.voxel[1:], strict=True)
    )
    rows, columns = y.astype(np.int32)[:, None, None] + down, x.astype(np.int32)[:, None, None] + across
    outside = (rows.view(np.uint32) >= height) | (columns.view(np.uint32) >= width)  # unsigned, so negative is huge
    at = np.where(outside, 0, (z[:, None, None] * height + rows) * width + columns)

    pixels = image.planes.reshape(len(image.planes), -1)
    groups = {value: pixels[:, where[classes == value]].T for value in np.unique(classes)}
    own = groups.pop(object_class)
    others, weight = rivals(own, list(groups.values()), thin(pixels.T, _BULK), n_classes)
    likeness = _likeness(pixels, [own, *others], at)
    painted = labels.take(at)
    likeness[painted == object_class] = 1
    likeness[outside | ((painted != 0) & (painted != object_class))] = -4
    # A ray ends where its running sum peaks before a lasting fall, so that noise and speckles do not end it.
    score = np.cumsum(likeness, axis=2)
    ended = np.maximum.accumulate(np.maximum.accumulate(score, axis=2) - score > 2, axis=2)
    reach = _DISTANCES[np.where(ended, -np.inf, score).argmax(axis=2)]
    chords = reach[:, :_DIRECTIONS] + reach[:, _DIRECTIONS:] + 1
    return np.sort(chords, axis=1)[:, 1] * 1.15, weight  # a random point is off the centre, where chords are shorter


def _likeness(pixels: Array, groups: list[Array], at: Array) -> Array:
    """From 1 at the first group's colour to -1 at the nearest other group's."""
    own, *others = medians = [np.median(group, axis=0) for group in groups]
    variance = np.mean([np.median(np.abs(g - m), axis=0) ** 2 for g, m in zip(groups, medians, strict=True)], axis=0)
    likeness = np.ones(at.shape, np.float32)
    for other in others:
        axis = (own - other) / (variance + 1e-4)
        axis *= 2 / max(axis @ (own - other), 1e-9)
        position = sum(weight * channel.take(at) for weight, channel in zip(axis, pixels, strict=True))
        likeness = np.minimum(likeness, position - axis @ (own + other) / 2)
    return np.maximum(likeness, -1)
