"""Applying a model to many files, and gathering their tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._progress import Progress, part, silent
from ..cluster import SERIAL, Pool
from ..crf.assayed import assayed, limited
from ..crf.localizer import Localizer
from ..crf.result import Result
from ..errors import InputError
from ..geometry import PixelSize
from ..image import Image
from ..io._folders import Listing, find_maps, list_files
from ..io._grids import Grid
from ..io._medical.studies import is_medical, is_read_from_dicom
from ..io._memory import reserved_for
from ..io._pixel_sizes import size_of, sized
from ..io.counts import count_objects
from ..io.exports import DICOM_KINDS, check_export, export, grid_notices, object_table
from ..io.images import read_frames
from ..io.lazy import LazyImage, fits_in_memory, needs_tiles, open_frames, try_open
from ..io.pyramids import write_pyramid
from ..io.records import digest, input_stamp
from ..io.within import open_within
from ..labels import PaintClass
from ..objects.measure import Columns
from ..objects.within import Within
from ..pretrained import DINO
from ..project import Entry, Project
from ..project._content import array_stamp, as_declared
from ._batch import Batch, Report
from ._outputs import (
    COUNTS_NAME,
    SKIPPED_NAME,
    TABLE_NAME,
    count_rows,
    label_paths,
    left_over_frames,
    object_rows,
    output_kinds,
    output_names,
    packed,
    pyramid_format,
    titles,
)
from ._resume import Job, Ledger, Saved

_RECORDS = ".resume"
_NO_PROJECT = Project()


def predict_files(
    model: Localizer,
    images: Sequence[Path] | Listing,
    folder: Path,
    axes: str | None = None,
    progress: Progress = silent,
    project: Project = _NO_PROJECT,
    *,
    units: Sequence[str] | None = None,
    pixel_size: PixelSize | None = None,
    file_format: str = "tiff",
    grid: Grid | None = None,
    pool: Pool = SERIAL,
    tiles: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    within: tuple[Path, str | int] | None = None,
    **switches: bool,
) -> Report:
    """Write each image's mask and numbered objects to `folder`, with a table of all objects and one of counts.

    A model with several object classes also gives each image a class map.
    It goes on past an image that fails. If it is cancelled, the tables hold the images that were finished.
    A third table names the files that failed or were passed over, if there are any.

    Parameters
    ----------
    model
        A fitted model. Its assay applies, unless the `project` has one.
    images
        Image files or study folders. Each scene of a file is an image, under a path of its own.
    folder
        Where the results go. It is made if it is missing.
    axes
        A letter of T, Z, Y, X and C for each axis that is longer than 1, as for `read_image`.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    project
        Names the classes, and gives its own images their axes, pixel size, strokes and edits. Its
        `pixel_size` holds for images that have none.
    units
        The unit of each channel, such as ``("HU", "SUV")``, for files that do not say. No value is changed.
    pixel_size
        For every image, whatever its file or the project says. An image with other axes fails.
    file_format
        ``"tiff"``, ``"ome-tiff"``, ``"ome-zarr"``, ``"nifti"`` or ``"nrrd"``. Tiles give OME-Zarr or else OME-TIFF.
        ``"seg"`` and ``"rtstruct"`` give one DICOM file for each DICOM scan, which names the patient and the study.
    grid
        ``"ct"`` or ``"pet"``: the series on whose voxels a study's label files lie. By default the CT.
    pool
        From `cluster.open_pool`. By default one image is done at a time.
    tiles
        Predict every image in tiles, and not only those too large for memory.
    resume
        Record each finished image in `folder`, and reuse those recorded for the same model, options and input.
    overwrite
        Replace earlier results that are in the way.
    within
        The folder of the images' tissue maps, or the map of the only image, and the name or number of a class.
        Only objects whose centre lies in it stay, and the counts are for its area. An image with no map fails.
    **switches
        Those of `Localizer.predict`, such as ``contrast=False``.

    Returns
    -------
    Report
        The counts, and what failed or was passed over.

    Raises
    ------
    InTheWayError
        Before any work is done, if an earlier result is in the way and `overwrite` is off.
    InputError
        If an input or any other file would be replaced, or `folder` cannot be written to. Also, before any work
        is done, if the model's pretrained weights are missing, here or on a worker, or if `file_format` or `grid`
        does not suit an image's format.
    """
    progress(0, "Checking the files")
    listing = images if isinstance(images, Listing) else list_files(list(images))
    _check_format(listing.images, file_format, grid, tiles)
    folder = folder.absolute()
    model = model.with_assay(project.assay or model.assay)
    recipe = _Recipe(model, project.classes, units, pixel_size, project.pixel_size, file_format, grid, switches, within)
    ledger = Ledger(folder / _RECORDS if resume else None, overwrite)
    choices = project.classes, units, pixel_size, project.pixel_size, file_format, sorted(switches.items())
    stamp = digest(ledger.model_digest(model), *choices, *(within[1:] if within else ()), *([grid] if grid else []))
    entries = [replace(entry, axes=entry.axes or axes) for entry in project.entries_for(listing.images)]
    jobs = _plan(listing.images, entries, folder, recipe, stamp, tiles, progress)
    if model.settings.pretrained:
        pool.require(DINO.check)
        if any(job.item.in_tiles for job in jobs.values()):  # a slide is surveyed here
            DINO.check()
    batch = Batch(ledger, folder, stamp, {TABLE_NAME: object_rows, COUNTS_NAME: count_rows}, SKIPPED_NAME)
    reserved = reserved_for(model.settings.pretrained)
    results, report = batch.run(jobs, listing, _predict_whole, _predict_tiled, recipe, pool, progress, reserved)
    counts = {path: sum(len(rows["id"]) for rows in saved["tables"]) for path, saved in results.items()}
    return replace(report, counts=counts)


def predict_frames(
    model: Localizer, entry: Entry, progress: Progress = silent, **switches: bool
) -> Iterator[tuple[int | None, Image, Result]]:
    """Predict each frame of a project's image, with its strokes binding and its corrections made.

    Parameters
    ----------
    model
        A fitted model. Its assay applies after the corrections, and filters no locked object.
    entry
        The image, with any strokes and edits.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    **switches
        Those of `Localizer.predict`, such as ``contrast=False``.

    Yields
    ------
    frame : int or None
        The time point, from 0. It is None for an image that is no time series.
    image : Image
        That frame.
    result : Result
        Its objects.

    Raises
    ------
    InputError
        If the image cannot be read, or does not suit the model.
    """
    frames = entry.read()
    for frame, image in enumerate(frames):
        marks = entry.marks.get(frame)
        share = part(progress, frame / len(frames), (frame + 1) / len(frames))
        result = model.with_assay(None).predict(image, marks.strokes if marks else None, progress=share, **switches)
        if marks:
            result = marks.apply(result, image, model.object_classes)
        result = assayed(result, image, model.assay, marks.locks.ids if marks else ())
        yield frame if len(frames) > 1 else None, image, result


@dataclass(frozen=True)
class _Recipe:
    """What all the files of a batch have in common. `switches` are those of `Localizer.predict`."""

    model: Localizer
    classes: Sequence[PaintClass]
    units: Sequence[str] | None
    pixel_size: PixelSize | None
    usual_size: PixelSize | None
    """For images that have none."""
    file_format: str
    grid: Grid | None
    switches: Mapping[str, bool]
    within: tuple[Path, str | int] | None

    @property
    def kinds(self) -> tuple[str, ...]:
        return output_kinds(self.file_format, len(self.model.object_classes) > 1)

    def declared(self, image: Image, entry: Entry) -> Image:
        """With the units and the pixel size that the user has stated."""
        return sized(as_declared(image, entry.units, entry.pixel_size), self.pixel_size, self.usual_size)

    def targets(self, outputs: Sequence[Path], frame: int | None) -> Sequence[Path]:
        start = len(self.kinds) * (frame or 0)
        return outputs[start : start + len(self.kinds)]

    def tissue(self, source: "_Source") -> Within | None:
        if self.within is None:
            return None
        if source.tissue_map is None:
            raise InputError(f"{self.within[0]} has no tissue map of this image; make one there with tissue map.")
        return open_within(source.tissue_map, self.within[1])

    def saved(
        self, tables: Sequence[Columns], image: Image, within: Within | None, notices: Sequence[str] = ()
    ) -> Saved:
        """The record of an image, from each frame's table. `image` is any of the frames."""
        model = self.model
        return {
            "tables": [packed(table, frame if len(tables) > 1 else None) for frame, table in enumerate(tables)],
            "counts": [
                count_objects(own, image, model.assay, model.object_classes, self.classes, within) for own in tables
            ],
            "notices": list(dict.fromkeys(notices)),
            "steps": image.spacing,
            "unit": image.spacing_unit,
        }


