"""The image type: pixels with the meaning of their axes."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import InputError, UnitsError
from .geometry import MICROMETRE, Geometry, PixelSize, millimetres
from .pet import Pet, SuvDerivation, why_not_suv

Array = NDArray[Any]
"""A NumPy array of any type."""
Box = tuple[slice, ...]
"""A slice for each spatial axis."""

MAX_CHANNELS = 128
"""The most channels that an image may have."""


class Image:
    """A 2D or 3D image with any number of channels.

    Parameters
    ----------
    array
        Pixels of any real numeric type. They are not copied.
    channel_axis
        The axis that holds channels, or None if every axis is spatial.
    spacing
        Pixel size along each spatial axis. None means 1 on every axis.
    channel_units
        Units such as ``("HU", "SUV")``, which mark values whose absolute level counts. An empty unit is uncalibrated.
    channel_names
        Names for tables.
    spacing_unit
        The unit of `spacing`, such as ``"µm"``, or None if it is unknown.
    geometry
        The grid of the scan that the pixels were read from, on which masks are written back.
    affine
        The 4 by 4 matrix from a (z, y, x, 1) index to (x, y, z, 1) in LPS mm. By default it is the `geometry`'s.
    pet
        The channel ``"PET"`` on its own grid.
    suv
        How the PET's values became SUV, or why they did not.

    Attributes
    ----------
    data
        The pixels, always with a channel axis, which comes last.

    Raises
    ------
    InputError
        If the pixels are not real numbers, there are not two or three spatial axes, or the spacing, units or names do
        not fit them.
    """

    def __init__(
        self,
        array: ArrayLike,
        channel_axis: int | None = None,
        spacing: Sequence[float] | None = None,
        channel_units: Sequence[str] | None = None,
        *,
        channel_names: Sequence[str] | None = None,
        spacing_unit: str | None = None,
        geometry: "Geometry | None" = None,
        affine: Array | None = None,
        pet: Pet | None = None,
        suv: SuvDerivation | None = None,
    ) -> None:
        self.data = _channels_last(np.asarray(array), channel_axis)
        self.spacing = (1.0,) * self.ndim if spacing is None else tuple(float(step) for step in spacing)
        if len(self.spacing) != self.ndim or not all(0 < step < np.inf for step in self.spacing):
            raise InputError(f"The spacing is {self.spacing}; give {self.ndim} positive numbers, one for each axis.")
        self.spacing_unit = MICROMETRE if spacing_unit == "\N{GREEK SMALL LETTER MU}m" else spacing_unit
        self.geometry = geometry
        if affine is None and geometry and geometry.standard_shape == (1, *self.shape)[-3:]:
            affine = geometry.affine
        self.affine = affine
        self.pet = pet
        self.suv = suv
        self.channel_units = self._per_channel(channel_units, "units")
        self.channel_names = self._per_channel(channel_names, "names")

    @property
    def shape(self) -> tuple[int, ...]:
        """The spatial shape."""
        return self.data.shape[:-1]

    @property
    def ndim(self) -> int:
        """The number of spatial axes."""
        return self.data.ndim - 1

    @property
    def n_channels(self) -> int:
        """The number of channels, which is 1 for a grey image."""
        return int(self.data.shape[-1])

    @property
    def units(self) -> tuple[str, ...]:
        """Each channel's unit, which is empty where it has none."""
        return self.channel_units or ("",) * self.n_channels

    @property
    def voxel(self) -> tuple[float, float, float]:
        """The (z, y, x) spacing in units of the finest in-plane step. A 2D image is one slice."""
        finest = min(self.spacing[-2:])
        z, y, x = (finest, *self.spacing)[-3:]
        return z / finest, y / finest, x / finest

    @property
    def spacing_mm(self) -> tuple[float, ...] | None:
        """The spacing in millimetres, or None if its unit is unknown."""
        factor = millimetres(self.spacing_unit)
        return tuple(factor * step for step in self.spacing) if factor else None

    @property
    def scan_details(self) -> dict[str, Any]:
        """The keyword arguments that tie another image with the same voxels to this one's scan."""
        return {"geometry": self.geometry, "affine": self.affine, "pet": self.pet, "suv": self.suv}

    @property
    def pet_channel(self) -> int | None:
        """The index of the first channel in SUV, or else of the one named PET, or None."""
        for values, wanted in ((self.units, "SUV"), (self.channel_names or (), "PET")):
            if wanted in values:
                return values.index(wanted)
        return None

    @property
    def not_covered(self) -> Array | None:
        """The mask of the voxels that the PET does not reach, or None if there is none."""
        if self.pet_channel is None or (self.pet and self.pet.coverage == 1):
            return None
        mask = np.isnan(self.data[..., self.pet_channel])
        return mask if mask.any() else None

    @property
    def notices(self) -> tuple[str, ...]:
        """Sentences on what is amiss with the PET: its unit, and how much of the CT it covers."""
        notices = self.suv.notices if self.suv else ()
        if self.pet and self.pet.coverage < 1:
            share = math.floor(1000 * self.pet.coverage) / 10
            notices += (f"The PET covers {share:g} % of the scan; no lesion is found or measured in the rest.",)
        return notices

    @property
    def pixel_microns(self) -> float | None:
        """The finest in-plane step in µm, or None if the spacing's unit is unknown."""
        return 1000 * min(self.spacing_mm[-2:]) if self.spacing_mm else None

    def cropped(self, box: Box) -> "Image":
        """Cut out a box, without copying pixels.

        Parameters
        ----------
        box
            A slice for each spatial axis, in pixels.

        Returns
        -------
        image : Image
            A view with the same spacing, channels, `geometry` and `pet`. These two still describe the whole scan.
        """
        image = copy(self)
        image.data = self.data[box]
        if self.affine is not None:
            within = np.eye(4)
            for axis, (span, length) in enumerate(zip(box, self.shape, strict=False), 3 - self.ndim):
                within[axis, 3], _, within[axis, axis] = span.indices(length)
            image.affine = self.affine @ within
        return image

    def with_units(self, units: Sequence[str] | None) -> "Image":
        """State the channels' units. No value is converted.

        A channel whose values cannot be SUV gets no unit instead of that one, and `suv` and `notices` give the cause.

        Parameters
        ----------
        units
            One for each channel. None keeps the units that they have.

        Returns
        -------
        image : Image
            A view of the same pixels.

        Raises
        ------
        InputError
            If there is not one unit for each channel.
        """
        image = copy(self)
        image.channel_units = self._per_channel(units, "units") or self.channel_units
        channel = image.pet_channel
        if channel is None or image.units[channel] == self.units[channel]:
            return image
        if image.units[channel] != "SUV":
            image.suv = None if self.units[channel] == "SUV" else self.suv
            return image
        declared = SuvDerivation("SUV", "user", factor=1.0, supplied=("units",))
        image.suv = replace(self.suv, problem="") if self.suv and self.suv.factor else declared
        return image.with_suv_checked()

    def with_suv_checked(self) -> "Image":
        """Take the name SUV from values that cannot be SUV.

        Returns
        -------
        image : Image
            The image itself, or a view without that unit, whose `suv` gives the cause.
        """
        if "SUV" not in self.units:
            return self
        values = self.data[..., self.units.index("SUV")]
        ct = self.data[..., self.units.index("HU")] if "HU" in self.units else None
        voxel_ml = math.prod(self.spacing_mm) / 1000 if self.spacing_mm and self.ndim == 3 else None
        derivation = self.suv or SuvDerivation("SUV", "user")
        problem = why_not_suv(values, ct, voxel_ml, derivation.weight_kg)
        if not (problem := problem or (why_not_suv(self.pet.values) if self.pet else "")):
            return self
        image = copy(self)
        image.channel_units = tuple("" if unit == "SUV" else unit for unit in self.units)
        image.suv = replace(derivation, problem=problem)
        return image

    def with_pixel_size(self, size: PixelSize | None) -> "Image":
        """State the pixel size. No pixel is resampled.

        Parameters
        ----------
        size
            With a step for each spatial axis. None keeps the size that it has.

        Returns
        -------
        image : Image
            A view of the same pixels.

        Raises
        ------
        InputError
            If there is not one positive step for each axis.
        """
        if size is None:
            return self
        return Image(
            self.data,
            -1,
            size.steps,
            self.channel_units,
            channel_names=self.channel_names,
            spacing_unit=size.unit,
            **self.scan_details,
        )

    def as_grey(self) -> "Image":
        """Undo the saving of grey as three equal channels.

        Returns
        -------
        image : Image
            A view of one channel if there are three equal ones without units, or else the image itself.
        """
        first = self.data[..., :1]
        is_plain_rgb = self.n_channels == 3 and not any(self.units)
        # The first row settles it for nearly every colour image.
        if not is_plain_rgb or not all(
            np.array_equal(self.data[rows, ..., channel], first[rows, ..., 0], equal_nan=True)
            for rows in (slice(1), slice(None))
            for channel in (1, 2)
        ):
            return self
        return Image(first, -1, self.spacing, spacing_unit=self.spacing_unit, **self.scan_details)

    def with_channel_order(self, names: Sequence[str] | None) -> "Image":
        """Sort the channels by name.

        Parameters
        ----------
        names
            The channel names in the wanted order.

        Returns
        -------
        image : Image
            A reordered copy if the image has just these names in another order, or else the image itself.
        """
        own = self.channel_names
        if not own or not names or own == tuple(names) or sorted(own) != sorted(set(names)):
            return self
        order = [own.index(name) for name in names]
        image = copy(self)
        image.data = self.data[..., order]
        image.channel_names = tuple(names)
        image.channel_units = self.channel_units and tuple(self.channel_units[index] for index in order)
        return image

    def __repr__(self) -> str:
        return f"Image(shape={self.shape}, n_channels={self.n_channels}, spacing={self.spacing})"

    def _per_channel(self, values: Sequence[str] | None, what: str) -> tuple[str, ...] | None:
        if values is None:
            return None
        values = (values,) if isinstance(values, str) else tuple(values)
        if len(values) != self.n_channels:
            raise InputError(f"There are {len(values)} channel {what} for {self.n_channels} channels; give one each.")
        return values


