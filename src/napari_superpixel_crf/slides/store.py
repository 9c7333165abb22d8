"""The finished tiles on disk, from which an interrupted slide goes on."""

import shutil
import uuid
import zipfile
from pathlib import Path

import numpy as np

from ..files import atomic_path
from ..image import Array
from ..io.lazy import LazyImage
from ..io.stamps import digest, input_stamp, model_stamp
from .grid import Tile
from .tiles import Job


class TileStore:
    """A folder of tiles. Those of another model, file, grid or release are removed when it is opened."""

    def __init__(self, folder: Path, job: Job, tiles: list[Tile]) -> None:
        self.folder = folder
        facts = model_stamp(job.model), sorted(job.switches.items()), _source(job.lazy), repr(job.whole.values), tiles
        self._own = folder / digest(*facts)[:32]
        for other in folder.glob("*"):
            if other.is_dir() and other != self._own:
                shutil.rmtree(other)

    def has(self, tile: Tile) -> bool:
        try:
            with zipfile.ZipFile(self._path(tile)) as archive:
                return archive.testzip() is None
        except Exception:  # missing or damaged in any way: the tile is made again
            return False

    def put(self, tile: Tile, content: bytes) -> None:
        with atomic_path(self._path(tile)) as temporary:
            temporary.write_bytes(content)

    def get(self, tile: Tile) -> tuple[Array, Array]:
        """The `objects` and `classes` of `predict_tile`."""
        with np.load(self._path(tile)) as arrays:
            return arrays["objects"], arrays["classes"]

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    def _path(self, tile: Tile) -> Path:
        return self._own / f"{'-'.join(map(str, tile.place))}.npz"


def _source(lazy: LazyImage) -> object:
    """Pixels with no file are never known again."""
    if lazy.opened_as is None:
        return uuid.uuid4().hex
    path, axes, frame = lazy.opened_as
    return input_stamp(path.resolve()), axes, frame, lazy.header.channel_units
