"""Stored pixels seen as one frame with its channels last."""

import math
from typing import Any

import numpy as np

from ..image import Array, Box


class ChannelsLast:
    """An array-like over `stored`, whose `axes` are letters of TZYXCS, or 1 for an axis of that length.

    It takes whole numbers and slices as indices.

    Parameters
    ----------
    fixed
        What is taken of the axes T and S: one frame, and the colour samples without alpha.
    palette
        The row of values that each stored number stands for.
    """

    def __init__(self, stored: Any, axes: str, fixed: dict[str, slice], palette: Array | None = None) -> None:
        self._stored, self._axes, self._fixed, self._palette = stored, axes, fixed, palette
        self._spatial = [axis for axis in "ZYX" if axis in axes]
        sizes = {axis: len(range(n)[fixed.get(axis, slice(None))]) for axis, n in zip(axes, stored.shape, strict=True)}
        n_channels = math.prod(sizes.get(axis, 1) for axis in "CS") if palette is None else palette.shape[1]
        self.shape = (*(sizes[axis] for axis in self._spatial), n_channels)
        self.dtype = np.dtype(stored.dtype if palette is None else palette.dtype)
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        *spatial, channels = key + (slice(None),) * (self.ndim - len(key))
        box = tuple(at if isinstance(at, slice) else slice(at, at + 1 or None) for at in spatial)
        return self._read(box)[(*(slice(None) if isinstance(at, slice) else 0 for at in spatial), channels)]

    def _read(self, box: Box) -> Array:
        spans = self._fixed | dict(zip(self._spatial, box, strict=True))
        pixels = np.asarray(self._stored[tuple(spans.get(axis, slice(None)) for axis in self._axes)])
        pixels = pixels.transpose(np.argsort(["ZYXTCS1".index(axis) for axis in self._axes]))
        shape = pixels.shape[: len(box)]
        if self._palette is not None:
            return np.take(self._palette, pixels.reshape(shape), axis=0, mode="clip")
        return pixels.reshape(*shape, self.shape[-1])
