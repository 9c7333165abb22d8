"""Going between an image's voxels and its PET's own."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..errors import UnitsError
from ..geometry import transformed
from ..image import Array, Box, Image, as_volume

_TIE = 1e-4  # of a voxel, so that rounding errors do not decide on which side of a border a centre lies


@dataclass(frozen=True, eq=False)
class PetGrid:
    """The (z, y, x) `values` in SUV, their `spacing` in mm if they are a volume, and the affine map `to_image`."""

    values: Array
    spacing: tuple[float, ...] | None
    to_image: Array

    @classmethod
    def of(cls, image: Image) -> "PetGrid":
        """An image that keeps no other PET is its own."""
        if "SUV" not in image.units:
            cause = f", because {image.suv.problem}" if image.suv and image.suv.problem else ""
            raise UnitsError(f"No channel is in SUV{cause}; open a PET that can be converted, or state its units.")
        spacing = image.spacing_mm if image.ndim == 3 else None
        if image.pet is None or image.affine is None:
            return cls(as_volume(image.data[..., image.units.index("SUV")]), spacing, np.eye(4))
        to_image = np.linalg.solve(image.affine, image.pet.geometry.affine)
        if not np.allclose(to_image[:3, :3], np.eye(3)):  # or else a pixel size that the user stated holds for both
            spacing = spacing and image.pet.geometry.standard_spacing
        return cls(image.pet.values, spacing, to_image)

    @property
    def from_image(self) -> Array:
        return np.linalg.inv(self.to_image)

    def voxels_of(self, own: Array, box: Box) -> Array:
        """The (n, 3) PET voxels whose centres lie in a lesion, which is the mask `own` in a (z, y, x) box of the image.

        A lesion that holds no centre gets the PET voxel under each of its own voxels, so these may repeat.
        """
        corner = corner_of(box)
        around = mapped_box(self.from_image, box, self.values.shape)
        centres = self._known(np.argwhere(sampled(own, corner, self.to_image, around)) + corner_of(around))
        return centres if len(centres) else self._known(nearest(self.from_image, np.argwhere(own) + corner))

    def _known(self, voxels: Array) -> Array:
        voxels = voxels[is_within(voxels, self.values.shape)]
        return voxels[np.isfinite(self.values[tuple(voxels.T)])]


def nearest(affine: Array, voxels: Array) -> Array:
    """The voxels of another grid in which the centres of these (..., 3) lie."""
    return np.floor(transformed(affine, voxels) + 0.5 + _TIE).astype(np.intp)


def is_within(voxels: Array, shape: tuple[int, ...]) -> Array:
    return np.asarray(((voxels >= 0) & (voxels < shape)).all(axis=-1))


def corner_of(box: Box) -> Array:
    return np.array([span.start for span in box])


def box_around(voxels: Array) -> Box:
    return tuple(map(slice, voxels.min(axis=0).tolist(), (voxels.max(axis=0) + 1).tolist()))


def mapped_box(affine: Array, box: Box, shape: tuple[int, ...]) -> Box:
    """A box of another grid of this shape that holds all of `box`."""
    corners = transformed(affine, np.array(list(product(*[(span.start - 0.5, span.stop - 0.5) for span in box]))))
    ends = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1
    return tuple(map(slice, *(np.clip(end, 0, shape).astype(int).tolist() for end in ends)))


def sampled(values: Array, corner: Array, affine: Array, box: Box, order: int = 0) -> Array:
    """`values`, which start at `corner`, at the centres of a box of another grid. `affine` leads from that grid."""
    from scipy import ndimage

    shape = tuple(span.stop - span.start for span in box)
    offset = transformed(affine, corner_of(box)) - corner + _TIE
    return np.asarray(
        ndimage.affine_transform(values, affine[:3, :3], offset, shape, order=order, mode="grid-constant")
    )
