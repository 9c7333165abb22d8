"""Opening an OME-Zarr folder."""

import math
from pathlib import Path
from typing import Any

from ..errors import InputError
from .calibration import in_one_unit
from .limits import check_size
from .stored import Raster, Stored


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def open_zarr(path: Path) -> Raster:
    """Read the metadata of the first multiscale image."""
    import zarr

    try:
        group: Any = zarr.open_group(path, mode="r")
        if "bioformats2raw.layout" in _metadata(group):  # a numbered group for each image
            group = group["0"]
        return _open_image(path, group)
    except InputError:
        raise
    except Exception as error:  # the metadata is JSON of any shape
        raise InputError(
            f"{path} is missing, damaged or not an OME-Zarr image; give the folder of one multiscale image."
        ) from error


def _metadata(group: Any) -> Any:
    """Version 0.5 moved everything under one key."""
    return group.attrs.get("ome", group.attrs)


def _open_image(path: Path, group: Any) -> Raster:
    metadata = _metadata(group)
    image = metadata["multiscales"][0]
    # Before version 0.4 axes are bare names, and before 0.3 they are always these five.
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
    letters = "".join(map(_letter, axes))
    arrays = [group[dataset["path"]] for dataset in image["datasets"]]
    for array in arrays:
        plane = tuple(n for letter, n in zip(letters, array.chunks, strict=True) if letter in "ZYX")
        check_size(f"One chunk of {path}", plane, math.prod(array.chunks) // math.prod(plane) * array.dtype.itemsize)
    scales = [
        step["scale"]
        for owner in (image["datasets"][0], image)
        for step in owner.get("coordinateTransformations", [])
        if step["type"] == "scale"
    ]
    steps = {
        letter: float(math.prod(scale[i] for scale in scales)) for i, letter in enumerate(letters) if letter in "ZYX"
    }
    units = {letter: axis.get("unit") or "" for letter, axis in zip(letters, axes, strict=True)}
    return Raster(
        [Stored(path, letters, array.shape, array.dtype, array.__getitem__) for array in arrays],
        calibration=in_one_unit(steps, units),
        channel_names=[str(channel.get("label") or "") for channel in metadata.get("omero", {}).get("channels", [])],
    )


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), name if name in tuple("TCZYX") else "Q")
