"""Opening TIFF files and scans with their channels and pixel size, both of which napari's own reader ignores."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_warning

from ..errors import InputError
from ..io.folders import stem
from ..io.images import read_frames
from ..io.medical import is_medical, read_medical
from ..io.medical_studies import holds_scans
from ..io.rasters import open_raster
from .conversion import LayerData, as_layer_data, series_layer_data


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are to be stacked, and folders without scans, are left to other readers."""
    if not isinstance(path, str) or (Path(path).is_dir() and not holds_scans(Path(path))):
        return None
    return _read_scan if is_medical(Path(path)) else _read


def _read_scan(path: str) -> list[LayerData]:
    image = read_medical(Path(path))
    if "PET" in (image.channel_names or ()) and "SUV" not in (image.channel_units or ()):
        show_warning(
            "The PET is not known to be in SUV, so its values are shown as stored; "
            "if a NIfTI or NRRD file does hold SUV, name it like pet_suv.nii.gz."
        )
    return as_layer_data(image, stem(Path(path)))


def _read(path: str) -> list[LayerData]:
    name = stem(Path(path))
    try:
        return series_layer_data(read_frames(path), name)
    except InputError:
        pixels = open_raster(path).levels[0].read()  # raises again if the fault is in the file, and not in its axes
    show_warning(
        "The file does not name its axes, so it is opened as stored, with no pixel size; name them in the dock."
    )
    return [(pixels, {"name": name}, "image")]
