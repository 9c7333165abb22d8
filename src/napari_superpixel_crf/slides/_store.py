"""A slide's finished tiles on disk, and the loop that makes those that are missing."""

import io
import shutil
import uuid
import zipfile
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from imagecodecs import zstd_decode, zstd_encode
from zarr.codecs import BloscCodec

from .._files import atomic_path
from .._progress import Progress
from ..cluster import Pool
from ..errors import InputError
from ..image import Array
from ..io.lazy import LazyImage
from ..io.pyramids import TILE
from ..io.records import digest, input_stamp, model_stamp
from ._tiles import Tile


def packed(**arrays: Array) -> bytes:
    """A compressed .npz file, as a `TileStore` keeps it. Zip's own compression is far slower."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:  # `savez` would record the time
                np.save(member, array)
    return bytes(zstd_encode(buffer.getvalue(), level=1))


class TileStore:
    """A folder of tiles. Those of another model, file, grid, release or other `facts` are removed when it is opened."""

    def __init__(self, folder: Path, model: Any, lazy: LazyImage, tiles: Sequence[Tile], *facts: Any) -> None:
        self.folder = folder
        self._tiles = tiles
        self._own = folder / digest(model_stamp(model), _source(lazy), tiles, *facts)[:32]
        for other in folder.glob("*"):
            if other.is_dir() and other != self._own:
                shutil.rmtree(other)

    def fill(self, work: Callable[..., bytes], context: Any, pool: Pool, limit: int, progress: Progress) -> None:
        """Keep ``work(tile, context)`` for each tile that is missing. `limit` is as for `Pool.map`."""
        missing = [tile for tile in self._tiles if not self._has(tile)]
        total = len(self._tiles)
        done = total - len(missing)
        progress(done / total, f"{done} of {total} tiles are done")
        with closing(pool.map(work, missing, pool.share(context), limit=limit)) as outcomes:
            for tile, content in outcomes:
                if isinstance(content, InputError):
                    raise content
                with atomic_path(self._path(tile)) as temporary:
                    temporary.write_bytes(content)
                done += 1
                progress(done / total, f"{done} of {total} tiles are done")

    def get(self, tile: Tile, *names: str) -> tuple[Any, ...]:
        """These of the arrays that were `packed`."""
        with np.load(self._content(tile)) as arrays:
            return tuple(arrays[name] for name in names)

    def remove(self) -> None:
        shutil.rmtree(self.folder)

    def _has(self, tile: Tile) -> bool:
        try:
            with zipfile.ZipFile(self._content(tile)) as archive:
                return archive.testzip() is None
        except Exception:  # missing or damaged in any way: the tile is made again
            return False

    def _content(self, tile: Tile) -> io.BytesIO:
        return io.BytesIO(zstd_decode(self._path(tile).read_bytes()))

    def _path(self, tile: Tile) -> Path:
        return self._own / f"{'-'.join(map(str, tile.place))}.npz.zst"


def scratch_array(folder: Path, shape: tuple[int, ...], dtype: type) -> Any:
    """Zeros on disk, in chunks that suit `write_pyramid`."""
    chunks = (1, TILE, 4 * TILE)[-len(shape) :]
    codec = BloscCodec(cname="lz4", shuffle="noshuffle")
    config: Any = {"write_empty_chunks": True}  # finding out that one is empty takes longer than writing it
    return zarr.create_array(
        folder, shape=shape, chunks=chunks, dtype=np.dtype(dtype), compressors=codec, config=config
    )


def _source(lazy: LazyImage) -> object:
    """Pixels with no file are never known again."""
    if lazy.opened_as is None:
        return uuid.uuid4().hex
    path, axes, frame = lazy.opened_as
    return input_stamp(path.resolve()), axes, frame, lazy.header.channel_units, lazy.spacing, lazy.spacing_unit
