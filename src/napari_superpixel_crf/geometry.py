"""Where pixels lie: units of length, and the grid of a scan in its patient."""

from dataclasses import dataclass, field
from itertools import permutations, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MICROMETRE = "µm"
"""The standard symbol, with the micro sign and not the Greek letter."""
MICROMETRES = {
    "pm": 1e-6,
    "Å": 1e-4,
    "nm": 1e-3,
    MICROMETRE: 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "dm": 1e5,
    "m": 1e6,
    "km": 1e9,
    "inch": 25_400.0,
}
"""The length of each unit in micrometres, under its standard symbol."""

_PREFIXES = {"pico": "p", "nano": "n", "micro": "µ", "milli": "m", "centi": "c", "deci": "d", "": "", "kilo": "k"}
_SPELLINGS = {
    **{prefix + metre: symbol + "m" for prefix, symbol in _PREFIXES.items() for metre in ("meter", "metre")},
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "micron"), MICROMETRE),
    **dict.fromkeys(("angstrom", "å"), "Å"),
    **dict.fromkeys(("in", "inch", "inche"), "inch"),
}
_SAME_PLACE = 0.1  # of a voxel: headers round their numbers
_LEAST_SQUARE = 0.9999  # of a voxel's volume that is left when its axes are not at right angles


class PixelSize(NamedTuple):
    """A pixel size that the user has stated.

    Attributes
    ----------
    steps
        The size along each spatial axis, as (y, x) or (z, y, x).
    unit
        Such as ``"µm"``, or None for none.
    """

    steps: tuple[float, ...]
    unit: str | None


