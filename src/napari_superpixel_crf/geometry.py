"""Where the voxels of a scan lie in the patient, and the turn between their stored order and the standard one."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SAME_PLACE = 0.1  # of a voxel: headers round their numbers
_LEAST_SQUARE = 0.9999  # of a voxel's volume that is left when its axes are not at right angles


@dataclass(frozen=True)
class Geometry:
    """A scan's grid as its file stores it. Every field is in ITK's order, (x, y, z), and in DICOM's LPS millimetres.

    In the standard order, which an `Image` has, z runs to the head, y to the back and x to the patient's left.

    Attributes
    ----------
    direction
        A 3 by 3 matrix, row by row, whose columns are the directions of the stored axes.
    fused
        The grid of the PET that was resampled onto this one, if any.
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
    fused: "Geometry | None" = None

    @classmethod
    def from_steps(cls, size: tuple[int, ...], steps: NDArray[Any], origin: NDArray[Any]) -> "Geometry":
        """From a 3 by 3 matrix whose columns lead from one voxel to the next along each stored axis."""
        spacing = np.linalg.norm(steps, axis=0)
        return cls(size, tuple(spacing.tolist()), tuple(origin.tolist()), tuple((steps / spacing).ravel().tolist()))

    @property
    def standard_spacing(self) -> tuple[float, ...]:
        """The (z, y, x) spacing in the standard order. Sheared slices are as far apart as their planes are."""
        x, y, z = self.spacing
        stored = (z * self._squareness() if self.is_sheared else z, y, x)
        return tuple(stored[axis] for axis in self._turn()[0])

    @property
    def is_sheared(self) -> bool:
        """Whether the axes are not at right angles, as with a tilted gantry."""
        return self._squareness() < _LEAST_SQUARE

    @property
    def standard_origin(self) -> tuple[float, ...]:
        """The (z, y, x) position of the first voxel in the standard order."""
        return tuple(self.to_standard(self._corners())[0, 0, 0, ::-1].tolist())

    def to_standard(self, stored: NDArray[Any]) -> NDArray[Any]:
        """Swap and flip the first three axes. Nothing is interpolated, so an oblique scan stays oblique."""
        order, flips = self._turn()
        return np.flip(np.moveaxis(stored, order, (0, 1, 2)), flips)

    def to_stored(self, standard: NDArray[Any]) -> NDArray[Any]:
        """Undo `to_standard`. A single slice may come as a 2D array."""
        order, flips = self._turn()
        volume = standard.reshape([self.size[2 - axis] for axis in order])
        return np.moveaxis(np.flip(volume, flips), (0, 1, 2), order)

    def matches(self, other: "Geometry") -> bool:
        """Whether both have the same voxels in the same places, in whatever order they store them."""
        own, theirs = ([grid.size[2 - axis] for axis in grid._turn()[0]] for grid in (self, other))
        apart = self.to_standard(self._corners()) - other.to_standard(other._corners())
        return own == theirs and bool(np.abs(apart).max() <= _SAME_PLACE * min(self.spacing))

    def _squareness(self) -> float:
        return abs(float(np.linalg.det(np.reshape(self.direction, (3, 3)))))

    def _corners(self) -> NDArray[Any]:
        """The (x, y, z) positions of the corner voxels, as a stored array of 2 by 2 by 2."""
        indices = np.array(list(product(*[(0, n - 1) for n in self.size[::-1]])))[:, ::-1]
        return (self.origin + (indices * self.spacing) @ np.reshape(self.direction, (3, 3)).T).reshape(2, 2, 2, 3)

    def _turn(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The stored array's axis that lies closest to each of z, y and x, and those of them that run backwards."""
        cosines = np.reshape(self.direction, (3, 3))[::-1, ::-1]
        order = max(permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        return order, tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)
