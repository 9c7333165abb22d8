"""A lazy image's pixels at another pixel size."""

import math
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._parallel import kernel, kernel_array
from ..errors import InputError
from ..image import Array, Box
from ..regions._resample import footprints

if TYPE_CHECKING:
    from .lazy import LazyImage

_NEAR = 0.02  # so small a change of size would only blur the texture
_READ_SIDE = 2048  # stored pixels that are read at once, along each axis
_MOST_ENLARGED = 16


def level_at(lazy: "LazyImage", resolution: float) -> "ResampledLevel":
    """The pixels of `LazyImage.at_resolution`."""
    if not 0 < resolution < math.inf:
        raise InputError(f"The resolution is {resolution}; give a positive number of µm per pixel.")
    if not (spacing := lazy.header.spacing_mm):
        raise InputError(
            f"{lazy.name} has no pixel size, so it cannot be read at {resolution:.4g} µm per pixel; "
            "state its size, as in --pixel-size 0.5um."
        )
    wanted = resolution / (1000 * np.array(spacing[-2:]))
    if wanted.min() * _MOST_ENLARGED < 1:
        raise InputError(
            f"{lazy.name} has pixels of {1000 * spacing[-1]:.4g} µm, far too coarse to be read at {resolution:.4g} µm; "
            "check its pixel size, or choose a coarser resolution."
        )
    stored = {
        index: np.array([_downsample(*lengths) for lengths in zip(lazy.shape[-2:], level.shape[-3:-1], strict=True)])
        for index, level in enumerate(lazy.levels)
        if tuple(level.shape[:-3]) == lazy.shape[:-2]
    }
    index = max((index for index, own in stored.items() if (own <= wanted * (1 + _NEAR)).all()), default=0)
    steps = wanted / stored[index]
    steps = np.where(np.abs(steps - steps.round()) < _NEAR * steps, steps.round(), steps)
    return ResampledLevel(lazy, index, tuple(steps.tolist()), tuple((steps * stored[index]).tolist()))


def _downsample(full: int, own: int) -> float:
    """A level's length was rounded, so a whole factor that explains it is the true one."""
    whole = round(full / own)
    return whole if whole and abs(full / whole - own) < 1 else full / own


class ResampledLevel:
    """An array of shape ([z,] y, x, channel) that takes a slice for each spatial axis.

    A pixel spans `steps` pixels of the level `index` of `source`, which are `downsample` pixels at full resolution.
    """

    def __init__(
        self, source: "LazyImage", index: int, steps: tuple[float, ...], downsample: tuple[float, ...]
    ) -> None:
        self._source = source  # and not its level, so that it is pickled as its path
        self._index = index
        self._steps = steps
        self.downsample = downsample
        *depth, height, width, n_channels = source.levels[index].shape
        self.shape = (*depth, max(round(height / steps[0]), 1), max(round(width / steps[1]), 1), n_channels)
        self.dtype = source.dtype
        self.is_full_resolution = downsample == (1, 1)

    def __getitem__(self, box: Box) -> Array:
        level = self._source.levels[self._index]
        if self._steps == (1, 1):
            return np.asarray(level[box])
        *depth, rows, columns = (range(length)[span] for length, span in zip(self.shape, box, strict=False))
        pixels = np.empty((*map(len, depth), len(rows), len(columns), self.shape[-1]), self.dtype)
        axes = zip((rows, columns), self._steps, level.shape[-3:-1], strict=True)
        for down, across in product(*(_pieces(*axis) for axis in axes)):
            stored = np.asarray(level[(*box[:-2], down.stored, across.stored)])
            for plane in np.ndindex(stored.shape[:-3]):
                pixels[plane][down.own, across.own] = _means(stored[plane], down, across)
        return pixels


class _Taps(NamedTuple):
    """Along one axis: the pixels `own` are sums of `weights` times the pixels `indices` of the `stored` span."""

    own: slice
    stored: slice
    indices: Array
    weights: Array


def _pieces(places: range, step: float, length: int) -> list[_Taps]:
    indices, weights = footprints(np.array(places), step, length)
    count = max(int(_READ_SIDE / max(step, 1)), 1)
    pieces = []
    for own in (slice(start, start + count) for start in range(0, len(places), count)):
        low, high = int(indices[own].min()), int(indices[own].max())
        pieces.append(_Taps(own, slice(low, high + 1), indices[own] - low, weights[own]))
    return pieces


def _means(stored: Array, down: _Taps, across: _Taps) -> Any:
    n_channels = stored.shape[-1]
    rows = kernel_array(stored, np.uint8 if stored.dtype == np.uint8 else np.float32).reshape(len(stored), -1)
    means = np.empty((len(down.indices), len(across.indices), n_channels), np.float32)
    _weigh(rows, down.indices, down.weights, across.indices * n_channels, across.weights, means)
    return means if stored.dtype.kind == "f" else np.rint(means, out=means)


@kernel
def _weigh(rows: Array, ys: Array, y_weights: Array, xs: Array, x_weights: Array, means: Array) -> None:
    line = np.empty(rows.shape[1], np.float32)
    for y in range(means.shape[0]):
        line[:] = 0
        for tap in range(ys.shape[1]):
            source, weight = rows[ys[y, tap]], y_weights[y, tap]
            for at in range(len(line)):
                line[at] += weight * np.float32(source[at])
        for x in range(means.shape[1]):
            for channel in range(means.shape[2]):
                total = np.float32(0)
                for tap in range(xs.shape[1]):
                    total += x_weights[x, tap] * line[xs[x, tap] + channel]
                means[y, x, channel] = total