@dataclass(frozen=True)
class Geometry:
    """A scan's grid as its file stores it. Every field is in ITK's order, (x, y, z), and in DICOM's LPS millimetres.

    In the standard order, which an `Image` has, z runs to the head, y to the back and x to the patient's left.

    Attributes
    ----------
    size
        The number of voxels along each stored axis.
    spacing
        The step along each stored axis, in mm.
    origin
        The position of the first stored voxel, in mm.
    direction
        A 3 by 3 matrix, row by row, whose columns are the directions of the stored axes.
    fused
        The grid of the PET that was resampled onto this one, if any.
    files
        For a DICOM series, the file of each stored slice. They are neither compared nor saved.
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
    fused: "Geometry | None" = None
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def from_steps(cls, size: tuple[int, ...], steps: NDArray[Any], origin: NDArray[Any]) -> "Geometry":
        """Make a grid from the parts of an affine transform.

        Parameters
        ----------
        size
            The number of voxels along each stored axis, as (x, y, z).
        steps
            Shape (3, 3), in mm. Its columns lead from one voxel to the next along each stored axis.
        origin
            Shape (3,): the position of the first voxel, in mm.

        Returns
        -------
        geometry : Geometry
            The grid, with the steps split into spacing and direction.
        """
        spacing = np.linalg.norm(steps, axis=0)
        return cls(size, tuple(spacing.tolist()), tuple(origin.tolist()), tuple((steps / spacing).ravel().tolist()))

    @property
    def standard_spacing(self) -> tuple[float, ...]:
        """The (z, y, x) spacing in mm, in the standard order. Sheared slices are as far apart as their planes are."""
        x, y, z = self.spacing
        stored = (z * self._squareness() if self.is_sheared else z, y, x)
        return tuple(stored[axis] for axis in self._orientation()[0])

    @property
    def is_sheared(self) -> bool:
        """Whether the axes are not at right angles, as with a tilted gantry."""
        return self._squareness() < _LEAST_SQUARE

    @property
    def standard_origin(self) -> tuple[float, ...]:
        """The (z, y, x) position in mm of the first voxel in the standard order."""
        return tuple(self.to_standard(self._corners())[0, 0, 0, ::-1].tolist())

    @property
    def standard_shape(self) -> tuple[int, ...]:
        """The (z, y, x) number of voxels in the standard order."""
        return tuple(self.size[2 - axis] for axis in self._orientation()[0])

    @property
    def affine(self) -> NDArray[Any]:
        """The 4 by 4 matrix from a (z, y, x, 1) index in the standard order to the (x, y, z, 1) position in LPS mm."""
        order, flips = self._orientation()
        steps = (np.reshape(self.direction, (3, 3)) * self.spacing)[:, ::-1][:, order]
        steps[:, flips] *= -1
        return np.vstack([np.column_stack([steps, self.standard_origin[::-1]]), [0, 0, 0, 1]])

    def to_standard(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Swap and flip the first three axes. Nothing is interpolated, so an oblique scan stays oblique.

        Parameters
        ----------
        stored
            Voxels in the file's order, whose shape starts with `size` reversed. Further axes stay as they are.

        Returns
        -------
        standard : ndarray
            A view in the standard order.
        """
        order, flips = self._orientation()
        return np.flip(np.moveaxis(stored, order, (0, 1, 2)), flips)

    def to_stored(self, standard: NDArray[Any]) -> NDArray[Any]:
        """Undo `to_standard`.

        Parameters
        ----------
        standard
            Shape (z, y, x), in the standard order. A single slice may come as a 2D array.

        Returns
        -------
        stored : ndarray
            The voxels in the file's order, with the shape of `size` reversed.
        """
        order, flips = self._orientation()
        volume = standard.reshape(self.standard_shape)
        return np.moveaxis(np.flip(volume, flips), (0, 1, 2), order)

    def matches(self, other: "Geometry") -> bool:
        """Compare two grids, in whatever order they store their voxels.

        Parameters
        ----------
        other
            The other grid.

        Returns
        -------
        same : bool
            Whether both have the same voxels in the same places, to a tenth of a voxel.
        """
        apart = self.to_standard(self._corners()) - other.to_standard(other._corners())
        is_in_place = bool(np.abs(apart).max() <= _SAME_PLACE * min(self.spacing))
        return self.standard_shape == other.standard_shape and is_in_place

    def _squareness(self) -> float:
        return abs(float(np.linalg.det(np.reshape(self.direction, (3, 3)))))

    def _corners(self) -> NDArray[Any]:
        """The (x, y, z) positions of the corner voxels, as a stored array of 2 by 2 by 2."""
        indices = np.array(list(product(*[(0, n - 1) for n in self.size[::-1]])))[:, ::-1]
        return (self.origin + (indices * self.spacing) @ np.reshape(self.direction, (3, 3)).T).reshape(2, 2, 2, 3)

    def _orientation(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The stored array's axis that lies closest to each of z, y and x, and those of them that run backwards."""
        cosines = np.reshape(self.direction, (3, 3))[::-1, ::-1]
        order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        return order, tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)


def transformed(affine: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """Apply an affine transform.

    Parameters
    ----------
    affine
        Shape (4, 4), such as `Geometry.affine`.
    points
        Shape (..., 3).

    Returns
    -------
    points : ndarray
        In the same shape.
    """
    return np.asarray(points @ affine[:3, :3].T + affine[:3, 3])


def standard_unit(unit: str | None) -> str | None:
    """Spell a unit of length in one way.

    Parameters
    ----------
    unit
        A symbol or a name, such as ``"um"`` or ``"microns"``.

    Returns
    -------
    symbol : str or None
        The key in `MICROMETRES` of a known unit, any other unit as it is, and None for pixels or no unit.
    """
    word = (unit or "").strip().lower().removesuffix("s")
    return None if not unit or word == "pixel" else _SPELLINGS.get(word, unit)


def millimetres(unit: str | None) -> float | None:
    """Look up the length of a unit.

    Parameters
    ----------
    unit
        A symbol or a name, as for `standard_unit`.

    Returns
    -------
    length : float or None
        In mm, or None if the unit is unknown.
    """
    length = MICROMETRES.get(standard_unit(unit) or "")
    return length and length / 1e3
