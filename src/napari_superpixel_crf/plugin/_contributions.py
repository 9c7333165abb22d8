"""What the plugin adds to napari's File menu: a reader, a writer for labels, and samples.

napari's own reader ignores channels and pixel size.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari import layers
from napari.utils.notifications import show_warning

from .. import samples
from ..errors import InputError
from ..io._folders import stem
from ..io._formats.ome_zarr import is_zarr
from ..io._medical.structures import is_structure_file
from ..io._medical.studies import holds_scans, is_medical, read_medical
from ..io.images import read_frames
from ..io.lazy import UnnamedAxesError, fits_in_memory, open_frames
from ..io.masks import read_labels, write_labels
from ..io.pyramids import is_pyramid_name, write_pyramid
from ..io.records import LABELS, read_record
from ..io.scenes import list_scenes, open_raster
from ..labels import PaintClass
from ._first_use import compile_ahead
from ._layer_data import LayerData, as_layer_data, lazy_layer_data, series_layer_data, stored_layer_data
from ._results import MAP_OPACITY, STYLES, stroke_colours
from ._source import GEOMETRY, LEGEND, SCENE, SETTINGS, SOURCE, geometry, layer_spacing

_MOST_SCENES = 24  # napari takes long to add a layer


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Files that are to be stacked, and folders without scans, are left to other readers."""
    if not isinstance(path, str) or (Path(path).is_dir() and not is_zarr(Path(path)) and not holds_scans(Path(path))):
        return None
    if is_structure_file(Path(path)):
        return _read_structures
    return _read_scan if is_medical(Path(path)) else _read


def _read_scan(path: str) -> list[LayerData]:
    image = read_medical(Path(path))
    if image.suv is None and image.pet is not None:
        show_warning(
            "The PET is not known to be in SUV, so its values are shown as stored; "
            "if a NIfTI or NRRD file does hold SUV, name it like pet_suv.nii.gz."
        )
    if image.notices:
        show_warning(" ".join(image.notices))
    return as_layer_data(image, stem(Path(path)))


def _read_structures(path: str) -> list[LayerData]:
    """All structures of a SEG or RTSTRUCT, over the topmost open DICOM scan that it belongs to."""
    viewer = napari.current_viewer()
    images = {layer.metadata.get(SOURCE): layer for layer in reversed(viewer.layers if viewer else [])}
    faults = []
    for image, layer in images.items():
        if image is not None and image.geometry is not None and image.geometry.files:
            try:
                labels = read_labels(path, image.geometry, ["*"])
            except InputError as error:
                faults.append(error)
            else:
                return [(labels, {"name": stem(Path(path)), **geometry(layer, labels.ndim)}, "labels")]
    raise faults[0] if faults else InputError(f"{path} holds only outlines; open the folder of its DICOM study first.")


def _read(path: str) -> list[LayerData]:
    compile_ahead()
    scenes = list_scenes(path)
    if len(scenes) > 1:
        return _read_scenes(scenes)
    opened = _read_image(Path(path))
    record = read_record(path)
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
            'to step through all, press "Add folder…" in the Project tab.'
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


def write_layers(path: str, selected: list[LayerData]) -> list[str]:
    """napari prefers the writer that names fewest kinds of layer. This one names a second, to leave napari's first."""
    if len(selected) > 1:
        raise InputError("Calibrated labels are saved one layer at a time; select only the Labels layer.")
    return write_layer(path, *selected[0][:2])


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Write the finest level. The layer's whole geometry is recorded, since TIFF has a place only for its scale."""
    labels = data[0] if isinstance(data, Sequence) else data
    if labels.ndim not in (2, 3):
        raise InputError(f"The layer has {labels.ndim} axes; save labels with 2 or 3, or choose napari's own writer.")
    layer = layers.Labels(np.zeros((1,) * labels.ndim, np.uint8), **{name: attributes[name] for name in GEOMETRY})
    placement = {name: np.asarray(value).tolist() for name, value in geometry(layer).items() if name != "units"}
    record = {"placement": placement | {"units": [str(unit) for unit in layer.units]}}
    if SETTINGS in attributes["metadata"]:
        record["settings"] = attributes["metadata"][SETTINGS]
    spacing = layer_spacing(layer, "ZYX"[-layer.ndim :])
    if is_pyramid_name(path):
        write_pyramid(path, labels, *spacing, record)
    else:
        write_labels(path, labels, *spacing, record=record)
    return [path]


def as_saved(image: LayerData, record: dict[str, Any]) -> LayerData:
    """An opened file as the kind of layer that its record names, in the place where it was."""
    data, opened, kind = image
    attributes = opened | {key: value for key, value in record.get("placement", {}).items() if key in GEOMETRY}
    if record["content"] != LABELS:
        return data, attributes, kind
    attributes = {key: value for key, value in attributes.items() if key in ("name", "multiscale", *GEOMETRY)}
    attributes["metadata"] = {SETTINGS: record["settings"]} if "settings" in record else {}
    if legend := _legend(record):
        attributes["metadata"][LEGEND] = legend
        attributes |= {"colormap": stroke_colours(legend), "opacity": MAP_OPACITY}
    return data, attributes, "labels"


def _legend(record: dict[str, Any]) -> tuple[PaintClass, ...]:
    """A tissue map's classes. If its record is damaged, it opens as plain labels."""
    with suppress(InputError, AttributeError, KeyError, TypeError):
        return tuple(PaintClass(own["value"], own["name"], own["colour"]) for own in record["classes"])
    return ()


def immunohistochemistry() -> list[LayerData]:
    return with_strokes(samples.immunohistochemistry())


def synthetic_nuclei() -> list[LayerData]:
    return with_strokes(samples.synthetic_nuclei())


def thorax_phantom() -> list[LayerData]:
    return with_strokes(samples.thorax_phantom())


def with_strokes(sample: samples.Sample) -> list[LayerData]:
    """The image, and its strokes under the name by which the dock finds them."""
    compile_ahead()
    images = as_layer_data(sample.image, sample.name)
    placement = {key: images[0][1][key][-sample.image.ndim :] for key in ("scale", "units")}
    return [*images, (sample.strokes, {"name": f"{sample.name} strokes", **placement, **STYLES["strokes"]}, "labels")]
