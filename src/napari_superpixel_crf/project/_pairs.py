"""Finished images as pairs of an image and its labels, for other programs to train on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import tifffile

from .._files import atomic_path, safe_name
from .._progress import Progress, silent
from ..batch import check_outputs
from ..errors import InputError
from ..geometry import millimetres
from ..image import Image
from ..io._pixel_sizes import sized
from ..io.masks import write_labels
from ..io.pyramids import ome_axes
from ._content import Entry, Project

Layout = Literal["cellpose", "stardist"]
_PLACES = {"cellpose": ("{}.tif", "{}_masks.tif"), "stardist": ("images/{}.tif", "masks/{}.tif")}
_NOT_IN_OME = {"bool": "uint8", "float16": "float32", "int64": "float64", "uint64": "float64"}


def export_finished(
    project: Project, folder: Path, layout: Layout = "cellpose", overwrite: bool = False, progress: Progress = silent
) -> list[tuple[Path, Path]]:
    """Write each finished frame, and its numbered objects, as two TIFFs.

    Parameters
    ----------
    project
        Its frames that are done are written.
    folder
        Where they go. It is made if it is missing.
    layout
        ``"cellpose"`` gives ``a.tif`` and ``a_masks.tif``. ``"stardist"`` gives ``images/a.tif`` and ``masks/a.tif``.
        Channels come last, and the ids run from 1 with no gaps.
    overwrite
        Replace files that are in the way. The project's own images are never replaced.
    progress
        Called with the share that is done and an image's name. It cancels by raising `errors.Cancelled`.

    Returns
    -------
    list of tuple of Path
        The image and the labels of each frame.

    Raises
    ------
    InputError
        If no frame is done, or a file is in the way.
    """
    if layout not in _PLACES:
        raise InputError(f"There is no layout {layout!r}; choose one of {', '.join(_PLACES)}.")
    finished = list(_named_frames(project))
    if not finished:
        raise InputError('No image is finished; press "Image done" on one first.')
    pairs = [
        (folder / _PLACES[layout][0].format(name), folder / _PLACES[layout][1].format(name)) for *_, name in finished
    ]
    check_outputs([path for pair in pairs for path in pair], [entry.path for entry in project.entries], overwrite)
    frames: dict[Entry, list[Image]] = {}
    for index, ((entry, frame, name), (image_path, labels_path)) in enumerate(zip(finished, pairs, strict=True)):
        progress(index / len(pairs), name)
        frames = {entry: frames.get(entry) or entry.read()}
        image = sized(frames[entry][frame], None, project.pixel_size)
        locks = entry.marks[frame].locks
        in_order = np.zeros(locks.ids.max(initial=0) + 1, np.int32)
        in_order[np.sort(locks.ids)] = np.arange(len(locks.ids)) + 1
        _write_image(image_path, image)
        write_labels(labels_path, in_order[locks.labels(image.shape)], image.spacing, image.spacing_unit)
    return pairs


def _named_frames(project: Project) -> Iterator[tuple[Entry, int, str]]:
    taken: set[str] = set()
    for entry in project.entries:
        for frame, marks in sorted(entry.marks.items()):
            if entry.in_use and marks.locks.done:
                stem = (safe_name(entry.name) or "image") + f"_t{frame:04}" * (frame > 0)
                name = stem
                while {name.casefold(), f"{name}_masks".casefold()} & taken:
                    name = f"{stem}_{len(taken) + len(name)}"
                taken |= {name.casefold(), f"{name}_masks".casefold()}
                yield entry, frame, name


def _write_image(path: Path, image: Image) -> None:
    pixels = image.data if image.n_channels > 1 else image.data[..., 0]
    photometric = "rgb" if image.n_channels == 3 and pixels.dtype == np.uint8 else "minisblack"
    if pixels.dtype.name in _NOT_IN_OME:
        pixels = pixels.astype(_NOT_IN_OME[pixels.dtype.name])
    metadata = ome_axes(image.spacing, image.spacing_unit)
    metadata["axes"] += "S" * (image.n_channels > 1)
    # ImageJ reads the tags, and not the OME description.
    mm = millimetres(image.spacing_unit)
    per_cm = (10 / (mm * image.spacing[-1]), 10 / (mm * image.spacing[-2])) if mm else None
    planar = "contig" if image.n_channels > 1 else None
    with atomic_path(path) as temporary:
        tifffile.imwrite(
            temporary,
            pixels,
            photometric=photometric,
            planarconfig=planar,
            ome=True,
            metadata=metadata,
            resolution=per_cm,
            resolutionunit="CENTIMETER" if mm else None,
        )
