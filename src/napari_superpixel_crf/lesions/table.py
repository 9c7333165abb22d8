"""The measurements of PET lesions: volume, SUVmax, SUVmean, SUVpeak, glycolysis and position, and a study's totals."""

from ..errors import InputError
from ..image import Array, Image
from ..objects._suv import derivation_columns, suv_columns, totals
from ..objects.measure import Columns


def lesion_table(objects: Array, image: Image) -> Columns:
    """Measure numbered lesions on the PET's own voxels: those whose centres lie in each lesion.

    A lesion that holds no such centre takes the PET voxels in which it lies. The volume, the peaks and TLG are NaN
    unless the image is a volume with a known spacing.

    Parameters
    ----------
    objects
        Whole-number ids in the image's spatial shape, with 0 outside the lesions.
    image
        An image with a channel in SUV.

    Returns
    -------
    columns : dict
        Arrays of shape (lesions,), in order of ``id``: ``volume_ml``, ``suv_max``, ``suv_mean``, ``suv_peak``, ``tlg``
        in grams, ``suv_peak_ibsi``, and ``pet_coverage``, the share of the lesion that the PET reaches. A scan also
        gives the patient coordinates ``centroid_lps_x`` to ``suv_max_lps_z`` in mm. ``at_pet_edge`` is true for a
        lesion in or beside what the PET does not reach. The columns from ``suv_source_units`` on record `Image.suv`.

    Raises
    ------
    UnitsError
        If no channel is in SUV, or its values cannot be.
    InputError
        If the shapes differ.
    """
    if objects.shape != image.shape:
        raise InputError(f"The objects have shape {objects.shape} but the image has {image.shape}; use their image.")
    columns = suv_columns(objects, image if image.suv else image.with_suv_checked())
    return columns | derivation_columns(image, len(columns["id"]))


def study_totals(table: Columns) -> dict[str, float]:
    """Sum up a study's lesions, as far as the PET reaches them.

    Parameters
    ----------
    table
        From `lesion_table`, or the object table of an image in SUV.

    Returns
    -------
    totals : dict
        ``tmtv_ml``, the total metabolic tumour volume; ``total_tlg_g``, the total glycolysis; and
        ``lesions_not_covered``, the number of lesions that are ``at_pet_edge``, whose full size is unknown.
    """
    return totals(table)
