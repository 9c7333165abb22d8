"""Size, shape, position and intensity of every object at once, in physical units."""

from __future__ import annotations

import itertools
import math

import numpy as np

from ..errors import InputError
from ..image import Array, Image

Columns = dict[str, Array]


def measure(objects: Array, image: Image) -> Columns:
    """Measure the size, shape, position and intensity of numbered objects.

    Parameters
    ----------
    objects
        Object ids in the image's spatial shape, with 0 outside the objects. They need not be consecutive.
    image
        Gives the spacing and the intensities.

    Returns
    -------
    columns : dict of str to ndarray
        One array for each column, with a row for each object in order of ``id``. Lengths are in the unit that the
        column ``unit`` names, and intensities in the image's own values.

    Raises
    ------
    InputError
        If the shapes differ.
    """
    if objects.shape != image.shape:
        raise InputError(f"The objects have shape {objects.shape} but the image has {image.shape}; use their image.")
    pixels = _Pixels(objects)
    return {
        "id": pixels.ids.astype(np.int64),
        "unit": np.full(len(pixels.ids), image.spacing_unit or "pixel"),
        **_size_and_roundness(pixels, objects, image),
        **_axis_lengths(pixels, image),
        **_position(pixels, image),
        **_intensities(pixels, image),
    }


def column_units(image: Image) -> dict[str, str]:
    """Name the units of the columns of `measure`.

    Parameters
    ----------
    image
        The measured image.

    Returns
    -------
    units : dict of str to str
        The unit of each column that has one, such as ``"µm²"`` for ``"area"``.
    """
    length = image.spacing_unit or "px"
    units = dict.fromkeys(("perimeter", "diameter", "major_axis", "minor_axis", "z", "y", "x"), length)
    units |= {"area": f"{length}²", "surface": f"{length}²", "volume": f"{length}³"}
    for name, unit in zip(_channel_names(image), image.channel_units or (), strict=False):
        if unit:
            units |= {f"{statistic}_{name}": unit for statistic in ("mean", "std", "min", "max", "sum")}
    return units


def object_classes(objects: Array, classes: Array) -> Array:
    """Find each object's class.

    Parameters
    ----------
    objects
        Object ids, with 0 outside the objects.
    classes
        Each pixel's class number, in the same shape.

    Returns
    -------
    classes : ndarray
        Indexed by id: the highest class number in that object, or 0 if there is no such object.
    """
    by_id = np.zeros(int(objects.max()) + 1, classes.dtype)
    inside = objects > 0
    np.maximum.at(by_id, objects[inside], classes[inside])
    return by_id


class _Pixels:
    """The pixels of all objects, sorted so that each object is one run."""

    def __init__(self, objects: Array) -> None:
        inside = np.flatnonzero(objects > 0)
        owners = objects.ravel()[inside]
        order = np.argsort(owners, kind="stable")
        self.owners = owners[order]
        self.coordinates = np.unravel_index(inside[order], objects.shape)
        self.ids, self.starts, self.counts = np.unique(self.owners, return_index=True, return_counts=True)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def mean(self, values: Array) -> Array:
        return self.sum(values) / self.counts

    def min(self, values: Array) -> Array:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def centred(self, values: Array) -> Array:
        return values - np.repeat(self.mean(values), self.counts)


def _size_and_roundness(pixels: _Pixels, objects: Array, image: Image) -> Columns:
    size = pixels.counts * math.prod(image.spacing)
    border = _border_size(pixels, objects, image.spacing)
    if image.ndim == 2:
        diameter = np.sqrt(4 * size / np.pi)
        shape = {"area": size, "perimeter": border, "circularity": np.minimum((np.pi * diameter / border) ** 2, 1)}
    else:
        diameter = np.cbrt(6 * size / np.pi)
        shape = {"volume": size, "surface": border, "sphericity": np.minimum(np.pi * diameter**2 / border, 1)}
    return {"pixels": pixels.counts, **shape, "diameter": diameter}


def _border_size(pixels: _Pixels, objects: Array, spacing: tuple[float, ...]) -> Array:
    """Perimeter or surface by Crofton's formula, from how often lines in 4 or 13 directions leave each object."""
    from scipy.spatial import SphericalVoronoi  # slow to load, and the dock opens without it

    neighbours = np.array(list(itertools.product((-1, 0, 1), repeat=objects.ndim)))
    offsets = neighbours[: len(neighbours) // 2]  # one of each opposite pair
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    directions = offsets * spacing / lengths[:, None]
    angles = SphericalVoronoi(np.vstack([directions, -directions]), threshold=1e-12).calculate_areas()[: len(offsets)]
    weights = (np.pi if objects.ndim == 2 else 4) * angles / angles.sum() * math.prod(spacing) / lengths

    padded = np.pad(objects, 1)
    places = np.ravel_multi_index([axis + 1 for axis in pixels.coordinates], padded.shape)
    jumps = offsets @ [math.prod(padded.shape[axis + 1 :]) for axis in range(padded.ndim)]
    flat = padded.ravel()
    return weights @ np.array([pixels.sum(flat[places + jump] != pixels.owners) for jump in jumps])


def _axis_lengths(pixels: _Pixels, image: Image) -> Columns:
    """The longest and shortest axes of the ellipse or ellipsoid with the object's second moments."""
    centred = [pixels.centred(axis * step) for axis, step in zip(pixels.coordinates, image.spacing, strict=True)]
    covariance = np.zeros((len(pixels.ids), image.ndim, image.ndim))
    for column, row in itertools.combinations_with_replacement(range(image.ndim), 2):
        covariance[:, row, column] = pixels.mean(centred[row] * centred[column])
    lengths = 2 * np.sqrt((image.ndim + 2) * np.maximum(np.linalg.eigvalsh(covariance, UPLO="L"), 0))
    return {"major_axis": lengths[:, -1], "minor_axis": lengths[:, 0]}


def _position(pixels: _Pixels, image: Image) -> Columns:
    columns = {}
    touches_edge = np.zeros(len(pixels.ids), bool)
    for name, axis, step, length in zip(
        "zyx"[-image.ndim :], pixels.coordinates, image.spacing, image.shape, strict=True
    ):
        columns[name] = pixels.mean(axis) * step
        touches_edge |= (pixels.min(axis) == 0) | (pixels.max(axis) == length - 1)
    return columns | {"touches_edge": touches_edge}


def _channel_names(image: Image) -> tuple[str, ...]:
    names = image.channel_names
    if names is None or len(set(names)) < len(names):
        return tuple(f"channel_{number}" for number in range(1, image.n_channels + 1))
    return names


def _intensities(pixels: _Pixels, image: Image) -> Columns:
    columns = {}
    for channel, name in enumerate(_channel_names(image)):
        values = image.data[..., channel][pixels.coordinates].astype(np.float64)
        with np.errstate(invalid="ignore"):  # a pixel that is not finite spoils its own object's row, and no other
            columns[f"mean_{name}"] = pixels.mean(values)
            columns[f"std_{name}"] = np.sqrt(pixels.mean(pixels.centred(values) ** 2))
            columns[f"min_{name}"] = pixels.min(values)
            columns[f"max_{name}"] = pixels.max(values)
            columns[f"sum_{name}"] = pixels.sum(values)
    return columns
