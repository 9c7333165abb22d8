"""Opening image files and scans with their channels and pixel size, both of which napari's own reader ignores."""

from collections.abc import Callable
from pathlib import Path

from napari.utils.notifications import show_warning

from ..errors import InputError
from ..io._folders import stem
from ..io._formats.ome_zarr import is_zarr
from ..io._medical.studies import holds_scans, is_medical, read_medical
from ..io.images import read_frames
from ..io.lazy import UnnamedAxesError, fits_in_memory, open_frames
from ..io.records import read_record
from ..io.scenes import list_scenes, open_raster
from .conversion import SCENE
from .layer_data import LayerData, as_layer_data, lazy_layer_data, series_layer_data, stored_layer_data
from .saved_labels import as_saved

_MOST_SCENES = 24  # napari takes long to add a layer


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
    scenes = list_scenes(path)
    if len(scenes) > 1:
        return _read_scenes(scenes)
    opened, record = _read_image(Path(path)), read_record(path)
    return [as_saved(layer, record) for layer in opened] if record else opened


def _read_scenes(scenes: list[Path]) -> list[LayerData]:
    """The first lies on top, and the others are hidden. One that cannot be read does not hold up the rest."""
    opened: list[LayerData] = []
    faults = []
    for scene in scenes[:_MOST_SCENES]:
        try:
            own = _read_image(scene, len(scenes[:_MOST_SCENES]))
        except InputError as error:
            faults.append(f"{scene.name}: {error}")
            continue
        for _, options, _ in own:
            options.update(visible=not opened, metadata=options.get("metadata", {}) | {SCENE: scene})
        opened = own + opened
    if not opened:
        raise InputError(faults[0])
    if faults:
        show_warning(" ".join(faults))
    if len(scenes) > _MOST_SCENES:
        show_warning(
            f"The file has {len(scenes)} scenes, and the first {_MOST_SCENES} are opened; "
            'to step through all, press "Add folder…" in the Study tab.'
        )
    return opened


def _read_image(path: Path, n_scenes: int = 1) -> list[LayerData]:
    name = stem(path)
    try:
        frames = open_frames(path)
    except UnnamedAxesError:
        show_warning("The file does not name its axes, so it is opened as stored; name them in the dock.")
        return [stored_layer_data(open_raster(path), name)]
    if len(frames[0].levels) > 1 or not fits_in_memory(frames[0], n_scenes):
        return lazy_layer_data(frames, name)
    return series_layer_data(read_frames(path), name)
