"""Leica LIF files, through liffile."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...image import Array, Box
from .raster import (
    Format,
    Raster,
    Scene,
    SceneIndex,
    StoredArray,
    in_micrometres,
    optional_module,
    scene_at,
    scene_indices,
    scene_name,
    truncation_error,
)

_SEPARATE = "MAL"  # stage position, rotation and loop
_WAVELENGTHS = "λΛ"  # of emission and of excitation
_CHANNELS = "Data/Image/ImageDescription/Channels/ChannelDescription"


@contextmanager
def lif_scenes(path: Path) -> Iterator[list[Scene]]:
    """One for each image of the file, or for each of its stage positions."""
    with _open(path) as file:
        yield [
            Scene(scene_name(image.path, position), partial(_raster, path, number, image, position))
            for number, image in enumerate(file.images)
            for position in scene_indices(image.sizes, _SEPARATE)
        ]


def _open(path: Path) -> Any:
    return optional_module("liffile", "microscopy", "LIF").LifFile(path)


def _raster(path: Path, number: int, image: Any, position: SceneIndex) -> Raster:
    if image.is_flim:
        raise InputError(f"{image.name} in {path} holds photon counts over lifetime; export it as an image.")
    if image.memory_block.offset + image.nbytes > path.stat().st_size or image.memory_block.size < image.nbytes:
        raise truncation_error(path)
    steps = {axis: float(at[1] - at[0]) for axis, at in image.coords.items() if axis in ("Z", "Y", "X")}
    level = StoredArray(path, _letters(image.dims), image.shape, image.dtype, partial(_decode, path, number))
    return Raster([scene_at(level, position)], calibration=in_micrometres(steps, "m"), channel_names=_names(image))


def _letters(dims: tuple[str, ...]) -> str:
    """Wavelengths are channels. With detectors too, they take the place of colour samples, which are merged alike."""
    spare = iter(letter for letter in "CS" if letter not in dims)
    return "".join(next(spare, "Q") if axis in _WAVELENGTHS or len(axis) > 1 else axis for axis in dims)


def _names(image: Any) -> list[str]:
    """The wavelengths of a sweep, or the dyes. Older files tell channels apart only by their display colours."""
    if sweeps := [at for axis, at in image.coords.items() if axis in _WAVELENGTHS]:
        return [f"{wavelength * 1e9:.0f} nm" for wavelength in sweeps[0]]
    channels = sorted(image.xml_element.iterfind(_CHANNELS), key=lambda channel: int(channel.get("BytesInc")))
    dyes = [channel.findtext("ChannelProperty[Key='DyeName']/Value", "").removeprefix("Leica/") for channel in channels]
    colours = [channel.get("LUTName", "") for channel in channels]
    return colours if not any(dyes) and "C" in image.dims and len(set(colours)) == len(colours) else dyes


def _decode(path: Path, number: int, box: Box) -> Array:
    with _open(path) as file:
        image = file.images[number]
        # The reader puts colours in order within the mapped file, so that is mapped as a private copy.
        return np.array(image.asarray(mode="c" if "S" in image.dims else "r", out="memmap")[box])


FORMATS = [Format("LIF", (".lif",), lif_scenes)]
