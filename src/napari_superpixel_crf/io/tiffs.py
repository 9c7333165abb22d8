"""The scenes of a TIFF, in any dialect that tifffile knows."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from ..image import Array, Box
from .limits import check_size
from .ome_tiff import OmeImage, ome_images
from .rearranged import Place, at_place, place_name, places, recoloured, upright
from .stored import Raster, Scene, Stored, cut_short, is_overview_name, lacking, shape_of
from .tiff_checks import check_pages, check_series
from .tiff_colours import colour_conversion
from .tiff_metadata import position_labels, read_metadata

_PLAIN = ("generic", "uniform", "shaped")
_ONE_SLIDE = ("svs", "qpi", "bif", "philips", "avs")  # all series but this one show its label or its outline
_BASELINE = "Baseline"


@contextmanager
def tiff_scenes(path: Path) -> Iterator[list[Scene]]:
    with tifffile.TiffFile(path) as tiff:
        is_stack = tiff.is_mmstack and tiff.series[0].kind == "mmstack"  # whose own index is the surer one
        images = list(ome_images(path, tiff.ome_metadata)) if tiff.ome_metadata and not is_stack else []
        if images:
            wanted = [image for image in images if not is_overview_name(image.name)] or images
            yield [Scene(one.name, partial(_open_ome, path, one, len(images) == 1), one.files) for one in wanted]
        else:
            check_pages(path, tiff)
            yield list(_scenes_of_series(path, tiff))


def _open_ome(path: Path, image: OmeImage, is_only_one: bool) -> Raster:
    if missing := [file for file in image.files if not file.is_file()]:
        raise lacking(path, missing)
    reopen = partial(tifffile.TiffFile, path, omexml=image.xml, is_mmstack=False)
    with reopen() as tiff:
        if tiff.series[0].kind != "ome":  # the pages are not those that the metadata describes
            if not is_only_one or len(image.files) > 1:
                raise cut_short(path)
            check_pages(path, tiff)
        return _open_series(path, reopen, tiff, 0, range(len(tiff.series[0].levels)), {})


def _scenes_of_series(path: Path, tiff: tifffile.TiffFile) -> Iterator[Scene]:
    numbers = [number for number, series in enumerate(tiff.series) if not _is_overview(tiff, series)] or [0]
    pyramids = [(number, levels) for number in numbers for levels in _pyramids(tiff.series[number])]
    for number, levels in pyramids:
        series = tiff.series[number].levels[levels[0]]
        # Equal pages may be a stack, but not among pages of other kinds.
        letters = "RM" + "P" * (series.kind == "lsm") + "I" * (series.kind == "generic" and len(pyramids) > 1)
        for place in places(dict(zip(series.axes, series.shape, strict=True)), letters):
            pages = _pages_at(series, place) if series.kind == "mmstack" else []
            files = sorted({path.with_name(page.parent.filename) for page in pages if page is not None})
            opener = partial(_open_series, path, partial(tifffile.TiffFile, path), tiff, number, levels, place)
            if series.kind != "mmstack" or path in files:
                yield Scene(_name(tiff, series, place), opener, tuple(files))


def _name(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, place: Place) -> str:
    if series.kind == "generic":
        return f"page {_pages_at(series, place)[0].index + 1}"
    labels = position_labels(tiff) if series.kind == "mmstack" else []
    if "R" in place and len(labels) == series.shape[series.axes.index("R")]:
        return labels[place["R"]]
    return place_name(series.name, place)


def _is_overview(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> bool:
    """Whether it is a thumbnail, a slide's label or outline, a smaller copy or a transparency mask."""
    if series.kind in _ONE_SLIDE:
        return series.name != _BASELINE
    if series.kind == "scn":
        return series.name in _scn_overviews(tiff.scn_metadata or "")
    return is_overview_name(series.name) or series.keyframe.is_reduced or series.keyframe.is_mask


def _scn_overviews(xml: str) -> list[str]:
    """Leica's overview is the image whose view spans the whole slide."""
    return [
        image.get("name", "")
        for slide in ElementTree.fromstring(xml).iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        if image.find(f"{{*}}view[@sizeX='{slide.get('sizeX')}'][@sizeY='{slide.get('sizeY')}']") is not None
    ]


def _pyramids(series: tifffile.TiffPageSeries) -> list[list[int]]:
    """The levels of each image. tifffile takes any plain page of half the size for a level, even if nothing says so."""
    pages = [level.keyframe for level in series.levels]
    if series.kind == "generic" and not any(page.is_reduced or page.is_subifd or page.is_tiled for page in pages):
        return [[index] for index in range(len(pages))]
    return [list(range(len(pages)))]


def _pages_at(series: tifffile.TiffPageSeries, place: Place) -> list[Any]:
    """The pages that hold one place. That is all of them unless each index of the leading axes has its own."""
    leading = series.shape[: len(series.shape) - len(series.keyframe.shape)]
    if series.is_truncated or math.prod(leading) != len(series):
        return list(series)
    numbers = np.arange(len(series)).reshape(leading)
    own = numbers[tuple(place.get(axis, slice(None)) for axis in series.axes[: len(leading)])]
    return [series[number] for number in np.ravel(own).tolist()]


def _open_series(
    path: Path,
    reopen: Callable[[], tifffile.TiffFile],
    tiff: tifffile.TiffFile,
    number: int,
    indices: Sequence[int],
    place: Place,
) -> Raster:
    series = tiff.series[number].levels[indices[0]]
    check_series(path, tiff, series, _pages_at(series, place))
    page, levels = series.keyframe, []
    convert = colour_conversion(tiff, page)
    for index in indices:
        own = tiff.series[number].levels[index]
        level = Stored(path, own.axes.upper(), own.shape, own.dtype, partial(_decode, reopen, number, index))
        level = at_place(level, place)
        levels.append(recoloured(level, convert) if convert else level)
    # In a microscope's files a colour map is only for display: the pixels are intensities.
    is_indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE and series.kind in _PLAIN and not tiff.is_ome
    palette = page.colormap.T if is_indexed and page.colormap is not None else None
    raster = Raster(levels, palette, bool(page.extrasamples), *read_metadata(tiff, series))
    return upright(raster, page.tags.valueof("Orientation", 1))


def _decode(reopen: Callable[[], tifffile.TiffFile], number: int, index: int, box: Box) -> Array:
    with reopen() as tiff:
        level, path = tiff.series[number].levels[index], tiff.filehandle.path
        if shape_of(box, level.shape) == level.shape:
            return level.asarray()
        if level.dataoffset is not None:  # uncompressed, and often in one strip that would be read whole
            return np.array(np.memmap(path, tiff.byteorder + level.dtype.char, "r", level.dataoffset, level.shape)[box])
        from .tiff_store import as_array

        page = level.keyframe
        samples = page.shaped[-1]
        check_size(f"One strip of {path}", (math.prod(page.chunks) // samples,), samples * level.dtype.itemsize)
        with tiff.series[number].aszarr(level=index) as store:
            return np.asarray(as_array(store)[box])
