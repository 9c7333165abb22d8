"""Size, shape, position and intensity of every object at once, in physical units."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection

import numpy as np

from ..errors import InputError
from ..geometry import transformed
from ..image import Array, Image
from ._runs import object_pixels
from ._stains import stain_densities, stains_of
from ._suv import AT_PET_EDGE, CENTROID, LESION_UNITS, has_suv, suv_columns

Columns = dict[str, Array]


def measure(objects: Array, image: Image, wanted: Collection[str] | None = None) -> Columns:
    """Measure the size, shape, position and intensity of numbered objects.

    Parameters
    ----------
    objects
        Object ids in the image's spatial shape, with 0 outside the objects. They need not be consecutive.
    image
        Gives the spacing and the intensities.
    wanted
        If only these columns are needed, others may be left out, which is quicker.

    Returns
    -------
    columns : dict of str to ndarray
        One array for each column, with a row for each object in order of ``id``. Lengths are in the unit that the
        column ``unit`` names, and intensities in the image's own values. A colour picture also gets the mean
        optical densities of haematoxylin, eosin and DAB.

    Raises
    ------
    InputError
        If the shapes differ.
    """
    if objects.shape != image.shape:
        raise InputError(f"The objects have shape {objects.shape} but the image has {image.shape}; use their image.")
    pixels = _Pixels(objects)
    columns = {
        "id": pixels.ids.astype(np.int64),
        "unit": np.full(len(pixels.ids), image.spacing_unit or "pixel"),
        "pixels": pixels.counts,
        size_column(image): pixels.counts * math.prod(image.spacing),
    }
    parts: list[Callable[[], Columns]] = [
        lambda: _roundness(pixels, objects, image),
        lambda: _axis_lengths(pixels, image),
        lambda: _position(pixels, image),
        lambda: _intensities(pixels, image),
        lambda: _stains(pixels, image),
    ]
    starts_with_signals = any(name.startswith(("mean_", "std_", "min_", "max_", "sum_")) for name in wanted or ())
    for part in parts[::-1] if starts_with_signals else parts:
        if wanted is None or not columns.keys() >= set(wanted):
            columns |= part()
    return columns


def mean_signals(objects: Array, image: Image) -> Columns:
    """Measure only the mean intensities and stain densities.

    Parameters
    ----------
    objects, image
        As for `measure`.

    Returns
    -------
    columns : dict of str to ndarray
        ``id``, ``pixels``, and ``mean_<name>`` for each of the `signal_names`, among others.
    """
    return measure(objects, image, [f"mean_{name}" for name in signal_names(image)])


def signal_names(image: Image) -> tuple[str, ...]:
    """Name what an object's mean is measured of.

    Parameters
    ----------
    image
        The measured image.

    Returns
    -------
    names : tuple of str
        The channels, and for a colour picture the stains.
    """
    return _channel_names(image) + stains_of(image)


def size_column(image: Image) -> str:
    """Name the column of an object's size.

    Parameters
    ----------
    image
        The measured image.

    Returns
    -------
    name : str
        ``"area"`` or ``"volume"``.
    """
    return "area" if image.ndim == 2 else "volume"


def measurements(objects: Array, image: Image, wanted: Collection[str] | None = None) -> Columns:
    """Measure numbered objects, and in a PET in SUV also as lesions.

    Parameters
    ----------
    objects
        Ids of the image's spatial shape, with 0 for the background.
    image
        Gives the pixel size and the intensities.
    wanted
        If only these columns are needed, others may be left out.

    Returns
    -------
    Columns
        The columns of `measure`. Any lesion columns come first, where a narrow table shows them.
    """
    as_lesions = has_suv(image) and (wanted is None or not {*LESION_UNITS, AT_PET_EDGE}.isdisjoint(wanted))
    return (suv_columns(objects, image) if as_lesions else {}) | measure(objects, image, wanted)


def column_units(image: Image) -> dict[str, str]:
    """Name the units of the columns of `measure`, and of a ring.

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
    units |= {f"mean_{name}": "OD" for name in stains_of(image)}
    return units | {f"ring_{name}": units[name] for name in units if name.startswith(("area", "volume", "mean_"))}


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
    inside = object_pixels(objects)
    np.maximum.at(by_id, objects.take(inside), classes.take(inside))
    return by_id


class _Pixels:
    """The pixels of all objects, sorted so that each object is one run."""

    def __init__(self, objects: Array) -> None:
        inside = object_pixels(objects)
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


def _roundness(pixels: _Pixels, objects: Array, image: Image) -> Columns:
    size = pixels.counts * math.prod(image.spacing)
    border = _border_size(pixels, objects, image.spacing)
    if image.ndim == 2:
        diameter = np.sqrt(4 * size / np.pi)
        shape = {"perimeter": border, "circularity": np.minimum((np.pi * diameter / border) ** 2, 1)}
    else:
        diameter = np.cbrt(6 * size / np.pi)
        shape = {"surface": border, "sphericity": np.minimum(np.pi * diameter**2 / border, 1)}
    return {**shape, "diameter": diameter}


def _border_size(pixels: _Pixels, objects: Array, spacing: tuple[float, ...]) -> Array:
    """Perimeter or surface by Crofton's formula, from how often lines in 4 or 13 directions leave each object."""
    from scipy.spatial import SphericalVoronoi  # slow to load, and the dock opens without it

    neighbours = np.array(list(itertools.product((-1, 0, 1), repeat=objects.ndim)))
    offsets = neighbours[: len(neighbours) // 2]  # one of each opposite pair
    lengths = np.linalg.norm(offsets * spacing, axis=1)
    directions = offsets * spacing / lengths[:, None]
    angles = SphericalVoronoi(np.vstack([directions, -directions]), threshold=1e-12).calculate_areas()[: len(offsets)]
    weights = (np.pi if objects.ndim == 2 else 4) * angles / angles.sum() * math.prod(spacing) / lengths

    box = tuple(
        slice(axis.min(initial=end), axis.max(initial=0) + 1)
        for axis, end in zip(pixels.coordinates, objects.shape, strict=True)
    )
    padded = np.pad(objects[box], 1)
    places = np.ravel_multi_index(
        [axis + 1 - span.start for axis, span in zip(pixels.coordinates, box, strict=True)], padded.shape
    )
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
    if image.affine is not None:
        centres = np.column_stack([np.zeros(len(pixels.ids)), *map(pixels.mean, pixels.coordinates)])[:, -3:]
        columns |= zip(CENTROID, transformed(image.affine, centres).T, strict=True)
    return columns | {"touches_edge": touches_edge}


def _channel_names(image: Image) -> tuple[str, ...]:
    names = image.channel_names
    if names is None or len(set(names)) < len(names):
        return tuple(f"channel_{number}" for number in range(1, image.n_channels + 1))
    return names


def _stains(pixels: _Pixels, image: Image) -> Columns:
    return {f"mean_{name}": pixels.mean(values) for name, values in stain_densities(image, pixels.coordinates).items()}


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
