"""Opening TIFF files with their channels and pixel size, both of which napari's own reader ignores."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_warning

from ..errors import InputError
from ..io.images import read_frames
from ..io.rasters import read_raster
from .conversion import LayerData, series_layer_data


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are to be stacked are left to other readers."""
    return _read if isinstance(path, str) else None


def _read(path: str) -> list[LayerData]:
    name = Path(path).stem.removesuffix(".ome")
    try:
        return series_layer_data(read_frames(path), name)
    except InputError:
        pixels = read_raster(path).pixels  # raises again if the fault is in the file, and not in its axes
    show_warning(
        "The file does not name its axes, so it is opened as stored, with no pixel size; name them in the dock."
    )
    return [(pixels, {"name": name}, "image")]
