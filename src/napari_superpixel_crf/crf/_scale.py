"""How wide the painted objects are, and the superpixel size that suits them."""

import numpy as np

from ..errors import InputError
from ..image import Array, Image, as_volume
from ..objects._counting import fill_holes
from ..objects._morphology import apart, depth_map
from ..regions._filters import CoarseGrid, nearest_cells
from ..regions._slic import grid_steps
from ._painting import PaintedImage

_SIZES = np.array([2, 3, 4, 6, 8, 12, 16, 24])
_MOST_SUPERVOXELS = 250_000
_MANY_SUPERVOXELS = 50_000
_FEWEST_VOXELS = 16
_MOST_ZOOM = 16
_WIDE = 0.75  # corrections lie on rims and fragments, so the wider strokes tell more
_HOLE = 12  # cells; smaller gaps in the first guess are noise


def superpixel_size(width: float, image: Image) -> int:
    """The one of `_SIZES` that lays about seven regions across an object, and fewer across a small one.

    A calibrated scan is blurred, and gets wider ones. So does a large volume, as far as the objects allow.
    """
    wanted = 1.2 + width / 9
    if image.ndim == 3:
        wanted = 1 + width / 10.5
        affordable = (np.prod(image.shape) * np.prod(image.voxel) / _MOST_SUPERVOXELS) ** (1 / 3)
        wanted = max(1 + width / 5.5 if any(image.channel_units or ()) else wanted, min(affordable, width / 2))
    return int(_SIZES[np.abs(np.log(_SIZES / wanted)).argmin()])


def superpixel_stride(size: int, image: Image) -> int:
    """How far apart the regions of that size lie. In a large volume, each has to stand for several voxels."""
    for stride in range(size, size + 2):
        voxels = np.prod(grid_steps(stride, image.voxel))
        if image.ndim == 2 or voxels >= _FEWEST_VOXELS or np.prod(image.shape) <= _MANY_SUPERVOXELS * voxels:
            return stride
    return size + 2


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


def object_width(parts: list[PaintedImage], odds: list[CoarseGrid], object_class: int) -> float:
    """The typical narrow diameter of the painted objects, in the finest pixel step of an image whose zoom is 1.

    `odds` holds a first guess at that class for each image.
    """
    found = [_widths(part, cells, object_class) for part, cells in zip(parts, odds, strict=True)]
    widths, weights = map(np.concatenate, zip(*found, strict=True))
    return float(np.quantile(widths, _WIDE, weights=weights, method="inverted_cdf"))


def _widths(part: PaintedImage, odds: CoarseGrid, object_class: int) -> tuple[Array, Array]:
    """Twice the depth of the object under each stroke, and that stroke's weight."""
    strokes = part.strokes
    voxel = part.image.image.voxel
    labels = as_volume(strokes.labels)
    own = part.samples.where[part.samples.classes == object_class]
    if not own.size:
        return np.zeros(0), np.zeros(0)
    outlined = own[part.samples.is_outlined[part.samples.classes == object_class]]
    if outlined.size:
        inside = labels == object_class
        if part.instances is not None:
            inside = apart(as_volume(part.instances) * inside)
        depths = np.minimum(depth_map(inside, voxel).take(outlined), max(labels.shape) / 2)
        # The upper quartile is half of a disc's radius. Most objects are less round, or smaller than their pixels say.
        return np.array([2.8 * np.quantile(depths, 0.75) + 1]) / part.zoom, np.array([part.samples.weights.sum()])
    cells = nearest_cells(strokes.where, labels.shape, odds.steps)
    is_own = strokes.classes == object_class
    inside = odds.values > 0
    inside.put(cells[is_own], True)
    fill_holes(inside, _HOLE)
    z, y, x = np.multiply(voxel, odds.steps)
    depths = np.minimum(_depths_at(inside, (z, y, x), cells[is_own]), max(labels.shape) / 2)
    deepest = np.zeros(strokes.numbers.max() + 1, np.float32)
    np.maximum.at(deepest, strokes.numbers[is_own], depths)
    # The rim lies half a cell nearer than the first cell outside.
    return np.maximum(2 * deepest - x, 1) / part.zoom, np.bincount(strokes.numbers, is_own)


def _depths_at(inside: Array, voxel: tuple[float, float, float], where: Array) -> Array:
    """The `depth_map` at flat indices that are inside. It needs only the slices up to the next empty ones."""
    area = inside[0].size
    empty = np.flatnonzero(~inside.any(axis=(1, 2)))
    first = empty[empty < where.min() // area].max(initial=0)
    last = empty[empty > where.max() // area].min(initial=len(inside))
    return depth_map(inside[first : last + 1], voxel).take(where - first * area)
