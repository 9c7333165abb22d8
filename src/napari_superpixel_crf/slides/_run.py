"""A slide from its file to its mask, objects and table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._files import scratch_folder
from .._progress import Progress, part, silent
from ..cluster import Pool
from ..crf._prepared import PreparedImage, WholeImage
from ..crf.assayed import check_assay
from ..crf.localizer import Localizer
from ..errors import InputError
from ..image import Array
from ..io._memory import reserved_for
from ..io.exports import label_kinds
from ..io.lazy import LazyImage
from ..io.pyramids import pyramid_ending, write_pyramid
from ..labels import BACKGROUND, DEFAULT_CLASSES, PaintClass
from ..objects._filtering import id_lookup
from ..objects.measure import Columns, object_classes
from ..objects.within import Within
from ..pretrained import DINO
from ._assay import assayed_table
from ._stitch import slide_measurements, stitch
from ._store import TileStore, packed, scratch_array
from ._survey import SURVEY_PIXELS, survey_sample
from ._tiles import Tile, cut_tiles, inside, pixels_at_once, pixels_in, tile_size


def predict_slide(
    model: Localizer,
    lazy: LazyImage,
    folder: Path,
    stem: str,
    pool: Pool,
    fmt: str = "tiff",
    progress: Progress = silent,
    *,
    classes: Sequence[PaintClass] = DEFAULT_CLASSES,
    tile_pixels: int | None = None,
    within: Within | None = None,
    **switches: bool,
) -> Columns:
    """Find the objects of an image of any size tile by tile, and replace the files of `slide_paths`.

    Finished tiles wait in a hidden folder beside the output, so a run that was cancelled or killed goes on from there.

    Parameters
    ----------
    model
        A fitted model. Its assay applies, and with several object classes there is a class map too.
    lazy
        The slide, from `io.lazy.open_lazily`. Workers must see its file at the same path.
    folder
        Where the results go.
    stem
        How their names start.
    pool
        From `cluster.open_pool`.
    fmt
        ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.
    progress
        Called with the share of the work that is done and the current step. It cancels by raising `Cancelled`.
    classes
        The name and colour of each class number.
    tile_pixels
        The number of pixels in a tile with its margin. By default it follows from the memory.
    within
        A tissue class. Objects whose centre lies outside it are left out of the table and the files.
    **switches
        Those of `Localizer.predict`, such as ``contrast=False``.

    Returns
    -------
    Columns
        The columns of `io.exports.object_table`, with a row for each object.

    Raises
    ------
    InputError
        If the model cannot run in tiles or lacks its pretrained weights, its assay or the tissue map does not suit
        the slide, a tile fails, or the files cannot be written.
    """
    check_tileable(model)
    check_assay(model.assay, lazy.header)
    if within:
        within.check(lazy.header)
    if model.settings.pretrained:
        DINO.check()  # for the survey, which is made here
        pool.require(DINO.check)
    mask_path, objects_path, *class_paths = slide_paths(folder, stem, fmt, len(model.object_classes) > 1)
    ndim = len(lazy.shape)
    steps, margins = (lengths[-ndim:] for lengths in model.tile_grid(lazy.header))
    progress(0.0, "Surveying the slide")
    room = pixels_at_once(lazy.n_channels, reserved_for(model.settings.pretrained))
    whole = model.survey(survey_sample(lazy, min(SURVEY_PIXELS, room // 2)))
    context = SlideContext(model.with_assay(None), lazy, whole, switches)  # a tile sees only parts of objects
    tiles = cut_tiles(lazy.shape, steps, margins, tile_pixels or tile_size(margins, room))
    at_once = max(1, room // max(pixels_in(tile.box) for tile in tiles))

    store = TileStore(
        folder / f".{stem}.tiles", context.model, lazy, tiles, sorted(switches.items()), repr(whole.values)
    )
    store.fill(predict_tile, context, pool, at_once, part(progress, 0.05, 0.8))

    with scratch_folder(store.folder) as scratch:
        objects = scratch_array(Path(scratch, "objects"), lazy.shape, np.uint32)
        found = stitch(tiles, lambda tile: store.get(tile, "objects", "classes"), objects, part(progress, 0.8, 0.85))
        own = slide_measurements(objects, found, lazy, part(progress, 0.85, 0.88))
        table = assayed_table(own, objects, found, lazy, model.assay, classes, within, part(progress, 0.88, 0.9))
        kept = id_lookup(table["id"], len(found.classes) + 1)
        record = {"preset": model.preset, "settings": model.settings.model_dump(), "switches": switches}

        def write(path: Path, read: Callable[[Any], Array]) -> None:
            write_pyramid(path, _Computed(lazy.shape, read), lazy.spacing, lazy.spacing_unit, record)

        progress(0.9, "Writing the objects")
        write(objects_path, lambda box: kept[objects[box]])
        progress(0.95, "Writing the mask")
        write(mask_path, lambda box: (kept > 0)[objects[box]])
        for path in class_paths:
            progress(0.98, "Writing the classes")
            painted = scratch_array(Path(scratch, "classes"), lazy.shape, np.uint8)
            for tile in tiles:
                (painted[tile.core],) = store.get(tile, "class_map")
            write(path, partial(_classes_in, objects, painted, np.where(kept, np.append(0, found.classes), BACKGROUND)))
    store.remove()
    return table


def slide_paths(folder: Path, stem: str, fmt: str = "tiff", with_classes: bool = False) -> tuple[Path, ...]:
    """Name the files that `predict_slide` writes.

    Parameters
    ----------
    folder
        Where the results go.
    stem
        How their names start.
    fmt
        ``"tiff"`` for OME-TIFF, or ``"zarr"`` for OME-Zarr.
    with_classes
        Whether the model has several object classes.

    Returns
    -------
    tuple of Path
        The pyramid of 0 and 1, that of numbered objects, and `with_classes` that of class numbers.

    Raises
    ------
    InputError
        If `fmt` is neither.
    """
    return tuple(folder / f"{stem}_{kind}{pyramid_ending(fmt)}" for kind in label_kinds(with_classes))


def is_tileable(model: Localizer) -> bool:
    """Tell whether a model can run in tiles.

    Parameters
    ----------
    model
        Any model, fitted or not.

    Returns
    -------
    bool
        True if the reach of its settings is bounded. The ``"pet-ct"`` settings need the whole thorax.
    """
    settings = model.settings
    return "pet-ct" not in (settings.superpixels, settings.features) and settings.search_area == "everywhere"


def check_tileable(model: Localizer) -> None:
    """Refuse a model that cannot run in tiles.

    Parameters
    ----------
    model
        Any model, fitted or not.

    Raises
    ------
    InputError
        Unless `is_tileable`.
    """
    if not is_tileable(model):
        raise InputError(
            'The "pet-ct" settings need the whole thorax at once and cannot run in tiles; '
            'crop the scan so that it fits in memory, or train with the preset "auto".'
        )


@dataclass(frozen=True)
class SlideContext:
    """What all tiles of a slide share."""

    model: Localizer
    lazy: LazyImage
    whole: WholeImage
    switches: dict[str, bool]


def predict_tile(tile: Tile, context: SlideContext) -> bytes:
    """The tile's own `objects` up to its rim, and the `classes` of their numbers.

    With several object classes it also has the `class_map` of its core.
    """
    origin = (0, *(span.start for span in tile.box))[-3:]
    prepared = PreparedImage(context.lazy.read(tile.box), context.whole, origin)
    result = context.model.predict(prepared, **context.switches)  # type: ignore[arg-type]
    rim = inside(tile.rim, tile.box)
    objects = result.objects[rim].astype(np.min_scalar_type(int(result.objects.max())))
    arrays = {"objects": objects, "classes": object_classes(objects, result.classes[rim])}
    if len(context.model.object_classes) > 1:
        arrays["class_map"] = result.classes[inside(tile.core, tile.box)]
    return packed(**arrays)


def _classes_in(objects: Any, painted: Any, by_id: Array, box: Any) -> Array:
    ids = objects[box]
    return np.where(ids > 0, by_id[ids], painted[box])


@dataclass(frozen=True)
class _Computed:
    """Labels that are made a box at a time."""

    shape: tuple[int, ...]
    read: Callable[[Any], Array]

    def __getitem__(self, box: Any) -> Array:
        return self.read(box)
