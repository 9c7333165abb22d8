"""A TIFF's strips or tiles as a Zarr array."""

from typing import Any

import zarr
from zarr.abc.store import RangeByteRequest, Store
from zarr.storage import WrapperStore


class _WholeChunks(WrapperStore[Store]):
    """Zarr asks for parts of uncompressed chunks, and tifffile's store gives only whole ones."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        if not isinstance(byte_range, RangeByteRequest):
            return await super().get(key, prototype, byte_range)
        chunk = await super().get(key, prototype)
        return None if chunk is None else chunk[byte_range.start : byte_range.end]


def as_array(store: Store) -> Any:
    return zarr.open_array(_WholeChunks(store), mode="r")