class _Source(NamedTuple):
    path: Path
    entry: Entry
    in_tiles: bool
    tissue_map: Path | None

    @property
    def axes(self) -> str | None:
        return self.entry.axes


def _check_format(paths: Sequence[Path], file_format: str, grid: Grid | None, tiles: bool) -> None:
    if tiles and file_format in DICOM_KINDS:
        raise InputError(f"Tiles cannot be saved as {file_format}; leave out --tiles.")
    if grid and (tiles or file_format == pyramid_format(file_format)):
        raise InputError("Tiles and pyramids lie on the image's own grid; leave out --grid, or choose another format.")
    for path in paths:
        if file_format in DICOM_KINDS and not is_read_from_dicom(path):
            raise InputError(
                f"{path} is not DICOM, so a DICOM {file_format.upper()} has nothing to refer to; "
                "give the DICOM study, or pass --format nifti."
            )
        if grid and not is_medical(path):
            raise InputError(f"{path} is no scan, so it has no {grid.upper()} grid; leave out --grid.")


def _plan(
    paths: Sequence[Path],
    entries: Sequence[Entry],
    folder: Path,
    recipe: _Recipe,
    stamp: str,
    tiles: bool,
    progress: Progress,
) -> dict[Path, Job]:
    """A job for each image, from its header alone. `stamp` stands for the recipe."""
    jobs = {}
    names = output_names(paths)
    maps = find_maps(recipe.within[0].absolute(), names) if recipe.within else [None] * len(paths)
    for path, entry, name, title, own_map in zip(paths, entries, names, titles(paths), maps, strict=True):
        progress(0, "Checking the files")
        lazy = try_open(path, entry.axes)
        in_tiles = tiles or (lazy is not None and not entry.marks and _is_for_tiles(lazy, recipe.model))
        n_frames = len(entry.pixels) or (lazy.n_frames if lazy else 1)
        file_format = pyramid_format(recipe.file_format) if in_tiles else recipe.file_format
        outputs = label_paths(folder, name, recipe.kinds, file_format, n_frames)
        outputs += left_over_frames(folder, name, recipe.kinds, file_format, n_frames)
        own_stamp = digest(
            stamp, in_tiles, input_stamp(path), _entry_stamp(entry), *([input_stamp(own_map)] if own_map else [])
        )
        jobs[path] = Job(title, own_stamp, outputs, _Source(path.absolute(), entry, in_tiles, own_map))
    return jobs


