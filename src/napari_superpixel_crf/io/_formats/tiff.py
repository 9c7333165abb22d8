"""The scenes of a TIFF, in any dialect that tifffile knows. A TIFF that is not whole is refused."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring, tostring

import numpy as np
import tifffile

from ...errors import InputError
from ...image import Array, Box
from .._memory import check_size
from .raster import (
    Format,
    Raster,
    Scene,
    SceneIndex,
    StoredArray,
    is_overview_name,
    missing_files_error,
    recoloured,
    scene_at,
    scene_indices,
    scene_name,
    shape_of,
    truncation_error,
    upright,
)
from .tiff_tags import colour_conversion, position_labels, read_metadata

TIFF_SUFFIXES = (
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".ptiff", ".lsm", ".stk", ".gel", ".pcoraw"),
    *(".svs", ".avs", ".ndpi", ".qptiff", ".qpi", ".scn", ".bif", ".zif"),
)
_PLAIN = ("generic", "uniform", "shaped")
_ONE_SLIDE = ("svs", "qpi", "bif", "philips", "avs")  # all series but this one show its label or its outline
_BASELINE = "Baseline"

_PLANNED = {"T": "Frames", "Z": "Slices", "C": "Channels"}  # in Micro-Manager's summary


@contextmanager
def tiff_scenes(path: Path) -> Iterator[list[Scene]]:
    """One for each OME image, or else for each series and stage position."""
    with tifffile.TiffFile(path) as tiff:
        is_stack = tiff.is_mmstack and tiff.series[0].kind == "mmstack"  # whose own index is the surer one
        images = list(_ome_images(path, tiff.ome_metadata)) if tiff.ome_metadata and not is_stack else []
        if images:
            wanted = [image for image in images if not is_overview_name(image.name)] or images
            yield [Scene(one.name, partial(_open_ome, path, one, len(images) == 1), one.files) for one in wanted]
        else:
            _check_pages(path, tiff)
            yield list(_scenes_of_series(path, tiff))


class _OmeImage(NamedTuple):
    """`files` include the one that was opened, and any that is missing."""

    name: str
    files: tuple[Path, ...]
    element: Element
    root: Element

    @property
    def xml(self) -> str:
        """The metadata with no other image in it, from which tifffile makes just one series."""
        alone = Element(self.root.tag, self.root.attrib)
        alone.extend([*self.root.findall("{*}StructuredAnnotations"), self.element])
        return tostring(alone, encoding="unicode")


def _ome_images(path: Path, xml: str) -> Iterator[_OmeImage]:
    """Those with a plane in this file. Each file of a set describes the whole set, or names the one that does."""
    root = fromstring(xml)
    if (pointer := root.find("{*}BinaryOnly")) is not None:
        own_id = root.get("UUID", "")
        root = _read_description(path, path.parent / pointer.attrib["MetadataFile"])
        root.set("UUID", own_id)
    names = {link.text or "": link.get("FileName", "") for link in root.iterfind(".//{*}TiffData/{*}UUID")}
    if root.get("UUID") not in names:  # it is known by its name, or as the only one, which may have been renamed
        own_ids = (uuid for uuid, name in names.items() if name.lower() == path.name.lower() or len(names) == 1)
        root.set("UUID", next(own_ids, ""))
    paths = {uuid: path.parent / name for uuid, name in names.items()} | {root.get("UUID"): path, None: path}
    for image in root.iterfind("{*}Image"):
        files = {paths[planes.findtext("{*}UUID")] for planes in image.iterfind("{*}Pixels/{*}TiffData")}
        if path in files:
            yield _OmeImage(image.get("Name", ""), tuple(sorted(files)), image, root)


def _read_description(path: Path, source: Path) -> Element:
    if not source.is_file():
        raise missing_files_error(path, [source])
    if source.suffix.lower() in (".ome", ".xml"):
        return fromstring(source.read_bytes())
    with tifffile.TiffFile(source) as tiff:
        return fromstring(tiff.ome_metadata or "")


def _open_ome(path: Path, image: _OmeImage, is_only_one: bool) -> Raster:
    if missing := [file for file in image.files if not file.is_file()]:
        raise missing_files_error(path, missing)
    reopen = partial(tifffile.TiffFile, path, omexml=image.xml, is_mmstack=False)
    with reopen() as tiff:
        if tiff.series[0].kind != "ome":  # the pages are not those that the metadata describes
            if not is_only_one or len(image.files) > 1:
                raise truncation_error(path)
            _check_pages(path, tiff)
        return _open_series(path, reopen, tiff, 0, range(len(tiff.series[0].levels)), {})


def _scenes_of_series(path: Path, tiff: tifffile.TiffFile) -> Iterator[Scene]:
    numbers = [number for number, series in enumerate(tiff.series) if not _is_overview(tiff, series)] or [0]
    pyramids = [(number, levels) for number in numbers for levels in _pyramids(tiff.series[number])]
    for number, levels in pyramids:
        series = tiff.series[number].levels[levels[0]]
        # Equal pages may be a stack, but not among pages of other kinds.
        letters = "RM" + "P" * (series.kind == "lsm") + "I" * (series.kind == "generic" and len(pyramids) > 1)
        for position in scene_indices(dict(zip(series.axes, series.shape, strict=True)), letters):
            pages = _pages_at(series, position) if series.kind == "mmstack" else []
            files = sorted({path.with_name(page.parent.filename) for page in pages if page is not None})
            opener = partial(_open_series, path, partial(tifffile.TiffFile, path), tiff, number, levels, position)
            if series.kind != "mmstack" or path in files:
                yield Scene(_name(tiff, series, position), opener, tuple(files))


def _name(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, position: SceneIndex) -> str:
    if series.kind == "generic":
        return f"page {_pages_at(series, position)[0].index + 1}"
    labels = position_labels(tiff) if series.kind == "mmstack" else []
    if "R" in position and len(labels) == series.shape[series.axes.index("R")]:
        return labels[position["R"]]
    return scene_name(series.name, position)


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
        for slide in fromstring(xml).iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        if image.find(f"{{*}}view[@sizeX='{slide.get('sizeX')}'][@sizeY='{slide.get('sizeY')}']") is not None
    ]


def _pyramids(series: tifffile.TiffPageSeries) -> list[list[int]]:
    """The levels of each image. tifffile takes any plain page of half the size for a level, even if nothing says so."""
    pages = [level.keyframe for level in series.levels]
    if series.kind == "generic" and not any(page.is_reduced or page.is_subifd or page.is_tiled for page in pages):
        return [[index] for index in range(len(pages))]
    return [list(range(len(pages)))]


def _pages_at(series: tifffile.TiffPageSeries, position: SceneIndex) -> list[Any]:
    """The pages that hold one scene. That is all of them unless each index of the leading axes has its own."""
    leading = series.shape[: len(series.shape) - len(series.keyframe.shape)]
    if series.is_truncated or math.prod(leading) != len(series):
        return list(series)
    numbers = np.arange(len(series)).reshape(leading)
    own = numbers[tuple(position.get(axis, slice(None)) for axis in series.axes[: len(leading)])]
    return [series[number] for number in np.ravel(own).tolist()]


def _open_series(
    path: Path,
    reopen: Callable[[], tifffile.TiffFile],
    tiff: tifffile.TiffFile,
    number: int,
    indices: Sequence[int],
    position: SceneIndex,
) -> Raster:
    series = tiff.series[number].levels[indices[0]]
    _check_series(path, tiff, series, _pages_at(series, position))
    page = series.keyframe
    levels = []
    convert = colour_conversion(tiff, page)
    for index in indices:
        own = tiff.series[number].levels[index]
        level = StoredArray(path, own.axes.upper(), own.shape, own.dtype, partial(_decode, reopen, number, index))
        level = scene_at(level, position)
        levels.append(recoloured(level, convert) if convert else level)
    # In a microscope's files a colour map is only for display: the pixels are intensities.
    is_indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE and series.kind in _PLAIN and not tiff.is_ome
    palette = page.colormap.T if is_indexed and page.colormap is not None else None
    raster = Raster(levels, palette, bool(page.extrasamples), *read_metadata(tiff, series))
    return upright(raster, page.tags.valueof("Orientation", 1))


def _decode(reopen: Callable[[], tifffile.TiffFile], number: int, index: int, box: Box) -> Array:
    with reopen() as tiff:
        level = tiff.series[number].levels[index]
        path = tiff.filehandle.path
        if shape_of(box, level.shape) == level.shape:
            return level.asarray()
        if level.dataoffset is not None:  # uncompressed, and often in one strip that would be read whole
            return np.array(np.memmap(path, tiff.byteorder + level.dtype.char, "r", level.dataoffset, level.shape)[box])
        from ._tiff_store import as_array  # apart, because Zarr is slow to import

        page = level.keyframe
        samples = page.shaped[-1]
        check_size(f"One strip of {path}", (math.prod(page.chunks) // samples,), samples * level.dtype.itemsize)
        with tiff.series[number].aszarr(level=index) as store:
            return np.asarray(as_array(store)[box])


def _check_pages(path: Path, tiff: tifffile.TiffFile) -> None:
    """Refuse a file whose pages end early, or that has lost the description which gives them their axes."""
    kinds = {series.kind for series in tiff.series}
    if tiff.is_imagej and not kinds & {"imagej", "mmstack", "ome", "shaped"}:
        raise truncation_error(path)
    if not kinds <= {*_PLAIN, "svs", "qpi"}:  # the others state how many planes they have
        return
    if ".ome." in path.name.lower() and not tiff.pages.first.description and _has_lost_tags(tiff):
        raise truncation_error(path)
    if _number_at(tiff, tiff.pages.next_page_offset, tiff.tiff.offsetformat):  # 0 ends the chain of pages
        raise truncation_error(path)


def _check_series(path: Path, tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, pages: Sequence[Any]) -> None:
    """Refuse a series if any of these `pages` of it is missing, or cannot be decoded."""
    keyframe = series.keyframe
    if keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(keyframe.compression, "name", keyframe.compression)
        raise InputError(f"{path} has a compression ({name}) that cannot be decoded; save it with Deflate or LZW.")
    lacks_palette = keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE and keyframe.colormap is None
    if (lacks_palette and _has_lost_tags(tiff)) or not all(page is not None and page.offset for page in pages):
        raise truncation_error(path)
    if series.kind == "mmstack":
        summary = (tiff.micromanager_metadata or {})["Summary"]
        sizes = dict(zip(series.axes, series.shape, strict=True))
        if any(sizes.get(axis, 1) < int(summary.get(key, 1)) for axis, key in _PLANNED.items()):
            raise truncation_error(path)
    if series.dataoffset is not None:
        is_whole = series.dataoffset + series.nbytes <= keyframe.parent.filehandle.size
    else:
        is_whole = len(series) * keyframe.size >= series.size and all(map(_lies_in_its_file, pages))
    if not is_whole:
        raise truncation_error(path)


def _has_lost_tags(tiff: tifffile.TiffFile) -> bool:
    """tifffile leaves out a tag whose value lies past the end of the file."""
    first = tiff.pages.first
    return _number_at(tiff, first.offset, tiff.tiff.tagnoformat) > len(first.tags)


def _lies_in_its_file(page: Any) -> bool:
    ends = np.add(page.dataoffsets, page.databytecounts)
    return bool(ends.size and ends.max() <= page.parent.filehandle.size)


def _number_at(tiff: tifffile.TiffFile, offset: int | None, layout: str) -> int:
    """A number that the file ends before counts as the file's size."""
    size = struct.calcsize(layout)
    if offset is None or offset + size > tiff.filehandle.size:
        return tiff.filehandle.size
    tiff.filehandle.seek(offset)
    return int(struct.unpack(layout, tiff.filehandle.read(size))[0])


FORMATS = [Format("TIFF", TIFF_SUFFIXES, tiff_scenes)]