def as_image(image: "Image | ArrayLike") -> Image:
    """Take a bare 2D array as a grey image. Any other array is ambiguous.

    Parameters
    ----------
    image
        An `Image`, or an array of shape (y, x).

    Returns
    -------
    image : Image
        The image itself, or the array wrapped without a copy.

    Raises
    ------
    InputError
        If an array is not 2D.
    """
    if isinstance(image, Image):
        return image
    array = np.asarray(image)
    if array.ndim != 2:
        raise InputError(
            f"An array of shape {array.shape} does not say which axes are spatial; "
            "wrap it as Image(array, channel_axis=...)."
        )
    return Image(array)


def as_volume(array: Array) -> Array:
    """View a 2D or 3D spatial array as (z, y, x), the only layout that kernels know.

    Parameters
    ----------
    array
        Shape (y, x) or (z, y, x).

    Returns
    -------
    volume : ndarray
        Shape (1, y, x), or the array itself.
    """
    return array if array.ndim == 3 else array[np.newaxis]


def check_kind(image: Image, ndim: int, units: tuple[str, ...], subject: str, name: str) -> None:
    """Refuse an image with other axes, channels or units than these.

    Parameters
    ----------
    image
        The image to check.
    ndim
        The wanted number of spatial axes.
    units
        The wanted unit of each channel. An empty one accepts any.
    subject
        The words that start the message, such as ``"a.tif has"``.
    name
        What the message calls the image.

    Raises
    ------
    InputError
        If the number of axes or of channels differs.
    UnitsError
        If a unit differs.
    """
    if (image.ndim, image.n_channels) != (ndim, len(units)):
        raise InputError(
            f"{subject} {len(units)} channel(s) in {ndim}D, but {name} has {image.n_channels} in {image.ndim}D; "
            "use images of one kind, or train a model for each."
        )
    if any(wanted and wanted != unit for wanted, unit in zip(units, image.units, strict=True)):
        known, given = (", ".join(unit or "no unit" for unit in part) for part in (units, image.units))
        given += f" (not SUV, because {image.suv.problem})" if image.suv and image.suv.problem else ""
        raise UnitsError(f"{subject} values in {known}, but {name} has {given}; give channels in the same units.")


def _channels_last(array: Array, channel_axis: int | None) -> Array:
    if array.dtype.kind not in "buif":
        raise InputError(f"The pixels have type {array.dtype}; convert them to integers or floats.")
    if channel_axis is not None and not -array.ndim <= channel_axis < array.ndim:
        raise InputError(f"An array of shape {array.shape} has no axis {channel_axis}; correct channel_axis.")
    data = array[..., np.newaxis] if channel_axis is None else np.moveaxis(array, channel_axis, -1)
    if data.ndim not in (3, 4):
        raise InputError(
            f"An array of shape {array.shape} has {data.ndim - 1} spatial axes; give 2 or 3, "
            "by naming the channel axis or taking one time point."
        )
    if data.size == 0:
        raise InputError(f"An array of shape {array.shape} has no pixels; give an image that is not empty.")
    if data.shape[-1] > MAX_CHANNELS:
        raise InputError(f"The image has {data.shape[-1]} channels; give at most {MAX_CHANNELS}, or correct its axes.")
    return data
