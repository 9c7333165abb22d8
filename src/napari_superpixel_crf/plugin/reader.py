"""Opening image files and scans with their channels and pixel size, both of which napari's own reader ignores."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_warning

from ..io.folders import stem
from ..io.images import read_frames
from ..io.lazy import UnnamedAxesError, fits_in_memory, open_frames
from ..io.medical import is_medical, read_medical
from ..io.medical_studies import holds_scans
from ..io.ome_zarr import is_zarr
from ..io.rasters import open_raster
from ..io.records import read_record
from .layer_data import LayerData, as_layer_data, lazy_layer_data, series_layer_data
from .saved_labels import as_saved


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are to be stacked, and folders without scans, are left to other readers."""
    if not isinstance(path, str) or (Path(path).is_dir() and not is_zarr(Path(path)) and not holds_scans(Path(path))):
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
    opened, record = _read_image(path), read_record(path)
    return [as_saved(layer, record) for layer in opened] if record else opened


def _read_image(path: str) -> list[LayerData]:
    name = stem(Path(path))
    try:
        frames = open_frames(path)
    except UnnamedAxesError:
        show_warning(
            "The file does not name its axes, so it is opened as stored, with no pixel size; name them in the dock."
        )
        return [(open_raster(path).levels[0].read(), {"name": name}, "image")]
    if len(frames[0].levels) > 1 or not fits_in_memory(frames[0]):
        return lazy_layer_data(frames, name)
    return series_layer_data(read_frames(path), name)