def _is_for_tiles(lazy: LazyImage, model: Localizer) -> bool:
    """Settings that cannot run in tiles still get their chance on anything that can be read whole."""
    if not needs_tiles(lazy, reserved_for(model.settings.pretrained)):
        return False
    from ..slides import is_tileable  # slow to import, with Zarr

    return is_tileable(model) or not fits_in_memory(lazy)


def _entry_stamp(entry: Entry) -> list[Any]:
    marks = [
        (frame, own.stamp(), own.numbering is not None and array_stamp(own.numbering))
        for frame, own in entry.marks.items()
    ]
    pixels = [array_stamp(image.data) for image in entry.pixels]
    return [entry.axes, entry.units, marks, pixels, entry.pixel_size, entry.suv and entry.suv.given]


def _predict_whole(source: _Source, outputs: Sequence[Path], progress: Progress, recipe: _Recipe) -> Saved:
    """Fill the `label_paths` in `outputs`, and return each frame's rows and the notices."""
    path, entry, *_ = source
    within = recipe.tissue(source)
    frames = entry.pixels or (entry.read() if entry.suv else read_frames(path, entry.axes, recipe.units))
    entry = replace(entry, pixels=tuple(recipe.declared(image, entry) for image in frames), pixel_size=None)
    check_export(recipe.kinds[0], entry.pixels[0], recipe.grid)
    tables = []
    notices = list[str]()
    for frame, image, result in predict_frames(recipe.model, entry, progress, **recipe.switches):
        result = limited(result, image, within) if within else result
        for kind, target in zip(recipe.kinds, recipe.targets(outputs, frame), strict=True):
            if recipe.file_format == pyramid_format(recipe.file_format):
                record = {"settings": result.settings.model_dump()}
                write_pyramid(target, getattr(result, kind), image.spacing, image.spacing_unit, record)
            else:
                export(kind, target, image, result, recipe.classes, frame, recipe.grid)
        tables.append(object_table(image, result, recipe.classes))
        notices += grid_notices(image, result, recipe.grid)
        notices += result.notices
    return recipe.saved(tables, entry.pixels[0], within, notices)


def _predict_tiled(
    source: _Source, outputs: Sequence[Path], progress: Progress, recipe: _Recipe, pool: Pool, folder: Path
) -> Saved:
    """Like `_predict_whole`, with the tiles on `pool`. Finished tiles wait in `folder` for the next run."""
    from ..slides import predict_slide, slide_paths

    path, entry, *_ = source
    within = recipe.tissue(source)
    if entry.marks:
        raise InputError("Tiles do not take a project's strokes; leave out --project or --tiles.")
    frames = [lazy.with_units(recipe.units) for lazy in open_frames(path, entry.axes)]
    header = recipe.declared(frames[0].header, entry)
    frames = [lazy.with_units(header.channel_units).with_pixel_size(size_of(header)) for lazy in frames]
    tables = []
    container = pyramid_format(recipe.file_format).removeprefix("ome-")
    options: dict[str, Any] = {"classes": recipe.classes, "within": within, **recipe.switches}
    for index, lazy in enumerate(frames):
        hidden = f".{digest(path)[:16]}-{index}"
        share = part(progress, index / len(frames), (index + 1) / len(frames))
        tables.append(predict_slide(recipe.model, lazy, folder, hidden, pool, container, share, **options))
        files = slide_paths(folder, hidden, container, "classes" in recipe.kinds)
        for file, target in zip(files, recipe.targets(outputs, index), strict=True):
            file.rename(target)
    return recipe.saved(tables, frames[0].header, within, frames[0].header.notices)
