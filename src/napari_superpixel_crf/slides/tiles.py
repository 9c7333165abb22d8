"""The work on one tile. It writes nothing, so running it twice, or killing it, does no harm."""

import io
import zipfile
from dataclasses import dataclass

import numpy as np

from ..crf.localizer import Localizer
from ..crf.prepared import PreparedImage
from ..crf.whole import WholeImage
from ..io.lazy import LazyImage
from ..objects.measure import object_classes
from .grid import Tile, inside


@dataclass(frozen=True)
class Job:
    """What all tiles of a slide share."""

    model: Localizer
    lazy: LazyImage
    whole: WholeImage
    switches: dict[str, bool]


def predict_tile(tile: Tile, job: Job) -> bytes:
    """An .npz file with the tile's own `objects` up to its rim, and the `classes` of their numbers."""
    origin = (0, *(span.start for span in tile.box))[-3:]
    prepared = PreparedImage(job.lazy.read(tile.box), job.whole, origin)
    result = job.model.predict(prepared, **job.switches)  # type: ignore[arg-type]
    rim = inside(tile.rim, tile.box)
    objects = result.objects[rim].astype(np.min_scalar_type(int(result.objects.max())))
    arrays = {"objects": objects, "classes": object_classes(objects, result.classes[rim])}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # numpy's level is slow
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array)
    return buffer.getvalue()
