"""Opening an OME-Zarr folder."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..._files import decoding
from ...errors import InputError
from .._memory import check_size
from .raster import Format, Raster, Scene, StoredArray, in_one_unit, is_overview_name


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


@contextmanager
def zarr_scenes(path: Path) -> Iterator[list[Scene]]:
    """One for a multiscale image, for each series of a converted file, or for each field of a plate."""
    import zarr

    with decoding(path, "OME-Zarr image"):
        try:
            images = list(_images(zarr.open_group(path, mode="r"), ""))
            wanted = [(name, group) for name, group in images if not is_overview_name(name)] or images
            yield [Scene(name, partial(_open_image, path, group)) for name, group in wanted]
        except InputError:
            raise
        except (AttributeError, FileNotFoundError, LookupError, TypeError, ValueError) as error:  # JSON of any shape
            raise InputError(
                f"{path} is missing, damaged or not an OME-Zarr image; give the folder of an image or a plate."
            ) from error


def _images(group: Any, name: str) -> Iterator[tuple[str, Any]]:
    metadata = _metadata(group)
    if "plate" in metadata or "well" in metadata:
        for part in metadata["plate"]["wells"] if "plate" in metadata else metadata["well"]["images"]:
            yield from _images(group[part["path"]], f"{name} {part['path'].replace('/', '')}".strip())
    elif "bioformats2raw.layout" in metadata:
        for number in sorted(filter(str.isdecimal, group.group_keys()), key=int):
            yield from _images(group[number], "")
    else:
        stated = metadata["multiscales"][0].get("name")
        yield name or str(stated or ""), group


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
        [StoredArray(path, letters, array.shape, array.dtype, array.__getitem__) for array in arrays],
        calibration=in_one_unit(steps, units),
        channel_names=[str(channel.get("label") or "") for channel in metadata.get("omero", {}).get("channels", [])],
    )


def _letter(axis: dict[str, str]) -> str:
    name = axis["name"].upper()
    return {"time": "T", "channel": "C"}.get(axis.get("type", ""), name if name in tuple("TCZYX") else "Q")


FORMATS = [Format("OME-Zarr", (".zarr",), zarr_scenes)]
