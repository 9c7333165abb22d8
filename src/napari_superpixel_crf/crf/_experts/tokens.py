"""An image's DINOv2 tokens: a grid of descriptions, computed in windows and kept within a memory bound."""

from __future__ import annotations

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..._progress import Progress, silent
from ...image import Array
from ...regions._filters import CoarseGrid, Steps
from .._picture import picture
from .._prepared import PreparedImage

N_FEATURES = 384
OVERLAP = 4  # tokens, on each side of a window's own
_CELLS = np.array([2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])
_ACROSS = {2: 44, 3: 32}  # tokens across a training image
_LONGEST = 64  # tokens along a window; attention grows with the square of their number
_MOST_BYTES = 400_000_000


def cell_for(image: PreparedImage) -> int:
    """The pixels that one token spans in a training image. Few values occur, so that models share tokens."""
    wanted = math.sqrt(math.prod(image.shape[-2:])) / _ACROSS[image.image.ndim]
    return int(_CELLS[np.abs(np.log(_CELLS / wanted)).argmin()])


def token_steps(cell: float, voxel: tuple[float, ...]) -> Steps:
    """A token sees one slice alone, so slices are taken twice as densely as rows."""
    z, y, x = np.maximum(np.rint(cell / np.multiply(voxel, (2, 1, 1))), 1).astype(int).tolist()
    return z, y, x


@dataclass(frozen=True)
class Tokens:
    """One token for each `steps` pixels. `key` names the pixels that they describe."""

    image: PreparedImage
    steps: Steps
    key: bytes

    @classmethod
    def of(cls, image: PreparedImage, cell: float) -> Tokens:
        """Nothing is embedded yet. The key comes from the pixels, since training may prepare an image again."""
        key = image.remember("digest", lambda: hashlib.sha1(image.planes, usedforsecurity=False).digest())
        return cls(image, token_steps(cell, image.image.voxel), key)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(-(-length // step) for length, step in zip(self.image.planes.shape[1:], self.steps, strict=True))

    @property
    def is_ready(self) -> bool:
        return self._name in _kept

    def values(self, progress: Progress = silent) -> Array:
        """The (z, y, x, features) tokens, in 16 bits."""
        return _kept.get(self._name, lambda: self._embed(progress))

    def grid(self, values: Array) -> CoarseGrid:
        """One number for each token, as a grid over the image."""
        return CoarseGrid(np.ascontiguousarray(values.reshape(self.shape), np.float32), self.steps, self._centre)

    def around(self, pixels: Array) -> tuple[Array, Array]:
        """For (n, 3) places, the (n, 4) flat indices of the tokens around each, and their interpolation shares."""
        z, y, x = (np.maximum(pixels - self._centre, 0) / self.steps).T
        corners = [(down, right) for down in (0, 1) for right in (0, 1)]
        cells = [(np.rint(z).astype(int), y.astype(int) + down, x.astype(int) + right) for down, right in corners]
        shares = [np.abs(1 - down - y % 1) * np.abs(1 - right - x % 1) for down, right in corners]
        return np.transpose([np.ravel_multi_index(own, self.shape, "clip") for own in cells]), np.array(
            shares, np.float32
        ).T

    @property
    def _centre(self) -> tuple[int, ...]:
        return 0, self.steps[1] // 2, self.steps[2] // 2

    @property
    def _name(self) -> tuple[object, ...]:
        return self.key, self.image.planes.shape, self.steps

    def _embed(self, progress: Progress) -> Array:
        from ...pretrained import DINO

        DINO.folder()  # before torch is imported, so that a missing extra gets its message
        from ...pretrained._dino import patch_tokens

        depth, down, across = self.steps
        tokens = np.empty((*self.shape, N_FEATURES), np.float16)
        windows = list(product(_spans(self.shape[1]), _spans(self.shape[2])))
        for z, own in enumerate(tokens):
            rgb = picture(self.image, slice(z * depth, z * depth + 1))[0]
            beyond = (0, 0), (0, -rgb.shape[1] % down), (0, -rgb.shape[2] % across)
            rgb = np.pad(rgb, beyond, "symmetric")
            for number, ((rows, top), (columns, left)) in enumerate(windows):
                progress((z + number / len(windows)) / len(tokens), "Computing pretrained features")
                window = rgb[:, rows.start * down : rows.stop * down, columns.start * across : columns.stop * across]
                found = patch_tokens(window, (len(rows), len(columns)))
                own[rows.start + top : rows.stop, columns.start + left : columns.stop] = found[top:, left:]
        return tokens


def _spans(length: int) -> list[tuple[range, int]]:
    """Equal windows along an axis, each with the number of its first tokens that the one before it sees better."""
    count = max(math.ceil((length - 2 * OVERLAP) / (_LONGEST - 2 * OVERLAP)), 1)
    size = math.ceil((length + 2 * OVERLAP * (count - 1)) / count)
    starts = np.linspace(0, length - size, count).astype(int).tolist()
    return [(range(start, start + size), OVERLAP if start else 0) for start in starts]


class _Recent:
    """The arrays that were used last, up to `_MOST_BYTES`. The very last always stays."""

    def __init__(self) -> None:
        self._arrays: OrderedDict[object, Array] = OrderedDict()
        self._using = threading.Lock()
        self._computing = threading.Lock()  # one at a time: the network uses every core

    def __contains__(self, name: object) -> bool:
        return name in self._arrays

    def get(self, name: object, compute: Callable[[], Array]) -> Array:
        if (found := self._arrays.get(name)) is None:
            with self._computing:
                found = self._arrays.get(name)
                return self._keep(name, compute() if found is None else found)
        return self._keep(name, found)

    def _keep(self, name: object, array: Array) -> Array:
        with self._using:
            self._arrays[name] = array
            self._arrays.move_to_end(name)
            while len(self._arrays) > 1 and sum(own.nbytes for own in self._arrays.values()) > _MOST_BYTES:
                self._arrays.popitem(last=False)
        return array


_kept = _Recent()
