"""The finished tiles on disk, from which an interrupted slide goes on."""

import hashlib
import shutil
import uuid
import zipfile
from pathlib import Path

import numpy as np

from ..files import atomic_path
from ..image import Array
from ..io.lazy import LazyImage
from ..io.records import software
from .grid import Tile
from .tiles import Job


class TileStore:
    """A folder of tiles. Those of another model, file, grid or release are removed when it is opened."""

    def __init__(self, folder: Path, job: Job, tiles: list[Tile]) -> None:
        self.folder = folder
        model = folder / "model.spcrf"
        job.model.save(model)
        facts = (
            software(),
            hashlib.sha256(model.read_bytes()).hexdigest(),
            sorted(job.switches.items()),
            _identity(job.lazy),
            job.whole.values,
            tiles,
        )
        self._own = folder / hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
        for other in folder.iterdir():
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


def _identity(lazy: LazyImage) -> str:
    """It changes when the file, or any file in a folder, does. Pixels with no file are never known again."""
    if lazy._opened_as is None:
        return uuid.uuid4().hex
    path, axes, frame = lazy._opened_as
    digest = hashlib.sha256(repr((axes, frame)).encode())
    for file in sorted(path.resolve().rglob("*")) if path.is_dir() else [path.resolve()]:
        status = file.stat()
        digest.update(repr((str(file), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
