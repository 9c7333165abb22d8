"""Reading images."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from .._files import PathLike
from ..errors import InputError, UnitsError
from ..image import Image, check_kind
from ._medical.studies import is_medical, read_medical
from ._medical.suv_inputs import SuvInputs
from .lazy import open_frames, open_lazily


def read_image(
    path: PathLike,
    axes: str | None = None,
    frame: int | None = None,
    units: Sequence[str] | None = None,
    suv: SuvInputs | None = None,
) -> Image:
    """Read a TIFF, OME-Zarr, CZI, ND2, LIF, PNG, JPEG or BMP image, with its pixel size and channel names.

    Also read a NIfTI or NRRD file, a DICOM series, or a study folder with one CT and one PET, which gives these two
    channels on the CT's grid. In these, z runs to the head, y to the back and x to the patient's left.

    A pyramid is read at full resolution, and opacity is dropped.

    Parameters
    ----------
    path
        A file with one image, or a scene of a file with several, as `io.scenes.list_scenes` names it.
    axes
        One of the letters T, Z, Y, X and C for each axis that is longer than 1, such as ``"ZYX"`` or ``"CYX"``. It is
        needed where the file does not say what an axis is, and overrides what the file says. Medical files always say.
    frame
        The time point to take from a time series, counted from 0. `read_frames` gives them all.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.
    suv
        A PET's weight, dose, times or stored units. They go before those of the study's ``suv.json`` and its header.

    Returns
    -------
    Image
        Its `data` has shape (y, x, channel) or (z, y, x, channel).

    Raises
    ------
    InputError
        If the file cannot be read, is past the size limits, or its axes are not those of one 2D or 3D image.
    UnitsError
        If `units` calls values SUV that cannot be.
    """
    if suv is not None:
        if not is_medical(Path(path)):
            raise InputError(f"{path} is no DICOM, NIfTI or NRRD scan; leave out suv=.")
        return _in_units(read_medical(Path(path), suv), units, path)
    image = open_lazily(path, axes, frame or 0)
    if frame is None and image.n_frames > 1:
        raise InputError(f"{path} is a time series of {image.n_frames} frames; pass frame=, or call read_frames.")
    return _in_units(image.read(), units, path)


def read_frames(path: PathLike, axes: str | None = None, units: Sequence[str] | None = None) -> list[Image]:
    """Read every time point of an image.

    Parameters
    ----------
    path
        A file, scene or study folder, as for `read_image`.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.

    Returns
    -------
    list[Image]
        One image for each time point. A file with no time axis gives a list of one.

    Raises
    ------
    InputError
        As `read_image` does. The size limits hold for all frames together.
    """
    return [_in_units(frame.read(), units, path) for frame in open_frames(path, axes, load=True)]


def check_one_kind(images: Sequence[tuple[str, Image]], units: bool = True) -> None:
    """Refuse images that cannot train one model, and say which. `Localizer.fit` knows no names.

    Parameters
    ----------
    images
        Each image after its name.
    units
        Whether their channels' units must agree too.

    Raises
    ------
    InputError
        If an image differs from the first in its number of axes or channels, or in its units.
    """
    is_grey = all(image.as_grey().n_channels == 1 for _, image in images)
    kinds = [(name, image.as_grey() if is_grey else image) for name, image in images]
    for (first, wanted), (name, image) in product(kinds[:1], kinds[1:]):
        # Named channels may come in any order, so their units are for the model to compare.
        by_position = units and not (wanted.channel_names and image.channel_names)
        check_kind(image, wanted.ndim, wanted.units if by_position else ("",) * wanted.n_channels, f"{first} has", name)


def _in_units(image: Image, units: Sequence[str] | None, path: PathLike) -> Image:
    try:
        image = image.with_units(units)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if "SUV" in (units or ()) and image.suv and image.suv.problem:
        raise UnitsError(
            f"{path} cannot be in SUV, because {image.suv.problem}; "
            "do not call it SUV, or convert a scan with superpixel-crf suv."
        )
    return image
