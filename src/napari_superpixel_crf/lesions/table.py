"""The measurements of PET lesions: volume, SUVmax, SUVmean, SUVpeak and total lesion glycolysis."""

from ..errors import InputError, UnitsError
from ..image import Array, Image
from ..objects._suv import has_suv, suv_columns
from ..objects.measure import Columns


def lesion_table(objects: Array, image: Image) -> Columns:
    """Measure numbered lesions in the image's first SUV channel.

    SUVpeak is the highest mean of a 1 mL sphere centred on a voxel of the lesion, and TLG is the volume times SUVmean.
    These two and the volume are NaN unless the image is a volume with a known spacing.

    Parameters
    ----------
    objects
        Whole-number ids in the image's spatial shape, with 0 outside the lesions.
    image
        An image with a channel in SUV.

    Returns
    -------
    columns : dict
        Arrays of shape (lesions,), in order of id: ``id`` as int64, and as float64 ``volume_ml``, ``suv_max``,
        ``suv_mean``, ``suv_peak`` and ``tlg`` in grams.

    Raises
    ------
    UnitsError
        If no channel is in SUV.
    InputError
        If the shapes differ.
    """
    if not has_suv(image):
        raise UnitsError("No channel is in SUV; open a PET that can be converted, or give channel_units.")
    if objects.shape != image.shape:
        raise InputError(f"The objects have shape {objects.shape} but the image has {image.shape}; use their image.")
    return suv_columns(objects, image)
